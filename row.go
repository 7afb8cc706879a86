package ebb

import (
	"encoding/binary"
	"fmt"
	"sort"
	"time"

	"github.com/ebbdb/ebb/internal/work/commit"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// Row is one row, whose values are read through columns, as by [Column.Get]. In a nil or zero Row
// all are null. A partition that has static values and no rows reads as one row whose other
// columns are null, unless the query restricts the clustering columns.
type Row struct {
	inBlock
	table   *catalog.Table
	now     int64
	err     error
	witness commit.Witness // is told of each wrong read

	key            row.Key
	clustering     []byte
	cells, statics []row.Cell
	taken          int

	scratch []byte  // the values that had to be decoded
	own     row.Row // the storage of a copy
	bytes   []byte
}

// Err reports the first column that was asked of the row and that its table lacks, or has with
// another type. It also ends the query that yielded the row, and fails a [Query.Modify] that asked.
func (r *Row) Err() error {
	if r == nil {
		return nil
	}
	return r.err
}

// Token returns the token of the row's partition.
func (r *Row) Token() int64 {
	if r == nil {
		return 0
	}
	return r.key.Token
}

// Position returns the row's place, for [Query.Resume]. It stays valid across restarts.
func (r *Row) Position() []byte {
	if r == nil || r.table == nil {
		return nil
	}
	r.load()
	return (&place{table: r.table.ID, taken: r.taken, partition: r.key.Bytes, clustering: r.clustering}).encode()
}

// Clone returns a copy of the row that stays valid.
func (r *Row) Clone() *Row {
	clone := new(Row)
	if r != nil {
		clone.copy(r)
	}
	return clone
}

func (r *Row) clear() {
	r.leaveBlock()
	r.table, r.err, r.scratch = nil, nil, r.scratch[:0]
}

func (r *Row) copy(src *Row) {
	src.load()
	r.table = src.table
	r.now = src.now
	r.taken = src.taken
	r.witness = src.witness
	r.own.Key, r.own.Cells = src.clustering, append(append(r.own.Cells[:0], src.cells...), src.statics...)
	r.bytes = r.own.Own(append(r.bytes[:0], src.key.Bytes...))
	r.key = row.Key{Token: src.key.Token, Bytes: r.bytes[:len(src.key.Bytes):len(src.key.Bytes)]}
	r.clustering, r.cells, r.statics = r.own.Key, r.own.Cells[:len(src.cells)], r.own.Cells[len(src.cells):]
}

// field returns the column that h names, or nil.
func (r *Row) field(h *handle) *catalog.Field {
	if r == nil || r.table == nil {
		return nil
	}
	r.load()
	f, err := h.field(r.table)
	if err != nil {
		r.fail(err)
	}
	return f
}

// fail records a read that could not give the right value.
func (r *Row) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	if r.witness != nil {
		r.witness.Misread(err)
	}
}

// value returns a column's serialized value, or nil if it is null.
func (r *Row) value(h *handle) []byte {
	var f *catalog.Field
	if r != nil {
		f = h.cached(r.table)
	}
	if f == nil {
		if f = r.field(h); f == nil {
			return nil
		}
	}
	if f.Role == schema.PartitionKey {
		return r.partitionValue(f)
	}
	if r.block != nil {
		if v := r.vectors[f.Position]; v != nil {
			return notNull(v.At(r.index, &r.bufs[f.Position]))
		}
		r.load()
	}
	// In a row that has all its columns, each is in its place.
	if f.Index < len(r.cells) && !f.MultiCell {
		if c := &r.cells[f.Index]; c.Column == f.ID && c.Value != nil && c.LiveAt(r.now) {
			return c.Value
		}
	}
	switch {
	case f.Role == schema.Clustering:
		return r.clusteringValue(f)
	case f.MultiCell:
		return r.collection(f)
	}
	if cells := r.cellsOf(f); len(cells) > 0 && cells[0].LiveAt(r.now) {
		return notNull(cells[0].Value)
	}
	return nil
}

func notNull(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// cellsOf returns the cells of a column, dead or alive.
func (r *Row) cellsOf(f *catalog.Field) []row.Cell {
	cells := r.cells
	if f.Role == schema.Static {
		cells = r.statics
	}
	cells = cells[sort.Search(len(cells), func(i int) bool { return cells[i].Column >= f.ID }):]
	return cells[:sort.Search(len(cells), func(i int) bool { return cells[i].Column > f.ID })]
}

func (r *Row) partitionValue(f *catalog.Field) []byte {
	key := r.key.Bytes
	if r.table.PartitionSize == 1 {
		return key
	}
	for i := 0; len(key) >= 2; i++ {
		end := 2 + int(binary.BigEndian.Uint16(key))
		if end >= len(key) {
			break
		}
		if i == f.Index {
			return key[2:end:end]
		}
		key = key[end+1:]
	}
	return nil
}

func (r *Row) clusteringValue(f *catalog.Field) []byte {
	key := r.clustering
	if r.table.ClusteringSize == 1 && f.Integer && len(key) == 1+8 {
		r.scratch = binary.BigEndian.AppendUint64(r.scratch, binary.BigEndian.Uint64(key[1:])^uint64(f.OrderFlip))
		return r.scratch[len(r.scratch)-8:]
	}
	var value []byte
	for i := 0; i <= f.Index && len(r.clustering) > 0; i++ {
		c := &r.table.Fields[r.table.PartitionSize+i]
		value, key = r.decodeOrdered(&c.Type, key, c.Desc)
	}
	return value
}

// decodeOrdered decodes one value into r.scratch.
func (r *Row) decodeOrdered(t *schema.Type, encoded []byte, desc bool) (value, rest []byte) {
	start := len(r.scratch)
	scratch, rest, err := t.DecodeOrdered(r.scratch, encoded, desc)
	if err != nil {
		r.fail(fmt.Errorf("%w: a key in table %s: %v", ErrCorrupt, r.table, err)) //nolint:errorlint // It is not the caller's mistake.
		return nil, nil
	}
	r.scratch = scratch
	return notNull(scratch[start:len(scratch):len(scratch)]), rest
}

// stamp returns that of a column's newest live cell.
func (r *Row) stamp(h *handle) (newest row.Stamp) {
	if f := r.field(h); f != nil {
		for _, c := range r.cellsOf(f) {
			if c.LiveAt(r.now) {
				newest = row.Max(newest, c.Stamp)
			}
		}
	}
	return newest
}

func (r *Row) remaining(s row.Stamp) time.Duration {
	if s.TTL == 0 {
		return 0
	}
	return time.Duration(s.Expiry-r.now) * time.Second
}

func (r *Row) elements(h *handle) []Element {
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
		e := Element{Key: c.Path, Value: notNull(c.Value), WriteTime: c.Timestamp, TTL: r.remaining(c.Stamp)}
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
