package schema

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

// The first byte of an ordered encoding. docs/formats/keys.md describes what follows it.
const (
	tagEnd   = 0x08 // after the last part of a collection, tuple or user-defined type
	tagNull  = 0x10 // a null field
	tagEmpty = 0x20 // a zero-length value
	tagValue = 0x40
)

// In a string of bytes, a zero is followed by one of these.
const (
	zeroEnds    = 0x01
	zeroEscaped = 0xFF
)

const (
	signBit   = 1 << 63
	nan32     = 0x7FC00000
	nan64     = 0x7FF8000000000000
	everySign = 0x8080808080808080
)

var errOrdered = invalidf("malformed ordered encoding")

// AppendOrdered appends an encoding of a valid value that bytes.Compare sorts in clustering order,
// descending if desc is set. Values that compare equal have the same encoding. No encoding is empty
// or a prefix of another, and none starts with 0x00 or 0xFF.
func (t *Type) AppendOrdered(dst, value []byte, desc bool) []byte {
	start := len(dst)
	dst = t.appendAscending(dst, value)
	if desc {
		complement(dst[start:])
	}
	return dst
}

func complement(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

func (t *Type) appendAscending(dst, v []byte) []byte {
	if t.Kind.IsScalar() || len(v) == 0 {
		return appendScalar(dst, t.Kind, v)
	}
	return t.appendParts(append(dst, tagValue), v)
}

func appendScalar(dst []byte, kind Kind, v []byte) []byte {
	if len(v) == 0 {
		return append(dst, tagEmpty)
	}
	dst = append(dst, tagValue)
	be := binary.BigEndian
	switch kind {
	case Tinyint, Smallint, Int, Bigint, Timestamp, Counter:
		return append(append(dst, v[0]^0x80), v[1:]...)
	case Date, Time:
		return append(dst, v...)
	case Boolean:
		return append(dst, min(v[0], 1))
	case Float:
		u := be.Uint32(v)
		if math.IsNaN(float64(math.Float32frombits(u))) {
			u = nan32
		}
		return be.AppendUint32(dst, uint32(orderFloat(uint64(u)<<32)>>32))
	case Double:
		u := be.Uint64(v)
		if math.IsNaN(math.Float64frombits(u)) {
			u = nan64
		}
		return be.AppendUint64(dst, orderFloat(u))
	case UUID:
		return append(be.AppendUint64(dst, orderUUID(be.Uint64(v))), v[8:]...)
	case TimeUUID:
		return be.AppendUint64(be.AppendUint64(dst, orderUUID(be.Uint64(v))), be.Uint64(v[8:])^everySign)
	case Varint:
		return appendOrderedVarint(dst, v)
	case Decimal:
		return appendOrderedDecimal(dst, v)
	default:
		return appendEscaped(dst, v)
	}
}

// orderFloat turns the bits of a float into a number that sorts as the float does.
func orderFloat(u uint64) uint64 {
	if u&signBit != 0 {
		return ^u
	}
	return u | signBit
}

// orderUUID moves the version to the front of a UUID's first half, and puts a time's fields in order.
func orderUUID(u uint64) uint64 {
	if version := u >> 12 & 0xF; version != 1 {
		return version<<60 | u>>16<<12 | u&0xFFF
	}
	return u<<48 | u>>16&0xFFFF<<32 | u>>32
}

// restoreUUID is the inverse of orderUUID.
func restoreUUID(u uint64) uint64 {
	if version := u >> 60; version != 1 {
		return u>>12<<16 | version<<12 | u&0xFFF
	}
	return u<<32 | u>>32&0xFFFF<<16 | u>>48
}

func appendEscaped(dst, v []byte) []byte {
	for {
		i := bytes.IndexByte(v, 0)
		if i < 0 {
			return append(append(dst, v...), 0, zeroEnds)
		}
		dst = append(append(dst, v[:i+1]...), zeroEscaped)
		v = v[i+1:]
	}
}

func (t *Type) appendParts(dst, v []byte) []byte {
	parts, _ := t.Split(v) // v is valid
	for len(parts) > 0 && parts[len(parts)-1] == nil {
		parts = parts[:len(parts)-1]
	}
	for i, p := range parts {
		if p == nil {
			dst = append(dst, tagNull)
		} else {
			dst = t.elem(i).appendAscending(dst, p)
		}
	}
	return append(dst, tagEnd)
}

// DecodeOrdered appends to dst the value whose encoding starts enc, and returns what follows in enc.
// Of the values that compare equal it gives a canonical one: the shortest varint, a decimal without
// trailing fractional zeros, a tuple with all its fields. The value is not nil.
func (t *Type) DecodeOrdered(dst, enc []byte, desc bool) (value, rest []byte, err error) {
	d := decoder{enc: enc}
	if desc {
		d.flip = 0xFF
	}
	if dst == nil {
		dst = []byte{}
	}
	dst = d.value(dst, t)
	if d.failed {
		return nil, nil, errOrdered
	}
	return dst, d.enc, nil
}

// decoder reads an ordered encoding. Once it has failed, it reads zeros.
type decoder struct {
	enc    []byte
	flip   byte // is XORed into each byte; 0xFF undoes the complement of a descending column
	failed bool
}

func (d *decoder) fail() {
	d.enc = nil
	d.failed = true
}

// uint reads a big-endian number of n bytes.
func (d *decoder) uint(n int) (u uint64) {
	if n > len(d.enc) {
		d.fail()
		return 0
	}
	for _, b := range d.enc[:n] {
		u = u<<8 | uint64(b^d.flip)
	}
	d.enc = d.enc[n:]
	return u
}

// skip reads the next byte if it is tag.
func (d *decoder) skip(tag byte) bool {
	if len(d.enc) == 0 || d.enc[0]^d.flip != tag {
		return false
	}
	d.enc = d.enc[1:]
	return true
}

func (d *decoder) copy(dst []byte, n int) []byte {
	if n < 0 || n > len(d.enc) {
		d.fail()
		return dst
	}
	dst = append(dst, d.enc[:n]...)
	d.enc = d.enc[n:]
	if d.flip != 0 {
		complement(dst[len(dst)-n:])
	}
	return dst
}

func (d *decoder) value(dst []byte, t *Type) []byte {
	if !d.skip(tagValue) {
		if !d.skip(tagEmpty) {
			d.fail()
		}
		return dst
	}
	be := binary.BigEndian
	switch t.Kind {
	case Tinyint, Smallint, Int, Bigint, Timestamp, Counter:
		return d.copy(append(dst, byte(d.uint(1))^0x80), t.Kind.Size()-1)
	case Date, Time, Boolean:
		return d.copy(dst, t.Kind.Size())
	case Float:
		return be.AppendUint32(dst, uint32(^orderFloat(^(d.uint(4)<<32))>>32))
	case Double:
		return be.AppendUint64(dst, ^orderFloat(^d.uint(8)))
	case UUID:
		return d.copy(be.AppendUint64(dst, restoreUUID(d.uint(8))), 8)
	case TimeUUID:
		return be.AppendUint64(be.AppendUint64(dst, restoreUUID(d.uint(8))), d.uint(8)^everySign)
	case Varint:
		return d.varint(dst)
	case Decimal:
		return d.decimal(dst)
	case List, Set, Map:
		return d.collection(dst, t)
	case Tuple, UDT:
		return d.fields(dst, t)
	default:
		return d.escaped(dst)
	}
}

// escaped goes byte by byte, since keys are short and those that hold numbers have many zeros.
func (d *decoder) escaped(dst []byte) []byte {
	enc, flip := d.enc, d.flip
	for i := 0; i+1 < len(enc); i++ {
		b := enc[i] ^ flip
		if b == 0 {
			i++
			if next := enc[i] ^ flip; next == zeroEnds {
				d.enc = enc[i+1:]
				return dst
			} else if next != zeroEscaped {
				break
			}
		}
		dst = append(dst, b)
	}
	d.fail()
	return dst
}

// part appends a value with its length in front.
func (d *decoder) part(dst []byte, t *Type) []byte {
	start := len(dst)
	dst = d.value(append(dst, 0, 0, 0, 0), t)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func (d *decoder) collection(dst []byte, t *Type) []byte {
	start := len(dst)
	n := uint32(0)
	dst = append(dst, 0, 0, 0, 0) // The count goes here.
	for !d.failed && !d.skip(tagEnd) {
		for i := range t.Elems {
			dst = d.part(dst, &t.Elems[i])
		}
		n++
	}
	binary.BigEndian.PutUint32(dst[start:], n)
	return dst
}

func (d *decoder) fields(dst []byte, t *Type) []byte {
	ended := false
	dst = slices.Grow(dst, 4*len(t.Elems))
	for i := range t.Elems {
		ended = ended || d.skip(tagEnd)
		if ended || d.skip(tagNull) {
			dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32)
		} else {
			dst = d.part(dst, &t.Elems[i])
		}
	}
	if !ended && !d.skip(tagEnd) {
		d.fail()
	}
	return dst
}
