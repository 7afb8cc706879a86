package sstable

import (
	"bytes"
	"slices"

	"github.com/ebbdb/ebb/internal/row"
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
	if t.Partitions++; t.Partitions == 1 {
		t.MinToken = key.Token
	}
	t.MaxToken, t.keySize = key.Token, len(key.Bytes)
}

func (t *tally) head(r *row.Row) {
	t.Heads++
	t.stamps(r)
}

func (t *tally) row(r *row.Row) {
	if t.Rows++; t.Rows == 1 || bytes.Compare(r.Key, t.minKey) < 0 {
		t.minKey = append(t.minKey[:0], r.Key...)
	}
	if bytes.Compare(r.Key, t.maxKey) > 0 {
		t.maxKey = append(t.maxKey[:0], r.Key...)
	}
	t.stamps(r)
}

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
		for next < len(t.Columns) && t.Columns[next] < c.Column {
			next++
		}
		if next == len(t.Columns) || t.Columns[next] != c.Column {
			t.Columns = slices.Insert(t.Columns, next, c.Column)
		}
	}
	if t.Expiring != expiring {
		t.TTLUnits += row.Units(t.keySize+r.Size(), TTLUnit)
	}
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
