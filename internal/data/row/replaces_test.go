package row_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
)

// nearlyPlain returns an encoded row that now and then has a path, a deletion or a stamp of its own.
func nearlyPlain(random *rand.Rand, base row.Base) []byte {
	stamp := func() row.Stamp {
		switch random.IntN(12) {
		case 0:
			return base.Tombstone()
		case 1:
			return row.Base{Timestamp: random.Int64N(30)}.Live()
		}
		return base.Live()
	}
	var r row.Row
	if random.IntN(3) > 0 {
		r.Marker = base.Live()
	}
	if random.IntN(12) == 0 {
		r.Deletion = row.Base{Timestamp: base.Timestamp - 1}.Tombstone()
	}
	for _, column := range []uint32{1, 2, 40} {
		c := row.Cell{Stamp: stamp(), Column: column, Value: make([]byte, random.IntN(200))}
		if random.IntN(8) == 0 {
			c.Path = []byte{byte(random.IntN(2))}
		}
		if random.IntN(4) > 0 {
			r.Cells = append(r.Cells, c)
		}
	}
	return row.Append(nil, &r, base)
}

func TestARowThatReplacesAnotherIsTheirMerge(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	replaced := 0
	for range 20_000 {
		newBase := row.Base{Timestamp: 20, Now: 5, TTL: random.Uint32N(2)}
		oldBase := row.Base{Timestamp: 10, Now: 7, TTL: random.Uint32N(3)}
		newer, older := nearlyPlain(random, newBase), nearlyPlain(random, oldBase)
		if !row.Replaces(newer, older) {
			continue
		}
		replaced++
		var a, b, merged row.Row
		a.DecodeUpTo(row.MaxCells, newer, newBase)
		b.DecodeUpTo(row.MaxCells, older, oldBase)
		merged.Merge(&a, &b)
		if got := row.Append(nil, &merged, newBase); !bytes.Equal(got, newer) {
			t.Fatalf("%x and %x merge to %x", newer, older, got)
		}
	}
	if replaced < 500 {
		t.Errorf("only %d rows replaced another", replaced)
	}
}
