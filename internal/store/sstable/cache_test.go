package sstable

import (
	"runtime"
	"runtime/debug"
	"testing"
)

// A reader may stop between loading a slot and taking its reference, for as long as it takes to
// evict the chunk and fill its memory with other rows.
func TestChunkThatLeftItsSlotIsNotAcquired(t *testing.T) {
	var cc cache
	cc.init(1 << 20)
	slots := make([]slot, 2)
	c := newChunk(100)
	cc.offer(&slots[0], c)
	loaded := slots[0].Load()

	cc.clear(slots[:1])
	cc.offer(&slots[1], c) // as if it had been reused
	references := c.refs.Load()

	if slots[0].retain(loaded) {
		t.Fatal("the reader has the chunk of another slot")
	}
	if left := c.refs.Load(); left != references {
		t.Fatalf("the chunk had %d references, and has %d", references, left)
	}
	if acquire(&slots[0]) != nil || acquire(&slots[1]) != c {
		t.Fatal("the slots give the wrong chunks")
	}
}

func TestEvictedChunkLastsUntilItsReaderIsDone(t *testing.T) {
	var cc cache
	cc.init(1 << 20)
	slots := make([]slot, 1)
	c := newChunk(100)
	cc.offer(&slots[0], c)
	cc.clear(slots)
	if left := c.refs.Load(); left != 1 || cc.bytes() != 0 {
		t.Fatalf("the chunk has %d references, and the cache %d bytes", left, cc.bytes())
	}
	c.release()
	if slots[0].retain(c) || c.refs.Load() != 0 {
		t.Fatal("a released chunk was brought back")
	}
}

func TestLargeChunksOfManySizesLeaveFewSpares(t *testing.T) {
	const largest = 4 << 20
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	live := func() int64 {
		runtime.GC() // A pool keeps its spares through one collection.
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	runtime.GC()
	before := live()
	for size := largest / 4; size <= largest; size += size / 16 {
		newChunk(size).release()
	}
	if kept := live() - before; kept > 5*largest {
		t.Errorf("the spares take %d bytes", kept)
	}
}
