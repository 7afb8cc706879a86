package sim_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/lcs"
	"github.com/ebbdb/ebb/compaction/sim"
	"github.com/ebbdb/ebb/compaction/stcs"
	"github.com/ebbdb/ebb/compaction/twcs"
	"github.com/ebbdb/ebb/compaction/ucs"
)

const gib = 1 << 30

func workload(name string, bytes int64) sim.Workload {
	all := sim.Workloads(bytes)
	return all[slices.IndexFunc(all, func(w sim.Workload) bool { return w.Name == name })]
}

func run(t *testing.T, s compaction.Strategy, options map[string]string, w sim.Workload) sim.Result {
	t.Helper()
	result, err := sim.Run(t.Context(), s, options, w)
	if err != nil || result.Refusals > 0 {
		t.Fatal(err, result.LastRefusal)
	}
	return result
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 0.03*want {
		t.Errorf("%s is %.3f, want %.3f", what, got, want)
	}
}

// 64 flushes merged four at a time are each written four times, and the files
// after n flushes are the sum of n's digits in base 4.
func TestTieringMatchesArithmetic(t *testing.T) {
	result := run(t, stcs.Strategy{}, nil, workload("insert-only", 4*gib))
	near(t, "write amplification", result.WriteAmplification, 4)
	near(t, "read amplification", result.ReadAmplification, 4.5)
	near(t, "space amplification", result.SpaceAmplification, 2)
}

func TestMajorCompactionLeavesTheLiveData(t *testing.T) {
	for name, share := range map[string]float64{"uniform-overwrite": 1, "delete-heavy": 0.6} {
		w := workload(name, 4*gib)
		w.Major = true
		result := run(t, lcs.Strategy{}, nil, w)
		live := share * gib * (1 - math.Exp(-4)) // each key is drawn four times on average
		near(t, name+": live data", float64(result.Samples[len(result.Samples)-1].LiveBytes), live)
		near(t, name+": disk", float64(compaction.TotalBytes(result.SSTables)), live)
	}
}

func TestExpiredDataLeavesUnasked(t *testing.T) {
	w := workload("time-series", gib)
	w.Idle = w.TTL + time.Second
	if files := run(t, twcs.Strategy{}, map[string]string{"enabled": "false"}, w).SSTables; len(files) > 0 {
		t.Errorf("%d files remain", len(files))
	}
}

func TestUnifiedSpansTieredToLevelled(t *testing.T) {
	w := workload("insert-only", 8*gib)
	tiered := run(t, ucs.Strategy{}, map[string]string{"scaling_parameters": "T8"}, w)
	levelled := run(t, ucs.Strategy{}, map[string]string{"scaling_parameters": "L8"}, w)
	if 2*tiered.WriteAmplification > levelled.WriteAmplification || tiered.ReadAmplification < 2*levelled.ReadAmplification {
		t.Errorf("T8 writes %.1f and reads %.1f; L8 writes %.1f and reads %.1f",
			tiered.WriteAmplification, tiered.ReadAmplification, levelled.WriteAmplification, levelled.ReadAmplification)
	}
	for _, f := range tiered.SSTables {
		if f.MinToken>>62 != f.MaxToken>>62 {
			t.Errorf("file %d crosses the boundary of a base shard", f.ID)
		}
	}
}

func TestOnePartitionIsLevelledLikeMany(t *testing.T) {
	options := map[string]string{"sstable_size_in_mb": "32", "single_sstable_uplevel": "true"}
	w := workload("insert-only", 8*gib)
	many := run(t, lcs.Strategy{}, options, w)
	w.OnePartition = true
	if one := run(t, lcs.Strategy{}, options, w); one.WriteAmplification > 1.1*many.WriteAmplification || one.ReadAmplification > 1.1*many.ReadAmplification {
		t.Errorf("one partition writes %.1f and reads %.1f; many write %.1f and read %.1f",
			one.WriteAmplification, one.ReadAmplification, many.WriteAmplification, many.ReadAmplification)
	}
	w.Ascending = true
	inOrder := run(t, lcs.Strategy{}, nil, w)
	near(t, "write amplification in order", inOrder.WriteAmplification, 1)
	near(t, "read amplification in order", inOrder.ReadAmplification, 1)
}

func TestRunsRepeatAndCanBeCancelled(t *testing.T) {
	w := workload("delete-heavy", gib)
	if !reflect.DeepEqual(run(t, lcs.Strategy{}, nil, w), run(t, lcs.Strategy{}, nil, w)) {
		t.Error("two runs differ")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := sim.Run(ctx, lcs.Strategy{}, nil, w); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkTerabyte(b *testing.B) {
	for _, s := range []compaction.Strategy{stcs.Strategy{}, lcs.Strategy{}, twcs.Strategy{}, ucs.Strategy{}} {
		for _, w := range sim.Workloads(1 << 40) {
			b.Run(reflect.TypeOf(s).String()+"/"+w.Name, func(b *testing.B) {
				for b.Loop() {
					if _, err := sim.Run(b.Context(), s, nil, w); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
