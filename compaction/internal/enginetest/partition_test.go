package enginetest

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/lcs"
	"github.com/ebbdb/ebb/compaction/stcs"
)

var position, label = ebb.Bigint("position"), ebb.Text("label")

// watched is LCS, and keeps its last view. When it is blind it knows only tokens, as the first release did.
type watched struct {
	lcs.Strategy
	blind atomic.Bool
	last  atomic.Pointer[compaction.View]
}

func (w *watched) Plan(ctx context.Context, view compaction.View) (compaction.Answer, error) {
	w.last.Store(new(view))
	if !w.blind.Load() {
		return w.Strategy.Plan(ctx, view)
	}
	view.Quiet = false
	answer, err := w.Strategy.Plan(ctx, view)
	answer.Ranks = false
	for i := range answer.Plans {
		answer.Plans[i].Cut.SplitPartitions = false
	}
	return answer, err
}

// ordered is a fixture whose table has a few large partitions, under LCS.
type ordered struct {
	*fixture
	strategy *watched
}

func newOrdered(t *testing.T, options string) ordered {
	o := ordered{strategy: new(watched)}
	o.fixture = newFixture(t, map[string]compaction.Strategy{lcs.Class: o.strategy}, lcs.Class, "")
	o.create(options)
	return o
}

// create replaces the fixture's table with one that has clustering keys.
func (o ordered) create(options string) {
	var err error
	o.table, err = o.db.EnsureTable(o.Context(), "k.ordered",
		ebb.PartitionBy(key), ebb.ClusterBy(position), ebb.Columns(value), ebb.Statics(label))
	o.must(err)
	o.use(lcs.Class, options)
}

// put writes rows of 1 KB to a partition.
func (o ordered) put(partition int64, positions []int) {
	b, bytes := o.db.NewBatch(), make([]byte, 1000)
	for _, n := range positions {
		_, _ = o.random.Read(bytes)
		b.Insert(o.table, key.Is(partition), position.Is(int64(n)), value.Is(bytes))
	}
	o.must(b.Commit(o.Context()))
}

// fill writes rows to a partition, and lets compaction catch up after each 500.
func (o ordered) fill(partition int64, positions []int) {
	for some := range slices.Chunk(positions, 500) {
		o.put(partition, some)
		o.must(o.table.Flush(o.Context()))
		o.wait(0)
	}
}

func shuffled(n int) []int { return rand.New(rand.NewPCG(1, 2)).Perm(n) }

func ascending(n int) []int { return slices.Sorted(slices.Values(shuffled(n))) }

// wantLevelled checks the rows, and that level 0 is empty and the others are disjoint.
func (o ordered) wantLevelled(rows int64) {
	o.Helper()
	o.rows = rows
	o.files()
	files := o.strategy.last.Load().SSTables
	for i, f := range files {
		meets := slices.ContainsFunc(files[:i], func(g compaction.SSTable) bool { return g.Level == f.Level && g.Meets(f) })
		if f.Level == 0 || meets || f.Bytes > 1<<20+256<<10 {
			o.Errorf("file %d in level %d has %d bytes; overlap is %v", f.ID, f.Level, f.Bytes, meets)
		}
	}
	o.wantNoRefusals()
}

func (o ordered) wantNoRefusals() {
	o.Helper()
	if m := o.table.Metrics(); m.StrategyRefusals+m.StrategyFailures > 0 {
		o.Errorf("%d refusals and %d failures", m.StrategyRefusals, m.StrategyFailures)
	}
}

func TestLargePartitionsAreLevelledByClusteringKey(t *testing.T) {
	o := newOrdered(t, "sstable_size_in_mb=1 fanout_size=6")
	for partition := range int64(3) {
		b := o.db.NewBatch()
		b.Update(o.table, key.Is(partition), label.Is("a head"))
		// The later rows lie in this range, and so every file has a part of it.
		b.Delete(o.table, key.Is(partition), position.AtLeast(10))
		o.must(b.Commit(t.Context()))
		o.fill(partition, shuffled(3000))
	}
	o.wantLevelled(9000)
	o.must(o.table.Compact(t.Context()))
	o.wait(0)
	o.wantLevelled(9000)
}

func TestAscendingRowsAreMovedAndNotRewritten(t *testing.T) {
	o := newOrdered(t, smallLevels)
	o.fill(0, ascending(8000))
	o.wantLevelled(8000)
	if m := o.table.Metrics(); m.Compactions > 0 || !slices.ContainsFunc(o.files(), func(f compaction.SSTable) bool { return f.Level == 3 }) {
		t.Errorf("%d merges, or no file in level 3", m.Compactions)
	}
}

func TestLevelZeroIsMergedOnceWritesPause(t *testing.T) {
	o := newOrdered(t, "enabled=false")
	for range 3 {
		o.fill(0, shuffled(500))
	}
	o.put(0, []int{0})
	o.use(lcs.Class, "")
	for range 3 {
		o.put(0, []int{0})
		o.wait(compaction.QuietAfter)
	}
	o.rows = 500
	o.wantRows(500, 500, 500)
	o.wait(compaction.QuietAfter)
	o.wantRows(500)
}

func TestSmallPartitionsWaitForALongerPause(t *testing.T) {
	f := newFixture(t, nil, lcs.Class, "")
	f.flush(2, 20)
	f.wait(30 * time.Second)
	f.wantRows(20, 20)
	f.wait(30 * time.Second)
	f.wantRows(40)
}

func TestAStrategyThatKnowsOnlyTokensTakesOverSplitPartitions(t *testing.T) {
	o := newOrdered(t, smallLevels)
	o.fill(0, shuffled(4000))
	o.strategy.blind.Store(true)
	o.fill(0, shuffled(4000))
	o.wantNoRefusals()
	o.rows = 4000
	if n := len(o.files()); n > 6 {
		t.Errorf("%d files are left", n)
	}
}

func TestAReadOpensOnlyTheFilesOfItsRows(t *testing.T) {
	o := newOrdered(t, "enabled=false")
	o.fill(0, ascending(10_000))
	all := o.table.Partition(key.Is(0))
	for name, q := range map[string]ebb.Query{
		"a partition": all, "in reverse": all.Reverse(), "a scan": o.table.Scan(), "a reverse scan": o.table.Scan().Reverse(),
		"a slice": o.table.Partition(key.Is(0), position.AtLeast(4900)),
	} {
		var files int64
		for range 20 { // The first reads of a version do not search.
			before, rows := o.table.Metrics().FilesRead, 0
			for _, err := range q.Limit(600).Rows(t.Context()) {
				o.must(err)
				rows++
			}
			if files = o.table.Metrics().FilesRead - before; rows != 600 {
				t.Fatalf("%s has %d rows", name, rows)
			}
		}
		if files != 2 {
			t.Errorf("%s reads %d files for the rows of 2", name, files)
		}
	}
}

// wrapper passes on the plans of LCS and nothing else, as a strategy that predates ranks may.
type wrapper struct{ lcs.Strategy }

func (w wrapper) Plan(ctx context.Context, view compaction.View) (compaction.Answer, error) {
	answer, err := w.Strategy.Plan(ctx, view)
	return compaction.Answer{Plans: answer.Plans}, err
}

func TestNothingIsSplitForAStrategyWithoutRanks(t *testing.T) {
	o := ordered{fixture: newFixture(t, map[string]compaction.Strategy{lcs.Class: wrapper{}}, lcs.Class, "")}
	o.create("sstable_size_in_mb=1")
	o.fill(0, shuffled(3000))
	o.wantNoRefusals()
	o.rows = 3000
	o.wantRows(3000)
}

func TestADamagedFileLeavesTheRestOfItsLevelAlone(t *testing.T) {
	o := newOrdered(t, "sstable_size_in_mb=1")
	o.fill(0, ascending(2000))
	damaged := o.table.Metrics().Files[1]
	o.must(o.db.Close())
	file, err := o.fs.OpenReadWrite("db/tables/" + damaged.Name)
	o.must(err)
	_, err = file.WriteAt(make([]byte, damaged.Bytes), 0)
	o.must(errors.Join(err, file.Close()))

	o.open(nil)
	o.table, err = o.db.Table("k.ordered")
	o.must(err)
	o.fill(0, ascending(3000)[2000:])
	for _, f := range o.table.Metrics().Files {
		if f.Level != 1 {
			t.Errorf("file %d is in level %d", f.ID, f.Level)
		}
	}
}

// hasty asks for ranks, and plans nonsense until files that share a token have them.
type hasty struct{ lcs.Strategy }

func (hasty) Plan(_ context.Context, view compaction.View) (compaction.Answer, error) {
	answer := compaction.Answer{Ranks: true}
	if files := view.SSTables; len(files) > 1 && files[0].Meets(files[1]) {
		answer.Plans = []compaction.Plan{{}}
	}
	return answer, nil
}

func TestAnAnswerThatLackedRanksIsNotHeldAgainstAStrategy(t *testing.T) {
	o := ordered{fixture: newFixture(t, map[string]compaction.Strategy{"Hasty": hasty{}}, lcs.Class, "")}
	o.create("")
	o.use(stcs.Class, "")
	o.fill(0, ascending(1000))
	o.use("Hasty", "")
	o.wait(time.Minute)
	o.wantNoRefusals()
}
