package schema

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// MaxNumberSize is the most bytes that a serialized varint or decimal may have.
const MaxNumberSize = 65_535

// Validate checks that value is a serialized value of the type. Every type but tinyint, smallint,
// date, time, counter and duration has a zero-length value.
func (t *Type) Validate(value []byte) error {
	if size := t.Kind.Size(); size == len(value) && size > 0 && t.Kind != TimeUUID {
		return nil
	}
	return t.validate(value)
}

func (t *Type) validate(v []byte) error {
	k := t.Kind
	if len(v) == 0 && k != Tinyint && k != Smallint && k != Date && k != Time && k != Counter && k != Duration {
		return nil
	}
	if size := k.Size(); size > 0 && len(v) != size {
		return invalidf("a value of type %s has %d bytes, not %d", k, size, len(v))
	}
	switch k {
	case Text:
		return k.require(utf8.Valid(v), "be UTF-8")
	case ASCII:
		return k.require(!slices.ContainsFunc(v, func(b byte) bool { return b >= utf8.RuneSelf }), "have only bytes below 128")
	case Inet:
		return k.require(len(v) == 4 || len(v) == 16, "have 4 or 16 bytes")
	case TimeUUID:
		return k.require(v[6]>>4 == 1, "be a version 1 UUID")
	case Varint:
		return k.require(len(v) <= MaxNumberSize, "have at most 65535 bytes")
	case Decimal:
		return k.require(4 < len(v) && len(v) <= MaxNumberSize, "have 5 to 65535 bytes")
	case Duration:
		_, _, _, err := SplitDuration(v)
		return err
	case List, Set, Map, Tuple, UDT:
		return t.validateParts(v)
	default:
		return nil
	}
}

// require returns an error that states a rule for the kind's values, unless the rule is met.
func (k Kind) require(met bool, rule string) error {
	if met {
		return nil
	}
	return invalidf("a value of type %s must %s", k, rule)
}

func (t *Type) validateParts(v []byte) error {
	parts, err := t.Split(v)
	if err != nil {
		return err
	}
	for i, p := range parts {
		if p == nil {
			continue
		}
		if err := t.elem(i).Validate(p); err != nil {
			return err
		}
	}
	return nil
}

// Split returns the parts of a serialized collection, tuple or user-defined type, which alias it.
// The parts of a map are its keys and values in turn. A tuple or user-defined type gives a part
// for each of its fields, nil where it is null or missing.
func (t *Type) Split(value []byte) ([][]byte, error) {
	n := len(t.Elems)
	collection := t.Kind.IsCollection()
	if collection {
		if len(value) == 0 {
			return nil, nil
		}
		if len(value) < 4 || uint64(binary.BigEndian.Uint32(value))*uint64(n) > uint64(len(value)/4) {
			return nil, invalidf("a value of type %s is cut short", t.String())
		}
		n *= int(binary.BigEndian.Uint32(value))
		value = value[4:]
	}
	parts := make([][]byte, n)
	for i := 0; i < n && (collection || len(value) > 0); i++ {
		if len(value) < 4 || int(int32(binary.BigEndian.Uint32(value))) > len(value)-4 {
			return nil, invalidf("a value of type %s is cut short", t.String())
		}
		size := int(int32(binary.BigEndian.Uint32(value)))
		value = value[4:]
		if size >= 0 {
			parts[i] = value[:size:size]
			value = value[size:]
		} else if collection {
			return nil, invalidf("null is not supported inside collections")
		}
	}
	if len(value) > 0 {
		return nil, invalidf("a value of type %s has %d bytes too many", t.String(), len(value))
	}
	return parts, nil
}

// Join is the inverse of Split: it appends to dst the value that has these parts.
func (t *Type) Join(dst []byte, parts [][]byte) []byte {
	if t.Kind.IsCollection() {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(parts)/len(t.Elems)))
	}
	for _, p := range parts {
		if p == nil {
			dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32)
		} else {
			dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(p))), p...)
		}
	}
	return dst
}

// Normalize validates a value and returns it with every set and map in it sorted and free of
// duplicates, of which the last is kept. Within it, a zero-length collection becomes an empty one,
// and a zero-length tuple or user-defined value one of nulls. The result may alias value.
func (t *Type) Normalize(value []byte) ([]byte, error) {
	if len(value) == 0 {
		return value, t.Validate(value)
	}
	return t.normalizePart(value)
}

// normalizePart leaves no zero-length value that is not a scalar, since CQL has no literal for one.
func (t *Type) normalizePart(value []byte) ([]byte, error) {
	if t.Kind.IsScalar() {
		return value, t.Validate(value)
	}
	parts, err := t.Split(value)
	if err != nil {
		return nil, err
	}
	for i, p := range parts {
		if p == nil {
			continue
		}
		if parts[i], err = t.elem(i).normalizePart(p); err != nil {
			return nil, err
		}
	}
	if t.Kind == Set || t.Kind == Map {
		parts = t.sortEntries(parts)
	}
	return t.Join(make([]byte, 0, len(value)), parts), nil
}

func (t *Type) sortEntries(parts [][]byte) [][]byte {
	type entry struct {
		order []byte
		parts [][]byte
	}
	entries := make([]entry, 0, len(parts)/len(t.Elems))
	for e := range slices.Chunk(parts, len(t.Elems)) {
		entries = append(entries, entry{t.Elems[0].AppendOrdered(nil, e[0], false), e})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.order, b.order) })
	sorted := make([][]byte, 0, len(parts))
	for i, e := range entries {
		if i+1 == len(entries) || !bytes.Equal(e.order, entries[i+1].order) {
			sorted = append(sorted, e.parts...)
		}
	}
	return sorted
}

// Compare orders two valid values as an ascending clustering column does.
func (t *Type) Compare(a, b []byte) int {
	switch t.Kind {
	case ASCII, Text, Blob, Inet, Date, Time:
		return bytes.Compare(a, b)
	case List, Set, Map, Tuple, UDT:
		return bytes.Compare(t.appendAscending(nil, a), t.appendAscending(nil, b))
	default:
		var x, y [32]byte
		return bytes.Compare(appendScalar(x[:0], t.Kind, a), appendScalar(y[:0], t.Kind, b))
	}
}

// AppendDuration appends a serialized duration to dst. Its parts must not differ in sign.
func AppendDuration(dst []byte, months, days int32, nanos int64) []byte {
	for _, n := range [...]int64{int64(months), int64(days), nanos} {
		// Each part is one of Cassandra's variable-length integers: zigzag-encoded and big-endian,
		// with a leading one bit for each byte after the first.
		u := uint64(n<<1 ^ n>>63)
		extra := min((bits.Len64(u|1)-1)/7, 8)
		dst = append(dst, ^byte(0xFF>>extra)|byte(u>>(8*extra)))
		for i := extra - 1; i >= 0; i-- {
			dst = append(dst, byte(u>>(8*i)))
		}
	}
	return dst
}

// SplitDuration returns the parts of a serialized duration.
func SplitDuration(value []byte) (months, days int32, nanos int64, err error) {
	var n [3]int64
	for i := range n {
		if len(value) == 0 || bits.LeadingZeros8(^value[0]) >= len(value) {
			return 0, 0, 0, invalidf("a value of type duration is cut short")
		}
		extra := bits.LeadingZeros8(^value[0])
		u := uint64(value[0] & (0xFF >> extra))
		for _, b := range value[1 : 1+extra] {
			u = u<<8 | uint64(b)
		}
		n[i] = int64(u>>1) ^ -int64(u&1)
		value = value[1+extra:]
	}
	months = int32(n[0])
	days = int32(n[1])
	if len(value) > 0 || int64(months) != n[0] || int64(days) != n[1] || slices.Min(n[:]) < 0 && slices.Max(n[:]) > 0 {
		return 0, 0, 0, invalidf("a duration must be 32-bit months, 32-bit days and 64-bit nanoseconds, all of one sign")
	}
	return months, days, n[2], nil
}
