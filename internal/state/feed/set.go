package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ebbdb/ebb/internal/base/clock"
	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// Config is what a Set works with.
type Config struct {
	FS       vfs.FS
	Dir      string
	Registry *tree.Registry
	Clock    *clock.Clock
	Limit    int64 // of each feed, in bytes
}

// Set is the feeds of a database, and their directory.
type Set struct {
	Config
	feeds    atomic.Pointer[map[uint32]*Feed]
	backlog  atomic.Int64
	littered atomic.Bool // the directory may have files that no feed needs

	// mu is held to use the directory. It comes before the registry's locks.
	mu         sync.Mutex
	loadedName name // of the file last read, since a reader goes on to acknowledge in it
	loaded     run
}

// Open finds the feeds of the registry's tables, and changes no file. The log is to be replayed next.
func Open(config Config) (*Set, error) {
	s := &Set{Config: config}
	s.feeds.Store(new(map[uint32]*Feed))
	s.Adopt()
	names, err := s.list()
	if err != nil {
		return nil, err
	}
	s.littered.Store(len(names) > 0)
	for _, base := range names {
		id, ok := parseName(base)
		if f := s.Of(id.table); ok && f != nil && f.acknowledged < id.last && id.last <= f.beforeTail {
			size, err := s.measure(id)
			if err != nil {
				return nil, err
			}
			f.files = append(f.files, file{id, size})
			f.size.Add(size)
		}
	}
	return s, nil
}

func (s *Set) list() ([]string, error) {
	names, err := s.FS.List(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// Empty reports whether no table has a feed.
func (s *Set) Empty() bool { return len(*s.feeds.Load()) == 0 }

// Backlog returns the bytes in memory that the next Tidy will move to files.
func (s *Set) Backlog() int64 { return s.backlog.Load() }

// Unmoved returns the bytes of all changes that are not yet in the feeds' files.
func (s *Set) Unmoved() (bytes int64) {
	for _, f := range *s.feeds.Load() {
		_, size := f.pending()
		bytes += size
	}
	return bytes
}

// Of returns the feed of a table, or nil.
func (s *Set) Of(table uint32) *Feed { return (*s.feeds.Load())[table] }

// Off returns the error for a table that has no feed.
func Off(t *tree.Tree) error {
	return cmp.Or(t.Err(), fmt.Errorf("%w: table %s has no change feed, since its option cdc is off", fault.ErrInvalid, t.Table()))
}

// Prepare comes before the change to a new schema. For the tables whose feeds that turns on, it
// records that what the log has so far is no part of them.
func (s *Set) Prepare(ctx context.Context, log *commitlog.Log, next *schema.Schema) error {
	for _, keyspace := range next.Keyspaces {
		for _, def := range keyspace.Tables {
			t := s.Registry.Tree(def.ID)
			if !def.Options.CDC || t == nil || s.Of(def.ID) != nil {
				continue
			}
			end := log.End()
			if err := log.Sync(ctx, end); err != nil {
				return err
			}
			if err := t.SaveFeed(manifest.Feed{Acknowledged: max(end, t.Feed().Truncated)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Adopt starts and ends feeds to match the registry's schema. No commit may be running.
func (s *Set) Adopt() {
	old := *s.feeds.Load()
	next := map[uint32]*Feed{}
	for _, t := range s.Registry.Trees() {
		if !t.Table().Options.CDC {
			continue
		}
		next[t.ID] = old[t.ID]
		if next[t.ID] == nil {
			next[t.ID] = newFeed(s, t)
		}
	}
	s.feeds.Store(&next)
	for id, f := range old {
		if next[id] == nil {
			f.end(Off(f.tree))
			s.littered.Store(true)
		}
	}
}

// Needed returns the earlier of oldest and the first position in the log that a feed relies on.
func (s *Set) Needed(oldest commitlog.Position) commitlog.Position {
	for _, f := range *s.feeds.Load() {
		if tail, _ := f.pending(); len(tail.entries) > 0 {
			oldest = min(oldest, tail.entries[0].Logged())
		}
	}
	return oldest
}

// Tidy moves the tails that are long or that start before the segment of keep, and removes from the
// disk what is acknowledged and due. It reports whether it did anything.
func (s *Set) Tidy(ctx context.Context, log *commitlog.Log, keep commitlog.Position) (worked bool, err error) {
	feeds := *s.feeds.Load()
	note := func(did bool, failure error) {
		worked = worked || did && failure == nil
		err = errors.Join(err, failure)
	}
	for _, id := range slices.Sorted(maps.Keys(feeds)) {
		f := feeds[id]
		if tail, size := f.pending(); size >= fileSize || size > 0 && tail.entries[0].Logged().Segment() < keep.Segment() {
			note(true, f.Move(ctx, log))
		}
		if f.scrubAt.Load() <= s.Clock.Now() {
			note(f.scrub())
		}
	}
	note(s.Sweep())
	return worked, err
}

// Sweep deletes the files that no feed needs, and reports whether there were any.
func (s *Set) Sweep() (bool, error) {
	if !s.littered.Load() {
		return false, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sweep()
}

func (s *Set) sweep() (swept bool, err error) {
	// After a failed commit, the manifest on the disk may count on files that no feed has.
	if s.Registry.Doubtful() || !s.littered.Swap(false) {
		return false, nil
	}
	needed := map[string]bool{}
	for _, f := range *s.feeds.Load() {
		for _, in := range f.files {
			needed[in.String()] = true
		}
	}
	names, err := s.list()
	for _, base := range names {
		if _, ours := parseName(strings.TrimSuffix(base, tempSuffix)); ours && !needed[base] {
			swept = true
			err = errors.Join(err, s.FS.Remove(filepath.Join(s.Dir, base)))
		}
	}
	if swept && err == nil {
		err = s.FS.SyncDir(s.Dir)
	}
	if err != nil {
		s.littered.Store(true)
	}
	return swept, err
}
