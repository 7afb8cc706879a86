package ebb

import (
	"unsafe"

	"github.com/ebbdb/ebb/internal/data/columns"
)

// Value is a column with a value, a bound or a change. It borrows the bytes that it was made
// from, until the call that takes it returns.
type Value struct {
	inner columns.Value
}

// unwrap returns the values as the encoder takes them. It copies nothing, since the two types have one layout.
func unwrap(values []Value) []columns.Value { return *(*[]columns.Value)(unsafe.Pointer(&values)) }
