package row

import (
	"encoding/binary"
	"slices"

	"github.com/ebbdb/ebb/internal/base/wire"
)

// A plain row is one whose marker, if any, and cells all have the base stamp and no path. Its
// encoding is a start, then for each cell a header and the value with its length.

// AppendPlainStart appends the start of a plain row.
func AppendPlainStart(dst []byte, marker bool) []byte {
	if marker {
		return append(dst, usesLive|hasMarker, codeLive)
	}
	return append(dst, usesLive)
}

// AppendPlainHeader appends the header of a cell of a plain row.
func AppendPlainHeader(dst []byte, column uint32) []byte {
	return binary.AppendUvarint(dst, uint64(column)<<columnShift|codeLive)
}

// IsPlain reports whether a well-formed encoded row has only the base stamp. Its cells may have paths.
func IsPlain(encoded []byte) bool { return encoded[0]&^hasMarker == usesLive }

// MayLive reports whether a well-formed encoded row may have a marker or a value.
func MayLive(encoded []byte) bool { return encoded[0]&(usesLive|usesExplicit) != 0 }

// Gather sets b.Marker and b.Columns from the longest run of well-formed encoded rows that are
// plain and have the columns of the first, and returns its length. It changes rows.
func (b *Block) Gather(rows [][]byte) int {
	flags, start := rows[0][0], 1
	if !IsPlain(rows[0]) {
		return 0
	}
	b.Marker = flags&hasMarker != 0
	if b.Marker {
		start++
	}
	for i, r := range rows {
		if r[0] != flags {
			rows = rows[:i]
			break
		}
		rows[i] = r[start:]
	}
	b.Columns = b.Columns[:0]
	for len(rows[0]) > 0 {
		header, size := binary.Uvarint(rows[0])
		if header&hasPath != 0 {
			return 0
		}
		b.Columns = slices.Grow(b.Columns, 1)[:len(b.Columns)+1]
		v := &b.Columns[len(b.Columns)-1]
		v.Column = uint32(header >> columnShift)
		rows = rows[:v.gather(rows, rows[0][:size])]
	}
	for i, r := range rows {
		if len(r) > 0 {
			return i
		}
	}
	return len(rows)
}

// gather takes a cell with the given header off the front of each row that has one, up to the first
// that does not, and returns how many it took.
func (v *Vector) gather(rows [][]byte, header []byte) int {
	if n := v.gatherLongs(rows, header); n > 0 {
		return n
	}
	values := Resize(v.Bytes, len(rows))
	for i, r := range rows {
		if len(r) < len(header) || string(r[:len(header)]) != string(header) {
			values = values[:i]
			break
		}
		values[i], rows[i] = wire.Cut(r[len(header):])
	}
	v.Set(values)
	return len(values)
}

// gatherLongs is gather for the commonest case: 8-byte values in every row.
func (v *Vector) gatherLongs(rows [][]byte, header []byte) int {
	const size = 1 + 1 + 8
	if len(header) != 1 {
		return 0
	}
	words, lead := Resize(v.Words, len(rows)), uint16(header[0])<<8|8
	for i, r := range rows {
		if len(r) < size || binary.BigEndian.Uint16(r) != lead {
			return 0
		}
		words[i] = int64(binary.BigEndian.Uint64(r[2:]))
	}
	for i := range rows {
		rows[i] = rows[i][size:]
	}
	v.Shape, v.Words = Shape{Size: 8}, words
	return len(rows)
}

// Set makes v the given values, as words if they have one shape. It keeps the slice.
func (v *Vector) Set(values [][]byte) {
	shape, _ := Pack(values[0])
	words := Resize(v.Words, len(values))
	for i := 0; i < len(values) && shape.Size > 0; i++ {
		var s Shape
		if s, words[i] = Pack(values[i]); s != shape {
			shape = Shape{}
		}
	}
	v.Shape, v.Words, v.Bytes = shape, words, values
}
