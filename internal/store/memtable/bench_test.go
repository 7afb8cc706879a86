package memtable

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/row"
)

const benchRows = 400_000 // about 64 MiB

// batchesOf returns batches of 100 rows with values of 100 bytes, all in one partition.
func batchesOf(keys [][]byte) []batch.Batch {
	batches := make([]batch.Batch, len(keys)/100)
	for i, key := range keys {
		b := &batches[i/100]
		b.Add(&batch.Mutation{Partition: partitionOf(0), Clustering: key, Body: bodyOf(make([]byte, 100))}, &batch.Times{})
		b.Stamp(int64(i), 1)
	}
	return batches
}

func filled(batches []batch.Batch) *Memtable {
	m := New()
	m.Ref()
	var mut batch.Mutation
	for i := range batches {
		m.Warm(batches[i].Tokens())
		for r := batches[i].Reader(); r.Next(&mut); {
			m.Apply(&mut, uint64(i+1))
		}
	}
	return m
}

func reportPerRow(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchRows, "ns/op")
}

func BenchmarkLargePartition(b *testing.B) {
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			keys := shape.keys(rand.New(rand.NewPCG(1, 0)), benchRows)
			batches := batchesOf(keys)
			m := filled(batches)
			defer m.Unref()
			b.Run("fill", func(b *testing.B) {
				for b.Loop() {
					filled(batches).Unref()
				}
				reportPerRow(b)
				b.ReportMetric(float64(m.Size())/benchRows, "B/row")
			})
			b.Run("seek", func(b *testing.B) { benchmarkSeek(b, m, keys) })
			b.Run("scan", func(b *testing.B) { benchmarkScan(b, m) })
		})
	}
}

func benchmarkSeek(b *testing.B, m *Memtable, keys [][]byte) {
	var it Iterator
	partition := partitionOf(0)
	for i := 0; b.Loop(); i = (i + 7919) % len(keys) {
		it.Reset(m, math.MaxUint64)
		it.Find(partition)
		it.Seek(row.Slice{Start: keys[i], End: row.Everything.End})
		if it.Next() == nil {
			b.Fatalf("%x is missing", keys[i])
		}
	}
}

// benchmarkScan reads as a flush does.
func benchmarkScan(b *testing.B, m *Memtable) {
	var it Iterator
	span := row.Span{Slice: row.Everything, Max: row.MaxBlock}
	for b.Loop() {
		it.Reset(m, math.MaxUint64)
		it.Find(partitionOf(0))
		it.Seek(row.Everything)
		for it.Next() != nil {
			for more := true; more; {
				more = it.NextBlock(&span) != nil
			}
		}
	}
	reportPerRow(b)
}
