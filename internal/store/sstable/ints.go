package sstable

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
)

// ints is an array of integers, each stored as its height above a line in the fewest bits that
// fit them all. Equal integers take no space, nor do evenly spaced ones, and any one can be read
// without the others.
type ints struct {
	data  []byte // runs on to the end of the chunk, whose padding lets at load whole words
	base  int64  // where the line starts
	mask  uint64
	slope int32
	width uint32
}

const (
	// maxPackedWidth is the most bits that one unaligned load is sure to cover. Wider integers take 64.
	maxPackedWidth = 56
	// hasSlope is added to the stored width of an array whose line is not level.
	hasSlope = 0x80
	// minSloped is the fewest integers that can save what a slope takes.
	minSloped = 8
)

func (a *ints) at(i int) int64 {
	bit := uint(i) * uint(a.width)
	return a.base + int64(i)*int64(a.slope) + int64(binary.LittleEndian.Uint64(a.data[bit/8:])>>(bit%8)&a.mask)
}

// isConstant reports whether all the integers are the base.
func (a *ints) isConstant() bool { return a.width == 0 && a.slope == 0 }

// floor returns a number that none of the n integers is less than.
func (a *ints) floor(n int) int64 { return a.base + min(int64(n-1)*int64(a.slope), 0) }

// unpack returns n integers, from first on in steps of step, in dst's storage.
func (a *ints) unpack(dst []int64, first, step, n int) []int64 {
	if a.isConstant() {
		return appendRepeated(dst[:0], a.base, n)
	}
	dst = row.Resize(dst, n)
	data, mask := a.data, a.mask
	line, rise := a.base+int64(first)*int64(a.slope), int64(step)*int64(a.slope)
	bit, stride := uint(first)*uint(a.width), uint(step)*uint(a.width)
	for i := range dst {
		at := bit / 8
		dst[i] = line + int64(binary.LittleEndian.Uint64(data[at:at+8])>>(bit%8)&mask)
		line += rise
		bit += stride
	}
	return dst
}

// parse reads an array of n integers. The chunk's padding must follow in r's buffer.
func (a *ints) parse(r *wire.Reader, n int) {
	header := r.Byte()
	a.width, a.base = uint32(header&^hasSlope), r.Varint()
	var slope int64
	if header&hasSlope != 0 {
		slope = r.Varint()
	}
	a.slope = int32(slope)
	if a.width > maxPackedWidth && a.width != 64 || int64(a.slope) != slope {
		r.Fail()
	}
	a.mask, a.data = 1<<a.width-1, r.Rest()
	r.Take((n*int(a.width) + 7) / 8)
}

// line is what an array's integers are measured from.
type line struct {
	base, slope int64
	width       uint // of the greatest height above it
}

// lineUnder returns the highest line of a given slope that no value lies below.
func lineUnder(values []int64, slope int64) line {
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	var rise int64
	for _, v := range values {
		least, most = min(least, v-rise), max(most, v-rise)
		rise += slope
	}
	width := uint(bits.Len64(uint64(most - least)))
	if width > maxPackedWidth {
		width = 64
	}
	return line{base: least, slope: slope, width: width}
}

// tilt returns the line from the first value to the last if that saves bits, and otherwise the level one.
func tilt(level line, values []int64) line {
	if len(values) < minSloped || level.width == 0 {
		return level
	}
	last := len(values) - 1
	slope := math.Round(float64(values[last]-values[0]) / float64(last))
	if slope == 0 || math.Abs(slope) > math.MaxInt32 {
		return level
	}
	// Most arrays follow no line, which the middle value shows without a second pass.
	if miss := float64(values[last/2]-values[0]) - slope*float64(last/2); math.Abs(miss) > math.Abs(slope)*float64(last)/8 {
		return level
	}
	if sloped := lineUnder(values, int64(slope)); sloped.width < level.width {
		return sloped
	}
	return level
}

// arrayEncoder writes the arrays of a chunk.
type arrayEncoder struct {
	level   bool // no line has a slope, as in version 1
	scratch []int64
}

func (e *arrayEncoder) appendInts(dst []byte, values []int64) []byte {
	l := lineUnder(values, 0)
	if !e.level {
		l = tilt(l, values)
	}
	if l.slope == 0 {
		dst = binary.AppendVarint(append(dst, byte(l.width)), l.base)
	} else {
		dst = binary.AppendVarint(append(dst, byte(l.width)|hasSlope), l.base)
		dst = binary.AppendVarint(dst, l.slope)
	}
	if l.width == 0 {
		return dst
	}
	var word uint64
	var used uint
	for _, v := range values {
		height := uint64(v - l.base)
		l.base += l.slope
		word |= height << (used & 63)
		used += l.width
		if used >= 64 {
			dst = binary.LittleEndian.AppendUint64(dst, word)
			used -= 64
			word = height >> (l.width - used)
		}
	}
	dst = binary.LittleEndian.AppendUint64(dst, word)
	return dst[:len(dst)-8+int(used+7)/8]
}
