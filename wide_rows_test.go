package ebb_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

var (
	setElements = flag.Int("set-elements", 1_000_000, "how many elements the largest set has")

	colSet, colStaticSet = ebb.Set("numbers", ebb.Int), ebb.Set("shared", ebb.Int)
)

func wideTable(opts ...ebb.TableOption) []ebb.TableOption {
	return append(opts, ebb.PartitionBy(colP), ebb.ClusterBy(colC), ebb.Columns(colSet, colV), ebb.Statics(colStaticSet))
}

// numbers returns n numbers, from first on in steps of step.
func numbers(first, step, n int) []int32 {
	all := make([]int32, n)
	for i := range all {
		all[i] = int32(first + i*step)
	}
	return all
}

// heapWatcher is a codec that notes the most live heap that it sees.
type heapWatcher struct {
	compression.Codec
	peak atomic.Uint64
}

func (w *heapWatcher) Compress(dst, src []byte) ([]byte, error) {
	w.peak.Store(max(w.peak.Load(), liveHeapBytes()))
	return w.Codec.Compress(dst, src)
}

func liveHeapBytes() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestHugeSetIsFlushedMergedAndDeletedInBoundedMemory(t *testing.T) {
	ctx, must := t.Context(), (&memDB{t: t}).must
	noop, err := compression.New("NoopCompressor", nil, nil)
	must(err)
	watcher, before := &heapWatcher{Codec: noop}, liveHeapBytes()
	db, err := ebb.Open(t.TempDir(), ebb.WithNoSync(), ebb.WithMemtableBudget(16<<20), ebb.WithCacheSize(0),
		ebb.WithCodecs(map[string]compression.Factory{"watcher": func(map[string]string) (compression.Codec, error) { return watcher, nil }}))
	must(err)
	defer db.Close()
	table, err := db.EnsureTable(ctx, "k.t", wideTable(ebb.Grace(0), ebb.Configure(func(o *schema.Options) { o.Compression.Class = "watcher" }))...)
	must(err)

	batches := *setElements / 5000
	for i := range batches {
		b := db.NewBatch()
		b.Update(table, colP.Is(1), colC.Is(1), colSet.Add(numbers(i, batches, 5000)...))
		must(b.Commit(ctx))
	}
	must(errors.Join(db.Flush(ctx), db.Compact(ctx), db.Verify(ctx)))
	b := db.NewBatch()
	b.Delete(table, colP.Is(1), colC.Is(1))
	must(errors.Join(b.Commit(ctx), db.Purge(ctx)))

	if found, err := table.Get(ctx, new(ebb.Row), colP.Is(1), colC.Is(1)); found || err != nil {
		t.Errorf("after its deletion the row gives %v, %v", found, err)
	}
	if grown := int64(watcher.peak.Load()) - int64(before); grown > 100<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
}

func TestWideRowsReadAlikeEverywhere(t *testing.T) {
	const n = 70_000 // twice this is more than a piece
	db := openMemDB(t)
	table := db.create("t", wideTable(ebb.Grace(0), ebb.Compaction("TimeWindowCompactionStrategy", nil))...)
	add := func(first int, ttl time.Duration) {
		db.write(func(b *ebb.Batch) {
			elements := numbers(first, 3, n)
			b.Update(table, colP.Is(1), colC.Is(2), colSet.Add(elements...), colStaticSet.Add(elements...)).TTL(ttl)
		})
	}
	db.insert(table, colP.Is(1), colC.Is(1), colV.Is("before"))
	db.insert(table, colP.Is(1), colC.Is(3), colV.Is("after"))
	add(0, 0)
	add(1, time.Minute)
	db.must(db.Flush(t.Context()))
	db.pass(time.Hour)
	add(2, 0)
	db.write(func(b *ebb.Batch) { b.Update(table, colP.Is(1), colC.Is(2), colSet.Remove(0), colStaticSet.Remove(0)) })

	want := slices.Concat(numbers(3, 3, n-1), numbers(2, 3, n))
	slices.Sort(want)
	check := func() {
		table := db.table("t")
		r := db.get(table, colP.Is(1), colC.Is(2))
		if !slices.Equal(colSet.Get(r), want) || !slices.Equal(colStaticSet.Get(r), want) {
			t.Fatalf("the row has %d and %d elements", len(colSet.Get(r)), len(colStaticSet.Get(r)))
		}
		if rows, err := countRows(t, table.Scan().Reverse().Select(colV)); rows != 3 || err != nil {
			t.Fatalf("a scan gives %d rows: %v", rows, err)
		}
	}
	db.everywhere(check)
	db.must(db.Purge(t.Context()))
	check()

	original := db
	db = openMemDB(t)
	db.create("t", wideTable()...)
	for changes, err := range original.table("t").Scan().Raw(t.Context()) {
		db.must(err)
		db.write(func(b *ebb.Batch) { b.Import(changes) })
	}
	check()
}

func TestRowTooLargeToReadIsRefusedButItsOtherColumnsAreNot(t *testing.T) {
	db := openMemDB(t)
	table := db.create("t", wideTable()...)
	db.write(func(b *ebb.Batch) {
		b.Update(table, colP.Is(1), colC.Is(1), colSet.Add(numbers(0, 1, 20_000)...))
		for c := range int32(8) {
			b.Insert(table, colP.Is(2), colC.Is(c), colV.Is(string(bytes.Repeat([]byte("v"), int(c/7)<<21+1))))
		}
	})
	db.everywhere(func() {
		for p, want := range map[int32]int{1: 1, 2: 8} {
			q := db.table("t").Partition(colP.Is(p)).MaxRowBytes(3 << 19)
			rows, err := countRows(t, q)
			db.refuses("a large row", err, ebb.ErrTooLarge, "api.t", "too large to read")
			if rows != want-1 {
				t.Errorf("%d rows came before the large one of partition %d", rows, p)
			}
			for _, q := range []ebb.Query{q.Select(colC), q.MaxRowBytes(4 << 20)} {
				if rows, err := countRows(t, q); rows != want || err != nil {
					t.Errorf("partition %d gives %d rows: %v", p, rows, err)
				}
			}
		}
	})
}

func TestSmallReadsKeepNoMemoryOfALargeOne(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that each read reuses the memory of the last
	db := openMemDB(t)
	table := db.create("t", wideTable()...)
	db.insert(table, colP.Is(1), colC.Is(1), colSet.Is(numbers(0, 1, 150_000)))
	db.insert(table, colP.Is(2), colC.Is(1), colV.Is("small"))
	read := func(p int32) {
		_, err := countRows(t, table.Partition(colP.Is(p)))
		db.must(err)
	}
	heapAmidSmallReads := func() (bytes int64) {
		for range 3 {
			read(2)
			bytes = int64(liveHeapBytes())
		}
		return bytes
	}
	before := heapAmidSmallReads()
	read(1)
	if kept := heapAmidSmallReads() - before; kept > 4<<20 {
		t.Errorf("%d MiB are kept", kept>>20)
	}
}

// cancellingCodec counts the chunks that it compresses, and ends a context at the first.
type cancellingCodec struct {
	compression.Codec
	cancel atomic.Pointer[context.CancelFunc]
	chunks atomic.Int64
}

func (c *cancellingCodec) Compress(dst, src []byte) ([]byte, error) {
	if cancel := c.cancel.Load(); cancel != nil {
		(*cancel)()
		c.chunks.Add(1)
	}
	return c.Codec.Compress(dst, src)
}

func TestMergeOfAFewLargeRowsStopsWithItsContext(t *testing.T) {
	must := (&memDB{t: t}).must
	lz4, err := compression.New("LZ4Compressor", nil, nil)
	must(err)
	codec := &cancellingCodec{Codec: lz4}
	db, err := ebb.Open("db", ebb.WithFS(vfs.NewMem()),
		ebb.WithCodecs(map[string]compression.Factory{"own": func(map[string]string) (compression.Codec, error) { return codec, nil }}))
	must(err)
	defer db.Close()
	table, err := db.EnsureTable(t.Context(), "k.t", wideTable(ebb.Configure(func(o *schema.Options) { o.Compression.Class = "own" }))...)
	must(err)
	for file := range int32(2) {
		b := db.NewBatch()
		for p := range int32(20) {
			b.Insert(table, colP.Is(p), colC.Is(file), colV.Is(strings.Repeat("v", 100_000)))
		}
		must(errors.Join(b.Commit(t.Context()), db.Flush(t.Context())))
	}

	ctx, cancel := context.WithCancel(t.Context())
	codec.cancel.Store(&cancel)
	if err := db.Compact(ctx); !errors.Is(err, context.Canceled) || codec.chunks.Load() > 20 {
		t.Errorf("the merge wrote %d of 40 rows, and gave %v", codec.chunks.Load(), err)
	}
}

func countRows(t *testing.T, q ebb.Query) (int, error) {
	rows := 0
	for _, err := range q.Rows(t.Context()) {
		if err != nil {
			return rows, err
		}
		rows++
	}
	return rows, nil
}
