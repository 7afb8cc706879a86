package ebb_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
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
