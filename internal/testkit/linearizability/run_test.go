package linearizability

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

var duration = flag.Duration("duration", 0, "how long to go on after the usual rounds")

const (
	clients       = 5
	callsPerRound = 100 // of each client; the cost of a check grows fast with the length of a history
	usualRounds   = 30
)

// fault is a mistake that the clients make on purpose, as a faulty engine might.
type fault string

const (
	tornBatch       fault = "a batch is committed in parts"
	unlockedModify  fault = "a read-modify-write takes no lock"
	ignoredSnapshot fault = "a snapshot sees later writes"
)

// run is a database with background goroutines, and budgets so small that they are always busy.
type run struct {
	t      *testing.T
	db     *ebb.DB
	tables [tables]*ebb.Table
	fault  fault
	ticks  atomic.Int64 // orders the starts and ends of calls, and drives the database's clock
}

func (r *run) tick() int64 { return r.ticks.Add(1) }

func (r *run) must(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatal(err)
	}
}

func start(t *testing.T, fault fault) *run {
	r := &run{t: t, fault: fault}
	clock := func() time.Time { return time.UnixMilli(1_800_000_000_000 + 10*r.ticks.Load()) }
	var err error
	r.db, err = ebb.Open("db", ebb.WithFS(vfs.NewMem()), ebb.WithClock(clock), ebb.WithMemtableBudget(32<<10), ebb.WithLogLimit(128<<10))
	r.must(err)
	t.Cleanup(func() { r.must(r.db.Close()) })
	for i, strategy := range [tables]string{"SizeTieredCompactionStrategy", "LeveledCompactionStrategy"} {
		r.tables[i], err = r.db.EnsureTable(t.Context(), fmt.Sprint("k.t", i),
			ebb.PartitionBy(colP), ebb.ClusterBy(colC), ebb.Columns(colValue, colPad),
			ebb.Compaction(strategy, nil), ebb.Grace(0), ebb.PurgeWithin(5*time.Second),
			ebb.Configure(func(o *schema.Options) { o.Caching.RowsPerPartition = [tables]int{schema.AllRows, rows - 1}[i] }))
		r.must(err)
	}
	return r
}

// maintain makes one of the calls that start background work, which must change nothing that is read.
func (r *run) maintain(ctx context.Context, random *rand.Rand) error {
	table := r.tables[random.IntN(tables)]
	work := []func(context.Context) error{table.Flush, table.Purge, table.Purge, table.Compact}
	return work[random.IntN(len(work))](ctx)
}

// round lets the clients loose, and reports whether their history is linearizable.
func (r *run) round(seed uint64) bool {
	first := client{run: r, ctx: r.t.Context()}
	r.must(first.snapshot())

	group, ctx := errgroup.WithContext(r.t.Context())
	var all [clients]client
	for id := range all {
		c := &all[id]
		*c = client{run: r, id: id, ctx: ctx, random: rand.New(rand.NewPCG(seed, uint64(id)))}
		group.Go(func() (err error) {
			for i := 0; i < callsPerRound && err == nil; i++ {
				err = c.call()
				if err == nil && c.random.IntN(callsPerRound) == 0 {
					err = r.maintain(ctx, c.random)
				}
			}
			return err
		})
	}
	r.must(group.Wait())

	var history []porcupine.Operation
	for i := range all {
		history = append(history, all[i].history...)
	}
	m := model(first.effect.read)
	linearizable := porcupine.CheckOperations(m, history)
	if !linearizable && r.fault == "" {
		_, info := porcupine.CheckOperationsVerbose(m, history, time.Minute)
		path := filepath.Join(r.t.ArtifactDir(), "history.html")
		r.must(porcupine.VisualizePath(m, info, path))
		r.t.Log("the history is drawn in", path, "which the flag -artifacts keeps")
	}
	return linearizable
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	r := start(t, "")
	end := time.Now().Add(*duration)
	var rounds uint64
	for ; rounds < usualRounds || time.Now().Before(end); rounds++ {
		if !r.round(rounds) {
			t.Fatalf("no order of the calls of round %d explains what they read", rounds)
		}
	}
	var flushes, merges, purges, hits int64
	for _, m := range r.db.Metrics().Tables {
		flushes += m.Flushes
		merges += m.Compactions
		purges += m.Purges
		hits += m.RowCacheHits
	}
	t.Logf("%d calls, %d flushes, %d merges, %d purges, %d hits in the row cache", rounds*clients*callsPerRound, flushes, merges, purges, hits)
	if min(flushes, merges, purges, hits) == 0 {
		t.Error("the run left a part of the engine idle")
	}
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	for _, planted := range []fault{tornBatch, unlockedModify, ignoredSnapshot} {
		t.Run(string(planted), func(t *testing.T) {
			r := start(t, planted)
			for seed := range uint64(10 * usualRounds) {
				if !r.round(seed) {
					return
				}
			}
			t.Fatal("every history passed")
		})
	}
}
