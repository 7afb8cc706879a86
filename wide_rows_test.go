package ebb_test

import (
	"bytes"
	"errors"
	"flag"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/schema"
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
