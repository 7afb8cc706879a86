package sstable

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/schema"
)

// chunkGroup is some chunks that are encoded and compressed together. That is a third of a writer's work,
// and another core does it while the writer gathers the next group.
type chunkGroup struct {
	chunks []*chunkBuilder // those past the length are spare
	size   int             // as if the rows were written out plainly
	packed sync.WaitGroup

	plain, out []byte
	blocks     []extent // in out, of each chunk
	err        error
}

func (g *chunkGroup) reset() {
	// A large row ends its group. Only the first builder keeps room for one, or in time all would.
	if last := len(g.chunks) - 1; last > 0 && g.chunks[last].size > groupSize {
		g.chunks[last] = nil
	}
	g.chunks, g.out, g.blocks = g.chunks[:0], g.out[:0], g.blocks[:0]
	g.size = 0
	g.err = nil
}

// addChunk returns the builder of another chunk, which the caller resets.
func (g *chunkGroup) addChunk() *chunkBuilder {
	if n := len(g.chunks); n < cap(g.chunks) && g.chunks[:n+1][n] != nil {
		g.chunks = g.chunks[:n+1]
	} else {
		g.chunks = append(g.chunks, new(chunkBuilder))
	}
	return g.chunks[len(g.chunks)-1]
}

// pack turns the chunks into blocks, compressed if there is a codec and that is worth it.
func (g *chunkGroup) pack(codec compression.Codec, settings *schema.Compression) {
	defer fault.Recover(&g.err, "packing a chunk") // It may run on a goroutine of its own.
	for _, chunk := range g.chunks {
		g.plain = chunk.finish(g.plain[:0])
		start, length := len(g.out), len(g.plain)
		if length > maxBlockSize {
			g.err = cmp.Or(g.err, fmt.Errorf("a row of about %d bytes is too large to store", length))
		} else if codec != nil {
			if out, err := codec.Compress(g.out, g.plain); err != nil {
				g.err = cmp.Or(g.err, fmt.Errorf("compress with %s: %w", settings.Class, err))
			} else if worthwhile(len(out)-start, length, settings.MinRatio) {
				g.out = out
			} else {
				g.out = out[:start] // keeps the room that it grew, for the next chunk
			}
		}
		if len(g.out) == start {
			g.out = append(g.out, g.plain...)
		}
		g.blocks = append(g.blocks, extent{Offset: int64(start), Size: len(g.out) - start, Length: length})
		g.out = appendChecksum(g.out, start)
	}
}

// worthwhile reports whether a block shrank enough to pay for decompressing it at every read.
func worthwhile(size, length int, minRatio float64) bool {
	return float64(size)*max(minRatio, 17.0/16) <= float64(length) && length/maxExpansion <= size
}
