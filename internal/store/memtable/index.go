package memtable

import (
	"bytes"
	"cmp"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/ebbdb/ebb/internal/base/pages"
	"github.com/ebbdb/ebb/internal/data/row"
)

// partition lies in the arena, followed by its key.
type partition struct {
	token    int64
	root     link   // of its tree of rows, or its only row, or 0
	head     link   // the newest version of its deletion and static cells
	ranged   uint32 // the ref of its first range deletion, or 0
	frontier frontier
	heading  direction // which end the frontier is
	keySize  uint16
}

func (p *partition) key() row.Key {
	return row.Key{Token: p.token, Bytes: tail(unsafe.Pointer(p), unsafe.Sizeof(*p), uint32(p.keySize))}
}

// index finds a partition by its token, and lists all in the order of their arrival.
type index struct {
	count    atomic.Uint32
	tables   []tableMemory // old ones too, since a reader may still be in one
	expected int           // the slots that it will probably come to need

	_     cpu.CacheLinePad // a lookup loads only what is below
	table atomic.Pointer[table]
}

// table is a hash table with linear probing. A slot holds the low half of a token and a ref.
// The high half would cluster in a database that owns a narrow range of tokens.
type table struct {
	slots   []uint64
	entries []entry // as many as the slots can take
}

type tableMemory struct {
	slots   *pages.Array[uint64]
	entries *pages.Array[entry]
}

type entry struct {
	token     int64
	partition ref
}

var (
	spareSlots   pages.Pool[uint64]
	spareEntries pages.Pool[entry]
)

const (
	minSlots = 16
	// An index within this factor of the expected size grows straight to it.
	leap = 16
)

// fill returns how many partitions a number of slots takes.
func fill(slots int) int { return slots * 5 / 8 }

// expect says that the index may come to hold this many partitions.
func (x *index) expect(partitions int) {
	x.expected = max(x.expected, minSlots)
	for fill(x.expected) < partitions {
		x.expected *= 2
	}
}

func (x *index) size() int64 {
	if t := x.table.Load(); t != nil {
		return int64(len(t.slots)*8 + len(t.entries)*int(unsafe.Sizeof(entry{})))
	}
	return 0
}

// arrivals returns the partitions so far, oldest first.
func (x *index) arrivals() []entry {
	count := x.count.Load() // first, so that the table is at least as new
	if count == 0 {
		return nil
	}
	return x.table.Load().entries[:count]
}

func (x *index) release() {
	for _, t := range x.tables {
		spareSlots.Put(t.slots)
		spareEntries.Put(t.entries)
	}
}

func (m *Memtable) find(key row.Key) ref {
	t := m.index.table.Load()
	if t == nil {
		return 0
	}
	slots := t.slots
	hash := uint32(key.Token)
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
	r, at := m.arena.place(unsafe.Sizeof(partition{}), key.Bytes)
	p := (*partition)(at)
	*p = partition{token: key.Token, keySize: uint16(len(key.Bytes))}
	t := x.table.Load()
	count := x.count.Load()
	if t == nil || int(count) == len(t.entries) {
		t = x.grow(t)
	}
	slot := uint64(key.Token)<<32 | uint64(r)
	t.entries[count] = entry{key.Token, r}
	atomic.StoreUint64(vacancy(t.slots, slot), slot)
	x.count.Store(count + 1)
	return r
}

// grow doubles the table. A reader of the old one misses only partitions too new for it to see.
func (x *index) grow(old *table) *table {
	old = cmp.Or(old, &table{})
	size := max(minSlots, 2*len(old.slots))
	if size >= x.expected/leap {
		size = max(size, x.expected)
	}
	memory := tableMemory{spareSlots.Get(size), spareEntries.Get(fill(size))}
	t := &table{slots: memory.slots.Items, entries: memory.entries.Items}
	clear(t.slots)
	copy(t.entries, old.entries)
	for _, slot := range old.slots {
		if slot != 0 {
			*vacancy(t.slots, slot) = slot
		}
	}
	x.tables = append(x.tables, memory)
	x.table.Store(t)
	return t
}

func vacancy(slots []uint64, slot uint64) *uint64 {
	for i := slot >> 32; ; i++ {
		if s := &slots[i&uint64(len(slots)-1)]; *s == 0 {
			return s
		}
	}
}
