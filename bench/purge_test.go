package bench_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
)

var purgeMiB = flag.Int("purge", 0, "`MiB` of files for PurgeLatency to purge")

// BenchmarkPurgeLatency compares the p99 of paced reads and writes of a table while it is purged,
// with that before. Every other row expires, so no file can be dropped and each is rewritten.
func BenchmarkPurgeLatency(b *testing.B) {
	if *purgeMiB <= 0 {
		b.Skip("needs -purge")
	}
	for b.Loop() {
		s := newStore(b, ebb.WithCacheSize(8<<20)) // so that the quiet run has no warmer cache
		t, partitions := s.table("t", uncompacted, ebb.Grace(0), ebb.PurgeWithin(4*time.Hour)), int64(*purgeMiB)<<10/100
		noise, value := rand.NewChaCha8([32]byte{}), make([]byte, 1<<10)
		for p := range partitions {
			for c := range int64(100) {
				_, _ = noise.Read(value) // it cannot fail
				s.batch.Insert(t, partition.Is(p), position.Is(c), number.Is(p^c), payload.Is(value)).TTL(time.Duration(c%2) * time.Hour)
			}
			s.commit()
		}
		s.check(t.Flush(b.Context()))
		s.check(s.WaitIdle(b.Context()))
		before, start := t.Metrics().Bytes, time.Now()
		quietRead, quietWrite := paced(s, t, partitions, func() bool { return time.Since(start) > 5*time.Second })

		s.pass(4*time.Hour + time.Minute) // the purge is due, and not late
		start = time.Now()
		read, write := paced(s, t, partitions, func() bool { return t.Metrics().DeadBytes == 0 || time.Since(start) > 5*time.Minute })
		b.ReportMetric(time.Since(start).Seconds(), "purge-s")
		if after := t.Metrics().Bytes; after > before*6/10 {
			b.Fatalf("%d of %d bytes are left", after, before)
		}
		b.ReportMetric(quietRead, "quiet-read-p99-ns")
		b.ReportMetric(quietWrite, "quiet-write-p99-ns")
		b.ReportMetric(read/quietRead, "read-p99/quiet")
		b.ReportMetric(write/quietWrite, "write-p99/quiet")
		s.check(s.Close())
	}
	b.ReportMetric(0, "ns/op")
}

// paced makes a read and a write each millisecond until done, and returns the p99 of each call's time.
func paced(s *store, t *ebb.Table, partitions int64, done func() bool) (read, write float64) {
	tick, random := time.NewTicker(time.Millisecond), rand.New(rand.NewPCG(1, 2))
	defer tick.Stop()
	var reads, writes []time.Duration
	for len(reads)%200 != 199 || !done() {
		<-tick.C
		start := time.Now()
		s.expect(t, random.Int64N(partitions), 2*random.Int64N(50), true)
		between := time.Now()
		s.put(t, -1-random.Int64N(partitions), int64(len(writes)))
		reads, writes = append(reads, between.Sub(start)), append(writes, time.Since(between))
	}
	slices.Sort(reads)
	slices.Sort(writes)
	return float64(reads[len(reads)*99/100]), float64(writes[len(writes)*99/100])
}
