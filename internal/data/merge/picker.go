package merge

import (
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
)

// maxLanes is the most blocks that are merged at once. Each row takes a look at all of them.
const maxLanes = 32

// picker is what the two mergers of blocks share. The blocks' rows have the same columns and one
// stamp each, so of two versions the later wins whole. Rows are first picked by their keys alone,
// and then copied column by column.
type picker struct {
	lanes    []lane
	ranks    []uint64 // of the row that each lane stands at
	picks    []pick
	unpacked [][]row.Unpacked // for the keys and each column, if only some lanes have it as words
}

// lane is one of the blocks, and the place of its next row.
type lane struct {
	block *row.Block
	at    int
	buf   row.Unpacked
}

func (l *lane) key() []byte      { return l.block.Keys.At(l.at, &l.buf) }
func (l *lane) timestamp() int64 { return l.block.Timestamps[l.at] }

// pick is a row of a lane.
type pick struct{ lane, at uint8 }

// accepts reports whether b, which may be nil, can be merged with the blocks so far.
func (p *picker) accepts(b *row.Block) bool {
	if b == nil || len(p.lanes) == 0 {
		return b != nil
	}
	first := p.lanes[0].block
	if len(p.lanes) == maxLanes || b.Marker != first.Marker || b.TTL != first.TTL || len(b.Columns) != len(first.Columns) {
		return false
	}
	for i := range b.Columns {
		if b.Columns[i].Column != first.Columns[i].Column {
			return false
		}
	}
	return true
}

// leastOf returns the least rank, its place, and whether there is another like it.
// It is written to compile without branches, which random keys would defeat.
func leastOf(ranks []uint64) (place int, least uint64, tie bool) {
	least = ranks[0]
	second := uint64(math.MaxUint64)
	for i := 1; i < len(ranks); i++ {
		rank := ranks[i]
		second = min(second, max(least, rank))
		if rank < least {
			place = i
		}
		least = min(least, rank)
	}
	return place, least, least == second
}

// copyRows sets out to the picked rows.
func (p *picker) copyRows(out *row.Block) {
	first := p.lanes[0].block
	out.Len, out.Marker, out.TTL = len(p.picks), first.Marker, first.TTL
	out.Timestamps = row.Resize(out.Timestamps, out.Len)
	out.Nows = row.Resize(out.Nows, out.Len)
	for i, picked := range p.picks {
		from := p.lanes[picked.lane].block
		out.Timestamps[i] = from.Timestamps[picked.at]
		out.Nows[i] = from.Nows[picked.at]
	}
	out.Columns = row.Resize(out.Columns, len(first.Columns))
	p.unpacked = row.Resize(p.unpacked, 1+len(out.Columns))
	var from [maxLanes]*row.Vector
	for i := range p.lanes {
		from[i] = &p.lanes[i].block.Keys
	}
	p.copyVector(&out.Keys, from[:len(p.lanes)], &p.unpacked[0])
	for c := range out.Columns {
		for i := range p.lanes {
			from[i] = &p.lanes[i].block.Columns[c]
		}
		p.copyVector(&out.Columns[c], from[:len(p.lanes)], &p.unpacked[1+c])
	}
}

// copyVector sets v to the picked values of one vector from each lane.
func (p *picker) copyVector(v *row.Vector, from []*row.Vector, unpacked *[]row.Unpacked) {
	v.Column, v.Shape = from[0].Column, from[0].Shape
	switch {
	case slices.ContainsFunc(from, func(f *row.Vector) bool { return f.Shape != v.Shape }):
		bufs := row.Resize(*unpacked, len(p.picks))
		values := row.Resize(v.Bytes, len(p.picks))
		for i, picked := range p.picks {
			values[i] = from[picked.lane].At(int(picked.at), &bufs[i])
		}
		v.Shape, v.Bytes, *unpacked = row.Shape{}, values, bufs
	case v.Size > 0:
		words := row.Resize(v.Words, len(p.picks))
		for i, picked := range p.picks {
			words[i] = from[picked.lane].Words[picked.at]
		}
		v.Words = words
	default:
		values := row.Resize(v.Bytes, len(p.picks))
		for i, picked := range p.picks {
			values[i] = from[picked.lane].Bytes[picked.at]
		}
		v.Bytes = values
	}
}
