package sstable

import (
	"cmp"
	stdstrings "strings"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// Reading one row means reading and decompressing its chunk. Numbers are packed into a few bits
// each, but strings are not, so a chunk also ends once it has enough of them: its bulk.

const (
	// A chunk's bulk is at most 1/bulkShare of the table's chunk length, but may be minBulk.
	bulkShare = 8
	minBulk   = 4 << 10
	// It may be keysPerChunk times the size of a key, since the index has a key for each chunk.
	keysPerChunk = 32
)

// chunkLimits says where chunks end.
type chunkLimits struct {
	size int // as if the rows were written out plainly
	bulk int
}

func limitsOf(settings *schema.Compression) chunkLimits {
	size := cmp.Or(settings.ChunkKB, schema.DefaultOptions().Compression.ChunkKB) << 10
	if !isChosenForSpeed(settings.Class) {
		return chunkLimits{size: size, bulk: size} // Small chunks would cost it a third of its ratio.
	}
	return chunkLimits{size: size, bulk: min(max(size/bulkShare, minBulk), size)}
}

func isChosenForSpeed(class string) bool {
	switch class[stdstrings.LastIndexByte(class, '.')+1:] {
	case "", "NoopCompressor", "LZ4Compressor", "SnappyCompressor":
		return true
	}
	return false
}

// forKeys returns the limits where a row's partition key and clustering key have the given size.
func (l chunkLimits) forKeys(size int) chunkLimits {
	l.bulk = min(max(l.bulk, keysPerChunk*size), l.size)
	return l
}

// isLarge reports whether a row of some size is too large to share a chunk. Reading a small
// neighbour would mean reading it too, and holding it for as long as that one waits in a merge.
func (l chunkLimits) isLarge(size int) bool { return size >= l.bulk }

// isFull reports whether a chunk is to take no more rows.
func (l chunkLimits) isFull(b *chunkBuilder) bool {
	return b.size >= l.bulk && (b.size >= l.size || b.bulk() >= l.bulk) || b.rows() == maxChunkRows
}

// bulk returns the size of the strings that are not packed.
func (b *chunkBuilder) bulk() int {
	bulk := len(b.keys.data) + len(b.clustering.data) + len(b.rest.data)
	for _, col := range b.columns {
		bulk += len(col.values.data)
	}
	return bulk
}

// fit returns how far a chunk takes the rows of a block from lo on: until it is full, or up to
// a large row.
func (l chunkLimits) fit(chunk *chunkBuilder, b *row.Block, lo int) (hi int) {
	hi = lo + min(b.Len-lo, maxChunkRows-chunk.rows())
	packed, allPacked := packedSize(b)
	fixed := packed + len(b.Columns) + rowOverhead
	if allPacked && !chunk.verbatim {
		return min(hi, lo+(l.size-chunk.size)/fixed+1)
	}
	size, bulk := chunk.size, chunk.bulk()
	for i := lo; i < hi; i++ {
		rowSize := b.Size(i, i+1)
		if size >= l.size || bulk >= l.bulk || l.isLarge(rowSize) {
			return i
		}
		size += rowSize - packed + fixed
		bulk += rowSize
		if !chunk.verbatim {
			bulk -= packed
		}
	}
	return hi
}

// packedSize returns the size of the values of one row that the block has as words, and whether
// that is all of them.
func packedSize(b *row.Block) (size int, all bool) {
	size, all = b.Keys.Size, b.Keys.Size > 0
	for i := range b.Columns {
		size += b.Columns[i].Size
		all = all && b.Columns[i].Size > 0
	}
	return size, all
}
