package bench_test

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/sim"
	"github.com/ebbdb/ebb/compaction/stcs"
	"github.com/ebbdb/ebb/vfs"
)

var keyColumn, sequenceColumn, valueColumn = ebb.Bigint("key"), ebb.Bigint("sequence"), ebb.Blob("value")

// A replay writes a simulator's workload to a real table, on a fast clock.
type replay struct {
	sim.Workload
	b      *testing.B
	db     *ebb.DB
	table  *ebb.Table
	now    atomic.Int64 // in microseconds
	bytes  *rand.ChaCha8
	random *rand.Rand
	writes int64
	live   map[[2]int64]int64 // when each row was written
}

func newReplay(b *testing.B, w sim.Workload, strategy compaction.Strategy, options map[string]string) *replay {
	r := &replay{Workload: w, b: b, bytes: rand.NewChaCha8([32]byte{}), live: map[[2]int64]int64{}}
	r.random = rand.New(r.bytes)
	r.now.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()) // as in the simulator
	var err error
	r.db, err = ebb.Open("db", ebb.WithFS(vfs.NewMem()), ebb.WithNoSync(),
		ebb.WithClock(func() time.Time { return time.UnixMicro(r.now.Load()) }),
		ebb.WithStrategies(map[string]compaction.Strategy{"Measured": strategy}))
	must(b, err)
	r.table, err = r.db.EnsureTable(b.Context(), "bench.t",
		ebb.PartitionBy(keyColumn), ebb.ClusterBy(sequenceColumn), ebb.Columns(valueColumn), ebb.Compaction("Measured", options),
		ebb.DefaultTTL(w.TTL), ebb.Grace(w.Grace), ebb.PurgeWithin(w.PurgeWithin))
	must(b, err)
	must(b, r.db.WaitIdle(b.Context()))
	return r
}

// flush writes one flush's worth, and lets compaction catch up.
func (r *replay) flush() {
	const batches, sensors = 16, 1000
	ctx, batch, value := r.b.Context(), r.db.NewBatch(), make([]byte, 180)
	for range batches {
		for i := range r.FlushBytes / r.RowBytes / batches {
			r.writes++
			key := [2]int64{r.writes, 0}
			if r.KeySpace > 0 {
				key[0] = r.random.Int64N(r.KeySpace / r.RowBytes)
			} else if r.TTL > 0 {
				key = [2]int64{r.writes % sensors, r.writes}
			}
			// Each write has its own timestamp, since within a batch a delete would always win.
			stamp := r.now.Load() + i
			if r.random.Float64() < r.Deletes {
				batch.Delete(r.table, keyColumn.Is(key[0]), sequenceColumn.Is(key[1])).Timestamp(stamp)
				delete(r.live, key)
			} else {
				_, _ = r.bytes.Read(value)
				batch.Insert(r.table, keyColumn.Is(key[0]), sequenceColumn.Is(key[1]), valueColumn.Is(value)).Timestamp(stamp)
				r.live[key] = r.now.Load()
			}
		}
		must(r.b, batch.Commit(ctx))
		r.now.Add(r.Duration.Microseconds() / (r.Bytes / r.FlushBytes) / batches)
	}
	must(r.b, r.table.Flush(ctx))
	must(r.b, r.db.WaitIdle(ctx))
}

func (r *replay) liveRows() int64 {
	if r.TTL > 0 {
		for key, written := range r.live {
			if time.UnixMicro(written).Add(r.TTL).Unix() <= r.db.Now().Unix() {
				delete(r.live, key)
			}
		}
	}
	return int64(len(r.live))
}

// check fails unless the table holds the live rows, and its own strategy did all the work.
func (r *replay) check() {
	var rows int64
	for _, err := range r.table.Scan().Rows(r.b.Context()) {
		must(r.b, err)
		rows++
	}
	if m := r.table.Metrics(); rows != r.liveRows() || m.StrategyFailures > 0 {
		r.b.Fatalf("%d rows of %d, and %d failures of the strategy: %v", rows, r.liveRows(), m.StrategyFailures, m.StrategyError)
	}
}

// measureSizes returns the bytes on disk of one of a workload's rows, and of a deletion.
func measureSizes(b *testing.B, w sim.Workload) (row, tombstone int64) {
	var sizes [2]int64
	w.Grace = w.Duration
	for deletes := range sizes {
		w.Deletes = float64(deletes)
		r := newReplay(b, w, stcs.Strategy{}, nil)
		r.flush()
		f := r.table.Metrics().Files[0]
		sizes[deletes] = (f.Bytes + f.Rows/2) / f.Rows
		must(b, r.db.Close())
	}
	return sizes[0], sizes[1]
}
