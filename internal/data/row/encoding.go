package row

import (
	"encoding/binary"
	"math"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/schema"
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

// Append appends the encoding of r, without its key.
func Append(dst []byte, r *Row, base Base) []byte {
	var e Encoder
	e.Start(dst, base)
	e.Stamps(r)
	for i := range r.Cells {
		e.Cell(&r.Cells[i])
	}
	return e.Buf
}

// Decode sets all of r but its key from an encoding, whose bytes it borrows.
// It reports whether the encoding was well formed.
func (r *Row) Decode(encoded []byte, base Base) bool {
	d := decoder{Reader: wire.NewReader(encoded), base: base}
	r.Reset()
	flags := d.Byte()
	for i, s := range [...]*Stamp{&r.Marker, &r.Deletion, &r.Before, &r.After} {
		if flags&(1<<i) == 0 {
			continue
		}
		// Only the marker is no deletion.
		if d.stamp(s, d.Uvarint()); (s.Kind == Tombstone) == (i == 0) {
			return false
		}
	}
	for d.Len() > 0 {
		r.Cells = append(r.Cells, Cell{})
		n := len(r.Cells)
		d.cell(&r.Cells[n-1])
		if n > 1 && r.Cells[n-2].Order(&r.Cells[n-1]) >= 0 {
			return false
		}
	}
	return !d.Failed()
}

type decoder struct {
	wire.Reader
	base Base
	last Stamp
}

func (d *decoder) cell(c *Cell) {
	header := d.Uvarint()
	if header>>columnShift > math.MaxUint32 {
		d.Fail()
	}
	c.Column = uint32(header >> columnShift)
	d.stamp(&c.Stamp, header)
	if header&hasPath != 0 {
		c.Path = d.Bytes()
	}
	if c.Kind == Live {
		c.Value = d.Bytes()
	}
}

func (d *decoder) stamp(s *Stamp, header uint64) {
	switch header & codeMask {
	case codeLive:
		*s = d.base.Live()
		return
	case codeTombstone:
		*s = d.base.Tombstone()
		return
	case codeExplicit:
		d.explicit()
	}
	if *s = d.last; s.Kind == None {
		d.Fail()
	}
}

func (d *decoder) explicit() {
	word := d.Uvarint()
	s := Stamp{Kind: Kind(word & 3), TTL: uint32(word >> 2), Expiry: Never}
	s.Timestamp = d.base.Timestamp + d.Varint()
	if s.Kind != Live || s.TTL != 0 {
		s.Expiry = d.base.Now + d.Varint() + int64(s.TTL)
	}
	if word>>2 > schema.MaxTTL || s.Kind == Tombstone && s.TTL != 0 || s.Kind == Expired && s.TTL == 0 {
		d.Fail()
	}
	d.last = s
}
