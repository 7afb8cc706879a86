package memtable

import (
	"math"

	"github.com/ebbdb/ebb/internal/base/part"
	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/bytemap"
	"github.com/ebbdb/ebb/internal/data/row"
	store "github.com/ebbdb/ebb/internal/store/memtable"
)

const (
	// maxSize keeps a memtable within what the engine's 32-bit addresses can reach.
	maxSize = 4 << 30
	// entryOverhead is more than an entry takes in memory besides its key and value, unless keys share
	// hundreds of bytes, which each node copies. The addresses reach far enough past maxSize for that.
	entryOverhead = 256
	// maxSpareBuffer is the largest buffer that is kept for the next write.
	maxSpareBuffer = 1 << 20
)

// Put sets a key's value. It is [Memtable.Apply] with a timestamp that cannot lose: 0, or the
// greatest that this memtable has seen if that is more. The next memtable starts from 0 again, so a
// program that compares timestamps across memtables and files must give its own, with Apply.
func (m *Memtable) Put(key, value []byte) error {
	return m.write([]Entry{{Key: key, Value: value}}, true)
}

// Delete records a key's deletion, whether or not it has a value here. Its timestamp is as in Put.
func (m *Memtable) Delete(key []byte) error {
	return m.write([]Entry{{Key: key, Deleted: true}}, true)
}

// Apply writes entries in order, and a reader sees all of them or none. An entry replaces its
// key's earlier one unless that has a greater timestamp.
func (m *Memtable) Apply(entries ...Entry) error { return m.write(entries, false) }

// write applies entries. If mustWin is set, it raises their timestamps as far as that takes.
func (m *Memtable) write(entries []Entry, mustWin bool) error {
	if err := m.acquire(); err != nil {
		return err
	}
	defer m.release()
	needed, err := measure(entries)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	w := &m.writer
	if m.table.Size()+needed > w.limit {
		return ErrFull
	}
	for _, e := range entries {
		if mustWin {
			e.Timestamp = max(e.Timestamp, w.newest)
		}
		w.apply(m.table, &e)
	}
	m.size.Store(m.table.Size())
	m.visible.Store(w.writes)
	return nil
}

// measure checks entries, and returns a bound on the memory that they need.
func measure(entries []Entry) (bytes int64, err error) {
	for i := range entries {
		e := &entries[i]
		if err := bytemap.Check(e.Key, e.Value); err != nil {
			return 0, err
		}
		if e.Deleted && len(e.Value) > 0 {
			return 0, part.Invalid("a deletion has no value")
		}
		bytes += int64(len(e.Key) + len(e.Value) + entryOverhead)
	}
	return bytes, nil
}

// writer is the state of whichever goroutine is writing.
type writer struct {
	limit  int64  // on the memtable's size
	writes uint64 // so far
	newest int64  // the greatest timestamp so far

	clustering, value, body []byte
}

func newWriter() writer { return writer{limit: maxSize, newest: math.MinInt64} }

func (w *writer) apply(table *store.Memtable, e *Entry) {
	if e.Timestamp < w.newest && w.isStale(table, e) {
		return
	}
	w.newest = max(w.newest, e.Timestamp)
	w.writes++
	base := row.Base{Timestamp: int64(w.writes)}
	w.clustering = bytemap.AppendClustering(w.clustering[:0], e.Key)
	w.value = appendCellValue(w.value[:0], e)
	var body row.Encoder
	body.Start(w.body[:0], base)
	body.Cell(&row.Cell{Stamp: base.Live(), Column: bytemap.ValueColumn, Value: w.value})
	w.body = body.Buf
	table.Apply(&batch.Mutation{Kind: batch.Row, Partition: bytemap.Partition, Clustering: w.clustering, Body: w.body, Base: base}, w.writes)
	if cap(w.body) > maxSpareBuffer {
		w.value = nil
		w.body = nil
	}
}

// isStale reports whether the key of e has an entry with a greater timestamp.
func (w *writer) isStale(table *store.Memtable, e *Entry) bool {
	c := newCursor(table, w.writes)
	defer c.release()
	stored := c.find(e.Key)
	return stored != nil && timestampOf(stored) > e.Timestamp
}
