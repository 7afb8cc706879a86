package sstable

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
)

// ints is an array of integers, each stored as its distance from the least in the fewest bits
// that fit them all. Equal integers take no space, and any one can be read without the others.
type ints struct {
	data  []byte // runs on to the end of the chunk, whose padding lets at load whole words
	base  int64
	mask  uint64
	width uint
}

// maxPackedWidth is the most bits that one unaligned load is sure to cover. Wider integers take 64.
const maxPackedWidth = 56

func (a *ints) at(i int) int64 {
	bit := uint(i) * a.width
	return a.base + int64(binary.LittleEndian.Uint64(a.data[bit/8:])>>(bit%8)&a.mask)
}

// unpack returns n integers, from first on in steps of step, in dst's storage.
func (a *ints) unpack(dst []int64, first, step, n int) []int64 {
	if a.width == 0 {
		return appendRepeated(dst[:0], a.base, n)
	}
	dst = row.Resize(dst, n)
	data, base, mask := a.data, a.base, a.mask
	bit, stride := uint(first)*a.width, uint(step)*a.width
	for i := range dst {
		at := bit / 8
		dst[i] = base + int64(binary.LittleEndian.Uint64(data[at:at+8])>>(bit%8)&mask)
		bit += stride
	}
	return dst
}

// parse reads an array of n integers. The chunk's padding must follow in r's buffer.
func (a *ints) parse(r *wire.Reader, n int) {
	a.width, a.base = uint(r.Count(64)), r.Varint()
	if a.width > maxPackedWidth && a.width != 64 {
		r.Fail()
	}
	a.mask, a.data = 1<<a.width-1, r.Rest()
	r.Take((n*int(a.width) + 7) / 8)
}

func appendInts(dst []byte, values []int64) []byte {
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for _, v := range values {
		least, most = min(least, v), max(most, v)
	}
	width := uint(bits.Len64(uint64(most - least)))
	if width > maxPackedWidth {
		width = 64
	}
	dst = binary.AppendVarint(append(dst, byte(width)), least)
	if width == 0 {
		return dst
	}
	var word uint64
	var used uint
	for _, v := range values {
		distance := uint64(v - least)
		word |= distance << (used & 63)
		used += width
		if used >= 64 {
			dst = binary.LittleEndian.AppendUint64(dst, word)
			used -= 64
			word = distance >> (width - used)
		}
	}
	dst = binary.LittleEndian.AppendUint64(dst, word)
	return dst[:len(dst)-8+int(used+7)/8]
}
