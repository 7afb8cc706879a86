package sstable

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
)

// stringsBuilder gathers an array of strings, some of which may be absent and then read back as
// anything. It keeps them as words for as long as they have one shape.
type stringsBuilder struct {
	count, present int

	packing bool
	shape   row.Shape
	words   []int64
	gaps    []int // the absent among words

	data    []byte
	offsets []int64 // where each string starts, and the last ends
	size    int     // that of all present strings, or -1
	buf     row.Unpacked
}

// reset empties b. With verbatim, it will store every string's bytes as they are.
func (b *stringsBuilder) reset(verbatim bool) {
	b.count = 0
	b.present = 0
	b.size = 0
	b.packing = !verbatim
	b.words = b.words[:0]
	b.gaps = b.gaps[:0]
	b.data = b.data[:0]
	b.offsets = append(b.offsets[:0], 0)
}

// packs reports whether strings of a shape can be added as words.
func (b *stringsBuilder) packs(shape row.Shape) bool {
	if b.packing && b.present == 0 {
		b.shape = shape
	}
	if b.packing && (shape != b.shape || shape.Size == 0) {
		b.spill()
	}
	return b.packing
}

// spill turns the words so far into bytes.
func (b *stringsBuilder) spill() {
	gaps := b.gaps
	for i, word := range b.words {
		if len(gaps) > 0 && gaps[0] == i {
			gaps = gaps[1:]
		} else {
			b.data = append(b.data, b.shape.Unpack(word, &b.buf)...)
		}
		b.offsets = append(b.offsets, int64(len(b.data)))
	}
	b.packing, b.size = false, b.shape.Size
}

func (b *stringsBuilder) add(s []byte) {
	if shape, word := row.Pack(s); b.packs(shape) {
		b.words = append(b.words, word)
	} else {
		if b.present == 0 {
			b.size = len(s)
		} else if len(s) != b.size {
			b.size = -1
		}
		b.data = append(b.data, s...)
		b.offsets = append(b.offsets, int64(len(b.data)))
	}
	b.count++
	b.present++
}

func (b *stringsBuilder) addVector(v *row.Vector, lo, hi int) {
	if v.Size > 0 && b.packs(v.Shape) {
		b.words = append(b.words, v.Words[lo:hi]...)
		b.count, b.present = b.count+hi-lo, b.present+hi-lo
		return
	}
	var buf row.Unpacked
	for i := lo; i < hi; i++ {
		b.add(v.At(i, &buf))
	}
}

// padTo adds absent strings until there are n.
func (b *stringsBuilder) padTo(n int) {
	for ; b.count < n; b.count++ {
		if b.packing {
			b.words, b.gaps = append(b.words, 0), append(b.gaps, b.count)
		} else {
			b.offsets = append(b.offsets, int64(len(b.data)))
		}
	}
}

// at returns string i, which is present. It is valid until the next call.
func (b *stringsBuilder) at(i int) []byte {
	if b.packing {
		return b.shape.Unpack(b.words[i], &b.buf)
	}
	return b.data[b.offsets[i]:b.offsets[i+1]]
}

func (b *stringsBuilder) last() []byte { return b.at(b.count - 1) }

// finish appends the array, padded to n strings.
func (b *stringsBuilder) finish(dst []byte, n int, e *arrayEncoder) []byte {
	if b.present == 0 {
		return append(dst, layoutFixed, 0)
	}
	b.padTo(n)
	if b.packing {
		return b.finishWords(dst, e)
	}
	if b.size == 0 || b.size > 0 && b.present == n {
		return append(binary.AppendUvarint(append(dst, layoutFixed), uint64(b.size)), b.data...)
	}
	return wire.AppendBytes(e.appendInts(append(dst, layoutVariable), b.offsets), b.data)
}

func (b *stringsBuilder) finishWords(dst []byte, e *arrayEncoder) []byte {
	// An absent string repeats the first present one, which widens nothing.
	first := 0
	for first < len(b.gaps) && b.gaps[first] == first {
		first++
	}
	for _, i := range b.gaps {
		b.words[i] = b.words[first]
	}
	if b.shape.Size == 8 {
		e.scratch = slices.Grow(e.scratch[:0], len(b.words))[:len(b.words)]
		for decimals, scale := range powersOfTen {
			if toDecimals(e.scratch, b.words, scale) {
				return e.appendInts(append(dst, layoutDecimal, byte(decimals)), e.scratch)
			}
		}
	}
	return e.appendInts(binary.AppendUvarint(append(dst, layoutPacked, byte(b.shape.Size)), b.shape.Prefix), b.words)
}

// toDecimals scales the bits of doubles to integers, and reports whether all come back exactly.
func toDecimals(dst, doubles []int64, scale float64) bool {
	// Adding this rounds a small enough number to an integer, which is then in the low bits.
	const rounder, limit = 3 << 51, 1 << 50
	dst = dst[:len(doubles)]
	for i, bits := range doubles {
		n := int64(math.Float64bits(math.Float64frombits(uint64(bits))*scale+rounder) - math.Float64bits(rounder))
		if n < -limit || n > limit || fromDecimal(n, scale) != bits {
			return false
		}
		dst[i] = n
	}
	return true
}
