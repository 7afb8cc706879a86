// Package feed keeps the change feeds of the tables that have one.
//
// A feed is a sequence of entries, known by their positions in the commit log. The older ones are in
// files of its own, which never change but to lose what is acknowledged. The newer ones, its tail,
// are in memory and in the log, whose replay brings them back. They move to a file when there are
// enough, or when they would keep a segment of the log from being deleted. So a reader that keeps up
// causes no file to be written.
package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/store/commitlog"
)

var (
	// ErrFull refuses a write to a table whose feed is at its limit.
	ErrFull = errors.New("the change feed is full")
	// ErrGap refuses a position that a feed cannot go on from.
	ErrGap = errors.New("the change feed does not have that position")
)

// Entry is one table's part of a batch, or its truncation.
type Entry struct {
	Position commitlog.Position
	Record   []byte // an encoded batch; empty for a truncation
}

// Truncation returns the entry of a truncate that came when the log ended at end.
// No record ends one byte after another, so its position is free.
func Truncation(end commitlog.Position) Entry { return Entry{Position: end + 1} }

// Logged returns how far the log must be synced for e to be durable.
func (e Entry) Logged() commitlog.Position {
	if len(e.Record) == 0 {
		return e.Position - 1
	}
	return e.Position
}

func (e Entry) size() int64 { return entryHeaderSize + int64(len(e.Record)) }

func sizeOf(entries []Entry) (size int64) {
	for _, e := range entries {
		size += e.size()
	}
	return size
}

// cut returns the entries after a position, and whether one is at it.
func cut(entries []Entry, at commitlog.Position) (rest []Entry, found bool) {
	i, found := slices.BinarySearchFunc(entries, at, func(e Entry, at commitlog.Position) int { return cmp.Compare(e.Position, at) })
	if found {
		i++
	}
	return entries[i:len(entries):len(entries)], found
}

// Feed is the change feed of one table.
type Feed struct {
	set     *Set
	tree    *tree.Tree
	size    atomic.Int64 // of the entries that are not acknowledged
	scrubAt atomic.Int64 // when to rid the first file of those that are

	// mu guards what follows. All but tail, grown and ended change only under the set's lock too.
	mu           sync.Mutex
	acknowledged commitlog.Position
	files        []file
	beforeTail   commitlog.Position
	tail         []Entry // readers share it, so it is only appended to or replaced
	tailSize     int64
	backlog      int64         // its share of the set's
	grown        chan struct{} // made by the first reader to wait for an entry
	ended        error
}

func newFeed(s *Set, t *tree.Tree) *Feed {
	state := t.Feed()
	f := &Feed{set: s, tree: t, acknowledged: state.Acknowledged, beforeTail: max(state.Acknowledged, state.Moved)}
	f.Add(Entry{Position: state.Truncated})
	return f
}

// Size returns the bytes of the entries that are not acknowledged.
func (f *Feed) Size() int64 { return f.size.Load() }

// CheckRoom returns ErrFull if the feed is at its limit.
func (f *Feed) CheckRoom() error {
	if size := f.Size(); size >= f.set.Limit {
		return fmt.Errorf("%w: table %s takes no writes until some of its %d bytes of changes are acknowledged, since the limit is %d",
			ErrFull, f.tree.Table(), size, f.set.Limit)
	}
	return nil
}

// Add adds an entry, unless the feed has had it.
func (f *Feed) Add(e Entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := len(f.tail)
	// Only in a replay, which has no readers, may a truncation be there already.
	for i > 0 && f.tail[i-1].Position > e.Position {
		i--
	}
	if e.Position <= f.beforeTail || i > 0 && f.tail[i-1].Position == e.Position {
		return
	}
	f.tail = slices.Insert(f.tail, i, e)
	f.setTailSize(f.tailSize + e.size())
	f.size.Add(e.size())
	f.wake()
}

// setTailSize also keeps the set's backlog, which counts only the tails that Tidy will move.
func (f *Feed) setTailSize(size int64) {
	f.tailSize = size
	if size < fileSize || f.ended != nil {
		size = 0
	}
	if size != f.backlog {
		f.set.backlog.Add(size - f.backlog)
		f.backlog = size
	}
}

func (f *Feed) wake() {
	if f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}

func (f *Feed) end(reason error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = reason
	f.setTailSize(f.tailSize)
	f.wake()
}

// Start returns the position after which the entries that are not acknowledged begin.
func (f *Feed) Start() commitlog.Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.acknowledged
}

// Read returns the next entries after a position, durable or not, and none if it is the last.
func (f *Feed) Read(after commitlog.Position) ([]Entry, error) {
	if entries, in, err := f.locate(after); in == nil {
		return entries, err
	}
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	return f.read(after)
}

// read is Read for a caller that holds the set's lock.
func (f *Feed) read(after commitlog.Position) ([]Entry, error) {
	entries, in, err := f.locate(after)
	if in == nil {
		return entries, err
	}
	r, err := f.set.load(in.name)
	if err != nil {
		return nil, err
	}
	return f.after(r, after)
}

// locate returns the entries after a position if they are in the tail, and else their file.
func (f *Feed) locate(after commitlog.Position) ([]Entry, *file, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.ended != nil:
		return nil, nil, f.ended
	case after < f.acknowledged:
		return nil, nil, fmt.Errorf("%w: that of table %s starts after %d, and %d is acknowledged or from before cdc was turned on",
			ErrGap, f.tree.Table(), f.acknowledged, after)
	case after < f.beforeTail:
		if i := slices.IndexFunc(f.files, func(in file) bool { return in.last > after }); i >= 0 {
			return nil, new(f.files[i]), nil
		}
	}
	entries, err := f.after(run{previous: f.beforeTail, entries: f.tail}, after)
	return entries, nil, err
}

// after returns the entries of r after a position, which must be one that r can go on from.
func (f *Feed) after(r run, at commitlog.Position) ([]Entry, error) {
	rest, found := cut(r.entries, at)
	switch {
	case at < r.previous:
		return nil, fault.Corrupt(f.set.Dir, 0, fmt.Sprintf("the file with the changes of table %s up to %d is missing", f.tree.Table(), r.previous))
	case at > r.previous && !found:
		return nil, fmt.Errorf("%w: table %s has no change at %d", ErrGap, f.tree.Table(), at)
	}
	return rest, nil
}

// Wait returns once there may be an entry after a position, or the feed has ended.
func (f *Feed) Wait(ctx context.Context, after commitlog.Position) error {
	f.mu.Lock()
	if rest, _ := cut(f.tail, after); len(rest) > 0 || f.beforeTail > after || f.ended != nil {
		f.mu.Unlock()
		return nil
	}
	if f.grown == nil {
		f.grown = make(chan struct{})
	}
	grown := f.grown
	f.mu.Unlock()
	select {
	case <-grown:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Acknowledge durably drops the entries up to the one at a position.
func (f *Feed) Acknowledge(ctx context.Context, log *commitlog.Log, upTo commitlog.Position) error {
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	if upTo <= f.Start() {
		return nil
	}
	rest, err := f.read(upTo)
	if err != nil {
		return err
	}
	// A position that is not durable could be used again after a crash.
	if err := log.Sync(ctx, upTo-1); err != nil {
		return err
	}
	if err := f.tree.SaveFeed(manifest.Feed{Acknowledged: upTo}); err != nil {
		return cmp.Or(f.tree.Err(), err)
	}
	f.drop(upTo, sizeOf(rest))
	_, err = f.set.sweep()
	return err
}

// drop forgets the entries up to a position. If that is in a file, left bytes of it follow.
func (f *Feed) drop(upTo commitlog.Position, left int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.acknowledged = upTo
	for len(f.files) > 0 && f.files[0].last <= upTo {
		f.size.Add(-f.files[0].size)
		f.files = f.files[1:]
		f.scrubAt.Store(row.Never)
		f.set.littered.Store(true)
	}
	if len(f.files) == 0 {
		f.size.Add(-f.cutTail(upTo))
	} else if first := &f.files[0]; left != first.size {
		f.size.Add(left - first.size)
		first.size = left
		f.scrubAt.CompareAndSwap(row.Never, purge.For(f.tree.Table().Table).Start(f.set.Clock.Now()))
	}
}

// cutTail removes the entries up to a position from the tail, and returns their size.
func (f *Feed) cutTail(upTo commitlog.Position) int64 {
	rest, _ := cut(f.tail, upTo)
	size := sizeOf(f.tail[:len(f.tail)-len(rest)])
	f.tail = slices.Clone(rest)
	f.beforeTail = upTo
	f.setTailSize(f.tailSize - size)
	return size
}
