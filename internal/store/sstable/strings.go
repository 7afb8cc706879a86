package sstable

import (
	"encoding/binary"
	"math"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
)

// The layouts of an array of byte strings. The writer picks one from the bytes alone.
const (
	layoutVariable = iota // offsets, then the strings
	layoutFixed           // strings of one size
	layoutPacked          // strings of one size that differ only in their last 8 bytes, as integers
	layoutDecimal         // doubles with few decimals, as integers
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6}

// strings is an array of byte strings, any one of which can be read without the others.
type strings struct {
	layout uint8
	size   int32
	prefix uint64 // of layoutPacked; the bits of the divisor of layoutDecimal
	ints   ints
	data   []byte
}

// at returns string i, which lies in the chunk or in buf.
func (a *strings) at(i int, buf *row.Unpacked) []byte {
	switch a.layout {
	case layoutPacked:
		return row.Shape{Size: int(a.size), Prefix: a.prefix}.Unpack(a.ints.at(i), buf)
	case layoutDecimal:
		binary.BigEndian.PutUint64(buf[:8], uint64(fromDecimal(a.ints.at(i), math.Float64frombits(a.prefix))))
		return buf[:8:8]
	}
	return a.stored(i)
}

// stored returns string i of a layout that keeps its bytes.
func (a *strings) stored(i int) []byte {
	if a.layout == layoutFixed {
		end := (i + 1) * int(a.size)
		return a.data[end-int(a.size) : end : end]
	}
	end := min(uint64(a.ints.at(i+1)), uint64(len(a.data)))
	return a.data[min(uint64(a.ints.at(i)), end):end:end]
}

// unpack sets v to n strings, from first on in steps of step.
func (a *strings) unpack(v *row.Vector, first, step, n int) {
	switch a.layout {
	case layoutPacked:
		v.Shape, v.Words = row.Shape{Size: int(a.size), Prefix: a.prefix}, a.ints.unpack(v.Words, first, step, n)
	case layoutDecimal:
		words, divisor := a.ints.unpack(v.Words, first, step, n), math.Float64frombits(a.prefix)
		for i, word := range words {
			words[i] = fromDecimal(word, divisor)
		}
		v.Shape, v.Words = row.Shape{Size: 8}, words
	default:
		v.Shape, v.Bytes = row.Shape{}, row.Resize(v.Bytes, n)
		for i := range v.Bytes {
			v.Bytes[i] = a.stored(first + i*step)
		}
	}
}

// fromDecimal returns the bits of the double that a scaled integer stands for.
func fromDecimal(n int64, divisor float64) int64 {
	return int64(math.Float64bits(float64(n) / divisor))
}

func (a *strings) parse(r *wire.Reader, n int) {
	*a = strings{layout: r.Byte()}
	switch a.layout {
	case layoutVariable:
		a.ints.parse(r, n+1)
		a.data = r.Bytes()
	case layoutFixed:
		a.size = int32(r.Count(maxBlockSize / max(n, 1))) // so that the product fits in 32 bits
		a.data = r.Take(n * int(a.size))
	case layoutPacked:
		a.size, a.prefix = int32(r.Count(len(row.Unpacked{}))), r.Uvarint()
		a.ints.parse(r, n)
		if a.size == 0 {
			r.Fail()
		}
	case layoutDecimal:
		a.prefix = math.Float64bits(powersOfTen[r.Count(len(powersOfTen)-1)])
		a.ints.parse(r, n)
	default:
		r.Fail()
	}
}
