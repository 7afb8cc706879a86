package ebb_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// interleaved returns a table of one partition, whose even rows lie by turns in several files.
func interleaved(t *testing.T, files, rows int, opts ...ebb.TableOption) rigTable {
	small := ebb.Configure(func(o *schema.Options) { o.Compression.ChunkKB = 1 })
	tb := newRig(t).create("t", append(opts, small)...)
	for file := range files {
		tb.bulk(rows/files, func(b *ebb.Batch, table *ebb.Table, i int) {
			c := 2 * (i*files + file)
			b.Insert(table, rigRow(1, c, fmt.Sprintf("%0100d", c))...)
		})
		tb.flush()
	}
	return tb
}

// chunksFor reads rows by key, and returns how many were there and how many chunks that took.
func (tb rigTable) chunksFor(first, step, end int) (found int, chunks int64) {
	before := tb.metrics()
	var row ebb.Row
	for c := first; c < end; c += step {
		ok, err := tb.handle().Get(tb.Context(), &row, colP.Is(1), colC.Is(int32(c)))
		tb.must(err)
		if ok {
			found++
		}
	}
	after := tb.metrics()
	return found, after.CacheHits + after.CacheMisses - before.CacheHits - before.CacheMisses
}

func TestReadByKeyTouchesOnlyTheFileThatHasTheRow(t *testing.T) {
	const rows = 9000
	tb := interleaved(t, 3, rows, ebb.Statics(colStatic))
	if found, chunks := tb.chunksFor(0, 2, 2*rows); found != rows || chunks > rows*105/100 {
		t.Errorf("%d of %d rows were found, in %d chunks", found, rows, chunks)
	}
	if found, chunks := tb.chunksFor(1, 2, 2*rows); found != 0 || chunks > rows*5/100 {
		t.Errorf("%d absent rows were found, in %d chunks", found, chunks)
	}
	m := tb.metrics()
	if m.FilterBytes < rows || m.FilterBytes > 2*rows || m.IndexBytes == 0 {
		t.Errorf("%d rows have %d bytes of filters and %d of index", rows, m.FilterBytes, m.IndexBytes)
	}
}

// Each of its reads takes a page of the index from the file, and so would take a filter too.
func TestTableThatCachesNoKeysStoresNoRowFilter(t *testing.T) {
	const rows = 2000
	cached := interleaved(t, 1, rows)
	uncached := interleaved(t, 1, rows, ebb.Configure(func(o *schema.Options) { o.Caching.Keys = false }))
	if saved := cached.metrics().Bytes - uncached.metrics().Bytes; saved < rows {
		t.Errorf("%d rows take only %d bytes less", rows, saved)
	}
	if found, _ := uncached.chunksFor(0, 1, 2*rows); found != rows {
		t.Errorf("%d rows of %d were found", found, rows)
	}
}

func TestTableWithNoBloomFilterHasNoRowFilter(t *testing.T) {
	tb := interleaved(t, 2, 200, ebb.Configure(func(o *schema.Options) { o.BloomFPChance = 1 }))
	if found, _ := tb.chunksFor(0, 1, 400); found != 200 || tb.metrics().FilterBytes != 0 {
		t.Errorf("%d rows were found, with %d bytes of filters", found, tb.metrics().FilterBytes)
	}
}

// The deletion starts and ends in other pages of the index than most of the rows that it hides.
func TestRowFilterDoesNotHideARangeDeletion(t *testing.T) {
	const rows, from, to = 6000, 3001, 9001
	tb := interleaved(t, 1, rows)
	tb.must(tb.write(func(b *ebb.Batch, table *ebb.Table) {
		b.Delete(table, colP.Is(1), colC.AtLeast(from), colC.Below(to))
	}))
	tb.bulk(rows, func(b *ebb.Batch, table *ebb.Table, i int) {
		b.Insert(table, rigRow(1, 2*i+1, strings.Repeat("new", 30))...)
	})
	tb.flush()
	if found, _ := tb.chunksFor(0, 2, 2*rows); found != rows-(to-from)/2 {
		t.Errorf("%d old rows are left of %d", found, rows)
	}
	if found, _ := tb.chunksFor(1, 2, 2*rows); found != rows {
		t.Errorf("%d new rows are there of %d", found, rows)
	}
}

func TestRowFilterDoesNotHideAPartitionDeletion(t *testing.T) {
	tb := interleaved(t, 1, 100)
	tb.must(tb.write(func(b *ebb.Batch, table *ebb.Table) { b.Delete(table, colP.Is(1)) }))
	tb.bulk(3000, func(b *ebb.Batch, table *ebb.Table, i int) {
		b.Insert(table, rigRow(1, 2*i+1, strings.Repeat("new", 30))...)
	})
	tb.flush()
	if found, _ := tb.chunksFor(0, 2, 200); found != 0 {
		t.Errorf("%d deleted rows are left", found)
	}
}
