package memtable

import (
	"bytes"
	"math/bits"
	"unsafe"

	"github.com/ebbdb/ebb/internal/data/batch"
)

const (
	maxHeight = 8
	// flatRows is how many writes a partition takes as a plain list, before it gets upper levels.
	flatRows = 16
)

// node is a row of a partition's skip list. Its links at the upper levels precede it in the arena,
// and its clustering key follows.
type node struct {
	next, prev link
	version    link // the newest
	keySize    uint32
}

func (n *node) key() []byte { return tail(unsafe.Pointer(n), unsafe.Sizeof(*n), n.keySize) }

// tower holds both ends of the upper levels of a skip list. Level 0 is in the partition.
type tower struct {
	first, last [maxHeight]link
}

func (m *Memtable) node(r ref) *node { return (*node)(m.arena.at(r)) }

// next returns the link that leaves r at a level. The start of the list is r == 0.
func (m *Memtable) next(p *partition, r ref, level int) *link {
	switch {
	case r != 0:
		return (*link)(m.arena.at(r - ref(level)))
	case level == 0:
		return &p.first
	}
	return &(*tower)(m.arena.at(p.tower.load())).first[level]
}

func (m *Memtable) last(p *partition, level int) *link {
	if level == 0 {
		return &p.last
	}
	return &(*tower)(m.arena.at(p.tower.load())).last[level]
}

// search sets path to the last node before key at each level, and returns the node after that.
func (m *Memtable) search(p *partition, key []byte, path *[maxHeight]ref) (found ref) {
	level := 0
	if p.tower.load() != 0 {
		level = maxHeight - 1
	}
	for before := ref(0); level >= 0; level-- {
		for {
			found = m.next(p, before, level).load()
			if found == 0 || bytes.Compare(m.node(found).key(), key) >= 0 {
				break
			}
			before = found
		}
		path[level] = before
	}
	return found
}

// locate finds the node of key, or else sets path to where one of the given height belongs.
func (m *Memtable) locate(p *partition, key []byte, height int, path *[maxHeight]ref) ref {
	first := p.first.load()
	if first == 0 {
		return 0
	}
	switch order := bytes.Compare(key, m.node(first).key()); {
	case order < 0:
		return 0
	case order == 0:
		return first
	}
	if bytes.Compare(key, m.node(p.last.load()).key()) > 0 {
		for level := range height {
			path[level] = m.last(p, level).load()
		}
		return 0
	}
	if found := m.search(p, key, path); bytes.Equal(m.node(found).key(), key) {
		return found
	}
	return 0
}

func (m *Memtable) addRow(p *partition, mut *batch.Mutation, seq uint64) {
	var path [maxHeight]ref
	height := m.pickHeight(p)
	if r := m.locate(p, mut.Clustering, height, &path); r != 0 {
		newest := &m.node(r).version
		newest.store(m.addVersion(newest.load(), mut, seq))
		return
	}
	r, at := m.arena.place(height-1, unsafe.Sizeof(node{}), mut.Clustering)
	n := (*node)(at)
	*n = node{prev: link(path[0]), version: link(m.addVersion(0, mut, seq)), keySize: uint32(len(mut.Clustering))}
	for level := range height {
		from := m.next(p, path[level], level)
		next := from.load()
		*m.next(p, r, level) = link(next)
		from.store(r)
		if next == 0 {
			m.last(p, level).store(r)
		} else if level == 0 {
			m.node(next).prev.store(r)
		}
	}
}

// pickHeight gives one node in eight each further level.
func (m *Memtable) pickHeight(p *partition) int {
	if p.rows < flatRows {
		p.rows++
		return 1
	}
	if p.tower.load() == 0 {
		r, at := m.arena.place(0, unsafe.Sizeof(tower{}), nil)
		t := (*tower)(at)
		*t = tower{}
		p.tower.store(r)
	}
	m.random = m.random*6364136223846793005 + 1442695040888963407
	return min(1+bits.LeadingZeros64(m.random)/3, maxHeight)
}
