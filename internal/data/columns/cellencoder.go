package columns

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// A mutation is encoded relative to its times, which are not known until the commit.
var (
	relativeLive      = row.Base{}.Live()
	relativeTombstone = row.Base{}.Tombstone()
	// Assigning a collection deletes the old one just before it writes the new elements.
	relativeOverwrite = row.Base{Timestamp: -1}.Tombstone()
)

// listPathSize is a list element's identifier: a time, a count within the batch, and random bytes.
const listPathSize = 8 + 4 + 4

func inColumn(f *catalog.Field, err error) error { return fmt.Errorf("column %q: %w", f.Name, err) }

// cellEncoder turns the values of one write into cells.
type cellEncoder struct {
	keyEncoder
	row, head row.Row
	paths     []byte // the storage of their cells' paths
	clock     Clock

	// The batch is stamped no earlier than listTime, so that the next one's elements come later.
	listTime  int64
	listCount uint32
}

// collect sets the cells of e.row and e.head. If deleting, the values may only remove things.
func (e *cellEncoder) collect(values []Value, deleting bool) error {
	e.row.Reset()
	e.head.Reset()
	e.paths = e.paths[:0]
	for i, f := range e.fields {
		if f.Role.IsKey() {
			continue
		}
		v := &values[i]
		r := &e.row
		if f.Role == schema.Static {
			r = &e.head
		}
		if deleting && v.op() != OpNull && v.op() != OpRemove {
			return fault.Invalid("a delete takes column %q only as Null, or to remove elements", f.Name)
		}
		if err := checkSize(f, v); err != nil {
			return err
		}
		if err := e.add(r, f, v, deleting); err != nil {
			return err
		}
	}
	if err := e.arrange(&e.row); err != nil {
		return err
	}
	return e.arrange(&e.head)
}

// checkSize refuses a value that no batch could hold, before any of it is copied. The cells of a
// collection may be smaller than its serialized form, but not four times so.
func checkSize(f *catalog.Field, v *Value) error {
	limit := uint64(batch.MaxSize)
	if f.MultiCell {
		limit *= 4
	}
	if v.use.h.size == 0 && v.payload.lo > limit {
		return fault.TooLarge("the batch", int(v.payload.lo), batch.MaxSize)
	}
	return nil
}

// maxKeptCells is the most cells whose storage is worth keeping for the next write.
const maxKeptCells = 8 << 10

// shrink lets go of the cells of a large write.
func (e *cellEncoder) shrink() {
	if cap(e.row.Cells)+cap(e.head.Cells) > maxKeptCells {
		e.row.Cells, e.head.Cells = nil, nil
		e.paths = nil
	}
}

func (e *cellEncoder) add(r *row.Row, f *catalog.Field, v *Value, deleting bool) error {
	switch {
	case v.op() == OpIs && !f.MultiCell:
		value, err := e.serialized(f, v)
		r.Cells = append(r.Cells, row.Cell{Stamp: relativeLive, Column: f.ID, Value: value})
		return err
	case v.op() == OpNull && (deleting || !f.MultiCell):
		r.Cells = append(r.Cells, row.Cell{Stamp: relativeTombstone, Column: f.ID})
		return nil
	case v.op() > OpIs && v.op() <= OpAtMost:
		return fault.Invalid("only a clustering column can have a bound, and %q is none", f.Name)
	case !f.MultiCell:
		return fault.Invalid("column %q is %s, which is written only as a whole", f.Name, f.Type)
	case v.op() == OpPut || v.op() == OpRemove:
		return e.addByKey(r, f, v)
	case v.op() == OpPrepend && f.Type.Kind != schema.List:
		return fault.Invalid("column %q is no list, so nothing can be prepended", f.Name)
	}
	if v.op() == OpIs || v.op() == OpNull {
		r.Cells = append(r.Cells, row.Cell{Stamp: relativeOverwrite, Column: f.ID})
	}
	if v.op() == OpNull {
		return nil
	}
	return e.addElements(r, f, v)
}

// addElements adds a cell for each element of a serialized collection or field of a user-defined type.
func (e *cellEncoder) addElements(r *row.Row, f *catalog.Field, v *Value) error {
	value, err := e.serialized(f, v)
	if err != nil || len(value) == 0 {
		return err
	}
	parts, err := f.Type.Split(value)
	if err != nil {
		return inColumn(f, err)
	}
	if v.op() == OpPrepend {
		slices.Reverse(parts)
	}
	cells := len(parts)
	if f.Type.Kind == schema.Map {
		cells /= 2
	}
	r.Cells = slices.Grow(r.Cells, cells)
	for i := 0; i < len(parts); i++ {
		cell := row.Cell{Stamp: relativeLive, Column: f.ID, Value: parts[i]}
		switch f.Type.Kind {
		case schema.List:
			cell.Path = e.listPath(v.op() == OpPrepend)
		case schema.Set:
			cell.Path = e.keyPath(f, parts[i])
			cell.Value = nil
		case schema.Map:
			cell.Path = e.keyPath(f, parts[i])
			cell.Value = parts[i+1]
			i++
		default:
			if cell.Value == nil {
				continue
			}
			cell.Path = binary.BigEndian.AppendUint16(nil, uint16(i))
		}
		r.Cells = append(r.Cells, cell)
	}
	return nil
}

// keyPath returns the path of an element of a set, or of a key of a map.
func (e *cellEncoder) keyPath(f *catalog.Field, key []byte) []byte {
	start := len(e.paths)
	e.paths = f.Type.Elems[0].AppendOrdered(e.paths, key, false)
	return slices.Clip(e.paths[start:])
}

// countElement numbers one more element of a list. The first of a batch fixes the time of all.
func (e *cellEncoder) countElement() {
	if e.listCount == 0 {
		e.listTime = e.clock.NextTimestamp()
	}
	e.listCount++
}

// listPath returns a path that sorts after, or before, those of all earlier elements.
func (e *cellEncoder) listPath(before bool) []byte {
	e.countElement()
	when := uint64(e.listTime) | 1<<63
	count := e.listCount
	if before {
		when, count = ^when, ^count
	}
	path := binary.BigEndian.AppendUint64(make([]byte, 0, listPathSize), when)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(path, count), rand.Uint32())
}

// addByKey adds the cells that write or delete single elements.
func (e *cellEncoder) addByKey(r *row.Row, f *catalog.Field, v *Value) error {
	for in := wire.NewReader(v.payload.bytes()); in.Len() > 0; {
		path, valueType, err := elementPath(f, in.Bytes())
		cell := row.Cell{Stamp: relativeTombstone, Column: f.ID, Path: path}
		if v.op() == OpPut {
			value := in.Bytes()
			cell.Stamp = relativeLive
			if err == nil && valueType != nil {
				cell.Value, err = normalize(f, valueType, value)
			}
		}
		if err != nil {
			return err
		}
		r.Cells = append(r.Cells, cell)
	}
	return nil
}

// elementPath returns the path of an element's cell, and the type of its value if it has one.
func elementPath(f *catalog.Field, key []byte) ([]byte, *schema.Type, error) {
	elems := f.Type.Elems
	switch kind := f.Type.Kind; {
	case kind == schema.List && len(key) == listPathSize:
		return key, &elems[0], nil
	case kind == schema.UDT && len(key) == 2 && int(binary.BigEndian.Uint16(key)) < len(elems):
		return key, &elems[binary.BigEndian.Uint16(key)], nil
	case kind == schema.List || kind == schema.UDT:
		return nil, nil, fault.Invalid("column %q can have no element with the key %x", f.Name, key)
	}
	key, err := normalize(f, &elems[0], key)
	if err != nil {
		return nil, nil, err
	}
	path := elems[0].AppendOrdered(nil, key, false)
	if f.Type.Kind == schema.Set {
		return path, nil, nil
	}
	return path, &elems[1], nil
}

// arrange puts the cells of r in order. Changes to one element reconcile like any other versions.
func (e *cellEncoder) arrange(r *row.Row) error {
	sorted := true
	for i := 1; i < len(r.Cells) && sorted; i++ {
		sorted = r.Cells[i-1].Column < r.Cells[i].Column
	}
	if sorted {
		return nil
	}
	slices.SortFunc(r.Cells, func(a, b row.Cell) int { return a.Order(&b) })
	kept := r.Cells[:1]
	for _, c := range r.Cells[1:] {
		last := &kept[len(kept)-1]
		if last.Order(&c) != 0 {
			kept = append(kept, c)
		} else if f := e.fieldByID(c.Column); !f.MultiCell {
			return fault.Invalid("column %q is given twice", f.Name)
		} else if c.Beats(last) {
			*last = c
		}
	}
	r.Cells = kept
	r.Cover(row.Stamp{})
	return nil
}

func (e *cellEncoder) fieldByID(id uint32) *catalog.Field {
	return e.fields[slices.IndexFunc(e.fields, func(f *catalog.Field) bool { return f.ID == id })]
}
