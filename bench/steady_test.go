package bench_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/bench/internal/workload"
	"github.com/ebbdb/ebb/schema"
)

// BenchmarkSteadySpace writes at a steady rate for three TTLs, under TWCS with windows a tenth of
// the TTL and no grace. It reports the table's peak size over its size just before anything
// expired, when it held one TTL of data and all of it live.
func BenchmarkSteadySpace(b *testing.B) {
	const ttl = 100 // minutes
	sensors := int64(max(workload.Rows()/(3*ttl), 1))
	var live, peak int64
	var m ebb.TableMetrics
	for b.Loop() {
		s, random := newStore(b), rand.New(rand.NewPCG(1, 2))
		t := s.table("t", ebb.DefaultTTL(ttl*time.Minute), ebb.Grace(0),
			ebb.Configure(func(o *schema.Options) { o.FlushPeriodMillis = 30_000 }),
			ebb.Compaction("TimeWindowCompactionStrategy", map[string]string{"compaction_window_unit": "MINUTES", "compaction_window_size": "10"}))
		for minute := range int64(3 * ttl) {
			for p := range sensors {
				s.batch.Insert(t, partition.Is(p), position.Is(minute), number.Is(random.Int64()))
				if p%100 == 99 || p == sensors-1 {
					s.commit()
				}
			}
			for range 2 {
				s.pass(30 * time.Second)
				s.check(s.WaitIdle(b.Context()))
				m = t.Metrics()
				peak = max(peak, m.Bytes)
			}
			if minute == ttl-2 {
				live = m.Bytes
			}
		}
		if rows := s.count(t.Scan()); rows != (ttl-1)*sensors {
			b.Fatalf("%d rows are live, not %d", rows, (ttl-1)*sensors)
		}
		s.check(s.Close())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peak)/float64(live), "peak/live")
	b.ReportMetric(float64(m.FilesDroppedUnread), "dropped-unread")
	b.ReportMetric(float64(m.Purges), "purge-rewrites")
}
