package memtable

import (
	"bytes"

	"github.com/ebbdb/ebb/internal/base/prefetch"
	"github.com/ebbdb/ebb/internal/base/shortcut"
)

// maxHeight is more than an arena has room for: all nodes but those at a tree's ends are half full.
const maxHeight = 12

// direction is a way along the clustering order, with the sign that bytes.Compare gives it.
type direction int8

const (
	backward direction = -1
	forward  direction = 1
)

// step is a place between the rows of a node, as the node was when it was reached.
type step struct {
	order permutation
	node  ref
	rank  int32 // how many rows come before the place
}

// end returns the rank of the place that is furthest in a direction.
func (p permutation) end(d direction) int {
	if d == forward {
		return p.len()
	}
	return 0
}

func (s *step) atEnd(d direction) bool { return int(s.rank) == s.order.end(d) }

// path leads from a tree's root to a place between the rows of a leaf.
type path struct {
	depth int
	steps [maxHeight]step
}

func (p *path) last() *step { return &p.steps[p.depth-1] }

func (p *path) push(node ref, order permutation, rank int) {
	p.steps[p.depth] = step{order, node, int32(rank)}
	p.depth++
}

// atEnd reports whether the tree has no row beyond the path in a direction.
func (p *path) atEnd(d direction) bool {
	for i := range p.depth {
		if !p.steps[i].atEnd(d) {
			return false
		}
	}
	return true
}

func (m *Memtable) childAt(s *step) *link { return m.node(s.node).child(s.order, int(s.rank)) }

// descend extends a path from the node r to the place before key. It returns the row that has the
// key, or 0.
func (m *Memtable) descend(p *path, r ref, key []byte, off shortcut.Set) ref {
	n := m.node(r)
	for n.height > 0 {
		order := n.order()
		rank := m.branch(n, order, key, off)
		p.push(r, order, rank)
		r = n.child(order, rank).load()
		n = m.warmNode(r, n.height-1)
	}
	order := n.order()
	rank, found := m.search(n, order, key, off)
	p.push(r, order, rank)
	return found
}

// branch returns the rank of the child of an inner node that key belongs in.
func (m *Memtable) branch(n *node, order permutation, key []byte, off shortcut.Set) int {
	lo, hi := n.candidates(order, key, off)
	if lo == hi {
		return lo
	}
	rank, found := m.searchKeys(n, order, key, lo, hi)
	if found != 0 {
		rank++
	}
	return rank
}

// descendToEnd extends a path from the node r to the furthest place in a direction.
func (m *Memtable) descendToEnd(p *path, r ref, d direction) {
	for {
		n := m.node(r)
		order := n.order()
		p.push(r, order, order.end(d))
		if n.height == 0 {
			return
		}
		r = n.child(order, order.end(d)).load()
	}
}

// nextLeaf moves a path to the near end of the next leaf in a direction, or empties it if there is none.
func (m *Memtable) nextLeaf(p *path, d direction) {
	for p.depth--; p.depth > 0; p.depth-- {
		s := p.last()
		if s.atEnd(d) {
			continue
		}
		s.rank += int32(d)
		if n := m.node(s.node); !s.atEnd(d) {
			m.warmNode(n.child(s.order, int(s.rank)+int(d)).load(), n.height-1)
		}
		m.descendToEnd(p, m.childAt(s).load(), -d)
		return
	}
}

// search returns how many of a node's rows come before key, and the row that has it, or 0.
func (m *Memtable) search(n *node, order permutation, key []byte, off shortcut.Set) (rank int, found ref) {
	lo, hi := n.candidates(order, key, off)
	if lo == hi {
		return lo, 0
	}
	return m.searchKeys(n, order, key, lo, hi)
}

// searchKeys is search among the ranks from lo up to hi, by the rows' own keys.
func (m *Memtable) searchKeys(n *node, order permutation, key []byte, lo, hi int) (rank int, found ref) {
	if hi-lo == 1 {
		prefetch.Range(m.arena.at(*n.row(order.slot(lo))), warmRow) // probably the row itself
	} else {
		// Many ties are usually the end of a series of keys that differ late, such as a name and a
		// time, and the key probably continues the series.
		if n.form == abbreviated && hi-lo > 2 && m.compare(key, *n.row(order.slot(hi - 1))) == forward {
			return hi, 0
		}
		for i := lo; i < hi; i++ {
			prefetch.Range(m.arena.at(*n.row(order.slot(i))), warmKeyed)
		}
	}
	for lo < hi {
		mid := (lo + hi) / 2
		r := *n.row(order.slot(mid))
		switch bytes.Compare(m.record(r).key(), key) {
		case 0:
			return mid, r
		case -1:
			lo = mid + 1
		default:
			hi = mid
		}
	}
	return lo, 0
}
