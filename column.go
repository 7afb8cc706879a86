package ebb

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// AnyColumn is a column of any type.
type AnyColumn interface {
	// Name returns the column's name.
	Name() string
	base() column
}

// handle is a name and a type. It belongs to no table, but remembers the last one it was used with.
type handle struct {
	name    string
	typ     schema.Type
	trusted bool // its values are valid by construction
	size    int  // of its payloads, if they are in the words
	bound   atomic.Pointer[catalog.Field]
	uses    [opCount]use
}

func newHandle(name string, typ schema.Type) *handle {
	h := &handle{name: name, typ: typ}
	for op := range opCount {
		h.uses[op] = use{h, op}
	}
	return h
}

var errZeroColumn = invalid("a column or a value is the zero value, and was not made by this package")

// field returns the column of t that h names.
func (h *handle) field(t *catalog.Table) (*catalog.Field, error) {
	if f := h.cached(t); f != nil {
		return f, nil
	}
	if h == nil {
		return nil, errZeroColumn
	}
	f := t.Field(h.name)
	if f == nil {
		return nil, invalid("column %q of table %s: %w", h.name, t, ErrNotFound)
	}
	if !suits(&h.typ, &f.Type) {
		return nil, invalid("column %q of table %s is %s, not %s", h.name, t, f.Type, h.typ)
	}
	h.bound.Store(f)
	return f, nil
}

func (h *handle) cached(t *catalog.Table) *catalog.Field {
	if h != nil {
		if f := h.bound.Load(); f != nil && f.Table == t {
			return f
		}
	}
	return nil
}

// suits reports whether a handle's type describes a column's.
func suits(given, stored *schema.Type) bool {
	return given.MultiCell() == stored.MultiCell() && sameShape(given, stored)
}

// sameShape knows a user-defined type by its name, since fields can be added to it.
func sameShape(a, b *schema.Type) bool {
	if a.Kind != b.Kind || a.Name != b.Name || a.Kind != schema.UDT && len(a.Elems) != len(b.Elems) {
		return false
	}
	for i := 0; a.Kind != schema.UDT && i < len(a.Elems); i++ {
		if !sameShape(&a.Elems[i], &b.Elems[i]) {
			return false
		}
	}
	return true
}

// column has the methods that columns of all types share.
type column struct {
	h    *handle
	desc bool
}

func (c column) base() column { return c }

// Name returns the column's name.
func (c column) Name() string {
	if c.h == nil {
		return ""
	}
	return c.h.name
}

// Desc returns the column for [ClusterBy], in descending order.
func (c column) Desc() AnyColumn { return column{h: c.h, desc: true} }

// Null returns the absence of a value, which deletes the one that the column has.
func (c column) Null() Value { return c.h.value(opNull, payload{}) }

// Bytes lends the column's value in r, in Cassandra's serialized form: for text and blobs, just
// their bytes. It is nil if the value is null, and is valid as long as r is.
func (c column) Bytes(r *Row) []byte { return r.value(c.h) }

// WriteTime returns the timestamp of the column's value in r, or false if it is null.
// For a collection it is that of the newest element.
func (c column) WriteTime(r *Row) (int64, bool) {
	s := r.stamp(c.h)
	return s.Timestamp, s.Kind != row.None
}

// TTL returns how long the column's value in r has to live, or false if it is null or does not expire.
// For a collection it is that of the newest element.
func (c column) TTL(r *Row) (time.Duration, bool) {
	s := r.stamp(c.h)
	if s.TTL == 0 {
		return 0, false
	}
	return r.remaining(s), true
}

// Column is a handle to a column whose values are of the Go type T. It is made from a name, as by
// [Text], and serves any table that has a column of that name and type.
type Column[T any] struct {
	column
	codec *codec[T]
}

// codec converts between T and serialized values.
type codec[T any] struct {
	size   int // the least that decode takes
	encode func(T) payload
	decode func([]byte) T
	// fromWord is decode for a value of up to 8 bytes, as a signed big-endian integer.
	fromWord func(int64) T
	// raw says that a T has the bits of its word, which saves the commonest types those calls.
	raw bool
}

// isRaw is known to be false when it is compiled, for all but types of a word's size.
func (c *codec[T]) isRaw() bool { return unsafe.Sizeof(*new(T)) == 8 && c.raw }

func (c Column[T]) with(op op, x T) Value {
	if c.codec == nil {
		return Value{}
	}
	if c.codec.isRaw() {
		return Value{use: &c.h.uses[op], payload: payload{lo: *(*uint64)(unsafe.Pointer(&x))}}
	}
	return Value{use: &c.h.uses[op], payload: c.codec.encode(x)}
}

// Is returns the column with a value, to write or to select by.
func (c Column[T]) Is(x T) Value { return c.with(opIs, x) }

// Above selects the rows in which this clustering column is greater than x, whatever its order.
func (c Column[T]) Above(x T) Value { return c.with(opAbove, x) }

// AtLeast selects the rows in which this clustering column is x or greater.
func (c Column[T]) AtLeast(x T) Value { return c.with(opAtLeast, x) }

// Below selects the rows in which this clustering column is less than x.
func (c Column[T]) Below(x T) Value { return c.with(opBelow, x) }

// AtMost selects the rows in which this clustering column is x or less.
func (c Column[T]) AtMost(x T) Value { return c.with(opAtMost, x) }

// Get returns the column's value in r, which the caller may keep, or the zero value if it is null.
// Asking for a column that r's table lacks, or has with another type, is reported by [Row.Err].
func (c Column[T]) Get(r *Row) (x T) {
	if word, ok := r.word(c.h); ok && c.codec.isRaw() {
		return *(*T)(unsafe.Pointer(&word))
	} else if ok && c.codec.fromWord != nil {
		return c.codec.fromWord(word)
	}
	if b := r.value(c.h); b != nil && len(b) >= c.codec.size {
		return c.codec.decode(b)
	}
	return x
}

// Lookup is like Get, and also reports whether the value is not null.
func (c Column[T]) Lookup(r *Row) (x T, ok bool) {
	if word, ok := r.word(c.h); ok && c.codec.fromWord != nil {
		return c.codec.fromWord(word), true
	}
	b := r.value(c.h)
	if b != nil && len(b) >= c.codec.size {
		x = c.codec.decode(b)
	}
	return x, b != nil
}
