package memtable

import (
	"bytes"

	"github.com/ebbdb/ebb/internal/base/prefetch"
)

// draft is the items of a node and one more, in key order, from which its replacements are built.
type draft struct {
	height uint8
	len    int
	items  [maxSlots + 1]item

	// The abbreviations that the node had, if they hold for the new item too.
	abbreviated   bool
	prefix        []byte
	abbreviations [maxSlots + 1]uint32
}

// draftOf returns the items of the node at a step, with it in the step's place.
func (m *Memtable) draftOf(s *step, it item) *draft {
	n := m.node(s.node)
	key := m.record(it.row).key()
	place := int(s.rank)
	d := &m.draft
	d.height = n.height
	d.len = s.order.len() + 1
	d.prefix = n.prefix()
	d.abbreviated = n.form == abbreviated && bytes.HasPrefix(key, d.prefix)
	for rank := range s.order.len() {
		i := rank
		if rank >= place {
			i++
		}
		slot := s.order.slot(rank)
		d.items[i].row = *n.row(slot)
		if d.abbreviated {
			d.abbreviations[i] = *n.abbreviation(slot)
		}
		if n.height > 0 {
			d.items[i].left = n.child(s.order, rank).load()
			d.items[i].right = n.child(s.order, rank+1).load()
		}
	}
	d.items[place] = it
	if d.abbreviated {
		d.abbreviations[place] = abbreviate(key[len(d.prefix):])
	}
	// The neighbours still name the child that was split.
	if place > 0 {
		d.items[place-1].right = it.left
	}
	if place+1 < d.len {
		d.items[place+1].left = it.right
	}
	return d
}

// rebuild returns a copy of the node at a step that has one more item. The node is not full, but
// is small or has too long a prefix.
func (m *Memtable) rebuild(s *step, it item) ref {
	d := m.draftOf(s, it)
	if m.node(s.node).form != small {
		return m.build(d, 0, d.len)
	}
	r, n := m.addNode(plain, 0, nil)
	n.fill(d.items[:d.len])
	return r
}

// split divides the full node at a step and one more item, and returns the item for its parent.
// At an end of the tree it leaves the inner half full, since more rows will probably follow.
func (m *Memtable) split(s *step, it item, end direction) item {
	n := m.node(s.node)
	switch {
	case n.height == 0 && end == forward:
		return item{row: it.row, left: s.node, right: m.addLeaf(plain, it.row)}
	case n.height == 0 && end == backward:
		return item{row: *n.row(s.order.slot(0)), left: m.addLeaf(plain, it.row), right: s.node}
	}
	d := m.draftOf(s, it)
	middle := d.len / 2
	switch end {
	case forward:
		middle = d.len - 2
	case backward:
		middle = 1
	}
	right := middle
	if n.height > 0 {
		right++ // only a leaf keeps the row that goes up
	}
	return item{row: d.items[middle].row, left: m.build(d, 0, middle), right: m.build(d, right, d.len)}
}

func (m *Memtable) addLeaf(f form, row ref) ref {
	r, n := m.addNode(f, 0, nil)
	n.fill([]item{{row: row}})
	return r
}

func (m *Memtable) addRoot(height uint8, it item) ref {
	m.draft = draft{height: height, len: 1}
	m.draft.items[0] = it
	return m.build(&m.draft, 0, 1)
}

// build returns an abbreviated node of the draft's items from lo up to hi.
func (m *Memtable) build(d *draft, lo, hi int) ref {
	prefix := d.prefix
	// Reading the keys waits for memory, so the old abbreviations serve while their first bytes differ.
	if !d.abbreviated || d.abbreviations[lo]>>24 == d.abbreviations[hi-1]>>24 {
		prefix = m.abbreviateAll(d.items[lo:hi], d.abbreviations[lo:hi])
	}
	r, n := m.addNode(abbreviated, d.height, prefix)
	for i, abbreviation := range d.abbreviations[lo:hi] {
		*n.abbreviation(i + 1) = abbreviation
	}
	n.fill(d.items[lo:hi])
	return r
}

// abbreviateAll returns a prefix of the keys of some items in order, and sets their abbreviations.
func (m *Memtable) abbreviateAll(items []item, abbreviations []uint32) (prefix []byte) {
	for _, it := range items {
		prefetch.Range(m.arena.at(it.row), warmKeyed)
	}
	first := m.record(items[0].row).key()
	last := m.record(items[len(items)-1].row).key()
	// Once the abbreviations reach the keys' end, a longer prefix only makes the node refuse more.
	limit := min(len(first), len(last)-abbreviationSize, maxPrefixSize)
	size := 0
	for size < limit && first[size] == last[size] {
		size++
	}
	for i, it := range items {
		abbreviations[i] = abbreviate(m.record(it.row).key()[size:])
	}
	return first[:size]
}

// fill gives a new node its items, which are in order.
func (n *node) fill(items []item) {
	for i, it := range items {
		n.set(i+1, it)
	}
	n.permutation.Store(uint64(inOrder(len(items))))
}
