package rewrite

import (
	"bytes"
	"cmp"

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
	nothing   row.Row
}

func (s *shadow) enter(key row.Key) {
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
		if s.err = cmp.Or(s.err, err); err != nil || !f.Admits(contents, key.Token) {
			continue
		}
		if s.iterators[i] == nil {
			s.iterators[i] = new(sstable.Iterator)
			s.iterators[i].Reset(contents, sstable.Caching{})
		}
		it := s.iterators[i]
		it.Aim(key)
		s.heads.Add(it.Head())
		s.inside, s.err = append(s.inside, it), cmp.Or(s.err, it.Err())
	}
	s.deletion = (&row.Partition{Head: s.heads.Row()}).Deletion()
}

// absent reports whether the shadow has nothing of the partition.
func (s *shadow) absent() bool { return s == nil || len(s.inside) == 0 }

// subtract removes what the shadow hides from r, which follows the row of the last call.
func (s *shadow) subtract(r *row.Row, isHead bool) {
	if s.absent() {
		return
	}
	rival, wider := &s.nothing, s.deletion
	if isHead {
		rival = cmp.Or(s.heads.Row(), rival)
	} else if s.advance(r.Key); s.next != nil && bytes.Equal(s.next.Key, r.Key) {
		rival, wider = s.next, row.Max(wider, s.next.After)
	} else if s.next != nil {
		wider = row.Max(wider, s.next.Before)
	}
	s.hid = r.Subtract(rival, wider) || s.hid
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
