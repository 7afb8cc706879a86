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

	scanning bool // through all partitions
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
	if q.scanning && q.path.depth == 1 {
		// The scan has prefetched the whole of so small a partition.
		q.list(maxSlots + 1)
		q.records, q.versions = len(q.rows), len(q.rows)
	}
}

// peek returns the row that follows i others, or 0. i is less than row.MaxBlock.
func (q *queue) peek(i int) ref {
	if i >= q.versions || i >= len(q.rows) {
		return q.prepare(i)
	}
	return q.rows[i]
}

// endsWithin reports whether fewer than n rows are left.
func (q *queue) endsWithin(n int) bool {
	if len(q.rows) < n && q.path.depth > 0 {
		q.list(n)
	}
	return len(q.rows) < n
}

// drop passes over n rows that have been peeked at.
func (q *queue) drop(n int) {
	q.rows = q.rows[n:]
	q.records -= n
	q.versions -= n
}

// prepare is peek for a row that is not listed or not prefetched.
func (q *queue) prepare(i int) ref {
	if q.endsWithin(i + 1) {
		return 0
	}
	if i >= q.versions {
		q.warm(i)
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
	q.stride = min(2*q.stride, maxStride)
	q.list(i + 2*q.stride)
	rows := q.rows[:min(len(q.rows), i+2*q.stride)]
	if q.adjacent(rows[i:]) {
		q.warmBeyond(rows[i], rows[len(rows)-1])
		q.records, q.versions = len(rows), len(rows)
		return
	}
	for ; q.records < len(rows); q.records++ {
		prefetch.Range(q.m.arena.at(rows[q.records]), max(q.rowSize, warmKeyed))
	}
	q.warmVersions(rows[q.versions:min(len(rows), i+q.stride)])
	q.rowSize = min(q.m.sizeOf(rows[i]), maxWarmRow)
}

// adjacent reports whether two full strides of rows seem to have arrived one after another, and not
// to have been overwritten.
func (q *queue) adjacent(rows []ref) bool {
	if len(rows) < 2*maxStride {
		return false
	}
	first, last := rows[0], rows[len(rows)-1]
	return max(first, last)-min(first, last) < ref(2*len(rows)*q.rowSize/wordSize) &&
		q.follows(q.m.record(first).version.load(), first)
}

// warmBeyond prefetches the memory that a run of adjacent rows is heading for. It leaves a gap as long
// as the run, which the call before covered.
func (q *queue) warmBeyond(first, last ref) {
	size := int(max(first, last)-min(first, last)) * wordSize
	offset := size
	if last < first {
		offset = -2 * size
	}
	prefetch.Near(q.m.arena.at(last), offset, size)
}

// follows reports whether a version lies right after its record, as a row's first does.
func (q *queue) follows(version, record ref) bool { return version-record <= ref(q.rowSize/wordSize) }

// warmVersions prefetches what some records lead to.
func (q *queue) warmVersions(rows []ref) {
	a := &q.m.arena
	var lastCommit ref
	for _, r := range rows {
		at := q.m.record(r).version.load()
		if !q.follows(at, r) {
			prefetch.Range(a.at(at), q.rowSize)
		} else if v := (*version)(a.at(at)); v.commit != lastCommit {
			lastCommit = v.commit
			prefetch.Object((*commit)(a.at(v.commit)))
		}
	}
	q.versions += len(rows)
}
