package memtable

import "sync/atomic"

// A memtable is far larger than the processor's caches, and following its links one at a time
// waits for memory at every step. These functions read ahead along many links at once, so that the
// waits overlap. They return a sum of what they read only so that the reads are not optimized away.

const (
	warmWidth = 16  // partitions at once
	warmDepth = 256 // rows of each
)

// warmPartitions reads the first rows of a few partitions.
func (m *Memtable) warmPartitions(entries []entry) (sum uint32) {
	a := &m.arena
	var buf [warmWidth]ref
	next := buf[:len(entries)]
	for i, e := range entries {
		next[i] = (*partition)(a.at(e.partition)).first.load()
	}
	for depth, more := 0, true; depth < warmDepth && more; depth++ {
		more = false
		for i, r := range next {
			if r != 0 {
				n := (*node)(a.at(r))
				v := (*version)(a.at(n.version.load()))
				body := v.body()
				sum += uint32(body[len(body)/2]) + uint32(body[len(body)-1]) + (*commit)(a.at(v.commit)).base.TTL
				next[i], more = n.next.load(), true
			}
		}
	}
	return sum
}

// Warm prepares for the mutations of a batch, which have these tokens. Only the writer calls it.
func (m *Memtable) Warm(tokens []int64) {
	table := m.index.slots.Load()
	if table == nil || len(tokens) < 2 {
		return
	}
	a, slots, sum := &m.arena, *table, uint32(0)
	var buf [128]ref
	found := buf[:min(len(tokens), len(buf))]
	for i := range found {
		slot := atomic.LoadUint64(&slots[uint32(tokens[i])&uint32(len(slots)-1)])
		if uint32(slot>>32) != uint32(tokens[i]) {
			slot = 0
		}
		found[i] = ref(slot)
	}
	for i, r := range found {
		if r != 0 {
			found[i] = (*partition)(a.at(r)).first.load()
		}
	}
	for _, r := range found {
		if r != 0 {
			sum += (*node)(a.at(r)).keySize
		}
	}
	m.sink = sum
}
