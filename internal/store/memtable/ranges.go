package memtable

import (
	"bytes"
	"sort"
	"sync"
	"unsafe"

	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/row"
)

// ranges holds the range deletions of each partition that has any.
//
// They form a Fenwick tree: run n, counting from 1, is the union of the deletions n-lowbit(n)+1
// to n. So any snapshot's deletions are the union of a logarithmic number of runs that never
// change, however the ranges overlap and however reads and deletes alternate.
type ranges struct {
	mu   sync.RWMutex
	runs map[ref][]run
	size int64
}

type run struct {
	seq   uint64 // of its last deletion
	edges []edge
}

// edge is a key at which the deletion in force changes.
type edge struct {
	key   []byte
	after *row.Stamp
}

var undeleted row.Stamp

func (rs *ranges) add(p ref, mut *batch.Mutation, seq uint64) {
	stamp := mut.Base.Tombstone()
	edges := []edge{{bytes.Clone(mut.Clustering), &stamp}, {bytes.Clone(mut.Body), &undeleted}}
	runs := rs.runs[p]
	for n, step := len(runs)+1, 1; n&step == 0; step *= 2 {
		edges = union(edges, runs[n-step-1].edges)
	}
	rs.size += int64(len(mut.Clustering)+len(mut.Body)) +
		int64(unsafe.Sizeof(stamp)+2*unsafe.Sizeof(run{})+uintptr(cap(edges))*unsafe.Sizeof(edge{}))

	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.runs == nil {
		rs.runs = map[ref][]run{}
	}
	rs.runs[p] = append(runs, run{seq, edges})
}

// union returns the edges of the stronger of a and b at every key.
func union(a, b []edge) []edge {
	var edges []edge
	inA, inB, last := &undeleted, &undeleted, &undeleted
	for len(a) > 0 || len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && bytes.Compare(b[0].key, a[0].key) < 0 {
			a, b, inB = b, a, inA // a has the next edge
		}
		e := a[0]
		inA, a = e.after, a[1:]
		if len(b) > 0 && bytes.Equal(b[0].key, e.key) {
			inB, b = b[0].after, b[1:]
		}
		if inB.Compare(*inA) > 0 {
			e.after = inB
		}
		if *e.after != *last {
			edges, last = append(edges, e), e.after
		}
	}
	return edges
}

// cursors appends a cursor for each run of the deletions in p as of the commit seq.
func (rs *ranges) cursors(dst []runCursor, p ref, seq uint64) []runCursor {
	rs.mu.RLock()
	runs := rs.runs[p]
	rs.mu.RUnlock()
	for n := sort.Search(len(runs), func(i int) bool { return runs[i].seq > seq }); n > 0; n &= n - 1 {
		dst = append(dst, runCursor{edges: runs[n-1].edges})
	}
	return dst
}

// runCursor is the row.Rows of one run.
type runCursor struct {
	edges      []edge
	next, step int
	row        row.Row
}

func (c *runCursor) Seek(s row.Slice) {
	from := func(key []byte) int {
		return sort.Search(len(c.edges), func(i int) bool { return bytes.Compare(c.edges[i].key, key) >= 0 })
	}
	if s.Reverse {
		c.next, c.step = from(s.End)-1, -1
	} else {
		c.next, c.step = from(s.Start), 1
	}
}

func (c *runCursor) Next() *row.Row {
	i := c.next
	if i < 0 || i >= len(c.edges) {
		return nil
	}
	c.next += c.step
	c.row = row.Row{Key: c.edges[i].key, After: *c.edges[i].after}
	if i > 0 {
		c.row.Before = *c.edges[i-1].after
	}
	return &c.row
}

func (c *runCursor) NextBlock(*row.Span) *row.Block { return nil }

func (c *runCursor) Err() error { return nil }
