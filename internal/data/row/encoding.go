package row

import (
	"encoding/binary"

	"github.com/ebbdb/ebb/internal/base/wire"
)

// An encoded row starts with these flags. The first four say which stamps follow, in this order,
// and then come the cells. The others let a memtable summarize a row without decoding it.
const (
	hasMarker = 1 << iota
	hasDeletion
	hasBefore
	hasAfter
	usesLive
	usesTombstone
	usesExplicit
)

// Most stamps are their row's base, so two bits say all there is to say.
const (
	codeLive      = 0 // the base, as a value
	codeTombstone = 1 // the base, as a deletion
	codeRepeat    = 2 // the last explicit stamp again
	codeExplicit  = 3 // a kind, a TTL, and the distances from the base follow

	codeMask    = 3
	hasPath     = 4
	columnShift = 3
)

// Encoder appends one row, without its key, to a buffer. Call Stamps, then Cell in Order.
type Encoder struct {
	Buf   []byte
	flags int // where the row starts
	base  Base
	live  Stamp
	last  Stamp
}

// Start begins a row at the end of buf.
func (e *Encoder) Start(buf []byte, base Base) {
	*e = Encoder{Buf: append(buf, 0), flags: len(buf), base: base, live: base.Live()}
}

// Stamps adds the stamps of r that belong to no cell.
func (e *Encoder) Stamps(r *Row) {
	for i, s := range [...]*Stamp{&r.Marker, &r.Deletion, &r.Before, &r.After} {
		if s.Kind != None {
			e.Buf[e.flags] |= 1 << i
			e.stamp(0, *s)
		}
	}
}

// Cell adds a cell.
func (e *Encoder) Cell(c *Cell) {
	if len(c.Path) == 0 {
		e.stamp(uint64(c.Column)<<columnShift, c.Stamp)
	} else {
		e.stamp(uint64(c.Column)<<columnShift|hasPath, c.Stamp)
		e.Buf = wire.AppendBytes(e.Buf, c.Path)
	}
	if c.Kind == Live {
		e.Buf = wire.AppendBytes(e.Buf, c.Value)
	}
}

func (e *Encoder) stamp(header uint64, s Stamp) {
	switch s {
	case e.live:
		e.Buf[e.flags] |= usesLive
		e.Buf = binary.AppendUvarint(e.Buf, header|codeLive)
	case e.base.Tombstone():
		e.Buf[e.flags] |= usesTombstone
		e.Buf = binary.AppendUvarint(e.Buf, header|codeTombstone)
	case e.last:
		e.Buf = binary.AppendUvarint(e.Buf, header|codeRepeat)
	default:
		e.Buf[e.flags] |= usesExplicit
		e.last = s
		e.Buf = binary.AppendUvarint(e.Buf, header|codeExplicit)
		e.Buf = binary.AppendUvarint(e.Buf, uint64(s.TTL)<<2|uint64(s.Kind))
		e.Buf = binary.AppendVarint(e.Buf, s.Timestamp-e.base.Timestamp)
		if s.Mortal() {
			e.Buf = binary.AppendVarint(e.Buf, s.Written()-e.base.Now)
		}
	}
}

// Append appends the encoding of r without its key. If r is wide, its cells must be in memory.
func Append(dst []byte, r *Row, base Base) []byte {
	var e Encoder
	e.Start(dst, base)
	e.Stamps(r)
	for i := range r.Cells {
		e.Cell(&r.Cells[i])
	}
	if r.Wide != nil {
		cells := r.OpenCells()
		for c := cells.Next(); c != nil; c = cells.Next() {
			e.Cell(c)
		}
	}
	return e.Buf
}
