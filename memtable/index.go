package memtable

import (
	"bytes"
	"sync/atomic"
	"unsafe"

	"github.com/ebbdb/ebb/internal/row"
)

// partition lies in the arena, followed by its key.
type partition struct {
	token       int64
	first, last link   // of its rows
	tower       link   // the upper levels of its skip list, once it has one
	head        link   // the newest version of its deletion and static cells
	earlier     ref    // the partition added before it
	number      uint32 // counting from 1
	ranged      uint32
	keySize     uint16
	rows        uint16 // up to flatRows
}

func (p *partition) key() row.Key {
	return row.Key{Token: p.token, Bytes: tail(unsafe.Pointer(p), unsafe.Sizeof(*p), uint32(p.keySize))}
}

// index is a hash table with linear probing. A slot holds the low half of a token and a ref.
// The high half would cluster in a database that owns a narrow range of tokens.
type index struct {
	slots  atomic.Pointer[[]uint64]
	count  int
	newest link
	tables [][]uint64 // every one that a reader may have
}

var spareSlots spares[uint64]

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
	*p = partition{token: key.Token, earlier: x.newest.load(), number: uint32(x.count + 1), keySize: uint16(len(key.Bytes))}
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
	slots := spareSlots.get(int(max(minSlots, x.size()/4)))
	clear(slots)
	x.tables = append(x.tables, slots)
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
