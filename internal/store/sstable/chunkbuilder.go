package sstable

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
)

// columnTrial is how many of a chunk's rows may bring a new array. A column that first appears
// later is rare here, and its array would be mostly gaps.
const columnTrial = 32

// rowOverhead is what a row counts towards a chunk's length besides its keys and values.
const rowOverhead = 8

// chunkBuilder gathers the rows of one chunk.
type chunkBuilder struct {
	verbatim    bool // pack nothing, as the table asks for no compression
	flags       byte
	hasLargeRow bool
	hasRanges   bool // a range deletion touches one of its rows
	size        int  // as if the rows were written out plainly

	keys, clustering, rest                 stringsBuilder
	starts, shapes, timestamps, nows, ttls []int64
	columns                                []*columnBuilder // by id
	spare                                  []*columnBuilder

	now      int64 // of the last base, which a row that needs none repeats
	original original
	leftover row.Row
	encoded  []byte
	arrays   arrayEncoder
}

type columnBuilder struct {
	id     uint32
	bit    int
	values stringsBuilder
}

func (b *chunkBuilder) reset(flags byte) {
	b.flags, b.size = flags, 0
	b.hasRanges, b.hasLargeRow = false, false
	b.keys.reset(b.verbatim)
	b.clustering.reset(b.verbatim)
	b.rest.reset(b.verbatim)
	b.starts = b.starts[:0]
	b.shapes = b.shapes[:0]
	b.timestamps = b.timestamps[:0]
	b.nows = b.nows[:0]
	b.ttls = b.ttls[:0]
	b.spare, b.columns = append(b.spare, b.columns...), b.columns[:0]
}

func (b *chunkBuilder) rows() int { return len(b.shapes) }

// endsWith reports whether the last row has the given key, and is a head only if shape says so.
func (b *chunkBuilder) endsWith(key []byte, shape int64) bool {
	return b.shapes[b.rows()-1]&shapeHead == shape && bytes.Equal(b.clustering.last(), key)
}

func (b *chunkBuilder) startPartition(key []byte) {
	b.keys.add(key)
	b.starts = append(b.starts, int64(b.rows()))
	b.size += len(key)
}

// add appends r, a row or a head.
func (b *chunkBuilder) add(r *row.Row, shape int64) {
	base := b.baseOf(r)
	stamp, left := base.Live(), &b.leftover
	left.Marker = r.Marker
	left.Deletion = r.Deletion
	left.Before = r.Before
	left.After = r.After
	left.Cells = left.Cells[:0]
	if r.Marker == stamp {
		shape, left.Marker = shape|shapeMarker, row.Stamp{}
	}
	next := 0
	for i := range r.Cells {
		c := &r.Cells[i]
		if c.Stamp != stamp || len(c.Path) != 0 || shape&shapeHead != 0 || !b.findColumn(c.Column, &next) {
			left.Cells = append(left.Cells, *c)
			continue
		}
		col := b.columns[next]
		col.values.padTo(b.rows())
		col.values.add(c.Value)
		shape |= 1 << (shapeColumns + col.bit)
		b.size += len(c.Value)
	}
	if !left.Empty() || left.After.Kind != row.None {
		b.encoded = row.Append(b.encoded[:0], left, base)
		b.rest.padTo(b.rows())
		b.rest.add(b.encoded)
		shape |= shapeRest
		b.hasRanges = b.hasRanges || r.Before.Kind != row.None || r.After.Kind != row.None
		b.size += len(b.encoded)
	}
	b.clustering.add(r.Key)
	b.shapes, b.timestamps = append(b.shapes, shape), append(b.timestamps, base.Timestamp)
	b.nows, b.ttls = append(b.nows, base.Now), append(b.ttls, int64(base.TTL))
	b.size += len(r.Key) + len(b.columns) + rowOverhead
}

// baseOf picks the times that most of r probably has: those of its first value, or of its marker.
func (b *chunkBuilder) baseOf(r *row.Row) row.Base {
	stamp := r.Marker
	for i := range r.Cells {
		if stamp.Kind == row.None || r.Cells[i].Kind == row.Live {
			stamp = r.Cells[i].Stamp
			if stamp.Kind == row.Live {
				break
			}
		}
	}
	if stamp.Kind == row.None {
		stamp = row.Max(r.Deletion, row.Max(r.Before, r.After))
	}
	if stamp.Mortal() {
		b.now = stamp.Written()
	}
	return row.Base{Timestamp: stamp.Timestamp, Now: b.now, TTL: stamp.TTL}
}

// findColumn advances *next to the array of a column, which it adds if the chunk may have another.
func (b *chunkBuilder) findColumn(id uint32, next *int) bool {
	for ; *next < len(b.columns) && b.columns[*next].id <= id; *next++ {
		if b.columns[*next].id == id {
			return true
		}
	}
	if b.rows() >= columnTrial || len(b.columns) == maxChunkColumns {
		return false
	}
	if len(b.spare) == 0 {
		b.spare = append(b.spare, new(columnBuilder))
	}
	col := b.spare[0]
	b.spare = slices.Delete(b.spare, 0, 1)
	col.id, col.bit = id, len(b.columns)
	col.values.reset(b.verbatim)
	b.columns = slices.Insert(b.columns, *next, col)
	return true
}

// finish appends the chunk to dst.
func (b *chunkBuilder) finish(dst []byte) []byte {
	rows := b.rows()
	dst = append(dst, b.flags)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(b.keys.count)), uint64(rows))
	dst = b.keys.finish(dst, b.keys.count, &b.arrays)
	b.starts = append(b.starts, int64(rows))
	dst = b.arrays.appendInts(dst, b.starts)
	dst = b.clustering.finish(dst, rows, &b.arrays)
	for _, values := range [...][]int64{b.shapes, b.timestamps, b.nows, b.ttls} {
		dst = b.arrays.appendInts(dst, values)
	}
	dst = b.rest.finish(dst, rows, &b.arrays)
	dst = append(dst, byte(len(b.columns)))
	for _, col := range b.columns {
		dst = append(binary.AppendUvarint(dst, uint64(col.id)), byte(col.bit))
		dst = col.values.finish(dst, rows, &b.arrays)
	}
	return append(dst, make([]byte, chunkPadding)...)
}
