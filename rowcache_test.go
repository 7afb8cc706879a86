package ebb_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/work/schedule"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

func TestRowCacheServesRowsThatAreNeverStaleOrExpired(t *testing.T) {
	ctx, now := t.Context(), time.Unix(1_800_000_000, 0)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := ebb.Open("db", ebb.WithFS(&schedule.Driver{FS: vfs.NewMem()}), ebb.WithClock(func() time.Time { return now }))
	must(err)
	defer func() { must(db.Close()) }()
	p, c := ebb.Int("p"), ebb.Int("c")
	table, err := db.EnsureTable(ctx, "k.t", ebb.PartitionBy(p), ebb.ClusterBy(c),
		ebb.Configure(func(o *schema.Options) { o.Caching.RowsPerPartition = 4 }))
	must(err)
	b := db.NewBatch()
	for i := range int32(10) {
		b.Insert(table, p.Is(1), c.Is(i)).TTL(time.Duration(1+i) * time.Hour)
	}
	must(b.Commit(ctx))
	must(table.Flush(ctx))

	// expect reads as many rows as it wants, and says whether that took any chunk.
	expect := func(fromFiles bool, want ...int32) {
		t.Helper()
		before := table.Metrics()
		var got []int32
		for row, err := range table.Partition(p.Is(1)).Limit(len(want)).Rows(ctx) {
			must(err)
			got = append(got, c.Get(row))
		}
		after := table.Metrics()
		if used := after.FilesRead > before.FilesRead; !slices.Equal(got, want) || used != fromFiles {
			t.Fatalf("read %v, from files: %v; want %v, %v", got, used, want, fromFiles)
		}
	}
	expect(true, 0, 1, 2)
	expect(false, 0, 1, 2, 3)
	expect(true, 0, 1, 2, 3, 4, 5)

	b.Delete(table, p.Is(1), c.Is(1))
	b.Insert(table, p.Is(1), c.Is(-1))
	must(b.Commit(ctx))
	expect(false, -1, 0, 2)
	now = now.Add(time.Hour)
	expect(false, -1, 2, 3)
	must(table.Flush(ctx))
	expect(true, -1, 2, 3)
	expect(false, -1, 2, 3, 4)
	if m := table.Metrics(); m.RowCacheMisses != 2 || m.RowCacheHits != 5 {
		t.Errorf("%d hits and %d misses, want 5 and 2", m.RowCacheHits, m.RowCacheMisses)
	}
}

func cachedRows(n int) ebb.TableOption {
	return ebb.Configure(func(o *schema.Options) { o.Caching.RowsPerPartition = n })
}

// newRowCacheRig returns a rig with no cache of chunks, so that CacheBytes is the row cache's.
func newRowCacheRig(t *testing.T) *rig {
	return (&rig{T: t, base: rigEpoch, driver: &schedule.Driver{Off: shortcut.ChunkCache}}).start()
}

func TestRowCacheReleasesEntriesThatCanNoLongerBeHit(t *testing.T) {
	for name, change := range map[string]func(rigTable){
		"flush":      func(tb rigTable) { tb.insert(0, 0, "new"); tb.flush() },
		"compaction": rigTable.compact,
		"truncate":   func(tb rigTable) { tb.must(tb.handle().Truncate(tb.Context())) },
		"more rows":  func(tb rigTable) { tb.must(tb.handle().Alter(tb.Context(), cachedRows(2))) },
		"no rows":    func(tb rigTable) { tb.must(tb.handle().Alter(tb.Context(), cachedRows(0))) },
		"drop":       func(tb rigTable) { tb.must(tb.db.Alter(tb.Context(), schema.DropTable{Keyspace: "ks", Name: "t"})) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRowCacheRig(t)
			fill := func(name string) (rigTable, int64) {
				tb := r.create(name, cachedRows(1))
				tb.bulk(20, func(b *ebb.Batch, table *ebb.Table, p int) { b.Insert(table, rigRow(p, 0, "v")...) })
				tb.flush()
				for p := range int32(20) {
					tb.gives(tb.byKey(p, 0), fmt.Sprintf("%d/0=v", p))
				}
				return tb, r.db.Metrics().CacheBytes
			}
			_, other := fill("other")
			tb, both := fill("t")
			old := tb.byKey(1, 0)
			snapshot, err := r.db.Snapshot()
			r.must(err)
			defer snapshot.Close()
			change(tb)
			tb.gives(old.At(snapshot), "1/0=v")
			if left := r.db.Metrics().CacheBytes; other == 0 || both != 2*other || left != other {
				t.Fatalf("the cache had %d bytes of another table and %d in all, and now has %d", other, both, left)
			}
		})
	}
}

func TestRowCacheCopiesNoHugeRowOrHead(t *testing.T) {
	huge := filler("huge", 3<<20)
	for name, values := range map[string][]ebb.Value{
		"row":  {colP.Is(1), colC.Is(2), colV.Is(huge)},
		"head": {colP.Is(1), colC.Is(2), colStatic.Is(huge)},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newRowCacheRig(t).create("t", ebb.Statics(colStatic), cachedRows(schema.AllRows))
			tb.insert(1, 1, "small")
			tb.must(tb.write(func(b *ebb.Batch, table *ebb.Table) { b.Insert(table, values...) }))
			tb.flush()
			for range 3 {
				var row ebb.Row
				_, err := tb.byKey(1, 2).First(tb.Context(), &row)
				if err != nil || colV.Get(&row)+colStatic.Get(&row) != huge {
					t.Fatalf("the huge value is not read: %v", err)
				}
			}
			if size, misses := tb.db.Metrics().CacheBytes, tb.metrics().RowCacheMisses; size > 4<<10 || misses != 1 {
				t.Fatalf("the cache has %d bytes, and was filled %d times", size, misses)
			}
		})
	}
}

func TestRowCacheTellsApartPartitionsWithOneToken(t *testing.T) {
	keys := [][]byte{
		[]byte("\x20\xbf\xf9\xd9\x5d\x80\x2a\xbf\xad\xb6\x79\xea\xa0\xda\x14\xfe"),
		[]byte("\x66\xe1\x6b\x91\x4d\xca\x40\x54\xef\xe3\x37\xf6\x07\xc6\x7f\xa5"),
	}
	if schema.Token(keys[0]) != schema.Token(keys[1]) {
		t.Fatal("the keys have different tokens")
	}
	r, key := newRig(t), ebb.Blob("key")
	table, err := r.db.EnsureTable(t.Context(), "ks.t", ebb.PartitionBy(key), ebb.Columns(colC), cachedRows(1))
	r.must(err)
	b := r.db.NewBatch()
	for i, k := range keys {
		b.Insert(table, key.Is(k), colC.Is(int32(i)))
	}
	r.must(b.Commit(t.Context()))
	r.must(table.Flush(t.Context()))
	for _, i := range []int32{0, 1, 1, 0} {
		var row ebb.Row
		found, err := table.Get(t.Context(), &row, key.Is(keys[i]))
		if !found || colC.Get(&row) != i {
			t.Fatalf("key %d gives %d: %v, %v", i, colC.Get(&row), found, err)
		}
	}
}
