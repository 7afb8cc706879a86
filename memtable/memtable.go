package memtable

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/base/part"
	store "github.com/ebbdb/ebb/internal/store/memtable"
)

// The errors of this package match these with [errors.Is]. A write that fails changes nothing.
var (
	// ErrInvalid means that an argument is wrong or too large.
	ErrInvalid = fault.ErrInvalid
	// ErrFull means that a write might take the memtable past 4 GiB.
	ErrFull = errors.New("memtable is full")
	// ErrClosed means that the memtable has been closed.
	ErrClosed = errors.New("memtable is closed")
)

// Memtable is an ordered map in memory. Its methods are safe for concurrent use.
type Memtable struct {
	table   *store.Memtable
	visible atomic.Uint64 // the number of the last write that readers may see
	size    atomic.Int64
	closed  atomic.Bool
	users   atomic.Int64 // the calls under way, and one more until Close

	mu     sync.Mutex // guards writer
	writer writer
}

// New returns an empty memtable.
func New() *Memtable {
	m := &Memtable{table: store.New(), writer: newWriter()}
	m.table.Ref()
	m.users.Store(1)
	return m
}

// Size returns the bytes of memory that the memtable has taken. It rises in steps, and is more
// than the sum of the keys and values. After Close it is 0.
func (m *Memtable) Size() int64 {
	if m == nil || m.closed.Load() {
		return 0
	}
	return m.size.Load()
}

// Close frees the memtable's memory for reuse, once the calls under way have ended. It does not
// wait for them, and a scan that has begun runs to its end. A second call does nothing, and the
// error is always nil.
//
// The collector frees a memtable that is never closed, but may be slow to: much of a large one
// lies outside Go's heap.
func (m *Memtable) Close() error {
	if m != nil && m.table != nil && !m.closed.Swap(true) {
		m.release()
	}
	return nil
}

// acquire keeps the memory valid until release.
func (m *Memtable) acquire() error {
	if m == nil || m.table == nil {
		return part.Invalid("the Memtable did not come from New")
	}
	for {
		users := m.users.Load()
		if users == 0 || m.closed.Load() {
			return ErrClosed
		}
		if m.users.CompareAndSwap(users, users+1) {
			return nil
		}
	}
}

func (m *Memtable) release() {
	if m.users.Add(-1) == 0 {
		m.table.Unref()
	}
}
