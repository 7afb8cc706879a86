// Package tree holds the live state of each table, its memtables and files, and changes it in step
// with the manifest.
package tree

import (
	"bytes"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/internal/store/memtable"
	"github.com/ebbdb/ebb/internal/store/sstable"
)

// Version is a table's definition and sources at one moment. It never changes, and its sources
// stay readable until it is released.
type Version struct {
	Table     *catalog.Table
	Memtables []*Memtable // oldest first; the last takes the writes
	Files     []*File     // by ascending id
	// FileSet changes whenever Files does, and is never reused within a database.
	FileSet uint64

	tree  *Tree           // nil if it was narrowed
	holds []*File         // on which it has a reference; guarded by the tree's lock
	hides purge.Deletions // of all Files
	index fileIndex

	_    [64]byte // keeps the count, which every read changes, off the line that they all load
	refs atomic.Int32
}

// Memtable is a memtable and its place in the history of writes. The commit pipeline sets the
// fields, which stop changing once it is frozen.
type Memtable struct {
	*memtable.Memtable
	Charged    int64              // to the memory budget; 0 while it is empty
	Started    time.Time          // its first write, on the user's clock
	FirstWrite int64              // the same, on the engine's
	Timestamp  int64              // the greatest that was generated for it
	LogFirst   commitlog.Position // the end of its first record; 0 if it has none
	LogEnd     commitlog.Position // the end of the log when it was frozen
}

// Blocker returns m as something that may hold a tombstone back.
func (m *Memtable) Blocker() purge.Blocker {
	minLive, lastExpiry := m.Live()
	return purge.Blocker{MinLive: minLive, LastExpiry: lastExpiry, HiddenBy: purge.AnyStamp}
}

// File is an SSTable as one Version records it.
type File struct {
	manifest.File
	*handle
	off shortcut.Set
}

// handle is what all records of one SSTable share.
type handle struct {
	Reader *sstable.Reader
	// Reads estimates how many reads have used the file.
	Reads atomic.Int64
	// RetryAt is when to rewrite the file again for what a purge had to leave in it.
	RetryAt atomic.Int64

	tree   *Tree
	refs   atomic.Int32
	damage atomic.Pointer[error]

	// Guarded by the tree's lock.
	busy    bool
	flagged purge.Flag // since it was claimed
}

// Damage returns the corruption that background work has found in the file, if any.
func (h *handle) Damage() error {
	if err := h.damage.Load(); err != nil {
		return *err
	}
	return nil
}

// SharesRows reports whether the files' clustering ranges let a stamp in one concern a value in
// the other. If a file cannot be read they may.
func (f *File) SharesRows(g *File) bool {
	if f.Stats.Heads > 0 || g.Stats.Heads > 0 {
		return true
	}
	fLeast, fGreatest := f.bounds()
	gLeast, gGreatest := g.bounds()
	return bytes.Compare(fLeast, gGreatest) <= 0 && bytes.Compare(gLeast, fGreatest) <= 0
}

func (f *File) bounds() (least, greatest []byte) {
	if contents, err := f.Reader.Contents(); err == nil {
		return contents.Bounds()
	}
	return row.Everything.Start, row.Everything.End
}

// Covers reports whether a token lies in the file's range.
func (f *File) Covers(token int64) bool { return f.Overlaps(token, token) }

// Overlaps reports whether any token from first to last lies in the file's range.
func (f *File) Overlaps(first, last int64) bool {
	return f.Stats.MinToken <= last && first <= f.Stats.MaxToken || f.off.Has(shortcut.TokenRange)
}

// FirstToken returns the token at which a merge must open the file.
func (f *File) FirstToken() int64 {
	if f.off.Has(shortcut.LazyOpen) {
		return math.MinInt64
	}
	return f.Stats.MinToken
}

// Admits reports whether the bloom filter in the file's contents admits a token.
func (f *File) Admits(contents *sstable.Contents, token int64) bool {
	return contents.MayContain(token) || f.off.Has(shortcut.Bloom)
}

// hold gives v its first reference, and takes one on each memtable.
func (v *Version) hold() *Version {
	for _, m := range v.Memtables {
		m.Ref()
	}
	v.refs.Store(1)
	return v
}

// Retain adds a reference unless the last is gone, and reports whether it did.
func (v *Version) Retain() bool {
	for refs := v.refs.Load(); refs > 0; refs = v.refs.Load() {
		if v.refs.CompareAndSwap(refs, refs+1) {
			return true
		}
	}
	return false
}

// Release drops a reference.
func (v *Version) Release() {
	if v.refs.Add(-1) != 0 {
		return
	}
	for _, m := range v.Memtables {
		m.Unref()
	}
	if v.tree != nil {
		v.tree.unlist(v)
	}
	for _, f := range v.holds {
		if f.refs.Add(-1) == 0 {
			f.tree.unused(f)
		}
	}
}

// unlist takes a released version off the tree's list, and hands its references down to the one
// before, on the files that this has too.
//
// All of a tree's versions share one reference on a file, so that a new version costs nothing for
// the files that stay. The tree has it while the file is current, and then the newest version that
// has the file.
func (t *Tree) unlist(v *Version) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.versions, v)
	if t.versions = slices.Delete(t.versions, i, i+1); i == 0 {
		return
	}
	older := t.versions[i-1]
	v.holds = slices.DeleteFunc(v.holds, func(f *File) bool {
		_, shared := findFile(older.Files, f.ID)
		if shared {
			older.holds = append(older.holds, f)
		}
		return shared
	})
}

// Narrow releases v and returns a Version with only some of its sources, so that a long job does
// not keep the others in memory or on disk.
func (v *Version) Narrow(memtables []*Memtable, files []*File) *Version {
	for _, f := range files {
		f.refs.Add(1)
	}
	narrow := (&Version{Table: v.Table, Memtables: memtables, Files: files, holds: files}).hold()
	v.Release()
	return narrow
}

// Rivals returns the other files that may hold something that wins over a value of f.
func (v *Version) Rivals(f *File) []*File {
	var rivals []*File
	for _, g := range v.Files {
		if g.ID != f.ID && g.MayBeat(&f.File.File) && g.SharesRows(f) {
			rivals = append(rivals, g)
		}
	}
	return rivals
}

// Frozen returns the memtables that wait for a flush.
func (v *Version) Frozen() []*Memtable { return v.Memtables[:len(v.Memtables)-1] }
