package read

import (
	"bytes"
	"math"
	"sort"
	"sync"
	"unsafe"

	"github.com/maypok86/otter/v2"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// RowCache keeps the first rows of partitions, already merged, for the tables that ask for it.
//
// It holds what a set of files says, stamps and tombstones included, and a read merges the
// memtables on top and applies its own time. Files never change and a set's number is never
// reused, so nothing in it can be stale, and no write has to invalidate anything.
type RowCache struct {
	capacity int64
	reserve  func(bytes int64)
	once     sync.Once
	entries  *otter.Cache[rowKey, *cachedPartition]
}

type rowKey struct {
	fileSet uint64
	token   int64
	rows    int
}

type cachedPartition struct {
	key   []byte
	head  *row.Row
	rows  []row.Row
	whole bool // the files have no further row
	size  int
}

// maxCachedBytes is the most that one partition takes of the cache.
const maxCachedBytes = 1 << 20

// NewRowCache returns a cache that takes a quarter of a budget once it is used, and then tells reserve.
func NewRowCache(budget int64, reserve func(bytes int64)) *RowCache {
	return &RowCache{capacity: budget / 4, reserve: reserve}
}

func (c *RowCache) start() {
	c.reserve(c.capacity)
	c.entries = otter.Must(&otter.Options[rowKey, *cachedPartition]{
		MaximumWeight: uint64(c.capacity),
		Weigher:       func(_ rowKey, p *cachedPartition) uint32 { return uint32(p.size) },
		Executor:      func(maintain func()) { maintain() }, // no goroutine outlives the database
	})
}

// useRowCache returns the files' part of the query's partition, if the cache has or can get it.
func (r *Reader) useRowCache() *cachedPartition {
	limit := r.Version.Table.Options.Caching.RowsPerPartition
	if limit == 0 || r.RowCache == nil || r.RowCache.capacity == 0 || r.query.Raw || len(r.Version.Files) == 0 {
		return nil
	}
	c, key := r.RowCache, rowKey{r.Version.FileSet, r.query.Key.Token, limit}
	c.once.Do(c.start)
	p, ok := c.entries.GetIfPresent(key)
	if ok && bytes.Equal(p.key, r.query.Key.Bytes) {
		r.tally.rowHits++
		return p
	}
	r.tally.rowMisses++
	if limit == schema.AllRows {
		limit = math.MaxInt
	}
	if p = r.loadRows(limit); p != nil {
		c.entries.Set(key, p)
	}
	return p
}

// loadRows merges the files up to a number of live rows.
func (r *Reader) loadRows(limit int) *cachedPartition {
	defer r.heads.Reset()
	r.rows.Reset(row.Everything)
	r.addFiles(&row.Everything, nil)
	r.rows.Delete(r.deletion())
	p := &cachedPartition{key: bytes.Clone(r.query.Key.Bytes)}
	p.size = int(unsafe.Sizeof(*p)) + len(p.key)
	if head := r.heads.Row(); head != nil {
		if !cacheable(head) {
			return nil
		}
		p.head = new(p.copy(head))
	}
	for live := 0; live < limit && p.size < maxCachedBytes && !p.whole; {
		x := r.rows.Next()
		if x != nil && !cacheable(x) {
			break
		}
		if p.whole = x == nil; x != nil {
			if p.rows = append(p.rows, p.copy(x)); x.Marker.LiveAt(r.Now) || r.hasLiveCell(x) {
				live++
			}
		}
	}
	if r.err == nil {
		r.err = r.rows.Err()
	}
	if r.err != nil {
		return nil
	}
	return p
}

func cacheable(x *row.Row) bool { return x.Wide == nil && x.Memory() <= maxCachedBytes }

func (p *cachedPartition) copy(src *row.Row) (r row.Row) {
	r.Set(src)
	own := r.Own(make([]byte, 0, src.Size()))
	p.size += cap(own) + int(2*unsafe.Sizeof(r)+uintptr(cap(r.Cells))*unsafe.Sizeof(row.Cell{}))
	return r
}

// lastKey returns that of the last cached row. There is one unless the partition is whole.
func (p *cachedPartition) lastKey() []byte { return p.rows[len(p.rows)-1].Key }

// answers reports whether a read of s can start in the cache.
func (p *cachedPartition) answers(s *row.Slice) bool {
	switch {
	case p.whole:
		return true
	case len(p.rows) == 0:
		return false
	case s.Reverse:
		return bytes.Compare(s.End, p.lastKey()) <= 0
	}
	return bytes.Compare(s.Start, p.lastKey()) <= 0
}

// cachedRows is the row.Rows of a cached partition. It lends copies, which the merge may change.
type cachedRows struct {
	partition  *cachedPartition
	next, step int
	head, row  row.Row
	beyond     []byte // the least key past the cached rows
}

// open points c at p, and returns its head.
func (c *cachedRows) open(p *cachedPartition) *row.Row {
	if c.partition = p; p.head == nil {
		return nil
	}
	c.head.Set(p.head)
	return &c.head
}

func (c *cachedRows) Seek(s row.Slice) {
	rows, key := c.partition.rows, s.Start
	if c.step = 1; s.Reverse {
		key, c.step = s.End, -1
	}
	if c.next = sort.Search(len(rows), func(i int) bool { return bytes.Compare(rows[i].Key, key) >= 0 }); s.Reverse {
		c.next--
	}
}

func (c *cachedRows) Next() *row.Row {
	if c.next < 0 || c.next >= len(c.partition.rows) {
		return nil
	}
	c.row.Set(&c.partition.rows[c.next])
	c.next += c.step
	return &c.row
}

func (c *cachedRows) NextBlock(*row.Span) *row.Block { return nil }

func (c *cachedRows) Err() error { return nil }
