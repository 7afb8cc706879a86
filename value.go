package ebb

import (
	"encoding/binary"
	"fmt"
	"unsafe"
)

// Value is a column with a value, a bound or a change. It borrows the bytes that it was made
// from, until the call that takes it returns.
type Value struct {
	use *use
	payload
}

// use is one thing that can be done with a column. With it behind one pointer, a Value is small
// enough to travel in registers.
type use struct {
	h  *handle
	op op
}

type op uint8

const (
	opIs op = iota
	opAbove
	opAtLeast
	opBelow
	opAtMost
	opNull
	opAdd     // the payload is a collection of the column's type
	opPrepend // likewise
	opPut     // it is elements, each a key and a value, with their lengths
	opRemove  // it is keys, with their lengths
	opCount
)

// payload is a serialized value. One of a fixed size is in the words, so that it needs no
// allocation: lo alone, or for a UUID, hi and then lo. Any other is lo bytes at ptr.
type payload struct {
	ptr    *byte
	lo, hi uint64
}

func bytesPayload(b []byte) payload  { return payload{ptr: unsafe.SliceData(b), lo: uint64(len(b))} }
func stringPayload(s string) payload { return payload{ptr: unsafe.StringData(s), lo: uint64(len(s))} }

// unusable returns a payload that holds the reason why a Go value has no serialized form.
func unusable(format string, args ...any) payload {
	p := stringPayload(fmt.Sprintf(format, args...))
	p.hi = 1
	return p
}

func (p payload) isUnusable() bool { return p.ptr != nil && p.hi != 0 }

func (p payload) bytes() []byte { return unsafe.Slice(p.ptr, p.lo) }

// appendTo appends the serialized value of a column whose values have the given fixed size, or 0.
func (p payload) appendTo(dst []byte, size int) []byte {
	switch {
	case size == 0:
		return append(dst, p.bytes()...)
	case size > 8:
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, p.hi), p.lo)
	}
	return binary.BigEndian.AppendUint64(dst, p.lo<<((64-8*uint(size))&63))[:len(dst)+size]
}

func (v Value) op() op { return v.use.op }

func (v Value) handle() *handle {
	if v.use == nil {
		return nil
	}
	return v.use.h
}

// value returns a Value of the column.
func (h *handle) value(op op, p payload) Value {
	if h == nil {
		return Value{}
	}
	return Value{use: &h.uses[op], payload: p}
}
