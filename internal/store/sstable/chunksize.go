package sstable

import (
	"cmp"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// Reading one row means reading and decompressing its chunk, so a writer aims at short chunks.
// Numbers pack into a few bits each and strings do not, so how many rows that is depends on the
// data. The writer learns it from the chunks that it has packed.

const (
	// A packed chunk is to take a share of the table's chunk length, but at least minTarget. The share
	// is smaller where rows interleave, since a seek then takes a chunk from each of several files.
	usualShare, interleavedShare = 4, 8
	minTarget                    = 4 << 10
	// It may take keysPerChunk times the size of a key, since the index has a key for each chunk.
	keysPerChunk = 32
)

// chunkLimits says where chunks end. A size is that of rows as if they were written out plainly.
type chunkLimits struct {
	longest int // the table's chunk length, as a size
	target  int // the length of a packed chunk, and the size of a large row
	size    int // at which a chunk is likely to reach the target
}

// fullLength returns limits that end a chunk only at the table's chunk length.
func fullLength(settings *schema.Compression) chunkLimits {
	longest := cmp.Or(settings.ChunkKB, schema.DefaultOptions().Compression.ChunkKB) << 10
	return chunkLimits{longest: longest, target: longest, size: longest}
}

func (s *Store) chunkLimits(table *schema.Table) chunkLimits {
	settings := &table.Options.Compression
	l := fullLength(settings)
	share := usualShare
	if rowsInterleave(table) {
		share = interleavedShare
	}
	// Short chunks would cost the other codecs a third of their ratio.
	if isChosenForSpeed(settings.Class) && !s.isOwnCodec(settings.Class) {
		l.target = min(max(l.longest/share, minTarget), l.longest)
		l.size = l.target
	}
	return l
}

func isChosenForSpeed(class string) bool {
	switch shortName(class) {
	case "", "NoopCompressor", "LZ4Compressor", "SnappyCompressor":
		return true
	}
	return false
}

// learn takes note that the latest rows, of the given size, were packed into the given length.
func (l *chunkLimits) learn(size, length int) {
	if length > 0 {
		likely := float64(l.target) * float64(size) / float64(length)
		l.size = max(int(min(likely, float64(l.longest))), l.target)
	}
}

// forKeys returns the limits where a row's partition key and clustering key have the given size.
func (l chunkLimits) forKeys(size int) chunkLimits {
	least := min(keysPerChunk*size, l.longest)
	l.target, l.size = max(l.target, least), max(l.size, least)
	return l
}

// isLarge reports whether a row of some size is too large to share a chunk. Reading a small
// neighbour would mean reading it too, and holding it for as long as that one waits in a merge.
func (l chunkLimits) isLarge(size int) bool { return size >= l.target }

// isFull reports whether a chunk is to take no more rows.
func (l chunkLimits) isFull(b *chunkBuilder) bool {
	return b.size >= l.size || b.rows() == maxChunkRows || b.hasLargeRow
}

// fit returns how far a chunk takes the rows of a block from lo on: until it is full, or up to
// a large row.
func (l chunkLimits) fit(chunk *chunkBuilder, b *row.Block, lo int) (hi int) {
	hi = lo + min(b.Len-lo, maxChunkRows-chunk.rows())
	overhead := len(b.Columns) + rowOverhead
	if isPacked(b) {
		return min(hi, lo+(l.size-chunk.size)/(b.Size(0, 1)+overhead)+1)
	}
	size := chunk.size
	for i := lo; i < hi; i++ {
		rowSize := b.Size(i, i+1)
		if size >= l.size || l.isLarge(rowSize) {
			return i
		}
		size += rowSize + overhead
	}
	return hi
}

// isPacked reports whether a block has only words, so that its rows have one size.
func isPacked(b *row.Block) bool {
	return b.Keys.Size > 0 && !slices.ContainsFunc(b.Columns, func(v row.Vector) bool { return v.Size == 0 })
}
