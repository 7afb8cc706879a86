package ebb

import (
	"github.com/ebbdb/ebb/internal/data/columns"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// RawColumn is a column of a type that is known only at run time, or is a tuple or user-defined.
// Its values are in Cassandra's serialized form, which package schema builds and splits.
type RawColumn struct {
	Column[[]byte]
	// word is the same column with values that travel in a word, if its type has such. They are
	// written faster.
	word     *columns.Handle
	wordSize int
}

var rawCodec = &codec[[]byte]{encode: columns.Bytes, decode: func(b []byte) []byte { return append([]byte{}, b...) }}

// Raw returns a column of any type.
func Raw(name string, t schema.Type) RawColumn {
	c := RawColumn{Column: Column[[]byte]{column: column{h: columns.NewHandle(name, t)}, codec: rawCodec}}
	if size := t.Kind.Size(); 0 < size && size <= 8 {
		c.word = columns.NewScalarHandle(name, t, true)
		c.wordSize = size
	}
	return c
}

// Is returns the column with a serialized value, or with null if value is nil.
func (c RawColumn) Is(value []byte) Value {
	if value == nil {
		return c.Null()
	}
	if c.word != nil && len(value) == c.wordSize {
		_, word := row.Pack(value)
		return Value{c.word.Value(columns.OpIs, columns.Word(uint64(word)))}
	}
	return c.with(columns.OpIs, value)
}

// Add adds the elements of a serialized collection to the set or map, or to the end of the list.
func (c RawColumn) Add(collection []byte) Value { return c.with(columns.OpAdd, collection) }

// Prepend adds the elements of a serialized list to the start of the list.
func (c RawColumn) Prepend(list []byte) Value { return c.with(columns.OpPrepend, list) }

// Put writes one element. See [Element] for its key and value.
func (c RawColumn) Put(key, value []byte) Value {
	return c.with(columns.OpPut, appendAll(nil, [][]byte{key, value}))
}

// Remove deletes elements by their keys.
func (c RawColumn) Remove(keys ...[]byte) Value {
	return c.with(columns.OpRemove, appendAll(nil, keys))
}
