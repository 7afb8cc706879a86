package memtable

import (
	"sync/atomic"
	"unsafe"

	"github.com/ebbdb/ebb/internal/base/prefetch"
)

// Following a memtable's links one at a time waits for memory at every step. These functions follow
// many at once, a step of each in turn, so that each load is under way long before it is needed.

const (
	warmWidth = 8   // partitions at once
	warmDepth = 256 // rows of each
	warmBatch = 128 // mutations

	// How many bytes are prefetched where the size is not yet known.
	warmKeyed  = 32  // of a partition or a node, to reach into its key
	warmRow    = 192 // of a row, or of a partition with the first row that follows it
	maxWarmRow = 512
)

// warmPartitions loads the first rows of the partitions in now, and starts on those in later.
func (m *Memtable) warmPartitions(now, later []entry) {
	a := &m.arena
	for _, e := range later {
		prefetch.Range(a.at(e.partition), warmRow)
	}
	var buf [warmWidth]ref
	next := buf[:0]
	for _, e := range now {
		if first := (*partition)(a.at(e.partition)).first.load(); first != 0 {
			next = append(next, first)
			prefetch.Range(a.at(first), warmRow)
		}
	}
	for depth := 0; depth < warmDepth && len(next) > 0; depth++ {
		nodes := next
		next = next[:0]
		for _, r := range nodes {
			n := (*node)(a.at(r))
			v := (*version)(a.at(n.version.load()))
			prefetch.Object((*commit)(a.at(v.commit)))
			if after := n.next.load(); after != 0 {
				// The next row is probably laid out like this one.
				size := uint(n.version.load()-r)*wordSize + uint(unsafe.Sizeof(*v)) + uint(v.size)
				prefetch.Range(a.at(after), int(min(size, maxWarmRow)))
				next = append(next, after)
			}
		}
	}
}

// Warm prepares for the mutations of a batch, which have these tokens. Only the writer calls it.
func (m *Memtable) Warm(tokens []int64) {
	if len(tokens) > warmBatch {
		// Each table that the index outgrows stays in memory, so it should outgrow few.
		m.index.expect(int(m.index.count.Load()) + len(tokens))
	}
	table := m.index.table.Load()
	if table == nil {
		return
	}
	a := &m.arena
	slots := table.slots
	tokens = tokens[:min(len(tokens), warmBatch)]
	for _, token := range tokens {
		prefetch.Object(&slots[uint32(token)&uint32(len(slots)-1)])
	}
	if len(tokens) == 1 {
		return // there is nothing to do while its slot comes
	}
	found := make([]ref, 0, warmBatch)
	for _, token := range tokens {
		if slot := atomic.LoadUint64(&slots[uint32(token)&uint32(len(slots)-1)]); slot != 0 && uint32(slot>>32) == uint32(token) {
			found = append(found, ref(slot))
			prefetch.Range(a.at(ref(slot)), int(unsafe.Sizeof(partition{}))+warmKeyed/2)
		}
	}
	for _, r := range found {
		p := (*partition)(a.at(r))
		if first := p.first.load(); first != 0 {
			prefetch.Range(a.at(first), warmKeyed)
		}
		if tower := p.tower.load(); tower != 0 {
			prefetch.Range(a.at(tower), 2*wordSize)
		}
	}
}
