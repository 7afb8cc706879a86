package memtable

import (
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/ebbdb/ebb/internal/base/pages"
	"github.com/ebbdb/ebb/internal/data/row"
)

// order remembers the last sort, so that a scan in pages sorts only what is new.
type order struct {
	mu      sync.Mutex
	entries []entry             // never changed, only replaced
	first   *pages.Array[entry] // the first of them, whose memory is reused after the memtable
}

var spareCounts pages.Pool[uint32]

func (m *Memtable) keyOf(e entry) row.Key { return (*partition)(m.arena.at(e.partition)).key() }

// sorted returns the partitions in order.
func (m *Memtable) sorted() []entry {
	o := &m.order
	o.mu.Lock()
	defer o.mu.Unlock()
	added := m.index.arrivals()[len(o.entries):]
	if len(added) == 0 {
		return o.entries
	}
	sorted := m.sortEntries(added)
	if o.first == nil {
		o.entries = sorted.Items
		o.first = sorted
	} else {
		o.entries = m.mergeEntries(o.entries, sorted.Items)
		spareEntries.Put(sorted)
	}
	return o.entries
}

// sortEntries returns a sorted copy. Tokens are spread evenly, so dealing them into buckets by
// their high bits leaves only a few in each to compare.
func (m *Memtable) sortEntries(entries []entry) *pages.Array[entry] {
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for _, e := range entries {
		least, most = min(least, e.token), max(most, e.token)
	}
	shift := max(bits.Len64(uint64(most-least))-bits.Len(uint(len(entries)/4)), 0)
	counts := spareCounts.Get(int(uint64(most-least)>>shift) + 2)
	result := spareEntries.Get(len(entries))
	defer spareCounts.Put(counts)
	ends := counts.Items
	sorted := result.Items
	clear(ends)
	for _, e := range entries {
		ends[uint64(e.token-least)>>shift+1]++
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	for _, e := range entries {
		end := &ends[uint64(e.token-least)>>shift]
		sorted[*end] = e
		*end++
	}
	start := uint32(0)
	compare := m.compareEntries
	for _, end := range ends {
		slices.SortFunc(sorted[start:end], compare)
		start = end
	}
	return result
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
	all := make([]entry, 0, len(old)+len(added))
	for _, e := range added {
		n, _ := slices.BinarySearchFunc(old, e, m.compareEntries)
		all = append(append(all, old[:n]...), e)
		old = old[n:]
	}
	return append(all, old...)
}
