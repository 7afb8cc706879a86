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
	hashes     []int64  // of all rows, if the file has row filters
	err        error
}

func (g *chunkGroup) reset() {
	// A large row ends its group. Only early builders keep room for one, or in time all would.
	if last := len(g.chunks) - 1; last > 0 && g.chunks[last].size > 2*groupSize/last {
		g.chunks[last] = nil
	}
	g.chunks, g.out = g.chunks[:0], g.out[:0]
	g.blocks, g.hashes = g.blocks[:0], g.hashes[:0]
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

// packer says how to turn chunks into blocks.
type packer struct {
	codec    compression.Codec // nil for none
	settings *schema.Compression
	hashRows bool
}

// pack turns the chunks into blocks.
func (g *chunkGroup) pack(how packer) {
	defer fault.Recover(&g.err, "packing a chunk") // It may run on a goroutine of its own.
	for _, chunk := range g.chunks {
		g.plain = chunk.finish(g.plain[:0])
		start := len(g.out)
		out, err := how.appendStored(g.out, g.plain, chunk.original.storedAs(g.plain))
		g.err = cmp.Or(g.err, err)
		g.blocks = append(g.blocks, extent{Offset: int64(start), Size: len(out) - start, Length: len(g.plain)})
		g.out = appendChecksum(out, start)
		if how.hashRows {
			g.hashes = chunk.appendRowHashes(g.hashes)
		}
	}
}

// appendStored appends a chunk, compressed if there is a codec and that is worth it. Unless it is
// nil, compressed is what the codec makes of it.
func (p packer) appendStored(dst, plain, compressed []byte) ([]byte, error) {
	if len(plain) > maxBlockSize {
		return dst, fmt.Errorf("a row of about %d bytes is too large to store", len(plain))
	}
	if p.codec == nil {
		return append(dst, plain...), nil
	}
	out, err := p.compress(dst, plain, compressed)
	if err != nil {
		return dst, fmt.Errorf("compress with %s: %w", p.settings.Class, err)
	}
	if worthwhile(len(out)-len(dst), len(plain), p.settings.MinRatio) {
		return out, nil
	}
	return append(out[:len(dst)], plain...), nil
}

func (p packer) compress(dst, plain, compressed []byte) ([]byte, error) {
	if compressed != nil {
		return append(dst, compressed...), nil
	}
	return p.codec.Compress(dst, plain)
}

// worthwhile reports whether a block shrank enough to pay for decompressing it at every read.
func worthwhile(size, length int, minRatio float64) bool {
	return float64(size)*max(minRatio, 17.0/16) <= float64(length) && length/maxExpansion <= size
}
