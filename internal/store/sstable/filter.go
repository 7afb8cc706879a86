package sstable

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bloom/v3"
)

const (
	// maxHashes is enough for a chance of one in a billion.
	maxHashes = 30
	// All of a partition's bits lie in one bucket of a filter, so a test waits for memory only once.
	bucketShift = 10
	bucketBits  = 1 << bucketShift
)

// bucketOf returns the first bit of a partition's bucket.
func bucketOf(token int64, size uint) uint64 {
	// The token's high bits vary little within a file, so both hashes stir the low ones up.
	bucket, _ := bits.Mul64(uint64(token)*0x9E3779B97F4A7C15, uint64(size/bucketBits))
	return bucket * bucketBits
}

// locations derives a partition's places in a bloom filter from its token. The key is then hashed
// once for all files, and without the allocation that the library's own way costs.
func locations(dst []uint64, token int64, size uint) []uint64 {
	bucket, hash := bucketOf(token, size), bits.RotateLeft64(uint64(token), 32)
	for i := range dst {
		hash *= 0xD1342543DE82EF95
		dst[i] = bucket + hash>>(64-bucketShift)
	}
	return dst
}

// newFilter returns an empty filter for so many partitions.
func newFilter(partitions int, chance float64) *bloom.BloomFilter {
	size, hashes := bloom.EstimateParameters(uint(max(partitions, 1)), chance)
	hashes = min(hashes, maxHashes)
	size += size / 2048 * hashes * hashes // makes up for the buckets that get more than their share
	return bloom.New((size/bucketBits+1)*bucketBits, hashes)
}

// tokenList gathers the tokens of a file, since its filter cannot be sized until they are all known.
// It has pages, which unlike one growing slice leave no garbage.
type tokenList struct {
	pages []*tokenPage
	count int
}

const pageTokens = 4096

type tokenPage [pageTokens]int64

var spareTokenPages = sync.Pool{New: func() any { return new(tokenPage) }}

func (l *tokenList) add(token int64) {
	if l.count%pageTokens == 0 {
		l.pages = append(l.pages, spareTokenPages.Get().(*tokenPage))
	}
	l.pages[l.count/pageTokens][l.count%pageTokens] = token
	l.count++
}

// buildFilter uses the list up. It returns nil if chance asks for no filter.
func (l *tokenList) buildFilter(chance float64) *bloom.BloomFilter {
	if chance <= 0 || chance >= 1 {
		return nil
	}
	filter := newFilter(l.count, chance)
	places, words := make([]uint64, filter.K()), filter.BitSet().Words()
	for i, page := range l.pages {
		for _, token := range page[:min(l.count-i*pageTokens, pageTokens)] {
			for _, place := range locations(places, token, filter.Cap()) {
				words[place/64] |= 1 << (place % 64)
			}
		}
		spareTokenPages.Put(page)
	}
	return filter
}

func appendFilter(dst []byte, filter *bloom.BloomFilter) []byte {
	dst = slices.Grow(dst, 8*len(filter.BitSet().Words())+writeSize/16) // and what follows it
	for _, word := range filter.BitSet().Words() {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

// parseFilter returns nil if the parameters do not suit the data. The library would trust them.
func parseFilter(data []byte, size, hashes uint) *bloom.BloomFilter {
	if size == 0 || size%bucketBits != 0 || hashes == 0 || hashes > maxHashes || uint(len(data)) != size/8 {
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
