package row

import (
	"errors"
	"math"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/schema"
)

// ErrMalformed ends the stream of a wide row whose encoding turns out to be damaged.
var ErrMalformed = errors.New("malformed row")

// DecodeUpTo sets all of r but its key from an encoding, whose bytes it borrows, and reports whether
// that was well formed. It makes r wide if it has more than a number of cells. Damage among the
// later cells then shows only when they are read.
func (r *Row) DecodeUpTo(cells int, encoded []byte, base Base) bool {
	d := decoder{Reader: wire.NewReader(encoded), base: base}
	r.Reset()
	if !d.stamps(r) {
		return false
	}
	for d.Len() > 0 {
		n := len(r.Cells)
		if n == cells {
			r.Cells, r.Wide = r.Cells[:0], encodedWide(encoded, base)
			break
		}
		r.Cells = append(r.Cells, Cell{})
		d.cell(&r.Cells[n])
		if n > 0 && r.Cells[n-1].Order(&r.Cells[n]) >= 0 {
			return false
		}
	}
	return !d.Failed()
}

// WellFormed reports whether encoded is a row, in memory that does not depend on its size.
// It leaves the row, which may be wide, in r.
func (r *Row) WellFormed(encoded []byte, base Base) bool {
	if !r.DecodeUpTo(MaxCells, encoded, base) {
		return false
	}
	return r.Wide == nil || r.EachCell(func(*Cell) {}) == nil
}

func encodedWide(encoded []byte, base Base) *Wide {
	return NewWide(func() CellStream {
		s := &encodedStream{decoder: decoder{Reader: wire.NewReader(encoded), base: base}}
		s.stamps(new(Row))
		return s
	})
}

// encodedStream decodes the cells of a row one by one.
type encodedStream struct {
	decoder
	current Cell
	started bool
}

func (s *encodedStream) Next() *Cell {
	if s.Len() == 0 {
		return nil
	}
	previous := Cell{Column: s.current.Column, Path: s.current.Path}
	s.current = Cell{}
	s.cell(&s.current)
	if s.started && previous.Order(&s.current) >= 0 {
		s.Fail()
	}
	s.started = true
	if s.Failed() {
		return nil
	}
	return &s.current
}

func (s *encodedStream) Err() error {
	if s.Failed() {
		return ErrMalformed
	}
	return nil
}

type decoder struct {
	wire.Reader
	base Base
	last Stamp
}

// stamps reads the stamps that belong to no cell, and reports whether they are of the right kinds.
func (d *decoder) stamps(r *Row) bool {
	flags := d.Byte()
	for i, s := range [...]*Stamp{&r.Marker, &r.Deletion, &r.Before, &r.After} {
		if flags&(1<<i) == 0 {
			continue
		}
		d.stamp(s, d.Uvarint())
		if isMarker := i == 0; isMarker == (s.Kind == Tombstone) {
			return false
		}
	}
	return true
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
	*s = d.last
	if s.Kind == None {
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
