// Package inspect looks into a database's files without opening it, and so works on a damaged one.
// It never changes them.
package inspect

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ebbdb/ebb/cql"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/schema"
)

// renderer gives stored data its JSON form. What its table does not explain is shown as hexadecimal.
type renderer struct {
	table *schema.Table // may be nil
}

type stampJSON struct {
	Timestamp int64  `json:"timestamp"`
	TTL       uint32 `json:"ttl,omitempty"`
	ExpiresAt *int64 `json:"expires_at,omitempty"`
	Expired   bool   `json:"expired,omitempty"`
	DeletedAt *int64 `json:"deleted_at,omitempty"`
}

type cellJSON struct {
	Column  any             `json:"column"` // its name, or else its id
	Dropped bool            `json:"dropped,omitempty"`
	Path    json.RawMessage `json:"path,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
	*stampJSON
}

type placeJSON struct {
	Partition  []json.RawMessage `json:"partition"`
	Clustering []json.RawMessage `json:"clustering,omitempty"`
	Past       bool              `json:"past,omitempty"` // it lies after all rows with this prefix
}

type entryJSON struct {
	placeJSON
	Token       int64      `json:"token"`
	Head        bool       `json:"head,omitempty"`
	Marker      *stampJSON `json:"marker,omitempty"`
	Deletion    *stampJSON `json:"deletion,omitempty"`
	RangeEnds   *stampJSON `json:"range_deletion_ends,omitempty"`
	RangeStarts *stampJSON `json:"range_deletion_starts,omitempty"`
	Cells       []cellJSON `json:"cells,omitempty"`
}

func renderStamp(s row.Stamp) *stampJSON {
	out := &stampJSON{Timestamp: s.Timestamp, TTL: s.TTL, Expired: s.Kind == row.Expired}
	switch {
	case s.Kind == row.None:
		return nil
	case s.Kind == row.Tombstone:
		out.DeletedAt = &s.Expiry
	case s.Mortal():
		out.ExpiresAt = &s.Expiry
	}
	return out
}

func hexadecimal(b []byte) json.RawMessage { return fmt.Appendf(nil, `"0x%x"`, b) }

func renderValue(t *schema.Type, value []byte) json.RawMessage {
	if value == nil {
		value = []byte{}
	}
	if t == nil || t.Validate(value) != nil {
		return hexadecimal(value)
	}
	return cql.AppendJSON(nil, t, value)
}

func (r renderer) entry(e sstable.Entry) entryJSON {
	out := entryJSON{
		placeJSON: r.place(e.Partition.Bytes, e.Row.Key), Token: e.Partition.Token, Head: e.IsHead,
		Marker: renderStamp(e.Row.Marker), Deletion: renderStamp(e.Row.Deletion),
	}
	if e.Row.Before != e.Row.After {
		out.RangeEnds, out.RangeStarts = renderStamp(e.Row.Before), renderStamp(e.Row.After)
	}
	for i := range e.Row.Cells {
		out.Cells = append(out.Cells, r.cell(&e.Row.Cells[i]))
	}
	return out
}

func (r renderer) place(partition, clustering []byte) placeJSON {
	out := placeJSON{Partition: r.partition(partition)}
	for i := 0; r.table != nil && i < len(r.table.Clustering()) && len(clustering) > 0; i++ {
		c := &r.table.Clustering()[i]
		value, rest, err := c.Type.DecodeOrdered(nil, clustering, c.Desc)
		if err != nil {
			break
		}
		out.Clustering, clustering = append(out.Clustering, renderValue(&c.Type, value)), rest
	}
	if out.Past = len(clustering) == 1; len(clustering) > 1 {
		out.Clustering = append(out.Clustering, hexadecimal(clustering))
	}
	return out
}

func (r renderer) partition(key []byte) (values []json.RawMessage) {
	unexplained := []json.RawMessage{hexadecimal(key)}
	if r.table == nil {
		return unexplained
	}
	columns := r.table.PartitionKey()
	if len(columns) == 1 {
		return []json.RawMessage{renderValue(&columns[0].Type, key)}
	}
	// Each part of a composite key has its length before it and a zero after.
	for i := range columns {
		if len(key) < 3 {
			return unexplained
		}
		end := 2 + int(key[0])<<8 + int(key[1])
		if end >= len(key) {
			return unexplained
		}
		values, key = append(values, renderValue(&columns[i].Type, key[2:end])), key[end+1:]
	}
	return values
}

func (r renderer) column(id uint32) (c *schema.Column, dropped bool) {
	if r.table == nil {
		return nil, false
	}
	if i := slices.IndexFunc(r.table.Columns, func(c schema.Column) bool { return c.ID == id }); i >= 0 {
		return &r.table.Columns[i], false
	}
	if i := slices.IndexFunc(r.table.Dropped, func(c schema.DroppedColumn) bool { return c.ID == id }); i >= 0 {
		return &r.table.Dropped[i].Column, true
	}
	return nil, false
}

func (r renderer) cell(c *row.Cell) cellJSON {
	out := cellJSON{Column: c.Column, stampJSON: renderStamp(c.Stamp)}
	var valueType *schema.Type
	if len(c.Path) > 0 {
		out.Path = hexadecimal(c.Path)
	}
	if column, dropped := r.column(c.Column); column != nil {
		out.Column, out.Dropped, valueType = column.Name, dropped, &column.Type
		if len(c.Path) > 0 {
			out.Path, valueType = element(valueType, c.Path)
		}
	}
	if isSetElement := len(c.Path) > 0 && valueType == nil && len(c.Value) == 0; c.Kind == row.Live && !isSetElement {
		out.Value = renderValue(valueType, c.Value)
	}
	return out
}

// element returns the key of one element of a column, and the type of its value if it has one.
func element(t *schema.Type, path []byte) (key json.RawMessage, valueType *schema.Type) {
	key = hexadecimal(path)
	if t.Kind == schema.Set || t.Kind == schema.Map {
		if value, _, err := t.Elems[0].DecodeOrdered(nil, path, false); err == nil {
			key = renderValue(&t.Elems[0], value)
		}
	}
	switch {
	case t.Kind == schema.List || t.Kind == schema.Map:
		return key, &t.Elems[len(t.Elems)-1]
	case t.Kind == schema.UDT && len(path) == 2:
		if field := int(path[0])<<8 + int(path[1]); field < len(t.Fields) {
			return renderValue(&schema.Type{Kind: schema.Text}, []byte(t.Fields[field])), &t.Elems[field]
		}
	}
	return key, nil
}

// gap says in words which rows a gap took.
func (r renderer) gap(g sstable.Gap) string {
	from, to := "from the start of the file", "to the end of the file"
	if g.After != nil {
		from = "after " + r.words(g.After)
	}
	if g.Through != nil {
		to = "through " + r.words(g.Through)
	}
	return fmt.Sprintf("the rows %s %s, in token order", from, to)
}

func (r renderer) words(p *sstable.Place) string {
	place := r.place(p.Partition, p.Clustering)
	key, _ := json.Marshal(append(place.Partition, place.Clustering...)) // each is valid JSON
	return string(key)
}
