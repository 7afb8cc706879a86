package ebb_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// Once its first row is purged, a partition starts with a block. Its key alone may fill the chunk.
func TestMergeStartsAPartitionWithABlockAnywhereInAChunk(t *testing.T) {
	const partitions, rows = 4000, 8
	defaults := ebb.Configure(func(o *schema.Options) { o.Compression = schema.DefaultOptions().Compression })
	tb := newRig(t).create("t", defaults, ebb.Grace(0))
	random := rand.New(rand.NewPCG(1, 2))
	for file := range 2 {
		tb.bulk(partitions/2, func(b *ebb.Batch, table *ebb.Table, i int) {
			b.Delete(table, colP.Is(int32(2*i+file)), colC.Is(-1))
			for c := range rows {
				b.Insert(table, rigRow(2*i+file, c, strings.Repeat("v", random.IntN(1200)))...)
			}
		})
		tb.flush()
	}
	tb.wait(time.Minute)
	tb.must(tb.handle().Compact(t.Context()))
	tb.must(tb.db.Verify(t.Context()))
}
