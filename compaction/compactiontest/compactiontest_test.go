package compactiontest_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/compactiontest"
	"github.com/ebbdb/ebb/compaction/stcs"
)

// flawed is STCS with one fault.
type flawed struct {
	stcs.Strategy
	before func(*compaction.View)
	after  func(compaction.View, *compaction.Answer)
}

func (f flawed) Plan(ctx context.Context, view compaction.View) (compaction.Answer, error) {
	if f.before != nil {
		f.before(&view)
	}
	answer, err := f.Strategy.Plan(ctx, view)
	if f.after != nil {
		f.after(view, &answer)
	}
	return answer, err
}

func TestEachCheckCatchesItsFault(t *testing.T) {
	var calls atomic.Int64
	for check, strategy := range map[string]flawed{
		"makes valid plans": {after: func(_ compaction.View, a *compaction.Answer) {
			a.Plans = append(a.Plans, a.Plans...)
		}},
		"gives the same answer to the same view": {after: func(_ compaction.View, a *compaction.Answer) {
			a.Pending = int(calls.Add(1))
		}},
		"settles when idle": {before: func(v *compaction.View) { v.Major = true }},
		"leaves busy files alone": {before: func(v *compaction.View) {
			for i := range v.SSTables {
				v.SSTables[i].Busy = false
			}
		}},
		"takes over from another strategy": {before: func(v *compaction.View) {
			var levels [8]int
			for _, f := range v.SSTables {
				levels[f.Level]++
			}
		}},
		"plans a major compaction": {before: func(v *compaction.View) { v.Major = false }},
	} {
		t.Run(check, func(t *testing.T) {
			t.Parallel()
			outcomes := compactiontest.Check(t.Context(), strategy, nil)
			if !slices.ContainsFunc(outcomes, func(o compactiontest.Outcome) bool { return o.Name == check && o.Err != nil }) {
				t.Errorf("got %v", outcomes)
			}
		})
	}
}

func TestOnlyAStrategyWithRanksMustCopeWithOnePartition(t *testing.T) {
	for _, ranks := range []bool{false, true} {
		// It tries for ever to cut a large partition, but does not ask for it to be split.
		strategy := flawed{after: func(v compaction.View, a *compaction.Answer) {
			a.Ranks = ranks
			for _, f := range v.Idle() {
				if f.Partitions == 1 && f.Bytes > 1<<20 {
					a.Plans = []compaction.Plan{{Inputs: []uint64{f.ID}, Cut: compaction.Cut{Bytes: 1 << 20}}}
				}
			}
		}}
		outcomes := compactiontest.Check(t.Context(), strategy, nil)
		if failed := slices.ContainsFunc(outcomes, func(o compactiontest.Outcome) bool { return o.Err != nil }); failed != ranks {
			t.Errorf("with ranks %v, got %v", ranks, outcomes)
		}
	}
}
