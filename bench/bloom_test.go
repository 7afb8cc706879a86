package bench_test

import (
	"fmt"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/bench/internal/workload"
	"github.com/ebbdb/ebb/schema"
)

// BenchmarkBloom looks for absent partitions, and reports how often a filter let one through.
func BenchmarkBloom(b *testing.B) {
	for _, chance := range []float64{0.1, 0.01, schema.DefaultOptions().BloomFPChance} {
		b.Run(fmt.Sprint("chance=", chance), func(b *testing.B) {
			s := newStore(b)
			t := s.table("t", ebb.Configure(func(o *schema.Options) { o.BloomFPChance = chance }))
			for p := range int64(workload.Rows() / 10) {
				s.put(t, p, 0)
			}
			s.check(t.Flush(b.Context()))
			for p := int64(-1); b.Loop(); p-- {
				s.expect(t, p, 0, false)
			}
			m := t.Metrics()
			rate := float64(m.BloomFalsePositives) / float64(max(m.BloomFalsePositives+m.BloomNegatives, 1))
			b.ReportMetric(rate/chance, "measured/configured")
			s.expect(t, 0, 0, true)
		})
	}
}
