package merge

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
)

const keyCount = 8

// source is one partition in memory. It notes whether it was touched.
type source struct {
	key        row.Key
	rows       []row.Row
	next, step int
	lent       row.Row
	touched    bool
	given      bool
	err        error
}

func (s *source) Seek(slice row.Slice) {
	s.touched = true
	from := func(key []byte) int {
		i, _ := slices.BinarySearchFunc(s.rows, key, func(r row.Row, key []byte) int { return bytes.Compare(r.Key, key) })
		return i
	}
	s.next, s.step = from(slice.Start), 1
	if slice.Reverse {
		s.next, s.step = from(slice.End)-1, -1
	}
}

func (s *source) Next() *row.Row {
	if s.next < 0 || s.next >= len(s.rows) {
		return nil
	}
	s.lent.Set(&s.rows[s.next])
	s.next += s.step
	return &s.lent
}

func (s *source) NextPartition() *row.Partition {
	s.touched = true
	if s.given {
		return nil
	}
	s.given = true
	return &row.Partition{Key: s.key}
}

func (s *source) NextBlock(*row.Span) *row.Block { return nil }
func (s *source) Err() error                     { return s.err }

func marked(key byte, timestamp int64) row.Row {
	return row.Row{Key: []byte{key}, Marker: row.Base{Timestamp: timestamp}.Live()}
}

// model has, for each key, the newest marker and the newest deletion. 0 is none.
type model struct{ marker, deletion [keyCount]int64 }

// draw returns a source with some markers and one range deletion, and adds it to the model.
func (m *model) draw(random *rand.Rand) *source {
	s := new(source)
	start, end := byte(random.IntN(keyCount)), byte(random.IntN(keyCount))
	deletion := row.Base{Timestamp: 1 + random.Int64N(4)}.Tombstone()
	var open row.Stamp
	for key := range byte(keyCount) {
		r := row.Row{Key: []byte{key}, Before: open}
		if start <= key && key < end {
			r.After = deletion
			m.deletion[key] = max(m.deletion[key], deletion.Timestamp)
		}
		if timestamp := 1 + random.Int64N(8); timestamp <= 4 && timestamp > r.After.Timestamp {
			r.Marker = row.Base{Timestamp: timestamp}.Live()
			m.marker[key] = max(m.marker[key], timestamp)
		}
		if !r.Empty() {
			s.rows = append(s.rows, r)
		}
		open = r.After
	}
	return s
}

func TestRangeDeletionsOfAnySourceApplyFromAnyStartInBothDirections(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var merged Rows
	for round := range 20000 {
		start, end := random.IntN(keyCount), 1+random.IntN(keyCount)
		slice := row.Slice{Start: []byte{byte(start)}, End: []byte{byte(end)}, Reverse: round%2 == 0}
		partition := random.Int64N(3)
		merged.Reset(slice)
		if partition > 0 {
			merged.Delete(row.Base{Timestamp: partition}.Tombstone())
		}
		var m model
		for range 1 + random.IntN(4) {
			switch s := m.draw(random); {
			case len(s.rows) == 0 || random.IntN(2) == 0:
				merged.Add(s)
			case slice.Reverse:
				merged.AddLazy(s, s.rows[len(s.rows)-1].Key)
			default:
				merged.AddLazy(s, s.rows[0].Key)
			}
		}

		var got, want []string
		for key := start; key < end; key++ {
			if m.marker[key] > max(m.deletion[key], partition) {
				want = append(want, fmt.Sprint(key, "@", m.marker[key]))
			}
		}
		if slice.Reverse {
			slices.Reverse(want)
		}
		for r := merged.Next(); r != nil; r = merged.Next() {
			if r.Marker.Kind != row.None {
				got = append(got, fmt.Sprint(r.Key[0], "@", r.Marker.Timestamp))
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
}

func TestLazySourceIsOpenedOnlyWhenTheMergeReachesIt(t *testing.T) {
	late := &source{rows: []row.Row{marked(2, 9)}}
	var merged Rows
	merged.Reset(row.Everything)
	merged.Add(&source{rows: []row.Row{marked(1, 1), marked(2, 1)}})
	merged.AddLazy(late, []byte{2})
	if merged.Next(); late.touched {
		t.Error("it was opened for an earlier key")
	}
	if r := merged.Next(); r.Marker.Timestamp != 9 {
		t.Errorf("its version of its first key was missed: %v", r)
	}
}

func TestFailedSourceEndsTheMergeBeforeARowThatItMightHide(t *testing.T) {
	broken := &source{err: errors.New("broken")}
	var merged Rows
	merged.Reset(row.Everything)
	merged.Add(&source{rows: []row.Row{marked(1, 1)}})
	merged.Add(broken)
	if r := merged.Next(); r != nil || !errors.Is(merged.Err(), broken.err) {
		t.Errorf("got %v and %v", r, merged.Err())
	}
}

func TestPartitionsWithOneTokenStayApart(t *testing.T) {
	var merged Partitions
	late := &source{key: row.Key{Token: 8, Bytes: []byte("a")}, rows: []row.Row{marked(3, 1)}}
	merged.Add(late, 8)
	for i, key := range []string{"b", "a", "b"} {
		merged.Add(&source{key: row.Key{Token: 7, Bytes: []byte(key)}, rows: []row.Row{marked(byte(i), 1)}}, 7)
	}
	var got []string
	for p := merged.NextPartition(); p != nil; p = merged.NextPartition() {
		if p.Token == 7 && late.touched {
			t.Error("a source was opened before its first token")
		}
		merged.Seek(row.Everything)
		for r := merged.Next(); r != nil; r = merged.Next() {
			got = append(got, fmt.Sprintf("%d%s%d", p.Token, p.Bytes, r.Key[0]))
		}
	}
	if want := []string{"7a1", "7b0", "7b2", "8a3"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
