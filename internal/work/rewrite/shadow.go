package rewrite

import (
	"bytes"
	"cmp"
	"context"

	"github.com/ebbdb/ebb/internal/data/merge"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/store/sstable"
)

// shadowSteps is how many of the shadow's rows are worth passing before seeking instead.
const shadowSteps = 16

// shadow follows a job through other files, which it only reads, to remove the values that they
// hide. So a purge rewrites one file at a time, and leaves the strategy's layout as it is.
// A nil shadow hides nothing.
type shadow struct {
	files []*tree.File
	hid   bool // it has removed something
	err   error

	iterators []*sstable.Iterator // of each file, once it is used
	inside    []*sstable.Iterator // those that may have the partition
	heads     merge.Versions
	deletion  row.Stamp
	rows      merge.Rows
	next      *row.Row // the first at or after the job's row
	started   bool
	start     []byte
	rival     row.Rival
	nothing   row.Row
}

func (s *shadow) enter(ctx context.Context, key row.Key) {
	if s == nil {
		return
	}
	if s.iterators == nil {
		s.iterators = make([]*sstable.Iterator, len(s.files))
	}
	s.inside, s.started = s.inside[:0], false
	s.heads.Reset()
	for i, f := range s.files {
		if !f.Covers(key.Token) {
			continue
		}
		contents, err := f.Reader.Contents()
		s.err = cmp.Or(s.err, err)
		if err != nil || !f.Admits(contents, key.Token) {
			continue
		}
		if s.iterators[i] == nil {
			s.iterators[i] = new(sstable.Iterator)
			s.iterators[i].Reset(ctx, contents, sstable.Caching{Crowded: i >= sstable.Crowd})
		}
		it := s.iterators[i]
		it.Aim(key)
		s.heads.Add(it.Head())
		s.inside = append(s.inside, it)
		s.err = cmp.Or(s.err, it.Err())
	}
	s.deletion = (&row.Partition{Head: s.heads.Row()}).Deletion()
}

// absent reports whether the shadow has nothing of the partition.
func (s *shadow) absent() bool { return s == nil || len(s.inside) == 0 }

// meet finds the shadow's version of a row or head, which follows that of the last call.
func (s *shadow) meet(key []byte, isHead bool) {
	if s.absent() {
		return
	}
	if isHead {
		s.rival.Reset(cmp.Or(s.heads.Row(), &s.nothing), s.deletion)
		return
	}
	s.advance(key)
	switch {
	case s.next == nil:
		s.rival.Reset(&s.nothing, s.deletion)
	case bytes.Equal(s.next.Key, key):
		s.rival.Reset(s.next, row.Max(s.deletion, s.next.After))
	default:
		s.rival.Reset(&s.nothing, row.Max(s.deletion, s.next.Before))
	}
}

// subtract removes what the shadow hides from the row that was met, or from its next piece.
func (s *shadow) subtract(r *row.Row) {
	if s.absent() {
		return
	}
	s.hid = s.rival.Subtract(r) || s.hid
	s.err = cmp.Or(s.err, s.rival.Err())
}

func (s *shadow) advance(key []byte) {
	behind := func() bool { return s.next != nil && bytes.Compare(s.next.Key, key) < 0 }
	for steps := 0; s.started && steps < shadowSteps && behind(); steps++ {
		s.next = s.rows.Next()
	}
	if s.started {
		s.err = cmp.Or(s.err, s.rows.Err())
	}
	if !s.started || behind() {
		s.start, s.started = append(s.start[:0], key...), true
		s.rows.Reset(row.Slice{Start: s.start, End: row.Everything.End})
		for _, it := range s.inside {
			s.rows.Add(it)
		}
		s.next = s.rows.Next()
		s.err = cmp.Or(s.err, s.rows.Err())
	}
}

func (s *shadow) failure() error {
	if s == nil {
		return nil
	}
	return s.err
}

func (s *shadow) release() {
	if s == nil {
		return
	}
	for _, it := range s.iterators {
		if it != nil {
			it.Release()
		}
	}
}
