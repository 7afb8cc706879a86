package memtable

import (
	"iter"
	"sync"

	"github.com/ebbdb/ebb/internal/data/bytemap"
	"github.com/ebbdb/ebb/internal/data/row"
	store "github.com/ebbdb/ebb/internal/store/memtable"
)

// Get returns a key's entry, which may be a deletion, and whether it has one.
func (m *Memtable) Get(key []byte) (e Entry, found bool, err error) {
	if err := m.acquire(); err != nil {
		return Entry{}, false, err
	}
	defer m.release()
	if err := bytemap.Check(key, nil); err != nil {
		return Entry{}, false, err
	}
	c := newCursor(m.table, m.visible.Load())
	defer c.release()
	stored := c.find(key)
	if stored == nil {
		return Entry{}, false, nil
	}
	return entryOf(key, stored), true, nil
}

// Scan yields the entries of a range in order, deletions included, as they were when the loop
// began. The loop may call any method. An error, such as [ErrClosed], comes in place of all entries.
func (m *Memtable) Scan(keys Range) iter.Seq2[Entry, error] {
	slice := bytemap.Slice(keys.Start, keys.End, keys.Reverse)
	return func(yield func(Entry, error) bool) {
		if err := m.acquire(); err != nil {
			yield(Entry{}, err)
			return
		}
		defer m.release()
		c := newCursor(m.table, m.visible.Load())
		defer c.release()
		for r := c.seek(slice); r != nil && bytemap.Contains(slice, r.Key); r = c.rows.Next() {
			if !yield(entryOf(bytemap.Key(r.Key), r.Cells[0].Value), nil) {
				return
			}
		}
	}
}

// cursor reads the engine's memtable as of one write.
type cursor struct {
	rows       store.Iterator
	clustering []byte
}

var spareCursors = sync.Pool{New: func() any { return new(cursor) }}

func newCursor(table *store.Memtable, write uint64) *cursor {
	c := spareCursors.Get().(*cursor)
	c.rows.Reset(table, write)
	return c
}

func (c *cursor) release() {
	c.rows.Reset(nil, 0)
	spareCursors.Put(c)
}

// seek returns the first row from the start of a slice, which may lie beyond its end, or nil.
func (c *cursor) seek(s row.Slice) *row.Row {
	if c.rows.Find(bytemap.Partition) == nil {
		return nil
	}
	c.rows.Seek(s)
	return c.rows.Next()
}

// find returns the value of the cell that stores a key's entry, or nil.
func (c *cursor) find(key []byte) []byte {
	if c.rows.Find(bytemap.Partition) == nil {
		return nil
	}
	c.clustering = bytemap.AppendClustering(c.clustering[:0], key)
	r := c.rows.Lookup(row.Slice{Start: c.clustering, End: row.Everything.End})
	if r == nil {
		return nil
	}
	return r.Cells[0].Value
}
