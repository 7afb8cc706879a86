package inspect

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ebbdb/ebb/cql"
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

// label names a table or a column, or gives its id if its name is unknown.
type label struct {
	name string
	id   uint32
}

func (l label) MarshalJSON() ([]byte, error) {
	if l.name == "" {
		return json.Marshal(l.id)
	}
	return json.Marshal(l.name)
}

type cellJSON struct {
	Column  label           `json:"column"`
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

// rowJSON is all of a row, or of a partition's head, but its cells.
type rowJSON struct {
	placeJSON
	Token       int64      `json:"token"`
	Head        bool       `json:"head,omitempty"`
	Marker      *stampJSON `json:"marker,omitempty"`
	Deletion    *stampJSON `json:"deletion,omitempty"`
	RangeEnds   *stampJSON `json:"range_deletion_ends,omitempty"`
	RangeStarts *stampJSON `json:"range_deletion_starts,omitempty"`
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

func (r renderer) place(partition, clustering []byte) placeJSON {
	out := placeJSON{Partition: r.partition(partition)}
	for i := 0; r.table != nil && i < len(r.table.Clustering()) && len(clustering) > 0; i++ {
		c := &r.table.Clustering()[i]
		value, rest, err := c.Type.DecodeOrdered(nil, clustering, c.Desc)
		if err != nil {
			break
		}
		out.Clustering = append(out.Clustering, renderValue(&c.Type, value))
		clustering = rest
	}
	out.Past = len(clustering) == 1
	if len(clustering) > 1 {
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
		values = append(values, renderValue(&columns[i].Type, key[2:end]))
		key = key[end+1:]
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

func (r renderer) cell(id uint32, path, value []byte, live bool, stamp *stampJSON) cellJSON {
	out := cellJSON{Column: label{id: id}, stampJSON: stamp}
	var valueType *schema.Type
	if len(path) > 0 {
		out.Path = hexadecimal(path)
	}
	if column, dropped := r.column(id); column != nil {
		out.Column.name = column.Name
		out.Dropped = dropped
		valueType = &column.Type
		if len(path) > 0 {
			out.Path, valueType = element(valueType, path)
		}
	}
	isSetElement := len(path) > 0 && valueType == nil && len(value) == 0
	if live && !isSetElement {
		out.Value = renderValue(valueType, value)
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

// place is a position in a file's order.
type place = sstable.Place

// gap says in words which rows lie after one place and through another. nil stands for an end of the file.
func (r renderer) gap(after, through *place) string {
	from := "from the start of the file"
	if after != nil {
		from = "after " + r.words(after)
	}
	to := "to the end of the file"
	if through != nil {
		to = "through " + r.words(through)
	}
	return fmt.Sprintf("the rows %s %s, in token order", from, to)
}

func (r renderer) words(p *place) string {
	if len(p.Partition) == 0 { // The file is a plain one.
		return string(hexadecimal(p.Clustering))
	}
	at := r.place(p.Partition, p.Clustering)
	key, _ := json.Marshal(append(at.Partition, at.Clustering...)) // Each is valid JSON.
	return string(key)
}
