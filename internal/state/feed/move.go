package feed

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/store/commitlog"
)

// fileSize is the size at which a file ends, and at which a tail is worth moving to one.
const fileSize = 1 << 20

// maxFileSize allows for the largest entry at the end of a file.
const maxFileSize = 2*fileSize + commitlog.MaxRecordSize

// pending returns the entries that are in no file, and their size.
func (f *Feed) pending() (run, int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return run{previous: f.beforeTail, entries: f.tail}, f.tailSize
}

// Move moves the tail to files.
func (f *Feed) Move(ctx context.Context, log *commitlog.Log) error {
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	tail, _ := f.pending()
	if len(tail.entries) == 0 {
		return nil
	}
	last := tail.entries[len(tail.entries)-1]
	if err := log.Sync(ctx, last.Logged()); err != nil {
		return err
	}
	files, err := f.write(tail)
	if err == nil {
		err = f.tree.SaveFeed(manifest.Feed{Moved: last.Position})
	}
	if err != nil {
		f.set.littered.Store(true)
		if errors.Is(err, tree.ErrSuperseded) {
			return nil
		}
		return fmt.Errorf("move the changes of %s out of the commit log: %w", f.tree.Table(), err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = append(f.files, files...)
	if f.ended != nil {
		f.set.littered.Store(true)
	}
	f.cutTail(last.Position)
	return nil
}

// write makes durable files of a run.
func (f *Feed) write(r run) (files []file, err error) {
	if err := f.set.FS.MkdirAll(f.set.Dir); err != nil {
		return nil, err
	}
	for len(r.entries) > 0 {
		n, size := 0, int64(0)
		for ; n < len(r.entries) && size < fileSize; n++ {
			size += r.entries[n].size()
		}
		id := name{table: f.tree.ID, last: r.entries[n-1].Position}
		if err := f.set.store(id, run{previous: r.previous, entries: r.entries[:n]}); err != nil {
			return nil, err
		}
		files = append(files, file{id, size})
		r = run{previous: id.last, entries: r.entries[n:]}
	}
	return files, f.set.FS.SyncDir(f.set.Dir)
}

// Hurry has the next Tidy remove all that is acknowledged from the disk.
func (f *Feed) Hurry() { f.scrubAt.Store(math.MinInt64) }

// scrub rewrites the first file without its acknowledged entries, and reports whether it had any.
func (f *Feed) scrub() (scrubbed bool, err error) {
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	if len(f.files) > 0 {
		scrubbed, err = f.scrubFirst()
	}
	// Damage is for the feed's reader to hear of, and must not fail the flushes of all tables.
	if err != nil && !errors.Is(err, fault.ErrCorrupt) {
		f.set.littered.Store(true)
		return false, err
	}
	f.scrubAt.Store(row.Never)
	return scrubbed, nil
}

func (f *Feed) scrubFirst() (bool, error) {
	first := &f.files[0]
	r, err := f.set.load(first.name)
	if err != nil {
		return false, err
	}
	rest, _ := cut(r.entries, f.acknowledged)
	f.mu.Lock()
	f.size.Add(sizeOf(rest) - first.size)
	first.size = sizeOf(rest)
	f.mu.Unlock()
	if len(rest) == len(r.entries) {
		return false, nil
	}
	if err := f.set.store(first.name, run{previous: f.acknowledged, entries: rest}); err != nil {
		return false, err
	}
	return true, f.set.FS.SyncDir(f.set.Dir)
}
