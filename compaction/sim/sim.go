// Package sim runs a compaction strategy against a workload on metadata alone,
// and reports what it costs in writes, reads and space.
//
// It follows a sample of the keys, each standing for many rows, through every
// flush and merge. So overwrites, deletes and expiry behave as in the engine,
// and a terabyte costs little more than a gigabyte. Plans pass the engine's own
// vetting. Merges take no time, as on a disk that always keeps up.
package sim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/internal/policy/advisor"
)

const (
	class = "strategy"
	// manyFiles is the size of table from which every plan of an answer is run.
	// The engine runs one and asks again, which would make a large run slow.
	manyFiles = 256
	// idleSteps is the most times that a strategy is woken after the last write.
	idleSteps = 100
	// maxSamples bounds Result.Samples.
	maxSamples = 512
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A Result is what a run measured.
type Result struct {
	// WriteAmplification is the bytes that flushes, merges and purges wrote,
	// over those that flushes did.
	WriteAmplification float64
	// ReadAmplification is the number of files whose range holds a given
	// key, averaged over keys and time. Bloom filters spare a read most of them.
	ReadAmplification float64
	// SpaceAmplification is the most disk ever used, in mid-merge too, over the
	// most live data.
	SpaceAmplification float64
	// Merges counts the plans run, moves included.
	Merges int
	// Refusals counts the plans that failed vetting, and LastRefusal says why.
	Refusals    int
	LastRefusal error
	// Samples trace the run, at up to about 512 moments.
	Samples []Sample
	// SSTables are the files at the end.
	SSTables []compaction.SSTable
}

// A Sample is the state of a table once compaction has caught up with a flush.
type Sample struct {
	// Elapsed is the simulated time, and Written the bytes of the workload so far.
	Elapsed time.Duration
	Written int64
	// DiskBytes and LiveBytes are the size of the files, and of the rows that a read sees.
	DiskBytes, LiveBytes int64
	// Files counts the SSTables.
	Files int
	// WriteAmplification is that so far, and ReadAmplification that of the moment.
	WriteAmplification, ReadAmplification float64
}

// Run simulates a table with this strategy and its options under a workload.
// It fails if the strategy does, whereas the engine would fall back on STCS.
func Run(ctx context.Context, strategy compaction.Strategy, options map[string]string, w Workload) (Result, error) {
	if err := w.validate(); err != nil {
		return Result{}, fmt.Errorf("workload %s: %w", w.Name, err)
	}
	resolver := advisor.NewResolver(map[string]compaction.Strategy{class: strategy}, 0)
	if err := resolver.Validate(ctx, class, options); err != nil {
		return Result{}, err
	}
	r := run{table: newTable(w), advisor: advisor.New(resolver, nil), options: options}
	if err := r.write(ctx); err != nil {
		return Result{}, err
	}
	if err := r.finish(ctx); err != nil {
		return Result{}, err
	}
	stats := r.advisor.Stats()
	r.result.Refusals = int(stats.Refusals)
	r.result.LastRefusal = stats.LastRefusal
	r.result.WriteAmplification = ratio(r.written, r.flushed)
	r.result.SpaceAmplification = ratio(r.peakDisk, r.peakLive)
	r.result.SSTables = r.describe(true)
	return r.result, nil
}

// A run drives a table as the engine's scheduler would.
type run struct {
	*table
	advisor  *advisor.Advisor
	options  map[string]string
	advice   advisor.Advice
	quiet    bool // the workload has made its last write
	peakLive int64
	result   Result
}

func (r *run) write(ctx context.Context) error {
	if err := r.settle(ctx); err != nil {
		return err
	}
	flushes := r.flushes()
	for n := int64(1); n <= flushes; n++ {
		written := min(n*r.FlushBytes, r.Bytes)
		r.flush(written, r.advice.Flush)
		if err := r.settle(ctx); err != nil {
			return err
		}
		s := Sample{
			Elapsed: r.clock().Sub(epoch), Written: written, DiskBytes: r.disk, LiveBytes: r.liveBytes(), Files: len(r.files),
			WriteAmplification: ratio(r.written, r.flushed), ReadAmplification: r.depth(),
		}
		r.peakLive = max(r.peakLive, s.LiveBytes)
		r.result.ReadAmplification += s.ReadAmplification / float64(flushes)
		if n%(flushes/maxSamples+1) == 0 || n == flushes {
			r.result.Samples = append(r.result.Samples, s)
		}
	}
	return nil
}

// finish does what the workload asks for after its last write.
func (r *run) finish(ctx context.Context) error {
	r.quiet = true
	if r.Major {
		if err := r.ask(ctx, true); err != nil {
			return err
		}
		r.apply(r.advice.Plans)
	}
	for end := r.now + r.Idle.Microseconds(); ; {
		if err := r.settle(ctx); err != nil || r.now == end {
			return err
		}
		next := end
		if !r.advice.AskAgain.IsZero() {
			next = max(r.advice.AskAgain.UnixMicro(), r.now+r.Idle.Microseconds()/idleSteps)
		}
		r.now = min(next, end)
	}
}

// settle purges and compacts until there is nothing to do. That ends, since
// plans that would go round in circles are refused.
func (r *run) settle(ctx context.Context) error {
	for {
		r.purge()
		if err := r.ask(ctx, false); err != nil || len(r.advice.Plans) == 0 {
			return err
		}
		if len(r.files) < manyFiles {
			r.advice.Plans = r.advice.Plans[:1]
		}
		r.apply(r.advice.Plans)
	}
}

// ask asks the strategy, and again if it turns out to want ranks.
func (r *run) ask(ctx context.Context, major bool) (err error) {
	view := compaction.View{
		Table: "sim.table", Now: r.clock(), Options: r.options, FreeDisk: math.MaxInt64 / 2,
		FlushSize: r.flushSize, SSTables: r.describe(r.advice.Ranks), Major: major, Quiet: r.quiet, State: r.advice.State,
	}
	advise := r.advisor.AdviseUnranked
	if r.advice.Ranks {
		advise = r.advisor.Advise
	}
	r.advice, err = advise(ctx, class, view)
	if errors.Is(err, advisor.ErrWantsRanks) {
		view.SSTables = r.describe(true)
		r.advice, err = r.advisor.Advise(ctx, class, view)
	}
	if stats := r.advisor.Stats(); err == nil && stats.StandingIn {
		err = fmt.Errorf("the strategy failed with %d SSTables: %w", len(r.files), stats.LastError)
	}
	return err
}

func (r *run) apply(plans []compaction.Plan) {
	for _, p := range plans {
		r.execute(p)
	}
	r.result.Merges += len(plans)
}

func ratio(a, b int64) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}
