package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// ingest writes enough for what only large databases do: memtables leave the heap, chunks are
// packed on a second goroutine, and the log is written and trimmed behind the writers.
//
// Each writer goes round its own partitions, so its count of writes says what each must hold.
type ingest struct {
	rigTable
	table   *ebb.Table
	written [ingestWriters]atomic.Int64
}

const ingestWriters, ingestKeys, ingestBatch = 2, 70_000, 20

type ingestCounts [ingestWriters]int

func (in *ingest) counts() (counts ingestCounts) {
	for w := range counts {
		counts[w] = int(in.written[w].Load())
	}
	return counts
}

// ingestValue returns what a partition holds after some rounds, or "" for no row.
func ingestValue(p, rounds int) string {
	if rounds == 0 || (p+rounds)%11 == 0 {
		return ""
	}
	word := strconv.Itoa(10_000_000*rounds + p)
	if p%20_000 == 0 {
		return strings.Repeat(word, 100_000) // more than a memtable puts in a shared block
	}
	return strings.Repeat(word, 10+p%20)
}

func (in *ingest) write(w, rounds int) error {
	b := in.db.NewBatch()
	for n := range rounds * ingestKeys {
		p := w*ingestKeys + n%ingestKeys
		if v := ingestValue(p, n/ingestKeys+1); v != "" {
			b.Insert(in.table, rigRow(p, 0, v)...)
		} else {
			b.Delete(in.table, colP.Is(int32(p)))
		}
		if (n+1)%ingestBatch == 0 {
			if err := b.CommitNoSync(in.Context()); err != nil {
				return err
			}
			in.written[w].Store(int64(n + 1))
		}
	}
	return nil
}

// checkIngested requires a value that the partition had at some time between two counts.
func checkIngested(p int, got string, before, after ingestCounts) error {
	roundsAt := func(count int) int { return (count + ingestKeys - 1 - p%ingestKeys) / ingestKeys }
	least, most := roundsAt(before[p/ingestKeys]), roundsAt(after[p/ingestKeys])
	for rounds := least; rounds <= most; rounds++ {
		if got == ingestValue(p, rounds) {
			return nil
		}
	}
	return fmt.Errorf("partition %d has %.30q after %d to %d rounds", p, got, least, most)
}

// begun returns the counts with the batches that may be under way.
func (in *ingest) begun() ingestCounts {
	counts := in.counts()
	for w := range counts {
		counts[w] += ingestBatch
	}
	return counts
}

// get reads one partition, which half of the time is being written.
func (in *ingest) get(ctx context.Context) error {
	w, before := rand.IntN(ingestWriters), in.counts()
	p := w*ingestKeys + (before[w]+rand.IntN([]int{ingestBatch, ingestKeys}[rand.IntN(2)]))%ingestKeys
	var row ebb.Row
	if _, err := in.table.Partition(colP.Is(int32(p))).First(ctx, &row); err != nil {
		return err
	}
	return checkIngested(p, colV.Get(&row), before, in.begun())
}

// scan reads all partitions. Meanwhile its memtables are flushed, and the collector frees what it can.
func (in *ingest) scan(ctx context.Context, begun func() ingestCounts) error {
	before := in.counts()
	s, err := in.db.Snapshot()
	if err != nil {
		return err
	}
	defer s.Close()
	after, values := begun(), make([]string, ingestWriters*ingestKeys)
	for row, err := range in.table.Scan().At(s).Rows(ctx) {
		if err != nil {
			return err
		}
		p := colP.Get(row)
		if p%50_000 == 1 {
			runtime.GC()
		}
		values[p] += colV.Get(row) // so that a row which comes twice is wrong
	}
	for p, v := range values {
		if err := checkIngested(p, v, before, after); err != nil {
			return err
		}
	}
	return nil
}

func (in *ingest) run(rounds int) {
	var writers, readers sync.WaitGroup
	var done atomic.Bool
	errs := make([]error, ingestWriters+2)
	for w := range ingestWriters {
		writers.Go(func() { errs[w] = in.write(w, rounds) })
	}
	for i, read := range []func(context.Context) error{in.get, func(ctx context.Context) error { return in.scan(ctx, in.begun) }} {
		readers.Go(func() {
			for err := &errs[ingestWriters+i]; *err == nil && !done.Load(); {
				*err = read(in.Context())
			}
		})
	}
	writers.Wait()
	done.Store(true)
	readers.Wait()
	in.must(errors.Join(errs...))
}

func TestLargeIngestIsReadRightThroughoutAndAfterACrash(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	r := startRig(t, time.Now, []ebb.Option{ebb.WithMemtableBudget(64 << 20), ebb.WithCacheSize(4 << 20)})
	in := &ingest{rigTable: r.create("t",
		ebb.Compaction("SizeTieredCompactionStrategy", map[string]string{"min_threshold": "2"}),
		ebb.Configure(func(o *schema.Options) { o.Compression = schema.DefaultOptions().Compression }),
	)}
	in.table = in.handle()
	in.run(max(scaled(3), 2))
	r.must(r.db.Sync(t.Context()))
	image := r.mem.Crash()
	r.idle()
	if m := r.db.Metrics(); m.Tables[0].Flushes < 2 || m.Tables[0].Compactions == 0 || m.BackgroundFailures > 0 {
		t.Fatalf("%d flushes, %d compactions and %d failures", m.Tables[0].Flushes, m.Tables[0].Compactions, m.BackgroundFailures)
	}

	r.reopen()
	in.table = in.handle()
	r.must(errors.Join(in.scan(t.Context(), in.counts), r.db.Verify(t.Context()), r.db.Close()))
	r.open(image, ebb.WithReadOnly())
	in.table = in.handle()
	r.must(errors.Join(in.scan(t.Context(), in.counts), r.db.Close()))
}
