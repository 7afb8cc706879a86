package memtable

import (
	"bytes"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/row"
)

// ranges holds the range deletions of the partitions that have more than one. A partition's first
// lies in the arena, so that a batch that deletes a range in each of many partitions stays small.
//
// A partition's deletions form a stack of runs that works like a binary counter: a new deletion is a
// run of one, and two runs of equal count merge. Runs never change, and the top of the stack is kept
// as each commit left it. So any snapshot's deletions are the union of a logarithmic number of runs,
// however the ranges overlap and however reads and deletes alternate.
type ranges struct {
	mu   sync.RWMutex
	tops map[ref][]*run // by partition, and then by commit
	size int64          // of what is outside the arena
}

// run is the union of some consecutive deletions.
type run struct {
	seq   uint64 // of the last of them
	count int
	edges []edge
	below *run
}

// topOverhead is about the bytes that one more item of ranges.tops takes, with its share of the map.
const topOverhead = 48

func (r *run) size() int64 {
	return int64(unsafe.Sizeof(*r) + uintptr(cap(r.edges))*unsafe.Sizeof(edge{}))
}

// edge is a key at which the deletion in force changes.
type edge struct {
	key   ref // of its length, which its bytes follow
	after ref // of the commit whose deletion is in force from here, or 0 if none is
}

func (m *Memtable) addKey(key []byte) ref {
	r, at := m.arena.place(wordSize, key)
	*(*uint32)(at) = uint32(len(key))
	return r
}

func (m *Memtable) keyAt(e edge) []byte {
	at := m.arena.at(e.key)
	return tail(at, wordSize, *(*uint32)(at))
}

// deletion returns the stamp of the deletion that a commit made, or none for 0.
func (m *Memtable) deletion(by ref) row.Stamp {
	if by == 0 {
		return row.Stamp{}
	}
	return (*commit)(m.arena.at(by)).base.Tombstone()
}

// firstRun returns the first deletion of a partition that has any.
func (m *Memtable) firstRun(p *partition) run {
	edges := (*[2]edge)(m.arena.at(ref(atomic.LoadUint32(&p.ranged))))
	return run{seq: (*commit)(m.arena.at(edges[0].after)).seq, count: 1, edges: edges[:]}
}

func (m *Memtable) addRange(at ref, mut *batch.Mutation, seq uint64) {
	edges := [2]edge{{key: m.addKey(mut.Clustering), after: m.commitOf(mut, seq)}, {key: m.addKey(mut.Body)}}
	p := (*partition)(m.arena.at(at))
	if p.ranged == 0 {
		r, stored := m.arena.place(unsafe.Sizeof(edges), nil)
		*(*[2]edge)(stored) = edges
		atomic.StoreUint32(&p.ranged, uint32(r))
		return
	}
	rs := &m.ranges
	tops := rs.tops[at]
	top := &run{seq: seq, count: 1, edges: slices.Clone(edges[:])}
	if len(tops) > 0 {
		top.below = tops[len(tops)-1]
	} else {
		top.below = new(m.firstRun(p))
		rs.size += top.below.size()
	}
	for top.below != nil && top.below.count == top.count {
		below := top.below
		top.edges = m.union(top.edges, below.edges)
		top.count += below.count
		top.below = below.below
		if below.seq == seq {
			rs.size -= below.size() // no snapshot can need it
		}
	}
	rs.publish(at, tops, top)
}

func (rs *ranges) publish(at ref, tops []*run, top *run) {
	rs.size += top.size()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if n := len(tops); n > 0 && tops[n-1].seq == top.seq {
		tops[n-1] = top
		return
	}
	if rs.tops == nil {
		rs.tops = map[ref][]*run{}
	}
	rs.tops[at] = append(tops, top)
	rs.size += topOverhead
}

// union returns the edges of the stronger of a and b at every key.
func (m *Memtable) union(a, b []edge) []edge {
	edges := make([]edge, 0, len(a)+len(b))
	var inA, inB, last ref
	for len(a) > 0 || len(b) > 0 {
		var e edge
		order := m.compareNext(a, b)
		if order <= 0 {
			e, a = a[0], a[1:]
			inA = e.after
		}
		if order >= 0 {
			e, b = b[0], b[1:]
			inB = e.after
		}
		e.after = m.stronger(inA, inB)
		if e.after != last && (e.after == 0 || last == 0 || m.deletion(e.after) != m.deletion(last)) {
			edges = append(edges, e)
			last = e.after
		}
	}
	if len(edges) < cap(edges)/4*3 {
		return slices.Clone(edges)
	}
	return edges
}

// compareNext compares the first keys of a and b. One that has none comes last.
func (m *Memtable) compareNext(a, b []edge) int {
	switch {
	case len(a) == 0:
		return 1
	case len(b) == 0:
		return -1
	}
	return bytes.Compare(m.keyAt(a[0]), m.keyAt(b[0]))
}

func (m *Memtable) stronger(a, b ref) ref {
	if a == 0 || b != 0 && m.deletion(b).Compare(m.deletion(a)) > 0 {
		return b
	}
	return a
}

// topAt returns the top of a partition's stack as of the commit seq, or nil if it had none yet.
func (rs *ranges) topAt(at ref, seq uint64) *run {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	tops := rs.tops[at]
	n := sort.Search(len(tops), func(i int) bool { return tops[i].seq > seq })
	if n == 0 {
		return nil
	}
	return tops[n-1]
}

// runCursors appends a cursor for each run of a partition that has deletions, as of the commit seq.
func (m *Memtable) runCursors(dst []runCursor, at ref, seq uint64) []runCursor {
	top := m.ranges.topAt(at, seq)
	if first := m.firstRun((*partition)(m.arena.at(at))); top == nil && first.seq <= seq {
		return append(dst, runCursor{m: m, edges: first.edges})
	}
	for r := top; r != nil; r = r.below {
		dst = append(dst, runCursor{m: m, edges: r.edges})
	}
	return dst
}

// runCursor is the row.Rows of one run.
type runCursor struct {
	m          *Memtable
	edges      []edge
	next, step int
	row        row.Row
}

func (c *runCursor) Seek(s row.Slice) {
	from := func(key []byte) int {
		return sort.Search(len(c.edges), func(i int) bool { return bytes.Compare(c.m.keyAt(c.edges[i]), key) >= 0 })
	}
	if s.Reverse {
		c.next = from(s.End) - 1
		c.step = -1
	} else {
		c.next = from(s.Start)
		c.step = 1
	}
}

func (c *runCursor) Next() *row.Row {
	i := c.next
	if i < 0 || i >= len(c.edges) {
		return nil
	}
	c.next += c.step
	c.row = row.Row{Key: c.m.keyAt(c.edges[i]), After: c.m.deletion(c.edges[i].after)}
	if i > 0 {
		c.row.Before = c.m.deletion(c.edges[i-1].after)
	}
	return &c.row
}

func (c *runCursor) NextBlock(*row.Span) *row.Block { return nil }

func (c *runCursor) Err() error { return nil }
