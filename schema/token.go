package schema

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Token returns the position of a serialized partition key in the order of partitions, as
// Cassandra's Murmur3Partitioner computes it. Only the empty key has the token math.MinInt64.
func Token(key []byte) int64 {
	size := uint64(len(key))
	if size == 0 {
		return math.MinInt64
	}
	var h1, h2 uint64
	for ; len(key) >= 16; key = key[16:] {
		h1 ^= mix1(binary.LittleEndian.Uint64(key))
		h1 = (bits.RotateLeft64(h1, 27)+h2)*5 + 0x52dce729
		h2 ^= mix2(binary.LittleEndian.Uint64(key[8:]))
		h2 = (bits.RotateLeft64(h2, 31)+h1)*5 + 0x38495ab5
	}
	if len(key) >= 8 {
		h1 ^= mix1(signExtend(binary.LittleEndian.Uint64(key)))
		h2 ^= mix2(signExtend(shortWord(key[8:])))
	} else {
		h1 ^= mix1(signExtend(shortWord(key)))
	}
	h1 ^= size
	h2 ^= size
	h1 += h2
	h2 += h1
	if token := int64(avalanche(h1) + avalanche(h2)); token != math.MinInt64 {
		return token
	}
	return math.MaxInt64
}

const murmur1, murmur2 = 0x87c37b91114253d5, 0x4cf5ad432745937f

func mix1(k uint64) uint64 { return bits.RotateLeft64(k*murmur1, 31) * murmur2 }
func mix2(k uint64) uint64 { return bits.RotateLeft64(k*murmur2, 33) * murmur1 }

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}

// shortWord reads fewer than eight bytes as a little-endian number, with overlapping loads.
func shortWord(b []byte) uint64 {
	n := uint(len(b))
	if n >= 4 {
		return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<(8*(n-4)&63)
	}
	if n == 0 {
		return 0
	}
	return uint64(b[0]) | uint64(b[n/2])<<(8*(n/2)&63) | uint64(b[n-1])<<(8*(n-1)&63)
}

// signExtend is where Cassandra departs from Murmur3. It reads the last bytes as signed, so each
// one with its top bit set flips all the bytes above it. The product counts those flips per byte.
func signExtend(w uint64) uint64 {
	const ones = 0x0101010101010101
	return w ^ (w>>7&ones*ones<<8)&ones*0xFF
}
