package sstable

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/bits-and-blooms/bloom/v3"
)

// maxHashes is enough for a chance of one in a billion.
const maxHashes = 30

// locations derives a partition's places in a bloom filter from its token. The key is then hashed
// once for all files, and without the allocation that the library's own way costs.
func locations(dst []uint64, token int64, size uint) []uint64 {
	// The token's high bits vary little within a file, so both hashes stir the low ones up.
	hash, step := uint64(token)*0x9E3779B97F4A7C15, bits.RotateLeft64(uint64(token), 32)*0xC2B2AE3D27D4EB4F
	for i := range dst {
		dst[i], _ = bits.Mul64(hash, uint64(size))
		hash += step
	}
	return dst
}

// buildFilter returns the filter of some partitions, or nil if chance asks for none.
func buildFilter(tokens []int64, chance float64) *bloom.BloomFilter {
	if chance <= 0 || chance >= 1 {
		return nil
	}
	size, hashes := bloom.EstimateParameters(uint(max(len(tokens), 1)), chance)
	filter := bloom.New(max(size, 512), min(hashes, maxHashes))
	places, words := make([]uint64, filter.K()), filter.BitSet().Words()
	for _, token := range tokens {
		for _, place := range locations(places, token, filter.Cap()) {
			words[place/64] |= 1 << (place % 64)
		}
	}
	return filter
}

func appendFilter(dst []byte, filter *bloom.BloomFilter) []byte {
	dst = slices.Grow(dst, 8*len(filter.BitSet().Words()))
	for _, word := range filter.BitSet().Words() {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

// parseFilter returns nil if the parameters do not suit the data. The library would trust them.
func parseFilter(data []byte, size, hashes uint) *bloom.BloomFilter {
	if size == 0 || hashes == 0 || hashes > maxHashes || uint(len(data)) != ((size-1)/64+1)*8 {
		return nil
	}
	words := make([]uint64, len(data)/8)
	for i := range words {
		words[i] = binary.LittleEndian.Uint64(data[8*i:])
	}
	return bloom.FromWithM(words, size, hashes)
}

func admits(filter *bloom.BloomFilter, token int64) bool {
	var places [maxHashes]uint64
	return filter == nil || filter.TestLocations(locations(places[:filter.K()], token, filter.Cap()))
}
