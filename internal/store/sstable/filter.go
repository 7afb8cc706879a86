package sstable

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/ebbdb/ebb/internal/base/prefetch"
)

const (
	// maxProbes is enough for a chance of one in a billion.
	maxProbes = 30
	// All bits of one hash lie in one bucket of a filter, so a test waits for memory only once.
	bucketShift = 10
	bucketBits  = 1 << bucketShift
	bucketSize  = bucketBits / 8
	// nextProbe turns the state of one probe into that of the next.
	nextProbe = 0xD1342543DE82EF95
)

// filter is a bloom filter of 64-bit hashes, tested in place in the bytes of its block. The zero
// filter admits everything.
type filter struct {
	bits   []byte
	probes int
}

// wantsFilter reports whether a chance of false positives is one that a filter can give.
func wantsFilter(chance float64) bool { return chance > 0 && chance < 1 }

// appendFilter appends an empty filter for n hashes to dst, and returns that part of it too.
func appendFilter(dst []byte, n int, chance float64) ([]byte, filter) {
	size, probes := bloom.EstimateParameters(uint(max(n, 1)), chance)
	probes = min(probes, maxProbes)
	size += size / 2048 * probes * probes // makes up for the buckets that get more than their share
	start, bytes := len(dst), int(size/bucketBits+1)*bucketSize
	dst = slices.Grow(dst, bytes+writeSize/16) // and what follows it
	dst = dst[:start+bytes]
	clear(dst[start:])
	return dst, filter{bits: dst[start:], probes: int(probes)}
}

// parseFilter returns the filter in data, which it keeps, and reports whether it is well formed.
func parseFilter(data []byte, probes uint) (filter, bool) {
	ok := len(data) > 0 && len(data)%bucketSize == 0 && probes > 0 && probes <= maxProbes
	return filter{bits: data, probes: int(probes)}, ok
}

func (f *filter) bucket(hash int64) *[bucketSize]byte {
	// A token's high bits vary little within a file, so this stirs the low ones up.
	n, _ := bits.Mul64(uint64(hash)*0x9E3779B97F4A7C15, uint64(len(f.bits)/bucketSize))
	return (*[bucketSize]byte)(f.bits[n*bucketSize:])
}

func (f *filter) add(hash int64) {
	bucket, probe := f.bucket(hash), bits.RotateLeft64(uint64(hash), 32)
	for range f.probes {
		probe *= nextProbe
		bit := probe >> (64 - bucketShift)
		bucket[bit/8] |= 1 << (bit % 8)
	}
}

func (f *filter) admits(hash int64) bool {
	if f.bits == nil {
		return true
	}
	bucket, probe := f.bucket(hash), bits.RotateLeft64(uint64(hash), 32)
	for range f.probes {
		probe *= nextProbe
		bit := probe >> (64 - bucketShift)
		if bucket[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// expect starts loading what a test of a hash needs.
func (f *filter) expect(hash int64) {
	if f.bits != nil {
		prefetch.Object(f.bucket(hash))
	}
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

// fill adds the tokens to a filter, and uses the list up.
func (l *tokenList) fill(f *filter) {
	for i, page := range l.pages {
		for _, token := range page[:min(l.count-i*pageTokens, pageTokens)] {
			f.add(token)
		}
		spareTokenPages.Put(page)
	}
}
