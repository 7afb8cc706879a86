package columns

import (
	"encoding/binary"
	"time"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/schema"
)

// Element is one cell of a collection or user-defined type that is not frozen.
type Element struct {
	Key       []byte
	Value     []byte
	WriteTime int64
	TTL       time.Duration
}

// Elements returns the live elements of a column, in order.
func (r *Row) Elements(h *Handle) []Element {
	if f := r.field(h); f != nil && f.MultiCell {
		return r.elementsOf(f)
	}
	return nil
}

func (r *Row) elementsOf(f *catalog.Field) (elements []Element) {
	for _, c := range r.cellsOf(f) {
		if !c.LiveAt(r.now) {
			continue
		}
		e := Element{Key: c.Path, Value: NotNull(c.Value), WriteTime: c.Timestamp, TTL: r.Remaining(c.Stamp)}
		if f.Type.Kind == schema.Set || f.Type.Kind == schema.Map {
			e.Key, _ = r.decodeOrdered(&f.Type.Elems[0], c.Path, false)
		}
		if elements == nil {
			elements = make([]Element, 0, len(r.cellsOf(f)))
		}
		elements = append(elements, e)
	}
	return elements
}

// collection serializes the live cells of a column as one value.
func (r *Row) collection(f *catalog.Field) []byte {
	elements := r.elementsOf(f)
	if len(elements) == 0 {
		return nil
	}
	var parts [][]byte
	if f.Type.Kind == schema.UDT {
		parts = make([][]byte, len(f.Type.Elems))
	} else {
		parts = make([][]byte, 0, len(elements)*len(f.Type.Elems))
	}
	for _, e := range elements {
		switch kind := f.Type.Kind; {
		case kind == schema.List:
			parts = append(parts, e.Value)
		case kind == schema.Set:
			parts = append(parts, e.Key)
		case kind == schema.Map:
			parts = append(parts, e.Key, e.Value)
		case len(e.Key) == 2 && int(binary.BigEndian.Uint16(e.Key)) < len(parts):
			parts[binary.BigEndian.Uint16(e.Key)] = e.Value
		}
	}
	return f.Type.Join(nil, parts)
}
