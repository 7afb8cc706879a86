package ebb_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/internal/base/invariants"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/internal/work/schedule"
	"github.com/ebbdb/ebb/vfs"
)

func TestPlanCannotTakeAFileFromAPurge(t *testing.T) {
	r := newRig(t)
	tb := r.create("t", ebb.PurgeWithin(time.Minute))
	tb.insert(1, 1, "a")
	tb.insertTTL(1, 2, "expires", time.Second)
	tb.flush()
	tb.insert(2, 1, "b")
	tb.flush()
	r.wait(time.Minute)
	reached, resume := r.pauseNextFile()
	join := r.spawn(func() error { return r.step(purgeWorker) })
	<-reached
	r.refuses(r.run(compactWorker, compaction.Plan{Inputs: tb.files()}), errPlanNotRun)
	resume()
	join()
	m := tb.metrics()
	if m.StrategyRefusals != 1 || len(m.Files) != 2 || m.Files[0].Rows+m.Files[1].Rows != 2 {
		t.Fatalf("%d plans were refused, and the files are %+v", m.StrategyRefusals, m.Files)
	}
	tb.has("1/1=a", "2/1=b")
}

func TestWritesGoOnAfterACrashInAStall(t *testing.T) {
	limits := map[string]ebb.Option{
		"the memtables are full": ebb.WithMemtableBudget(256 << 10), "the commit log is full": ebb.WithLogLimit(256 << 10),
	}
	for reason, limit := range limits {
		for _, class := range []string{rigStrategies[0], "Scripted"} { // which plans nothing
			t.Run(reason+"/"+class, func(t *testing.T) {
				withRunningRig(t, func(r *rig) {
					tb := r.create("t", ebb.Compaction(class, nil))
					_, resume := r.pauseNextFile()
					rows, err := tb.fillUntilStalled(0)
					r.refuses(err, ebb.ErrStalled, reason)
					r.refuses(err, context.DeadlineExceeded)
					if r.logged.count("writes are waiting") == 0 || r.db.Metrics().StallTime == 0 {
						r.Fatal("the stall was not reported")
					}
					image := r.mem.Crash()
					resume()
					r.abandon()
					r.open(image)
					for c := range 500 {
						tb.insert(1, c, filler("v", 8<<10))
					}
					tb.counts(rows + 500)
				}, limit)
			})
		}
	}
}

func TestTruncatedTableDoesNotPinTheLog(t *testing.T) {
	const limit, size = 128 << 10, 2 << 10
	withRunningRig(t, func(r *rig) {
		quiet, busy := r.create("quiet"), r.create("busy")
		quiet.insert(1, 1, "once")
		r.must(quiet.handle().Truncate(r.Context()))
		for c := range 20 * limit / size {
			busy.insert(1, c, filler("v", size))
			if bytes := r.db.Metrics().LogBytes; bytes > limit+2*size {
				r.Fatalf("the log has %d bytes", bytes)
			}
		}
		image, replay := r.powerCut(), 0
		for _, data := range r.imageOf(image, rigDir+"/log") {
			replay += len(data)
		}
		if replay > limit+limit/8 { // the newest segment may be written ahead with zeros
			r.Fatalf("%d bytes are left to replay", replay)
		}
		r.open(image)
		quiet.has()
		busy.counts(20 * limit / size)
	}, ebb.WithLogLimit(limit))
}

func TestRarelyWrittenTableKeepsItsRowsAcrossLogRolls(t *testing.T) {
	const rounds = 30
	r := newRig(t, ebb.WithLogLimit(64<<10))
	busy, rare := r.create("busy"), r.create("rare")
	for round := range rounds {
		for c := range 70 {
			busy.insert(round, c, filler("v", 200))
		}
		rare.insert(round, 0, "v")
	}
	for _, restart := range []func(){r.crash, func() { r.reopen() }} {
		restart()
		busy.counts(70 * rounds)
		rare.counts(rounds)
	}
}

func TestWritersSlowDownForASlowDisk(t *testing.T) {
	const budget, writers, size = 4 << 20, 100, 64 << 10
	withRunningRig(t, func(r *rig) {
		tb, value, each := r.create("t"), filler("v", size), scaled(4)
		r.fs.SetHook(func(op faultfs.Op) error {
			if op.Kind == faultfs.Write && touchesTables(op) {
				time.Sleep(50 * time.Millisecond)
			}
			return nil
		})
		var wg sync.WaitGroup
		for p := range writers {
			wg.Go(func() {
				for c := range each {
					if err, used := tb.tryInsert(p, c, value), r.db.Metrics().MemtableBytes; err != nil || used > budget+budget/4 {
						r.Errorf("the memtables have %d bytes: %v", used, err)
					}
				}
			})
		}
		wg.Wait()
		if r.db.Metrics().Stalls == 0 {
			r.Fatal("no writer waited")
		}
		tb.counts(writers * each)
	}, ebb.WithMemtableBudget(budget))
}

func bytesAllocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestHugePartitionIsReadAndCompactedInPieces(t *testing.T) {
	// Files in memory would count as allocations.
	t.Chdir(t.TempDir())
	rows, r := scaled(1_000_000), newRig(t, ebb.WithFS(&schedule.Driver{FS: vfs.OS()}), ebb.WithCacheSize(1<<20))
	tb := r.create("t")
	for half := range 2 {
		tb.bulk(rows/2, func(b *ebb.Batch, table *ebb.Table, i int) {
			b.Insert(table, colP.Is(1), colC.Is(int32(2*i+half)), colV.Is("twenty bytes of text"))
		})
		tb.flush()
	}
	var position []byte
	for page, want := 0, int32(rows-1); page < 10; page++ {
		for row, err := range tb.handle().Partition(colP.Is(1)).Reverse().Resume(position).Limit(100).Rows(r.Context()) {
			if r.must(err); colC.Get(row) != want {
				t.Fatalf("read row %d, want %d", colC.Get(row), want)
			}
			position, want = row.Position(), want-1
		}
	}
	if m := tb.metrics(); m.CacheMisses == 0 || m.CacheMisses > 6 {
		t.Fatalf("ten pages read %d chunks", m.CacheMisses)
	}
	// Two collections empty the pools, so that the writer's buffers always count. They are most of it,
	// whatever the size of the partition.
	runtime.GC()
	runtime.GC()
	if bytes := bytesAllocatedBy(tb.compact); bytes > 14<<20 && !invariants.Enabled { // the assertions allocate
		t.Fatalf("compacting %d bytes allocated %d", tb.metrics().Bytes, bytes)
	}
	if files := tb.metrics().Files; len(files) != 1 || files[0].Rows != int64(rows) {
		t.Fatalf("the files are %+v", files)
	}
}

func TestUpdateWinsAfterTheClockIsSetBack(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insert(1, 1, "z") // which would win a tie
	r.wait(-24 * time.Hour)
	for _, value := range slices.Backward([]string{"a", "b", "c"}) {
		r.reopen()
		tb.insert(1, 1, value)
		r.crash()
		tb.has("1/1=" + value)
	}
}
