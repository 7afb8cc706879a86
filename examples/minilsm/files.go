package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbdb/ebb/commitlog"
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/stcs"
	"github.com/ebbdb/ebb/memtable"
	"github.com/ebbdb/ebb/sstable"
)

// The directory itself says which files the store has. That is safe in a crash because a file
// appears whole or not at all, and one that a merge had yet to remove only repeats the output.
// For the same reason deletions are kept for ever: such a file may still hold what one hides.

func (s *Store) path(id uint64) string { return filepath.Join(s.dir, fmt.Sprint(id, ".sst")) }

func (s *Store) openFiles(ctx context.Context) error {
	names, err := os.ReadDir(s.dir)
	for _, name := range names {
		id, _ := strconv.ParseUint(strings.TrimSuffix(name.Name(), ".sst"), 10, 64)
		if id > 0 {
			err = errors.Join(err, s.openFile(ctx, id))
		}
	}
	return err
}

func (s *Store) openFile(ctx context.Context, id uint64) error {
	file, err := sstable.Open(ctx, s.path(id), nil)
	if err == nil {
		s.files[id] = file
		s.lastID = max(s.lastID, id)
	}
	return err
}

// addFile writes a new file with the entries that fill adds.
func (s *Store) addFile(ctx context.Context, fill func(*sstable.Writer) error) error {
	w, err := sstable.Create(s.path(s.lastID+1), nil)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := fill(w); err != nil {
		return err
	}
	if err := w.Finish(); err != nil {
		return err
	}
	return s.openFile(ctx, s.lastID+1)
}

// flushed returns the position of the last write that is in a file.
func (s *Store) flushed() (last commitlog.Position) {
	for _, file := range s.files {
		last = max(last, commitlog.Position(file.Stats().MaxTimestamp))
	}
	return last
}

// makeRoom moves a full memtable to a file. An engine would do this in the background.
func (s *Store) makeRoom(ctx context.Context) error {
	s.mu.RLock()
	full := s.recent.Size() >= s.flushSize
	s.mu.RUnlock()
	if !full {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent.Size() < s.flushSize {
		return nil // Another writer came first.
	}
	if err := s.addFile(ctx, s.flush); err != nil {
		return err
	}
	_ = s.recent.Close() // It cannot fail.
	s.recent = memtable.New()
	return errors.Join(s.log.Release(s.flushed()), s.compact(ctx))
}

func (s *Store) flush(w *sstable.Writer) error {
	for e, err := range s.recent.Scan(memtable.Range{}) {
		if err == nil {
			err = w.Add(sstable.Entry{Key: e.Key, Value: e.Value, Timestamp: e.Timestamp, Deleted: e.Deleted})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compact does the merges that Ebb's size-tiered strategy asks for.
func (s *Store) compact(ctx context.Context) error {
	view := compaction.View{FreeDisk: math.MaxInt64}
	for _, id := range slices.Sorted(maps.Keys(s.files)) {
		view.SSTables = append(view.SSTables, compaction.SSTable{ID: id, Run: id, Bytes: s.files[id].Stats().Size})
	}
	answer, err := stcs.Strategy{}.Plan(ctx, view)
	for _, plan := range answer.Plans {
		if err := s.addFile(ctx, func(w *sstable.Writer) error { return s.merge(ctx, w, plan.Inputs) }); err != nil {
			return err
		}
		for _, id := range plan.Inputs {
			err = errors.Join(err, s.files[id].Close(), os.Remove(s.path(id)))
			delete(s.files, id)
		}
	}
	return err
}

// input is a file that is being merged, and its next entry.
type input struct {
	sstable.Entry
	next func() (sstable.Entry, error, bool)
	err  error
	ok   bool
}

func (in *input) advance() { in.Entry, in.err, in.ok = in.next() }

// merge adds the newest version of each key in some files.
func (s *Store) merge(ctx context.Context, w *sstable.Writer, ids []uint64) error {
	var inputs []*input
	for _, id := range ids {
		next, stop := iter.Pull2(s.files[id].Scan(ctx, sstable.Range{}))
		defer stop()
		in := &input{next: next}
		in.advance()
		inputs = append(inputs, in)
	}
	for {
		inputs = slices.DeleteFunc(inputs, func(in *input) bool { return !in.ok })
		if len(inputs) == 0 {
			return nil
		}
		winner := slices.MinFunc(inputs, func(a, b *input) int {
			return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(b.Timestamp, a.Timestamp))
		}).Entry
		for _, in := range inputs {
			if in.err != nil {
				return in.err
			}
			if bytes.Equal(in.Key, winner.Key) {
				in.advance()
			}
		}
		if err := w.Add(winner); err != nil {
			return err
		}
	}
}
