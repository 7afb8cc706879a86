package sstable

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/schema"
)

// bale is some chunks that are encoded and compressed together. That is a third of a writer's work,
// and another core does it while the writer gathers the next bale.
type bale struct {
	chunks []*chunkBuilder // those past the length are spare
	size   int             // as if the rows were written out plainly
	packed sync.WaitGroup

	plain, out []byte
	blocks     []extent // in out, of each chunk
	err        error
}

func (b *bale) reset() {
	// A large row ends its bale. Only the first builder keeps room for one, or in time all would.
	if last := len(b.chunks) - 1; last > 0 && b.chunks[last].size > baleSize {
		b.chunks[last] = nil
	}
	b.chunks, b.size, b.out, b.blocks, b.err = b.chunks[:0], 0, b.out[:0], b.blocks[:0], nil
}

// addChunk returns the builder of another chunk, which the caller resets.
func (b *bale) addChunk() *chunkBuilder {
	if n := len(b.chunks); n < cap(b.chunks) && b.chunks[:n+1][n] != nil {
		b.chunks = b.chunks[:n+1]
	} else {
		b.chunks = append(b.chunks, new(chunkBuilder))
	}
	return b.chunks[len(b.chunks)-1]
}

// pack turns the chunks into blocks, compressed if there is a codec and that is worth it.
func (b *bale) pack(codec compression.Codec, settings *schema.Compression) {
	defer fault.Recover(&b.err, "packing a chunk") // It may run on a goroutine of its own.
	for _, chunk := range b.chunks {
		b.plain = chunk.finish(b.plain[:0])
		start, length := len(b.out), len(b.plain)
		if length > maxBlockSize {
			b.err = cmp.Or(b.err, fmt.Errorf("a row of about %d bytes is too large to store", length))
		} else if codec != nil {
			if out, err := codec.Compress(b.out, b.plain); err != nil {
				b.err = cmp.Or(b.err, fmt.Errorf("compress with %s: %w", settings.Class, err))
			} else if worthwhile(len(out)-start, length, settings.MinRatio) {
				b.out = out
			}
		}
		if len(b.out) == start {
			b.out = append(b.out, b.plain...)
		}
		b.blocks = append(b.blocks, extent{Offset: int64(start), Size: len(b.out) - start, Length: length})
		b.out = appendChecksum(b.out, start)
	}
}

// worthwhile reports whether a block shrank enough to pay for decompressing it at every read.
func worthwhile(size, length int, minRatio float64) bool {
	return float64(size)*max(minRatio, 17.0/16) <= float64(length) && length/maxExpansion <= size
}
