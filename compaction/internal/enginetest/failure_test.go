package enginetest

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/stcs"
)

// unreliable plans nothing while it is well.
type unreliable struct {
	stcs.Strategy
	fault func(context.Context) (compaction.Answer, error)
	ill   *atomic.Bool
}

func (u unreliable) Plan(ctx context.Context, _ compaction.View) (compaction.Answer, error) {
	if u.ill.Load() {
		return u.fault(ctx)
	}
	return compaction.Answer{}, nil
}

func (f *fixture) wantStandIn(want bool) {
	f.Helper()
	if m := f.table.Metrics(); (m.StrategyError != nil) != want || want && m.StrategyFailures == 0 {
		f.Errorf("after %d failures the strategy's error is %v", m.StrategyFailures, m.StrategyError)
	}
}

func TestSizeTieredStandsInForAFailedStrategy(t *testing.T) {
	for name, fault := range map[string]func(context.Context) (compaction.Answer, error){
		"panic": func(context.Context) (compaction.Answer, error) { panic("boom") },
		"error": func(context.Context) (compaction.Answer, error) { return compaction.Answer{}, errors.New("sorry") },
		"hang": func(ctx context.Context) (compaction.Answer, error) {
			<-ctx.Done()
			return compaction.Answer{}, ctx.Err()
		},
		"nonsense": func(context.Context) (compaction.Answer, error) {
			return compaction.Answer{Plans: []compaction.Plan{{Inputs: []uint64{1 << 60}}}}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var ill atomic.Bool
			f := newFixture(t, map[string]compaction.Strategy{"Mine": unreliable{fault: fault, ill: &ill}}, "Mine", "")
			f.flush(4, 1)
			ill.Store(true)
			f.flush(1, 1)
			f.flush(4, 10)
			f.wantRows(1, 1, 1, 1, 1, 40)
			f.wantStandIn(true)

			ill.Store(false)
			f.wait(time.Second)
			f.wantStandIn(false)
		})
	}
}

func TestReadsWritesAndFlushesGoOnWhileAStrategyHangs(t *testing.T) {
	var ill, returned atomic.Bool
	asked, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	f := newFixture(t, map[string]compaction.Strategy{"Mine": unreliable{ill: &ill, fault: func(ctx context.Context) (compaction.Answer, error) {
		ill.Store(false)
		close(asked)
		select {
		case <-release:
		case <-ctx.Done():
		}
		returned.Store(true)
		return compaction.Answer{}, nil
	}}}, "Mine", "")
	ill.Store(true)
	for range 2 {
		f.write(1, 1)
		f.must(f.table.Flush(t.Context()))
		<-asked
	}
	if f.wantRows(1, 1); returned.Load() {
		t.Error("they waited for the strategy")
	}
}

func TestStrategyMissingAtOpen(t *testing.T) {
	mine := map[string]compaction.Strategy{"Mine": unreliable{ill: new(atomic.Bool)}}
	f := newFixture(t, mine, "Mine", "")
	f.flush(4, 1)
	for range 4 {
		f.must(f.db.Close())
		f.open(nil)
		f.wait(0)
		f.flush(1, 10)
	}
	f.wantRows(1, 1, 1, 1, 40)
	f.wantStandIn(true)

	f.must(f.db.Close())
	f.open(mine)
	f.wait(0)
	f.wantStandIn(false)
}
