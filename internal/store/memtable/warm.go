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
	warmBatch = 128 // mutations

	// How many bytes are prefetched where the size is not yet known.
	warmKeyed  = 32  // of a partition or a record, to reach into its key
	warmRow    = 192 // of a row, or of a partition with the first row that follows it
	warmPrefix = 16  // before a node
	maxWarmRow = 512
)

// warmNode returns a node of the given height, and prefetches all of it. The higher nodes are so few
// that they stay in the processor's cache.
func (m *Memtable) warmNode(r ref, height uint8) *node {
	at := m.arena.at(r)
	switch height {
	case 0:
		prefetch.Around(at, warmPrefix, leafSize)
	case 1, 2:
		prefetch.Around(at, warmPrefix, innerSize)
	}
	return (*node)(at)
}

// sizeOf returns about how many bytes a row takes with its newest version.
func (m *Memtable) sizeOf(r ref) int {
	rec := m.record(r)
	v := (*version)(m.arena.at(rec.version.load()))
	return int(unsafe.Sizeof(*rec)+unsafe.Sizeof(*v)+wordSize) + len(rec.key()) + len(v.body())
}

// warmPartitions loads the roots of the partitions in now and what they lead to, and starts on the
// partitions in later.
func (m *Memtable) warmPartitions(now, later []entry) {
	a := &m.arena
	for _, e := range later {
		prefetch.Range(a.at(e.partition), warmRow)
	}
	roots := make([]ref, 0, warmWidth)
	for _, e := range now {
		if root := (*partition)(a.at(e.partition)).root.load(); root != 0 {
			roots = append(roots, root)
			prefetch.Range(a.at(root), warmRow)
		}
	}
	for _, root := range roots {
		if isRecord(root) {
			v := (*version)(a.at(m.record(root).version.load()))
			prefetch.Object((*commit)(a.at(v.commit)))
		} else {
			m.warmBelow(m.node(root))
		}
	}
}

// warmBelow prefetches the rows of a leaf, or the children of an inner node.
func (m *Memtable) warmBelow(n *node) {
	order := n.order()
	if n.height > 0 {
		for rank := range order.len() + 1 {
			prefetch.Range(m.arena.at(n.child(order, rank).load()), plainSize)
		}
		return
	}
	for rank := range order.len() {
		prefetch.Range(m.arena.at(*n.row(order.slot(rank))), warmRow)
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
	slots := table.slots
	if len(tokens) > 1 {
		m.warmMany(slots, tokens[:min(len(tokens), warmBatch)])
	} else if len(tokens) == 1 {
		// There is nothing to do while its slot comes.
		prefetch.Object(&slots[uint32(tokens[0])&uint32(len(slots)-1)])
	}
}

// warmMany prefetches the slots of some tokens, then their partitions, and then where those take rows.
func (m *Memtable) warmMany(slots []uint64, tokens []int64) {
	a := &m.arena
	for i, token := range tokens {
		if i == 0 || token != tokens[i-1] {
			prefetch.Object(&slots[uint32(token)&uint32(len(slots)-1)])
		}
	}
	found := make([]ref, 0, warmBatch)
	for i, token := range tokens {
		if i > 0 && token == tokens[i-1] {
			continue
		}
		if slot := atomic.LoadUint64(&slots[uint32(token)&uint32(len(slots)-1)]); slot != 0 && uint32(slot>>32) == uint32(token) {
			found = append(found, ref(slot))
			prefetch.Range(a.at(ref(slot)), int(unsafe.Sizeof(partition{}))+warmKeyed/2)
		}
	}
	for _, r := range found {
		p := (*partition)(a.at(r))
		if p.frontier.leaf != 0 {
			prefetch.Range(a.at(p.frontier.leaf), plainSize)
			prefetch.Range(a.at(p.frontier.row), warmKeyed)
		} else if root := p.root.load(); root != 0 {
			prefetch.Range(a.at(root), plainSize)
		}
	}
}
