package memtable

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
)

// shape is a way to make clustering keys, which may repeat.
type shape struct {
	name string
	key  func(random *rand.Rand, i int) []byte
}

func (s shape) keys(random *rand.Rand, n int) [][]byte {
	keys := make([][]byte, n)
	for i := range keys {
		keys[i] = s.key(random, i)
	}
	return keys
}

func numbered(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{0x40}, n) }

var shapes = []shape{
	{"random", func(r *rand.Rand, _ int) []byte {
		return binary.BigEndian.AppendUint64(numbered(r.Uint64()), r.Uint64())
	}},
	{"ascending", func(_ *rand.Rand, i int) []byte { return fmt.Appendf(nil, "%016d and more", 7*i) }},
	{"descending", func(_ *rand.Rand, i int) []byte { return numbered(^uint64(1000 * i)) }},
	{"outwards", func(r *rand.Rand, i int) []byte { return numbered(uint64(1<<24 + i*(2*r.IntN(2)-1))) }},
	{"inwards", func(_ *rand.Rand, i int) []byte { return numbered(uint64(i * (i%2*2 - 1))) }},
	{"capped", func(_ *rand.Rand, i int) []byte { return numbered(uint64(i - 1)) }},
	{"late", func(r *rand.Rand, i int) []byte { return numbered(uint64(1000 + 4*i - r.IntN(8)/7*r.IntN(200))) }},
	{"streams", func(r *rand.Rand, i int) []byte { return fmt.Appendf(nil, "%d/events/%08d", r.IntN(20), i) }},
	{"timelines", func(r *rand.Rand, i int) []byte { return fmt.Appendf(nil, "%d/events/%08d", r.IntN(1000), 1e7-i) }},
	{"prefixed", func(r *rand.Rand, _ int) []byte {
		return fmt.Appendf(nil, "tenants/0042/buckets/photographs/objects/%d", r.Uint64())
	}},
	{"hot", func(r *rand.Rand, _ int) []byte { return numbered(r.Uint64N(1 << r.IntN(20))) }},
	// These are prefixes of one another, and have the bytes that pad and bound an abbreviation.
	{"varying", func(r *rand.Rand, _ int) []byte {
		var key []byte
		for range r.IntN(6) {
			key = append(key, bytes.Repeat([]byte{[]byte{0, 1, 0xFF}[r.IntN(3)]}, 1+r.IntN(6))...)
		}
		if len(key) > 0 {
			key[0] &= 1
		}
		return key
	}},
}

// bodyOf returns a plain row with one cell.
func bodyOf(value []byte) []byte {
	return wire.AppendBytes(row.AppendPlainHeader(row.AppendPlainStart(nil, true), 1), value)
}
