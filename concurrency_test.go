package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ebbdb/ebb"
)

// crowd uses one database from many goroutines until it is closed under them.
//
// Each batch of a writer puts one number in all its rows of two tables, so a reader that finds two
// numbers has seen half a batch.
type crowd struct {
	*rig
	left, right, counter, scratch *ebb.Table

	written    [crowdWriters]atomic.Int64 // the last number acknowledged
	increments atomic.Int64
}

const crowdWriters, crowdPartitions = 3, 8

func (c *crowd) write(w int) func(context.Context) error {
	b := c.db.NewBatch()
	return func(ctx context.Context) error {
		n := c.written[w].Load() + 1
		for p := range crowdPartitions {
			b.Insert(c.left, rigRow(p, w, fmt.Sprint(n))...)
			b.Insert(c.right, rigRow(p, w, fmt.Sprint(n))...)
		}
		err := b.Commit(ctx)
		if err == nil {
			c.written[w].Store(n)
		}
		return err
	}
}

// whole requires that the queries show one batch of a writer, and none older than was acknowledged.
func (c *crowd) whole(ctx context.Context, acknowledged int64, queries ...ebb.Query) error {
	var numbers []string
	for _, q := range queries {
		for row, err := range q.Rows(ctx) {
			if err != nil {
				return err
			}
			numbers = append(numbers, strings.Clone(colV.Get(row)))
		}
	}
	if len(numbers) == 0 && acknowledged == 0 {
		return nil
	}
	if len(numbers) == len(queries)*crowdPartitions && slices.Min(numbers) == slices.Max(numbers) {
		if n, _ := strconv.ParseInt(numbers[0], 10, 64); n >= acknowledged {
			return nil
		}
	}
	return fmt.Errorf("read %q after batch %d was acknowledged", numbers, acknowledged)
}

func (c *crowd) scan(ctx context.Context) error {
	w := rand.IntN(crowdWriters)
	return c.whole(ctx, c.written[w].Load(), c.left.Scan(colC.Is(int32(w))))
}

func (c *crowd) snapshot(ctx context.Context) error {
	w := rand.IntN(crowdWriters)
	acknowledged, rows := c.written[w].Load(), colC.Is(int32(w))
	s, err := c.db.Snapshot()
	if err != nil {
		return err
	}
	defer s.Close()
	return c.whole(ctx, acknowledged, c.left.Scan(rows).At(s), c.right.Scan(rows).Reverse().At(s))
}

func (c *crowd) count(ctx context.Context, s *ebb.Snapshot) (int64, error) {
	var row ebb.Row
	_, err := c.counter.Partition(colP.Is(0)).At(s).First(ctx, &row)
	n, _ := strconv.ParseInt(colV.Get(&row), 10, 64) // null counts as 0
	return n, err
}

func (c *crowd) increment(ctx context.Context) error {
	err := c.counter.Partition(colP.Is(0)).Modify(ctx, func(s *ebb.Snapshot, b *ebb.Batch) error {
		n, err := c.count(ctx, s)
		b.Insert(c.counter, rigRow(0, 0, fmt.Sprint(n+1))...)
		return err
	})
	if err == nil {
		c.increments.Add(1)
	}
	return err
}

func (c *crowd) alter(ctx context.Context) error {
	extra := ebb.Text("extra")
	strategy := ebb.Compaction(rigStrategies[rand.IntN(len(rigStrategies))], nil)
	if err := c.left.Alter(ctx, ebb.Columns(extra), strategy); err != nil {
		return err
	}
	return c.left.DropColumns(ctx, extra)
}

func (c *crowd) createAndDrop(ctx context.Context) error {
	table, err := c.db.EnsureTable(ctx, "ks.brief", ebb.PartitionBy(colP), ebb.ClusterBy(colC), ebb.Columns(colV))
	if err != nil {
		return err
	}
	b := c.db.NewBatch()
	b.Insert(table, rigRow(0, 0, "v")...)
	return errors.Join(b.Commit(ctx), table.Flush(ctx), table.Drop(ctx))
}

func (c *crowd) churn(ctx context.Context) error {
	b := c.db.NewBatch()
	b.Insert(c.scratch, rigRow(rand.IntN(20), rand.IntN(20), filler("v", 2000))...).TTL(time.Second)
	b.Delete(c.scratch, colP.Is(rand.Int32N(20)))
	_, err := c.scratch.Scan().First(ctx, new(ebb.Row))
	return errors.Join(err, b.CommitNoSync(ctx))
}

func (c *crowd) maintain(ctx context.Context) error {
	c.wait(3 * time.Second)
	c.db.Metrics()
	jobs := []func(context.Context) error{c.db.Flush, c.db.Compact, c.db.Purge, c.db.Verify, c.db.Sync, c.scratch.Truncate}
	return jobs[rand.IntN(len(jobs))](ctx)
}

func (c *crowd) findTables() {
	for name, table := range map[string]**ebb.Table{"left": &c.left, "right": &c.right, "counter": &c.counter, "scratch": &c.scratch} {
		*table = rigTable{c.rig, "ks." + name}.handle()
	}
}

// run closes the database once every kind of work has been done a number of times.
func (c *crowd) run(times int) {
	works := []func(context.Context) error{
		c.scan, c.snapshot, c.increment, c.increment, c.alter, c.createAndDrop, c.churn, c.maintain, c.maintain,
	}
	for w := range crowdWriters {
		works = append(works, c.write(w))
	}
	var busy, all sync.WaitGroup
	for _, work := range works {
		busy.Add(1)
		done := sync.OnceFunc(busy.Done)
		all.Go(func() {
			defer done()
			for n := 1; ; n++ {
				if err := work(c.Context()); err != nil {
					if !errors.Is(err, ebb.ErrClosed) {
						c.Error(err)
					}
					return
				}
				if runtime.Gosched(); n == times {
					done()
				}
			}
		})
	}
	busy.Wait()
	err := c.db.Close()
	all.Wait()
	c.must(err)
}

func TestEverythingAtOnceShowsWholeBatchesAndLeaksNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for range scaled(8) {
		c := &crowd{rig: startRig(t, time.Now, []ebb.Option{
			ebb.WithMemtableBudget(256 << 10), ebb.WithLogLimit(256 << 10), ebb.WithCacheSize(64 << 10), ebb.WithOpenFiles(20),
		})}
		for _, name := range []string{"left", "right", "counter", "scratch"} {
			c.create(name, ebb.Compaction(rigStrategies[0], nil), ebb.Grace(0), ebb.PurgeWithin(4*time.Second), uncompressed(1))
		}
		c.findTables()
		c.run(20)
		if open, failures := c.mem.OpenFiles(), c.logged.count("level=ERROR"); open != 0 || failures != 0 {
			t.Fatalf("%d files are open, and %d jobs failed: %s", open, failures, &c.logged.text)
		}

		c.open(c.mem.Crash(), ebb.WithReadOnly())
		c.findTables()
		for w := range crowdWriters {
			rows := colC.Is(int32(w))
			c.must(c.whole(t.Context(), c.written[w].Load(), c.left.Scan(rows), c.right.Scan(rows)))
		}
		// The two that were under way at the close may have counted.
		if n, err := c.count(t.Context(), nil); n < c.increments.Load() || n > c.increments.Load()+2 {
			t.Fatalf("%d increments made %d: %v", c.increments.Load(), n, err)
		}
		c.must(c.db.Verify(t.Context()))
		c.must(c.db.Close())
	}
}
