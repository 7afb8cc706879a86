package ebb

import (
	"time"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// ListColumn is a column of lists. An empty list is null.
type ListColumn[T any] struct {
	Column[[]T]
}

// SetColumn is a column of sets, which read back in order. An empty set is null.
type SetColumn[T any] struct {
	Column[[]T]
	element Column[T]
}

// MapColumn is a column of maps. An empty map is null.
type MapColumn[K comparable, V any] struct {
	Column[map[K]V]
	key Column[K]
}

// List returns a column of lists, as in List("scores", Int). Each element is a cell of its own.
func List[T any](name string, of func(string) Column[T]) ListColumn[T] {
	return ListColumn[T]{sequence(name, schema.List, elementOf(of))}
}

// Set returns a column of sets, as in Set("tags", Text). Each element is a cell of its own.
func Set[T any](name string, of func(string) Column[T]) SetColumn[T] {
	element := elementOf(of)
	return SetColumn[T]{sequence(name, schema.Set, element), element}
}

// Map returns a column of maps, as in Map("limits", Text, Int). Each entry is a cell of its own.
func Map[K comparable, V any](name string, keys func(string) Column[K], values func(string) Column[V]) MapColumn[K, V] {
	key, value := elementOf(keys), elementOf(values)
	h := collectionHandle(name, schema.Map, key.h, value.h)
	return MapColumn[K, V]{key: key, Column: Column[map[K]V]{column: column{h: h}, codec: &codec[map[K]V]{
		encode: func(m map[K]V) payload {
			parts := make([]Value, 0, 2*len(m))
			for k, v := range m {
				parts = append(parts, key.Is(k), value.Is(v))
			}
			return join(parts, h.typ.Join)
		},
		decode: func(b []byte) map[K]V {
			parts, _ := h.typ.Split(b) // it was checked when it was written
			m := make(map[K]V, len(parts)/2)
			for i := 0; i+1 < len(parts); i += 2 {
				m[key.parse(parts[i])] = value.parse(parts[i+1])
			}
			return m
		},
	}}}
}

// elementOf returns the zero Column for a nil function, which gives a type that no table accepts.
func elementOf[T any](of func(string) Column[T]) Column[T] {
	if of == nil {
		return Column[T]{}
	}
	return of("")
}

func collectionHandle(name string, kind schema.Kind, elements ...*handle) *handle {
	h := newHandle(name, schema.Type{Kind: kind})
	for _, element := range elements {
		if element != nil {
			h.typ.Elems = append(h.typ.Elems, element.typ)
		}
	}
	return h
}

func sequence[T any](name string, kind schema.Kind, element Column[T]) Column[[]T] {
	h := collectionHandle(name, kind, element.h)
	return Column[[]T]{column: column{h: h}, codec: &codec[[]T]{
		encode: func(xs []T) payload { return join(element.each(xs), h.typ.Join) },
		decode: func(b []byte) []T {
			parts, _ := h.typ.Split(b) // it was checked when it was written
			xs := make([]T, len(parts))
			for i, part := range parts {
				xs[i] = element.parse(part)
			}
			return xs
		},
	}}
}

func (c Column[T]) parse(b []byte) (x T) {
	if c.codec != nil && len(b) >= c.codec.size {
		x = c.codec.decode(b)
	}
	return x
}

func (c Column[T]) each(xs []T) []Value {
	values := make([]Value, len(xs))
	for i, x := range xs {
		values[i] = c.Is(x)
	}
	return values
}

// join makes one value of several, or returns the first that is invalid.
func join(values []Value, combine func(dst []byte, parts [][]byte) []byte) payload {
	parts := make([][]byte, len(values))
	for i, v := range values {
		if v.use == nil || v.isUnusable() {
			return v.payload
		}
		parts[i] = v.appendTo([]byte{}, v.use.h.size)
	}
	return bytesPayload(combine(nil, parts))
}

func appendAll(dst []byte, parts [][]byte) []byte {
	for _, part := range parts {
		dst = wire.AppendBytes(dst, part)
	}
	return dst
}

func (c column) remove(keys []Value) Value { return c.h.value(opRemove, join(keys, appendAll)) }

// Frozen returns a column of a collection that is stored, and replaced, as one value. It can be a
// part of a key or of another collection.
func Frozen[T any](c Column[T]) Column[T] {
	if c.h != nil && !c.h.typ.Kind.IsScalar() {
		c.h = newHandle(c.h.name, c.h.typ)
		c.h.typ.Frozen = true
	}
	return c
}

// Append adds elements to the end of the list.
func (c ListColumn[T]) Append(elements ...T) Value { return c.with(opAdd, elements) }

// Prepend adds elements to the start of the list.
func (c ListColumn[T]) Prepend(elements ...T) Value { return c.with(opPrepend, elements) }

// Add adds elements to the set.
func (c SetColumn[T]) Add(elements ...T) Value { return c.with(opAdd, elements) }

// Remove deletes elements from the set.
func (c SetColumn[T]) Remove(elements ...T) Value { return c.remove(c.element.each(elements)) }

// Put adds or replaces one entry of the map.
func (c MapColumn[K, V]) Put(key K, value V) Value { return c.with(opAdd, map[K]V{key: value}) }

// Remove deletes entries from the map.
func (c MapColumn[K, V]) Remove(keys ...K) Value { return c.remove(c.key.each(keys)) }

// RawColumn is a column of a type that is known only at run time, or is a tuple or user-defined.
// Its values are in Cassandra's serialized form, which package schema builds and splits.
type RawColumn struct {
	Column[[]byte]
	// word is the same column with values that travel in a word, if its type has such. They are
	// written faster.
	word *handle
}

var rawCodec = &codec[[]byte]{encode: bytesPayload, decode: func(b []byte) []byte { return append([]byte{}, b...) }}

// Raw returns a column of any type.
func Raw(name string, t schema.Type) RawColumn {
	c := RawColumn{Column: Column[[]byte]{column: column{h: newHandle(name, t)}, codec: rawCodec}}
	if size := t.Kind.Size(); 0 < size && size <= 8 {
		c.word = newHandle(name, t)
		c.word.size, c.word.trusted = size, true
	}
	return c
}

// Is returns the column with a serialized value, or with null if value is nil.
func (c RawColumn) Is(value []byte) Value {
	if value == nil {
		return c.Null()
	}
	if c.word != nil && len(value) == c.word.size {
		_, word := row.Pack(value)
		return c.word.value(opIs, payload{lo: uint64(word)})
	}
	return c.with(opIs, value)
}

// Add adds the elements of a serialized collection to the set or map, or to the end of the list.
func (c RawColumn) Add(collection []byte) Value { return c.with(opAdd, collection) }

// Prepend adds the elements of a serialized list to the start of the list.
func (c RawColumn) Prepend(list []byte) Value { return c.with(opPrepend, list) }

// Put writes one element. See [Element] for its key and value.
func (c RawColumn) Put(key, value []byte) Value {
	return c.with(opPut, appendAll(nil, [][]byte{key, value}))
}

// Remove deletes elements by their keys.
func (c RawColumn) Remove(keys ...[]byte) Value { return c.with(opRemove, appendAll(nil, keys)) }

// Element is one cell of a collection or user-defined type that is not frozen.
type Element struct {
	// Key is the serialized element of a set or key of a map; a field's position, as two
	// big-endian bytes; or for a list, an opaque identifier.
	Key []byte
	// Value is empty for a set.
	Value     []byte
	WriteTime int64
	TTL       time.Duration // 0 if it does not expire
}

// Elements returns the live elements of the column in r, in order. Their bytes are valid as long as r is.
func (c column) Elements(r *Row) []Element { return r.elements(c.h) }
