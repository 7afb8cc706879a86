package memtable

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebbdb/ebb/internal/row"
)

// partition lies in the arena, followed by its key.
type partition struct {
	token       int64
	first, last link // of its rows
	tower       link // the upper levels of its skip list, once it has one
	head        link // the newest version of its deletion and static cells
	earlier     ref  // the partition added before it
	ranged      uint32
	rows        uint32
	keySize     uint32
}

func (p *partition) key() row.Key {
	return row.Key{Token: p.token, Bytes: tail(unsafe.Pointer(p), unsafe.Sizeof(*p), p.keySize)}
}

// index is a hash table with linear probing. A slot holds the low half of a token and a ref.
// The high half would cluster in a database that owns a narrow range of tokens.
type index struct {
	slots  atomic.Pointer[[]uint64]
	count  int
	newest link
}

const minSlots = 16

func (x *index) size() int64 {
	if slots := x.slots.Load(); slots != nil {
		return int64(len(*slots)) * 8
	}
	return 0
}

func (m *Memtable) find(key row.Key) ref {
	table := m.index.slots.Load()
	if table == nil {
		return 0
	}
	slots, hash := *table, uint32(key.Token)
	for i := hash; ; i++ {
		slot := atomic.LoadUint64(&slots[i&uint32(len(slots)-1)])
		if slot == 0 {
			return 0
		}
		if uint32(slot>>32) == hash {
			if p := (*partition)(m.arena.at(ref(slot))); bytes.Equal(p.key().Bytes, key.Bytes) {
				return ref(slot)
			}
		}
	}
}

func (m *Memtable) addPartition(key row.Key) ref {
	x := &m.index
	r, at := m.arena.place(0, unsafe.Sizeof(partition{}), key.Bytes)
	p := (*partition)(at)
	*p = partition{token: key.Token, earlier: x.newest.load(), keySize: uint32(len(key.Bytes))}
	if x.count++; int64(x.count)*8 > x.size()*5/8 {
		x.grow()
	}
	slots, slot := *x.slots.Load(), uint64(key.Token)<<32|uint64(r)
	atomic.StoreUint64(vacancy(slots, slot), slot)
	x.newest.store(r)
	return r
}

// grow doubles the table. A reader of the old one misses only partitions too new for it to see.
func (x *index) grow() {
	slots := make([]uint64, max(minSlots, x.size()/4))
	if old := x.slots.Load(); old != nil {
		for _, slot := range *old {
			if slot != 0 {
				*vacancy(slots, slot) = slot
			}
		}
	}
	x.slots.Store(&slots)
}

func vacancy(slots []uint64, slot uint64) *uint64 {
	for i := slot >> 32; ; i++ {
		if s := &slots[i&uint64(len(slots)-1)]; *s == 0 {
			return s
		}
	}
}

// order remembers the last sort, so that a scan in pages sorts only what is new.
type order struct {
	mu      sync.Mutex
	entries []entry // never changed, only replaced
	newest  ref
}

type entry struct {
	token     int64
	partition ref
}

func (m *Memtable) keyOf(e entry) row.Key { return (*partition)(m.arena.at(e.partition)).key() }

// sorted returns the partitions in order.
func (m *Memtable) sorted() []entry {
	o := &m.order
	o.mu.Lock()
	defer o.mu.Unlock()
	newest := m.index.newest.load()
	var added []entry
	for r := newest; r != o.newest; {
		p := (*partition)(m.arena.at(r))
		added, r = append(added, entry{p.token, r}), p.earlier
	}
	slices.SortFunc(added, m.compareEntries)
	o.entries, o.newest = m.mergeEntries(o.entries, added), newest
	return o.entries
}

func (m *Memtable) compareEntries(a, b entry) int {
	switch {
	case a.token < b.token:
		return -1
	case a.token > b.token:
		return 1
	}
	return m.keyOf(a).Compare(m.keyOf(b))
}

func (m *Memtable) mergeEntries(old, added []entry) []entry {
	if len(old) == 0 {
		return added
	}
	if len(added) == 0 {
		return old
	}
	all := make([]entry, 0, len(old)+len(added))
	for _, e := range added {
		n, _ := slices.BinarySearchFunc(old, e, m.compareEntries)
		all, old = append(append(all, old[:n]...), e), old[n:]
	}
	return append(all, old...)
}
