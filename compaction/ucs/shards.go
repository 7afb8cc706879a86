package ucs

import (
	"math"

	"github.com/ebbdb/ebb/compaction"
)

// maxShards keeps a cut within what the engine accepts.
const maxShards = 1 << 15

// coverage estimates the share of the token space from which so many
// partitions between lo and hi were drawn. A few partitions say little about
// it, and one says nothing.
func coverage(lo, hi, partitions int64) float64 {
	if partitions < 2 || lo >= hi {
		return 1
	}
	n := float64(partitions)
	return min(float64(uint64(hi-lo))/(1<<64)*(n+1)/(n-1), 1)
}

// density returns the bytes that files would have if they spanned all tokens.
func density(files ...compaction.SSTable) float64 {
	var partitions int64
	for i := range files {
		partitions = max(partitions, files[i].Partitions)
	}
	lo, hi := compaction.TokenSpan(files)
	return float64(compaction.TotalBytes(files)) / coverage(lo, hi, partitions)
}

// shards returns into how many equal parts, at most limit, to divide the token
// space for data of this density. Each count divides the next, so boundaries
// never move.
func (c config) shards(density float64, limit int) int {
	base := float64(c.baseShards)
	if density < c.minSize*base {
		n := 1
		for c.baseShards%(2*n) == 0 && float64(2*n) <= density/c.minSize {
			n *= 2
		}
		return min(n, limit)
	}
	doublings := math.Round((1 - c.growth) * math.Log2(max(density/(c.targetSize*base), 1)))
	n := min(c.baseShards, limit)
	for ; doublings > 0 && 2*n <= limit; doublings-- {
		n *= 2
	}
	return n
}

// boundaries returns the cut between n equal shards, from lo to hi.
func boundaries(n int, lo, hi int64) compaction.Cut {
	var cut compaction.Cut
	for i := 1; i < n; i++ {
		if token := int64((float64(i)/float64(n) - 0.5) * (1 << 64)); lo < token && token <= hi {
			cut.Tokens = append(cut.Tokens, token)
		}
	}
	return cut
}
