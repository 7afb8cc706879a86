package ebb

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ebbdb/ebb/internal/base/wire"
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
	db        *DB

	// The batch is stamped no earlier than listTime, so that the next one's elements come later.
	listTime  int64
	listCount uint32
}

// collect sets the cells of e.row and e.head. If deleting, the values may only remove things.
func (e *cellEncoder) collect(values []Value, deleting bool) error {
	e.row.Reset()
	e.head.Reset()
	for i, f := range e.fields {
		if f.Role.IsKey() {
			continue
		}
		v, r := &values[i], &e.row
		if f.Role == schema.Static {
			r = &e.head
		}
		if deleting && v.op() != opNull && v.op() != opRemove {
			return invalid("a delete takes column %q only as Null, or to remove elements", f.Name)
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

func (e *cellEncoder) add(r *row.Row, f *catalog.Field, v *Value, deleting bool) error {
	switch {
	case v.op() == opIs && !f.MultiCell:
		value, err := e.serialized(f, v)
		r.Cells = append(r.Cells, row.Cell{Stamp: relativeLive, Column: f.ID, Value: value})
		return err
	case v.op() == opNull && (deleting || !f.MultiCell):
		r.Cells = append(r.Cells, row.Cell{Stamp: relativeTombstone, Column: f.ID})
		return nil
	case v.op() > opIs && v.op() <= opAtMost:
		return invalid("only a clustering column can have a bound, and %q is none", f.Name)
	case !f.MultiCell:
		return invalid("column %q is %s, which is written only as a whole", f.Name, f.Type)
	case v.op() == opPut || v.op() == opRemove:
		return e.addByKey(r, f, v)
	case v.op() == opPrepend && f.Type.Kind != schema.List:
		return invalid("column %q is no list, so nothing can be prepended", f.Name)
	}
	if v.op() == opIs || v.op() == opNull {
		r.Cells = append(r.Cells, row.Cell{Stamp: relativeOverwrite, Column: f.ID})
	}
	if v.op() == opNull {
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
	if v.op() == opPrepend {
		slices.Reverse(parts)
	}
	r.Cells = slices.Grow(r.Cells, len(parts)/len(f.Type.Elems))
	for i := 0; i < len(parts); i++ {
		cell := row.Cell{Stamp: relativeLive, Column: f.ID, Value: parts[i]}
		switch f.Type.Kind {
		case schema.List:
			cell.Path = e.listPath(v.op() == opPrepend)
		case schema.Set:
			cell.Path, cell.Value = f.Type.Elems[0].AppendOrdered(nil, parts[i], false), nil
		case schema.Map:
			cell.Path, cell.Value = f.Type.Elems[0].AppendOrdered(nil, parts[i], false), parts[i+1]
			i++
		default:
			if cell.Path = binary.BigEndian.AppendUint16(nil, uint16(i)); cell.Value == nil {
				continue
			}
		}
		r.Cells = append(r.Cells, cell)
	}
	return nil
}

// listPath returns a path that sorts after, or before, those of all earlier elements.
func (e *cellEncoder) listPath(before bool) []byte {
	if e.listCount++; e.listCount == 1 {
		wall, _ := e.db.clock.Read()
		e.listTime = max(wall.UnixMicro(), e.db.pipeline.Floor()+1)
	}
	when, count := uint64(e.listTime)|1<<63, e.listCount
	if before {
		when, count = ^when, ^count
	}
	path := binary.BigEndian.AppendUint64(make([]byte, 0, listPathSize), when)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(path, count), rand.Uint32())
}

// addByKey adds the cells that write or delete single elements.
func (e *cellEncoder) addByKey(r *row.Row, f *catalog.Field, v *Value) error {
	for in := wire.NewReader(v.bytes()); in.Len() > 0; {
		path, valueType, err := elementPath(f, in.Bytes())
		cell := row.Cell{Stamp: relativeTombstone, Column: f.ID, Path: path}
		if v.op() == opPut {
			value := in.Bytes()
			if cell.Stamp = relativeLive; err == nil && valueType != nil {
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
		return nil, nil, invalid("column %q can have no element with the key %x", f.Name, key)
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
			return invalid("column %q is given twice", f.Name)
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
