package memtable

import (
	"github.com/ebbdb/ebb/internal/base/prefetch"
	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
)

// maxStride is the most rows that a queue prefetches at once.
const maxStride = 8

// queue lists the rows of a partition that a cursor comes to next.
//
// Rows lie in the arena in the order of their arrival, so each is a wait for memory. The queue
// prefetches the records two strides ahead, and their versions one. The stride starts at one row
// and doubles, so that a short read loads little that it does not use.
type queue struct {
	m       *Memtable
	heading direction
	rows    []ref // a part of room
	path    path  // to the place after them; empty at the partition's end

	stride   int
	records  int // how many of rows have had their records prefetched
	versions int // and their versions
	rowSize  int // of a recent row, in bytes

	room [row.MaxBlock + 2*maxStride + maxSlots]ref
}

// seek starts the queue at the first row of a slice.
func (q *queue) seek(root ref, s *row.Slice, off shortcut.Set) {
	from := s.Start
	q.heading = forward
	if s.Reverse {
		from = s.End
		q.heading = backward
	}
	q.rows = q.room[:0]
	q.path.depth = 0
	q.stride, q.records, q.versions = 1, 1, 1
	switch {
	case root == 0:
	case isRecord(root):
		if len(from) == 0 && !s.Reverse || (q.m.compare(from, root) == forward) == s.Reverse {
			q.rows = append(q.rows, root)
		}
	case len(from) == 0 && !s.Reverse, len(from) > 0 && from[0] == row.Past && s.Reverse:
		q.m.descendToEnd(&q.path, root, -q.heading)
	default:
		q.m.descend(&q.path, root, from, off)
	}
}

// peek returns the row that follows i others, or 0. i is less than row.MaxBlock.
func (q *queue) peek(i int) ref {
	if i >= q.versions || i >= len(q.rows) {
		return q.prepare(i)
	}
	return q.rows[i]
}

// drop passes over n rows that have been peeked at.
func (q *queue) drop(n int) {
	q.rows = q.rows[n:]
	q.records -= n
	q.versions -= n
}

// prepare is peek for a row that is not listed or not prefetched.
func (q *queue) prepare(i int) ref {
	if i < q.versions || q.path.depth == 0 && i >= len(q.rows) {
		q.list(i + 1)
	} else {
		q.warm(i)
	}
	if i >= len(q.rows) {
		return 0
	}
	return q.rows[i]
}

// list takes whole leaves from the tree until the queue has n rows, or there are no more.
func (q *queue) list(n int) {
	for len(q.rows) < n && q.path.depth > 0 {
		s := q.path.last()
		if s.atEnd(q.heading) {
			q.m.nextLeaf(&q.path, q.heading)
			continue
		}
		if cap(q.rows)-len(q.rows) < maxSlots {
			q.rows = append(q.room[:0], q.rows...)
		}
		q.rows = q.m.node(s.node).appendRows(q.rows, s, q.heading)
		s.rank = int32(s.order.end(q.heading))
	}
}

// appendRows appends the rows of a leaf that lie in a direction from a step.
func (n *node) appendRows(rows []ref, s *step, d direction) []ref {
	order := s.order
	if d == forward {
		for rest := order >> (4 * uint(s.rank)); rest != 0; rest >>= 4 {
			rows = append(rows, *n.row(rest.slot(0)))
		}
		return rows
	}
	for rank := int(s.rank) - 1; rank >= 0; rank-- {
		rows = append(rows, *n.row(order.slot(rank)))
	}
	return rows
}

// warm prefetches for the stride that starts at row i.
func (q *queue) warm(i int) {
	a := &q.m.arena
	q.stride = min(2*q.stride, maxStride)
	q.list(i + 2*q.stride)
	rows := q.rows[:min(len(q.rows), i+2*q.stride)]
	size := max(q.rowSize, warmKeyed)
	for ; q.records < len(rows); q.records++ {
		prefetch.Range(a.at(rows[q.records]), size)
	}
	for ; q.versions < min(len(rows), i+q.stride); q.versions++ {
		r := rows[q.versions]
		// Only a row that has been overwritten has its version elsewhere.
		if v := q.m.record(r).version.load(); v-r > ref(size/wordSize) {
			prefetch.Range(a.at(v), size)
		}
	}
	if i < len(rows) {
		q.rowSize = min(q.m.sizeOf(rows[i]), maxWarmRow)
	}
}
