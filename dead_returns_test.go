package ebb_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/vfs"
)

// staysEmpty requires that no kind of later work brings a row back.
func (t rigTable) staysEmpty() {
	t.Helper()
	for _, work := range []func(){t.idle, t.crash, t.compact, t.purge, t.crash} {
		t.has()
		work()
	}
	t.has()
}

func TestTombstoneOutlastsAnOlderRowInAMemtable(t *testing.T) {
	for _, state := range []string{"active", "being flushed"} {
		t.Run(state, func(t *testing.T) {
			r := newRig(t)
			tb := r.create("t")
			r.must(tb.write(func(b *ebb.Batch, table *ebb.Table) { b.Delete(table, colP.Is(1)).Timestamp(200) }))
			tb.flush()
			tb.insertAt(1, 1, "late", 100)
			r.wait(time.Minute)
			finishFlush := func() {}
			if state == "being flushed" {
				reached, resume := r.pauseNextFile()
				join := r.spawn(func() error { return r.db.Flush(r.Context()) })
				<-reached
				finishFlush = func() { resume(); join() }
			}
			r.must(r.step(purgeWorker))
			tb.has()
			r.merge(tb.files()...)
			tb.has()
			finishFlush()
			tb.staysEmpty()
		})
	}
}

func TestLogKeptForAnotherTableReplaysNoDeletedRow(t *testing.T) {
	r := newRig(t, ebb.WithLogLimit(64<<10))
	tb, other := r.create("t"), r.create("other")
	other.insert(1, 1, "kept")
	tb.insert(1, 1, "<doomed>")
	tb.flush()
	tb.insert(1, 1, filler("rolls the log", 9<<10))
	tb.delete(1, 1)
	tb.flush()
	r.wait(time.Minute)
	tb.compact()
	if path := r.onDisk("<doomed>"); len(tb.files())+len(other.files()) > 0 || filepath.Ext(path) != ".log" {
		t.Fatalf("only the log should have data, but the row is in %s", path)
	}
	r.crash()
	tb.staysEmpty()
	other.has("1/1=kept")
}

func TestCrashAtEachStepOfACompactionKeepsARowDeleted(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insert(1, 1, "doomed")
	tb.insert(2, 1, "kept")
	tb.flush()
	tb.delete(1, 1)
	tb.flush()
	r.wait(time.Minute)
	var images []*vfs.Mem
	r.fs.SetHook(func(faultfs.Op) error {
		images = append(images, r.mem.Crash())
		for seed := range uint64(8) {
			images = append(images, r.mem.CrashRandomly(seed))
		}
		return nil
	})
	tb.compact()
	r.fs.SetHook(nil)
	for _, image := range append(images, r.mem.Crash()) {
		r.abandon()
		r.open(image)
		r.noStrays()
		tb.has("2/1=kept")
		tb.purge()
		tb.has("2/1=kept")
	}
}

func TestMergeIntoTheLastLevelKeepsATombstoneThatAnotherFileNeeds(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insert(1, 1, "doomed")
	tb.flush()
	tb.delete(1, 1)
	b := tb.flush()
	tb.insert(2, 1, "other")
	c := tb.flush()
	r.wait(time.Minute)
	r.must(r.run(compactWorker, compaction.Plan{Inputs: []uint64{b, c}, Level: compaction.MaxLevel}))
	tb.has("2/1=other")
	r.crash()
	tb.has("2/1=other")
}

func TestTombstoneOutlastsAFileThatIsBeingRewritten(t *testing.T) {
	for _, job := range []string{"compaction", "purge"} {
		t.Run(job, func(t *testing.T) {
			r := newRig(t)
			tb := r.create("t", ebb.PurgeWithin(time.Hour))
			tb.insert(1, 1, "doomed")
			tb.insertTTL(1, 2, "expires", time.Second)
			file := tb.flush()
			r.wait(time.Hour)
			reached, resume := r.pauseNextFile()
			join := r.spawn(func() error {
				if job == "purge" {
					return r.step(purgeWorker)
				}
				return r.run(compactWorker, compaction.Plan{Inputs: []uint64{file}})
			})
			<-reached
			tb.delete(1, 1)
			tombstone := tb.flush()
			r.wait(time.Minute)
			r.merge(tombstone)
			resume()
			join()
			tb.has()
			r.merge(tb.files()[len(tb.files())-1])
			tb.staysEmpty()
		})
	}
}

// fillUntilStalled inserts into partition 0 until a write gives up, and returns the rows and its error.
func (t rigTable) fillUntilStalled(from int) (next int, err error) {
	for next = from; next < from+10_000; next++ {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		b := t.db.NewBatch()
		b.Insert(t.handle(), rigRow(0, next, strings.Repeat("x", 1000))...)
		err = b.Commit(ctx)
		if cancel(); err != nil {
			return next, err
		}
	}
	t.Fatal("writes never stalled")
	return 0, nil
}

func TestInsertThatTimedOutNeverAppears(t *testing.T) {
	withRunningRig(t, func(r *rig) {
		tb := r.create("t")
		_, resume := r.pauseNextFile()
		refused, err := tb.fillUntilStalled(0)
		r.refuses(err, context.DeadlineExceeded)
		resume()
		r.idle()
		tb.counts(refused)
		tb.delete(0, refused)
		tb.flush()
		time.Sleep(time.Minute)
		tb.compact()
		r.crash()
		tb.counts(refused)
	}, ebb.WithMemtableBudget(256<<10))
}

func TestTruncateHidesEarlierWritesWhateverTheirTimestamps(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insertAt(1, 1, "before", 200)
	r.must(tb.handle().Truncate(r.Context()))
	r.must(tb.handle().Truncate(r.Context()))
	tb.insertAt(1, 2, "after", 100)
	r.crash()
	tb.has("1/2=after")
}

func TestColumnAddedAgainShowsNoOldValue(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insert(1, 1, "old")
	tb.flush()
	tb.insertAt(1, 2, "old", r.now().Add(time.Hour).UnixMicro())
	r.must(tb.handle().DropColumns(r.Context(), colV))
	r.must(tb.handle().Alter(r.Context(), ebb.Columns(colV)))
	tb.insert(1, 3, "new")
	for _, work := range []func(){func() {}, r.crash, tb.compact} {
		work()
		tb.has("1/1=", "1/2=", "1/3=new")
	}
}
