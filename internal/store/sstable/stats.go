package sstable

import (
	"bytes"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
)

// TTLUnit is the size in bytes of a unit of TTLDeletes.
const TTLUnit = 1024

// tally derives a file's statistics from its rows, for the writer and for Verify.
type tally struct {
	Stats
	minKey, maxKey []byte
	keySize        int
	last           row.Stamp // the latest added to the summary
}

func newTally() tally { return tally{Stats: Stats{Summary: row.NewSummary()}} }

func (t *tally) partition(key row.Key) {
	t.Partitions++
	if t.Partitions == 1 {
		t.MinToken = key.Token
	}
	t.MaxToken, t.keySize = key.Token, len(key.Bytes)
}

// start counts a row or a head, once however many pieces it has.
func (t *tally) start(key []byte, isHead bool) {
	if isHead {
		t.Heads++
	} else {
		t.keys(key, key, 1)
	}
}

// keys counts n rows that run from one key to another.
func (t *tally) keys(first, last []byte, n int) {
	if t.Rows == 0 || bytes.Compare(first, t.minKey) < 0 {
		t.minKey = append(t.minKey[:0], first...)
	}
	if bytes.Compare(last, t.maxKey) > 0 {
		t.maxKey = append(t.maxKey[:0], last...)
	}
	t.Rows += int64(n)
}

// block has the effect of start and stamps on each row of b.
func (t *tally) block(b *row.Block) {
	var first, last row.Unpacked
	t.keys(b.Keys.At(0, &first), b.Keys.At(b.Len-1, &last), b.Len)
	stamps, next := int64(b.Len*len(b.Columns)), 0
	if b.Marker {
		stamps += int64(b.Len)
	}
	for i := range b.Columns {
		t.column(b.Columns[i].Column, &next)
	}
	timestamps, nows := b.Timestamps[:b.Len], b.Nows[:b.Len]
	t.Stamps += stamps
	if b.TTL == 0 {
		nows = nows[:1]
	} else {
		t.Expiring += stamps
		t.TTLUnits += blockUnits(b, t.keySize)
	}
	t.Add(row.Base{Timestamp: slices.Min(timestamps), Now: slices.Min(nows), TTL: b.TTL}.Live())
	t.Add(row.Base{Timestamp: slices.Max(timestamps), Now: slices.Max(nows), TTL: b.TTL}.Live())
}

func blockUnits(b *row.Block, keySize int) (units int64) {
	if isPacked(b) {
		return int64(b.Len) * row.Units(keySize+b.Size(0, 1), TTLUnit)
	}
	for i := range b.Len {
		units += row.Units(keySize+b.Size(i, i+1), TTLUnit)
	}
	return units
}

// column notes that a column has cells. *next is where the search of Columns starts, and moves on.
func (t *tally) column(id uint32, next *int) {
	for *next < len(t.Columns) && t.Columns[*next] < id {
		*next++
	}
	if *next == len(t.Columns) || t.Columns[*next] != id {
		t.Columns = slices.Insert(t.Columns, *next, id)
	}
}

// stamps counts the contents of a row that is not wide, or of a piece.
func (t *tally) stamps(r *row.Row) {
	expiring := t.Expiring
	t.stamp(&r.Marker)
	t.stamp(&r.Deletion)
	if r.After != r.Before {
		t.stamp(&r.After)
	}
	next := 0
	for i := range r.Cells {
		c := &r.Cells[i]
		t.stamp(&c.Stamp)
		t.column(c.Column, &next)
	}
	if t.Expiring != expiring {
		t.TTLUnits += row.Units(t.keySize+r.Size(), TTLUnit)
	}
}

// wideStamps is stamps for a wide row.
func (t *tally) wideStamps(r *row.Row) error {
	expiring, units := t.Expiring, t.TTLUnits
	t.stamps(r)
	next := 0
	size, err := r.Measure(func(c *row.Cell) {
		t.stamp(&c.Stamp)
		t.column(c.Column, &next)
	})
	if t.Expiring != expiring {
		t.TTLUnits = units + row.Units(t.keySize+size, TTLUnit)
	}
	return err
}

func (t *tally) stamp(s *row.Stamp) {
	switch {
	case s.Kind == row.None:
		return
	case s.Kind != row.Live:
		t.Tombstones++
	case s.TTL != 0:
		t.Expiring++
	}
	t.Stamps++
	if *s != t.last {
		t.last = *s
		t.Add(*s)
	}
}
