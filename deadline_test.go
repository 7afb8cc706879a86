package ebb_test

import (
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compaction"
)

// hiddenThenExpiring writes a value that is deleted at once and expires at 720 s. It returns at
// 690 s, with the value's file and another that has a fresh tombstone.
func hiddenThenExpiring(t *testing.T) (tb rigTable, files []uint64) {
	tb = newRig(t).create("t", ebb.Grace(700*time.Second), ebb.PurgeWithin(1000*time.Second))
	tb.insertTTL(1, 1, "secret", 720*time.Second)
	files = append(files, tb.flush())
	tb.delete(1, 1)
	tb.flush()
	tb.pass(690*time.Second, 10*time.Second)
	tb.delete(2, 1)
	return tb, append(files, tb.flush())
}

func TestValueThatIsDeletedAndThenExpiresGoesByTheEarlierDeadline(t *testing.T) {
	tb, files := hiddenThenExpiring(t)
	tb.merge(files...)
	tb.pass(40*time.Second, 10*time.Second)
	tb.onDisk("secret")
	tb.pass(260*time.Second, 10*time.Second)
	tb.gone("secret")
}

func TestLatenessRunsFromTheEarliestDeath(t *testing.T) {
	tb, files := hiddenThenExpiring(t)
	tb.merge(files...)
	tb.pass(39*time.Second, 10*time.Second) // the tombstone goes
	tb.wait(300 * time.Second)
	tb.onDisk("secret")
	if late := tb.metrics().PurgeLateness; late != 30*time.Second {
		t.Fatalf("the purge is late by %v", late)
	}
}

func TestDeadlineHoldsIfTheTombstoneGoesDuringAMergeOfItsValue(t *testing.T) {
	tb, files := hiddenThenExpiring(t)
	reached, resume := tb.pauseNextFile()
	join := tb.spawn(func() error { return tb.run(compactWorker, compaction.Plan{Inputs: files}) })
	<-reached
	tb.wait(39 * time.Second)
	tb.must(tb.step(purgeWorker))
	if dropped := tb.metrics().FilesDroppedUnread; dropped != 1 {
		t.Fatalf("%d files were dropped", dropped)
	}
	resume()
	join()
	tb.pass(270*time.Second, 10*time.Second)
	tb.gone("secret")
}

func TestDeadlineHoldsIfTheValueExpiresBeforeItsTombstoneIsFlushed(t *testing.T) {
	tb := newRig(t).create("t", ebb.Grace(0), ebb.PurgeWithin(1000*time.Second))
	tb.insertTTL(1, 1, "secret", 600*time.Second)
	tb.insertTTL(1, 2, "outlasts it", 700*time.Second)
	tb.flush()
	tb.delete(1, 1)
	deadline := tb.now().Add(1000 * time.Second)
	tb.wait(700 * time.Second)
	tb.flush()
	if got := tb.metrics().Files[0].Deadline; !got.Equal(deadline) {
		t.Fatalf("the deadline is %v, want %v", got, deadline)
	}
	tb.pass(300*time.Second, 50*time.Second)
	tb.gone("secret")
}

func TestLatenessCountsWhatOnlyASnapshotKeepsOnDisk(t *testing.T) {
	for name, remove := range map[string]func(rigTable){
		"delete":   func(tb rigTable) { tb.delete(1, 1) },
		"truncate": func(tb rigTable) { tb.must(tb.handle().Truncate(tb.Context())) },
	} {
		t.Run(name, func(t *testing.T) {
			tb := newRig(t).create("t", ebb.PurgeWithin(time.Hour))
			tb.insert(1, 1, "secret")
			tb.flush()
			snapshot, err := tb.db.Snapshot()
			tb.must(err)
			tb.compact()
			remove(tb)
			tb.pass(70*time.Minute, 10*time.Minute)
			tb.onDisk("secret")
			if late := tb.metrics().PurgeLateness; late != 10*time.Minute {
				t.Fatalf("the purge is late by %v", late)
			}
			snapshot.Close()
			tb.idle()
			tb.gone("secret")
		})
	}
}

func TestLatenessCountsAReplacedFileUntilItIsDeleted(t *testing.T) {
	tb := newRig(t).create("t", ebb.PurgeWithin(time.Hour))
	tb.insert(1, 1, "secret")
	tb.flush()
	tb.delete(1, 1)
	tb.flush()
	tb.merge(1, 2)
	tb.wait(70 * time.Minute)
	tb.onDisk("secret")
	if m := tb.metrics(); m.PurgeLateness < 10*time.Minute || m.PinnedBytes != 0 {
		t.Fatalf("the purge is late by %v, with %d bytes pinned", m.PurgeLateness, m.PinnedBytes)
	}
	tb.idle()
	tb.gone("secret")
	if late := tb.metrics().PurgeLateness; late != 0 {
		t.Fatalf("the purge is still late by %v", late)
	}
}

func TestShorterDeadlineAppliesToAFileWhosePurgeWasPutOff(t *testing.T) {
	tb := newRig(t).create("t", ebb.PurgeWithin(16*time.Hour))
	tb.insertTTL(1, 2, "secret", 13*time.Hour+time.Minute)
	tb.insert(1, 3, "lives")
	tb.delete(1, 1)
	tb.flush()
	// A late write in the memtable keeps the tombstone, so the rewrite leaves it and is put off.
	tb.wait(13 * time.Hour)
	tb.insertAt(1, 4, "late", 1)
	tb.idle()
	if purges := tb.metrics().Purges; purges != 1 {
		t.Fatalf("%d purges", purges)
	}
	tb.must(tb.handle().Alter(tb.Context(), ebb.PurgeWithin(time.Minute)))
	tb.pass(2*time.Minute, 5*time.Second)
	tb.gone("secret")
}
