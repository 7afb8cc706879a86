package sstable

import (
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
)

// NextBlock implements row.Rows. A block does not cross chunks.
func (it *Iterator) NextBlock(span *row.Span) *row.Block {
	if (it.next < it.lo || it.next >= it.hi) && !it.cross() {
		return nil
	}
	left := it.hi - it.next
	if it.step < 0 {
		left = it.next + 1 - it.lo
	}
	if left < row.MinBlock || it.next < it.lo || it.next >= it.hi {
		return nil
	}
	c, first, step := it.chunk, it.next, it.step
	n := span.Admitted(c.plainRun(first, step, min(left, span.Max), span), func(i int) []byte {
		return c.clustering.at(first+i*step, &it.probe)
	})
	if n == 0 {
		return nil
	}
	c.unpack(&it.block, first, step, n)
	it.next += n * step
	return &it.block
}

// plainRun returns how many of n rows can form a block, keys aside.
func (c *chunk) plainRun(first, step, n int, span *row.Span) int {
	shape, ttl := c.shapes.at(first), c.ttls.at(first)
	if shape&(shapeRest|shapeHead) != 0 || shape&shapeMarker == 0 && (span.NeedMarker || shape == 0) {
		return 0
	}
	if c.hasLaterPiece(first) || !span.Fits(len(c.buf)) {
		return 0
	} else if c.hasLaterPiece(first + (n-1)*step) {
		n--
	}
	expires := ttl != 0 && c.nows.floor(c.rows)+ttl <= span.Now
	if c.shapes.isConstant() && c.ttls.isConstant() && !expires {
		return n
	}
	for i := range n {
		if at := first + i*step; c.shapes.at(at) != shape || c.ttls.at(at) != ttl || expires && c.nows.at(at)+ttl <= span.Now {
			return i
		}
	}
	return n
}

func (c *chunk) unpack(b *row.Block, first, step, n int) {
	shape := c.shapes.at(first)
	b.Len, b.Marker, b.TTL = n, shape&shapeMarker != 0, uint32(c.ttls.at(first))
	b.Timestamps, b.Nows = c.timestamps.unpack(b.Timestamps, first, step, n), c.nows.unpack(b.Nows, first, step, n)
	c.clustering.unpack(&b.Keys, first, step, n)
	b.Columns = slices.Grow(b.Columns[:0], len(c.columns))
	for i := range c.columns {
		if col := &c.columns[i]; shape&col.bit != 0 {
			b.Columns = b.Columns[:len(b.Columns)+1]
			v := &b.Columns[len(b.Columns)-1]
			v.Column = col.id
			col.values.unpack(v, first, step, n)
		}
	}
}

// AddBlock adds the partition's next rows.
func (w *Writer) AddBlock(b *row.Block) {
	var first row.Unpacked
	limits := w.limitsAt(b.Keys.At(0, &first))
	for lo := 0; lo < b.Len; {
		w.makeRoom(limits, b.Size(lo, lo+1))
		hi := limits.fit(w.chunk, b, lo)
		if hi > lo && w.chunk.findColumns(b) {
			w.enterPartition()
			w.chunk.addBlock(b, lo, hi)
		} else {
			hi = lo + 1
			w.place(w.single.Load(b, lo), 0, b.Size(lo, hi))
		}
		lo = hi
	}
	w.tally.block(b)
}

// findColumns gives each column of a block an array, and reports whether it could.
func (b *chunkBuilder) findColumns(block *row.Block) bool {
	next := 0
	for i := range block.Columns {
		if !b.findColumn(block.Columns[i].Column, &next) {
			return false
		}
	}
	return true
}

// addBlock appends some rows of a block, all of whose columns have arrays.
func (b *chunkBuilder) addBlock(block *row.Block, lo, hi int) {
	var shape int64
	if block.Marker {
		shape = shapeMarker
	}
	next := 0
	for i := range block.Columns {
		b.findColumn(block.Columns[i].Column, &next)
		col := b.columns[next]
		col.values.padTo(b.rows())
		col.values.addVector(&block.Columns[i], lo, hi)
		shape |= 1 << (shapeColumns + col.bit)
	}
	b.clustering.addVector(&block.Keys, lo, hi)
	b.timestamps = append(b.timestamps, block.Timestamps[lo:hi]...)
	if block.TTL == 0 {
		b.nows = appendRepeated(b.nows, b.now, hi-lo)
	} else {
		b.nows, b.now = append(b.nows, block.Nows[lo:hi]...), block.Nows[hi-1]
	}
	b.shapes, b.ttls = appendRepeated(b.shapes, shape, hi-lo), appendRepeated(b.ttls, int64(block.TTL), hi-lo)
	b.size += block.Size(lo, hi) + (hi-lo)*(len(b.columns)+rowOverhead)
}

func appendRepeated(dst []int64, value int64, n int) []int64 {
	dst = slices.Grow(dst, n)[:len(dst)+n]
	added := dst[len(dst)-n:]
	for i := range added {
		added[i] = value
	}
	return dst
}
