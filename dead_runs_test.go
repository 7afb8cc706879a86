package ebb_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// first returns the c of a query's first row, or -1, and how many dead rows the read passed.
func (t rigTable) first(q ebb.Query) (c int, passed int64) {
	t.Helper()
	before := t.metrics().TombstonesRead
	var r ebb.Row
	found, err := q.First(t.Context(), &r)
	if t.must(err); !found {
		return -1, t.metrics().TombstonesRead - before
	}
	return int(colC.Get(&r)), t.metrics().TombstonesRead - before
}

func TestReadsOfAQueuePassFewDeadRowsHoweverLongItRuns(t *testing.T) {
	const rounds, queues, mostPassed = 3000, 3, 40
	random := rand.New(rand.NewPCG(1, 1))
	whole := func(table *ebb.Table, p ebb.Value) ebb.Query { return table.Partition(p) }
	for name, kind := range map[string]struct {
		query   func(*ebb.Table, ebb.Value) ebb.Query
		key     func(round int) int
		take    func([]int) int
		expires bool
	}{
		"queue":    {query: whole},
		"expiring": {query: whole, expires: true},
		"from a key": {query: func(table *ebb.Table, p ebb.Value) ebb.Query {
			return table.Partition(p, colC.AtLeast(0))
		}},
		"scan": {query: func(table *ebb.Table, p ebb.Value) ebb.Query { return table.Scan().Seek(p) }},
		"stack": {take: slices.Max[[]int], query: func(table *ebb.Table, p ebb.Value) ebb.Query {
			return table.Partition(p).Reverse()
		}},
		"priority queue": {query: whole, key: func(round int) int { return random.IntN(1000)*rounds + round }},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newRig(t).create("t", ebb.Grace(24*time.Hour))
			var live [queues][]int
			var passed int64
			for round := range rounds {
				p, c, take := round%queues, round, slices.Min[[]int]
				if kind.key != nil {
					c = kind.key(round)
				}
				if kind.take != nil {
					take = kind.take
				}
				tb.insert(p, c, "v")
				if live[p] = append(live[p], c); len(live[p]) < 20 {
					continue
				}
				got, n := tb.first(kind.query(tb.handle(), colP.Is(int32(p))))
				if passed += n; got != take(live[p]) {
					t.Fatalf("round %d read %d, want %d", round, got, take(live[p]))
				}
				live[p] = slices.DeleteFunc(live[p], func(c int) bool { return c == got })
				if kind.expires {
					tb.insertTTL(p, got, "v", time.Second)
					tb.wait(time.Second)
				} else {
					tb.delete(p, got)
				}
				if round%500 == 0 {
					tb.flush()
				}
			}
			if passed > mostPassed*rounds {
				t.Errorf("a read passes %d dead rows on average", passed/rounds)
			}
		})
	}
}

// withDeadRun returns a table whose rows from 0 up to 100 are known to be deleted at timestamp 20.
func withDeadRun(t *testing.T) (rigTable, ebb.Query) {
	tb := newRig(t).create("t", ebb.Grace(time.Hour), ebb.Columns(colN))
	tb.bulk(100, func(b *ebb.Batch, table *ebb.Table, c int) { b.Delete(table, rigRow(1, c, "")[:2]...).Timestamp(20) })
	q := tb.handle().Partition(colP.Is(1))
	tb.first(q)
	if c, passed := tb.first(q); c != -1 || passed != 0 {
		t.Fatalf("the second read gave %d after %d dead rows", c, passed)
	}
	return tb, q
}

func TestImportBringsARowInADeadRunToLife(t *testing.T) {
	tb, q := withDeadRun(t)
	from := newRig(t).create("t", ebb.Columns(colN))
	from.insertAt(1, 50, "imported", 30)
	for changes, err := range from.handle().Scan().Raw(t.Context()) {
		tb.must(err)
		tb.must(tb.write(func(b *ebb.Batch, _ *ebb.Table) { b.Import(changes) }))
	}
	tb.gives(q, "1/50=imported")
}

func TestSnapshotKeepsRowsThatATruncateOrADroppedColumnEnds(t *testing.T) {
	for name, end := range map[string]func(rigTable) error{
		"truncate": func(tb rigTable) error { return tb.handle().Truncate(t.Context()) },
		"drop": func(tb rigTable) error {
			return tb.db.Alter(t.Context(), schema.DropColumns{Keyspace: "ks", Table: "t", Columns: []string{"n"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			tb, q := withDeadRun(t)
			tb.must(tb.write(func(b *ebb.Batch, table *ebb.Table) { b.Update(table, colP.Is(1), colC.Is(50), colN.Is(7)) }))
			s, err := tb.db.Snapshot()
			tb.must(err)
			defer s.Close()
			tb.must(end(tb))
			tb.gives(q)
			tb.gives(q.At(s), "1/50=")
		})
	}
}

func TestReadSeesEachWriteThatRacesWithTheReportOfADeadRun(t *testing.T) {
	tb, q := withDeadRun(t)
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	for range 2 {
		readers.Go(func() {
			for !done.Load() {
				if _, err := tb.read(q); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for round := range scaled(3000) {
		c := round * 37 % 100
		tb.insert(1, c, "v")
		if got, _ := tb.first(q); got != c {
			t.Fatalf("round %d read %d, want %d", round, got, c)
		}
		tb.delete(1, c)
	}
}

func TestFirstReadSeeksPastADeletedRangeOrPartition(t *testing.T) {
	for name, bounds := range map[string][]ebb.Value{"range": {colC.AtLeast(0), colC.Below(1000)}, "partition": nil} {
		for flushes := range 3 {
			tb := newRig(t).create("t", ebb.Grace(time.Hour))
			tb.bulk(1000, func(b *ebb.Batch, table *ebb.Table, c int) { b.Insert(table, rigRow(1, c, "v")...) })
			if flushes > 0 {
				tb.flush()
			}
			tb.must(tb.write(func(b *ebb.Batch, table *ebb.Table) { b.Delete(table, append(bounds, colP.Is(1))...) }))
			if flushes > 1 {
				tb.flush()
			}
			for _, q := range []ebb.Query{tb.handle().Partition(colP.Is(1)), tb.handle().Scan().Reverse()} {
				before := tb.metrics().ReadUnits
				if tb.gives(q); tb.metrics().ReadUnits-before > 1 {
					t.Errorf("a read passed the rows of a deleted %s, after %d flushes", name, flushes)
				}
			}
		}
	}
}
