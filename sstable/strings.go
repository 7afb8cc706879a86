package sstable

import (
	"encoding/binary"
	"math"

	"github.com/ebbdb/ebb/internal/wire"
)

// The layouts of an array of byte strings. The writer picks one from the bytes alone.
const (
	layoutVariable = iota // offsets, then the strings
	layoutFixed           // strings of one size
	layoutPacked          // strings of one size that differ only in their last 8 bytes, as integers
	layoutDecimal         // doubles with few decimals, as integers
)

// unpacked is room for one packed string.
type unpacked [16]byte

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
func (a *strings) at(i int, buf *unpacked) []byte {
	switch a.layout {
	case layoutPacked:
		binary.BigEndian.PutUint64(buf[:8], a.prefix)
		binary.BigEndian.PutUint64(buf[8:], uint64(a.ints.at(i)))
		return buf[len(buf)-int(a.size):]
	case layoutDecimal:
		binary.BigEndian.PutUint64(buf[:8], math.Float64bits(float64(a.ints.at(i))/math.Float64frombits(a.prefix)))
		return buf[:8:8]
	case layoutFixed:
		end := (i + 1) * int(a.size)
		return a.data[end-int(a.size) : end : end]
	}
	end := min(uint64(a.ints.at(i+1)), uint64(len(a.data)))
	return a.data[min(uint64(a.ints.at(i)), end):end:end]
}

func (a *strings) parse(r *wire.Reader, n int) {
	switch a.layout = r.Byte(); a.layout {
	case layoutVariable:
		a.ints.parse(r, n+1)
		a.data = r.Bytes()
	case layoutFixed:
		a.size = int32(r.Count(maxBlockSize))
		a.data = r.Take(n * int(a.size))
	case layoutPacked:
		a.size, a.prefix = int32(r.Count(len(unpacked{}))), r.Uvarint()
		a.ints.parse(r, n)
	case layoutDecimal:
		a.prefix = math.Float64bits(powersOfTen[r.Count(len(powersOfTen)-1)])
		a.ints.parse(r, n)
	default:
		r.Fail()
	}
}

// stringsBuilder gathers an array of strings, some of which may be absent.
type stringsBuilder struct {
	data    []byte
	offsets []int64 // where each string starts, and the last ends
	present int
	size    int // that of all present strings, or -1
}

func (b *stringsBuilder) reset() {
	b.data, b.offsets, b.present, b.size = b.data[:0], append(b.offsets[:0], 0), 0, 0
}

func (b *stringsBuilder) len() int { return len(b.offsets) - 1 }

func (b *stringsBuilder) add(s []byte) {
	if b.present++; b.present == 1 {
		b.size = len(s)
	} else if len(s) != b.size {
		b.size = -1
	}
	b.data = append(b.data, s...)
	b.offsets = append(b.offsets, int64(len(b.data)))
}

// padTo adds absent strings until there are n. They may read back as anything.
func (b *stringsBuilder) padTo(n int) {
	for b.len() < n {
		b.offsets = append(b.offsets, int64(len(b.data)))
	}
}

func (b *stringsBuilder) last() []byte { return b.data[b.offsets[b.len()-1]:] }

// packer writes arrays of strings.
type packer struct {
	verbatim bool // keep every string's bytes as they are
	ints     []int64
}

func (p *packer) append(dst []byte, b *stringsBuilder) []byte {
	if prefix, ok := p.toInts(b); ok {
		if b.size == 8 {
			if decimals, ok := toDecimals(p.ints); ok {
				return appendInts(append(dst, layoutDecimal, byte(decimals)), p.ints)
			}
		}
		return appendInts(binary.AppendUvarint(append(dst, layoutPacked, byte(b.size)), prefix), p.ints)
	}
	if b.size == 0 || b.size > 0 && b.present == b.len() {
		return append(binary.AppendUvarint(append(dst, layoutFixed), uint64(b.size)), b.data...)
	}
	return wire.AppendBytes(appendInts(append(dst, layoutVariable), b.offsets), b.data)
}

// toInts sets p.ints to the strings' last 8 bytes, if what precedes them is one prefix.
func (p *packer) toInts(b *stringsBuilder) (prefix uint64, ok bool) {
	if p.verbatim || b.size <= 0 || b.size > len(unpacked{}) {
		return 0, false
	}
	// With some slack, every string can be loaded as whole words.
	b.data = append(b.data, make([]byte, 8)...)[:len(b.data)]
	data := b.data[:len(b.data)+8]
	skip := int64(max(b.size-8, 0))
	prefixShift, shift := uint(64-8*skip), uint(64-8*min(b.size, 8))
	prefix = binary.BigEndian.Uint64(data) >> prefixShift
	p.ints = p.ints[:0]
	for _, at := range b.offsets[:b.len()] {
		// An absent string repeats its neighbour, which widens nothing.
		at = min(at, int64(len(b.data)-b.size))
		if binary.BigEndian.Uint64(data[at:])>>prefixShift != prefix {
			return 0, false
		}
		p.ints = append(p.ints, int64(binary.BigEndian.Uint64(data[at+skip:]))>>shift)
	}
	return prefix, true
}

// toDecimals scales values, the bits of doubles, to integers if a power of ten does so exactly.
func toDecimals(values []int64) (decimals int, ok bool) {
	scaled := func(bits int64) (int64, bool) {
		x := math.RoundToEven(math.Float64frombits(uint64(bits)) * powersOfTen[decimals])
		return int64(x), math.Abs(x) < 1<<50 && math.Float64bits(float64(int64(x))/powersOfTen[decimals]) == uint64(bits)
	}
	for i := 0; i < len(values); i++ {
		if _, exact := scaled(values[i]); !exact {
			if decimals++; decimals == len(powersOfTen) {
				return 0, false
			}
			i = -1
		}
	}
	for i, bits := range values {
		values[i], _ = scaled(bits)
	}
	return decimals, true
}
