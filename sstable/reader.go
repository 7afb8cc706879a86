package sstable

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/base/part"
	"github.com/ebbdb/ebb/internal/data/bytemap"
	"github.com/ebbdb/ebb/internal/data/row"
	store "github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/schema"
)

// Reader reads one file. It keeps the file open, and its bloom filter and index in memory.
// Its methods are safe for concurrent use.
type Reader struct {
	store   *store.Store
	caching store.Caching
	stats   Stats
	plain   bool
	closed  atomic.Bool

	contents *store.Contents // nil if the file is too damaged to search
	damage   error           // why contents is nil

	// These are set only with Options.SkipDamage.
	damaged    *store.Damaged
	skipDamage func(after, through *Entry, cause error)
}

// Open opens a plain file or one of the engine's. It checks only the parts that it loads: damage
// to entries is found by the read that meets it, or by [Reader.Verify].
func Open(ctx context.Context, path string, opts *Options) (*Reader, error) {
	if opts == nil {
		opts = &Options{}
	}
	if err := part.Check(ctx); err != nil {
		return nil, err
	}
	files, fsys, err := opts.newStore(path)
	if err != nil {
		return nil, err
	}
	// To the engine a missing file is damage, but here it is the caller's mistake.
	probe, err := fsys.Open(files.Path(fileID))
	if err != nil {
		return nil, err
	}
	_ = probe.Close() // It was not written.

	r := &Reader{store: files, caching: store.Caching{Chunks: opts.CacheSize > 0, Index: true}, skipDamage: opts.SkipDamage}
	r.contents, r.damage = files.Open(fileID).Contents()
	if opts.SkipDamage == nil || isProgramsFault(r.damage) {
		err = r.loadSound()
	} else {
		err = r.loadDamaged(ctx)
	}
	if err != nil {
		files.Close()
		return nil, part.Error(err, ErrClosed)
	}
	return r, nil
}

// isProgramsFault reports whether a read failed for want of a working codec or file system, which
// says nothing about the file.
func isProgramsFault(err error) bool {
	_, panicked := errors.AsType[*fault.Panic](err)
	return panicked || errors.Is(err, compression.ErrUnknownCodec) || errors.Is(err, ErrInvalid)
}

func (r *Reader) loadSound() error {
	if r.damage != nil {
		return r.damage
	}
	table, err := r.contents.Table()
	if err != nil {
		return err
	}
	r.describe(table, new(r.contents.Stats()))
	return nil
}

func (r *Reader) loadDamaged(ctx context.Context) (err error) {
	r.damaged, err = r.store.OpenDamaged(ctx, r.store.Path(fileID), nil)
	if err != nil {
		return err
	}
	r.describe(r.damaged.Table, r.damaged.Stats)
	return ctx.Err()
}

// describe sets the file's kind and statistics. Damage may have made either argument nil.
func (r *Reader) describe(table *schema.Table, stats *store.Stats) {
	r.plain = isPlainTable(table) || stats != nil && stats.MaxToken == math.MinInt64
	if !r.plain {
		r.stats.Table = table
	}
	if stats != nil {
		r.stats.setCounts(stats, r.plain)
	}
	if r.contents != nil {
		r.stats.setBounds(r.contents, r.plain)
	}
}

// usable returns an error unless the Reader is open.
func (r *Reader) usable() error {
	if r == nil || r.store == nil {
		return part.Invalid("the Reader did not come from Open")
	}
	if r.closed.Load() {
		return ErrClosed
	}
	return nil
}

// cursor is the memory of one read, which later ones reuse.
type cursor struct {
	store.Iterator
	clustering []byte
}

var spareCursors = sync.Pool{New: func() any { return new(cursor) }}

func (r *Reader) newCursor(ctx context.Context) *cursor {
	c := spareCursors.Get().(*cursor)
	c.Reset(ctx, r.contents, r.caching)
	return c
}

func (c *cursor) release() {
	c.Release()
	spareCursors.Put(c)
}

// Get returns a key's entry in a plain file, which may be a deletion, and whether it has one.
// The bloom filter answers for most absent keys.
//
// In the engine's files a key has many entries, so Get refuses them with [ErrInvalid]. To look
// something up there, give [Reader.Scan] a Range with a Partition.
func (r *Reader) Get(key []byte) (e Entry, found bool, err error) {
	if err := r.usable(); err != nil {
		return Entry{}, false, err
	}
	if err := bytemap.Check(key, nil); err != nil {
		return Entry{}, false, err
	}
	switch {
	case r.damage != nil:
		return Entry{}, false, r.damage
	case !r.plain:
		return Entry{}, false, part.Invalid("Get is for plain files; read one of the engine's with Scan and a Partition")
	case !r.contents.MayContain(schema.Token(key)):
		return Entry{}, false, nil
	}
	c := r.newCursor(context.Background())
	defer c.release()
	c.clustering = bytemap.AppendClustering(c.clustering[:0], key)
	c.Aim(bytemap.Partition)
	c.Seek(row.Slice{Start: c.clustering, End: row.Everything.End})
	stored := c.Next()
	if stored == nil || !bytes.Equal(stored.Key, c.clustering) {
		return Entry{}, false, part.Error(c.Err(), ErrClosed)
	}
	return plainEntry(stored), true, nil
}

// Verify reads the whole file afresh from its path, and checks its checksums, its order, its index
// and its statistics. Damage is [ErrCorrupt].
func (r *Reader) Verify(ctx context.Context) error {
	if err := r.usable(); err != nil {
		return err
	}
	if err := part.Check(ctx); err != nil {
		return err
	}
	if r.damage != nil {
		return r.damage
	}
	return part.Error(r.store.Verify(ctx, fileID, r.contents.Size(), r.contents.Stats()), ErrClosed)
}

// Close closes the file. Reads under way then fail with [ErrClosed]. A second call does nothing,
// and the error is always nil.
func (r *Reader) Close() error {
	if r != nil && r.store != nil && !r.closed.Swap(true) {
		r.store.Close()
	}
	return nil
}
