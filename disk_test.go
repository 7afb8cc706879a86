package ebb_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
)

func TestMajorCompactionOnATightDiskWorksInPiecesOrDeclines(t *testing.T) {
	const files, rows = 13, 250 // 65% of the disk
	for _, class := range rigStrategies {
		t.Run(class, func(t *testing.T) {
			r := newRig(t, ebb.WithLogLimit(512<<10))
			r.mem.SetCapacity(5000 << 10)
			tb := r.create("t", ebb.Compaction(class, nil))
			fill := func(c int) {
				tb.bulk(rows, func(b *ebb.Batch, table *ebb.Table, p int) { b.Insert(table, rigRow(p, c, filler("v", 1<<10))...) })
				tb.flush()
			}
			for c := range files {
				fill(c)
			}
			before := tb.files()
			if err := tb.handle().Compact(r.Context()); err != nil {
				r.refuses(err, ebb.ErrNoSpace, "major compaction", "ks.t")
			} else if after := tb.files(); len(after) >= len(before) {
				t.Fatalf("the compaction neither worked nor declined: %d became %d", before, after)
			}
			fill(files)
			r.idle()
			r.noStrays()
			tb.counts((files + 1) * rows)
		})
	}
}

// fillDisk inserts into partition 0 until the disk is full, and returns how many rows it took.
func (t rigTable) fillDisk() int {
	t.Helper()
	t.mem.SetCapacity(t.mem.Used() + 300<<10)
	n, err := t.fillUntilStalled(0)
	t.refuses(err, ebb.ErrNoSpace)
	return n
}

func TestFullDiskStopsOnlyWritesAndOnlyWhileItIsFull(t *testing.T) {
	for name, budget := range map[string]int64{"in the log": 64 << 20, "in a flush": 128 << 10} {
		t.Run(name, func(t *testing.T) {
			withRunningRig(t, func(r *rig) {
				tb := r.create("t")
				acknowledged := tb.fillDisk()
				hasAll := func() {
					r.Helper()
					rows, err := tb.read(tb.handle().Partition(colP.Is(0), colC.Below(int32(acknowledged))))
					if len(rows) != acknowledged || acknowledged == 0 {
						r.Fatalf("read %d of %d rows: %v", len(rows), acknowledged, err)
					}
				}
				time.Sleep(time.Minute)
				hasAll()
				r.mem.SetCapacity(1 << 30)
				time.Sleep(5 * time.Second)
				tb.insert(1, 1, "resumed")
				r.must(r.db.Metrics().BackgroundError)
				for _, restart := range []func(){r.crash, func() { r.reopen() }} {
					restart()
					hasAll()
					if rows, err := tb.read(tb.handle().Partition(colP.Is(1))); len(rows) != 1 {
						r.Fatalf("the later write is lost: %v", err)
					}
				}
			}, ebb.WithMemtableBudget(budget))
		})
	}
}

// The log is written behind such commits, so it meets the full disk after they have returned.
func TestFullDiskLosesNoUnsyncedWrite(t *testing.T) {
	for _, budget := range []int64{64 << 20, 2 << 20} {
		withRunningRig(t, func(r *rig) {
			tb, b, acknowledged := r.create("t"), r.db.NewBatch(), 0
			r.mem.SetCapacity(3 << 20)
			for ; acknowledged < 1000; acknowledged++ {
				b.Insert(tb.handle(), rigRow(0, acknowledged, filler("v", 10<<10))...)
				if err := b.CommitNoSync(r.Context()); err != nil {
					r.refuses(err, ebb.ErrNoSpace)
					break
				}
			}
			time.Sleep(time.Minute)
			r.refuses(r.db.Metrics().BackgroundError, ebb.ErrNoSpace)
			r.mem.SetCapacity(1 << 30)
			time.Sleep(5 * time.Second)
			r.must(r.db.Metrics().BackgroundError)
			r.noStrays()
			r.crash()
			rows, err := tb.read(tb.handle().Partition(colP.Is(0), colC.Below(int32(acknowledged))))
			if len(rows) != acknowledged || acknowledged == 1000 {
				r.Fatalf("read %d of %d rows: %v", len(rows), acknowledged, err)
			}
		}, ebb.WithMemtableBudget(budget))
	}
}

func TestExpiryFreesAFullDisk(t *testing.T) {
	withRunningRig(t, func(r *rig) {
		expiring, tb := r.create("expiring", ebb.DefaultTTL(time.Minute)), r.create("t")
		expiring.insert(1, 1, filler("v", 1<<20))
		r.must(r.db.Purge(r.Context()))
		acknowledged := tb.fillDisk()
		time.Sleep(time.Minute + 5*time.Second)
		tb.insert(0, acknowledged, "resumed")
		r.crash()
		tb.counts(acknowledged + 1)
	})
}

func TestFailedManifestSyncDeletesNoFile(t *testing.T) {
	faults := map[string]error{"landed": faultfs.Landed(faultfs.ErrInjected), "lost": faultfs.Lost(faultfs.ErrInjected)}
	for name, fault := range faults {
		for _, nth := range []int{1, 2} { // a commit syncs its record, then its length
			for _, then := range []string{"crash", "flush"} {
				t.Run(fmt.Sprint(name, nth, then), func(t *testing.T) {
					r := newRig(t)
					tb := r.create("t")
					tb.insert(1, 1, "a")
					tb.flush()
					tb.insert(2, 1, "b")
					tb.flush()
					syncs := 0
					r.fs.SetHook(func(op faultfs.Op) error {
						if op.Kind == faultfs.Sync && strings.Contains(op.Path, "MANIFEST") {
							if syncs++; syncs >= nth {
								return fault
							}
						}
						return nil
					})
					r.refuses(tb.handle().Compact(r.Context()), faultfs.ErrInjected)
					r.refuses(r.db.WaitIdle(r.Context()), faultfs.ErrInjected)
					r.fs.SetHook(nil)
					if tb.insert(3, 1, "c"); then == "flush" {
						tb.flush()
						r.noStrays()
					}
					r.must(r.mem.SyncDir(rigDir + "/tables")) // or the crash would undo a deletion
					r.crash()
					tb.has("1/1=a", "2/1=b", "3/1=c")
					r.noStrays()
				})
			}
		}
	}
}

func TestFailedLogSyncRefusesLaterWrites(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insert(1, 1, "A")
	r.fs.SetHook(func(op faultfs.Op) error {
		if op.Kind == faultfs.Sync && touchesLog(op) {
			return faultfs.Lost(faultfs.ErrInjected)
		}
		return nil
	})
	r.refuses(tb.tryInsert(1, 2, "B"), faultfs.ErrInjected, "may or may not")
	r.fs.SetHook(nil)
	r.refuses(tb.tryInsert(1, 3, "C"), faultfs.ErrInjected, "takes no")
	r.crash()
	tb.has("1/1=A")
	tb.insert(1, 3, "C")
}

func TestFlushBacksOffWhileFilesCannotBeCreated(t *testing.T) {
	for _, then := range []string{"heal", "close"} {
		t.Run(then, func(t *testing.T) {
			withRunningRig(t, func(r *rig) {
				tb := r.create("t")
				var tries atomic.Int64
				r.fs.SetHook(func(op faultfs.Op) error {
					if op.Kind == faultfs.Create && touchesTables(op) {
						tries.Add(1)
						return faultfs.ErrInjected
					}
					return nil
				})
				rows, err := tb.fillUntilStalled(0)
				r.refuses(err, ebb.ErrStalled, faultfs.ErrInjected.Error())
				time.Sleep(time.Minute)
				r.refuses(r.db.Metrics().BackgroundError, faultfs.ErrInjected, "ks.t")
				if n := tries.Load(); n < 5 || n > 100 || r.logged.count("level=ERROR") == 0 {
					r.Fatalf("%d tries in a minute, and %d logged", n, r.logged.count("level=ERROR"))
				}
				if then == "close" {
					r.refuses(r.db.Close(), faultfs.ErrInjected)
					r.open(r.mem)
				}
				r.fs.SetHook(nil)
				time.Sleep(5 * time.Second)
				if m := r.db.Metrics(); m.BackgroundError != nil || m.Tables[0].Flushes == 0 {
					r.Fatalf("%d flushes, and then %v", m.Tables[0].Flushes, m.BackgroundError)
				}
				tb.counts(rows)
			}, ebb.WithMemtableBudget(256<<10))
		})
	}
}

func TestFileThatCannotBeDeletedFailsNoWrite(t *testing.T) {
	withRunningRig(t, func(r *rig) {
		tb := r.create("t")
		tb.insert(1, 1, "a")
		tb.flush()
		r.fs.SetHook(func(op faultfs.Op) error {
			if op.Kind == faultfs.Remove && touchesTables(op) {
				return faultfs.ErrInjected
			}
			return nil
		})
		r.refuses(tb.handle().Compact(r.Context()), faultfs.ErrInjected)
		for c := range 100 {
			tb.insert(2, c, filler("v", 10<<10))
		}
		r.fs.SetHook(nil)
		time.Sleep(5 * time.Second)
		r.noStrays()
	}, ebb.WithMemtableBudget(128<<10))
}

func TestManyFilesStayWithinTheBudgetOfOpenOnes(t *testing.T) {
	const budget = 64
	files, r := max(scaled(500), 2*budget), newRig(t, ebb.WithOpenFiles(budget), ebb.WithCacheSize(0))
	tb := r.create("t")
	for c := range files {
		tb.insert(c%7, c, "v")
		tb.flush()
	}
	r.reopen()
	opens, failAt, most := 0, 0, 0
	r.fs.SetHook(func(op faultfs.Op) error {
		if most = max(most, r.mem.OpenFiles()); op.Kind == faultfs.Open && touchesTables(op) {
			if opens++; opens == failAt {
				return faultfs.ErrInjected
			}
		}
		return nil
	})
	failAt = files / 2
	_, err := tb.read(tb.handle().Scan())
	r.refuses(err, faultfs.ErrInjected)
	tb.counts(files)
	failAt = opens + files/2
	r.refuses(tb.handle().Compact(r.Context()), faultfs.ErrInjected)
	tb.compact()
	tb.counts(files)
	if r.noStrays(); most > budget || len(tb.files()) != 1 {
		t.Fatalf("%d files were open at once, and %d are left", most, len(tb.files()))
	}
}

func TestTornLogTailOpensWithEveryWholeRecord(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insert(1, 1, "first")
	tb.insert(1, 2, "second")
	whole := r.imageOf(r.mem.Crash(), rigDir)
	tb.insert(1, 3, "<last>")
	segment, image := r.onDisk("<last>"), r.imageOf(r.powerCut(), rigDir)
	data := image[segment]
	for size := len(whole[segment]); size < len(data); size++ {
		image[segment] = data[:size]
		r.open(r.restore(image))
		tb.has("1/1=first", "1/2=second")
		tb.insert(1, 4, "later")
		r.crash()
		tb.has("1/1=first", "1/2=second", "1/4=later")
		r.abandon()
	}

	whole[strings.Replace(segment, "1.log", "2.log", 1)] = nil
	r.open(r.restore(whole))
	tb.has("1/1=first", "1/2=second")
}

func TestDamagedSyncedRecordIsSkippedOnlyOnRequest(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insert(1, 1, "first")
	tb.insert(1, 2, "<second>")
	tb.insert(1, 3, "third")
	r.mem = r.powerCut()
	segment := r.flip("<second>")
	before := r.image()
	err := r.tryOpen(r.mem)
	r.refuses(err, ebb.ErrCorrupt, segment, "at offset")
	if errors.Is(err, ebb.ErrLocked) || !maps.EqualFunc(before, r.image(), bytes.Equal) {
		t.Fatal("the refused open changed the files")
	}
	r.open(r.mem, ebb.WithSkipLogDamage())
	tb.has("1/1=first", "1/3=third")
	if r.logged.count("skipped damage") != 1 {
		t.Fatal("the loss was not logged")
	}
	r.reopen()
	tb.has("1/1=first", "1/3=third")
}
