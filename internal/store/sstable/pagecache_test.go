package sstable

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
)

func TestReadersFindTheirRowsWhilePagesAreEvicted(t *testing.T) {
	const rows = 6000
	f := writeSample(t, "LZ4Compressor", rows, func(int) int { return 1000 }, true)
	f.reader.store.pages.limit = 16 << 10
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			var it Iterator
			defer it.Release()
			random := rand.New(rand.NewPCG(seed, 0))
			for range 500 {
				key := binary.BigEndian.AppendUint64([]byte("a rather long key"), random.Uint64N(rows))
				probe := NewProbe(samplePartition, key)
				f.ExpectRow(&probe)
				it.Reset(t.Context(), f.Contents, Caching{Chunks: true, Index: true})
				it.Aim(samplePartition)
				lacks := it.Lacks(&probe)
				it.Seek(row.Slice{Start: key, End: row.Everything.End})
				if r := it.Next(); lacks || r == nil || !bytes.Equal(r.Key, key) {
					t.Errorf("row %x is missing: %v", key, it.Err())
					return
				}
			}
		})
	}
	readers.Wait()
	if pages := f.reader.store.pages.pages.Len(); pages == 0 || pages == len(f.pages) {
		t.Errorf("%d of %d pages are cached", pages, len(f.pages))
	}
}
