package commitlog_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/vfs"
)

func TestRecordsOfEverySizeSurviveAReopen(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem, 1000)
	want := []string{"", "a", strings.Repeat("b", 9<<20), "", strings.Repeat("c", 952), "d"}
	var ends []commitlog.Position
	for _, r := range want {
		ends = append(ends, log.Append([]byte(r)))
		check(t, log.Spill())
	}
	check(t, log.Close())
	wantErr(t, commit(t, log, "late"), fault.ErrClosed)
	wantErr(t, log.Spill(), fault.ErrClosed)

	mem = mem.Crash()
	var got []commitlog.Position
	_, err := commitlog.Replay(mem, dir, 0, commitlog.ReplayOptions{}, func(end commitlog.Position, _ []byte) error {
		got = append(got, end)
		return nil
	})
	if err != nil || !slices.Equal(got, ends) || !slices.IsSorted(ends) {
		t.Fatalf("replayed %v, %v; appended %v", got, err, ends)
	}
	log = open(t, mem, 1000)
	if log.End() <= slices.Max(ends) {
		t.Fatalf("the log starts again at %v", log.End())
	}
	check(t, commit(t, log, "e"))
	wantRecords(t, mem.Crash(), append(want, "e")...)
}

func TestLimits(t *testing.T) {
	_, err := commitlog.Open(vfs.NewMem(), dir, 0, commitlog.Options{SegmentSize: 1 << 31})
	wantErr(t, err, fault.ErrInvalid)
	log := open(t, vfs.NewMem(), 0)
	wantErr(t, log.Sync(t.Context(), log.Append(make([]byte, commitlog.MaxRecordSize+1))), fault.ErrTooLarge)
}

func TestRollAndRelease(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem, 200)
	fill(t, log, 20)
	log.Roll()
	from := log.End()
	log.Roll()
	check(t, log.Sync(t.Context(), from))
	check(t, log.Release(from))
	after := mem.Crash()
	if names, _ := after.List(dir); len(names) != 1 || log.End() != from || log.Size() != segmentHeaderSize {
		t.Fatalf("left %v, of %d bytes, ending at %v", names, log.Size(), log.End())
	}
	if records, next, err := replay(after, from); len(records) > 0 || next != from || err != nil {
		t.Fatalf("replayed %q up to %v, %v", records, next, err)
	}

	log.Append([]byte("not yet durable"))
	log.Roll()
	check(t, log.Release(log.End()))
	check(t, log.Close())
	wantRecords(t, mem, "not yet durable")
}

func TestBulkAppendsAreWrittenOnceAndNeverSynced(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem, 1<<20)
	payload := make([]byte, 1000)
	for range 3000 {
		log.Append(payload)
		check(t, log.Spill())
		if buffered := log.Size() - mem.Used(); buffered > 300<<10 {
			t.Fatalf("%d bytes are buffered", buffered)
		}
	}
	if stats := log.Stats(); stats.Syncs != 0 || stats.BytesWritten != mem.Used() {
		t.Fatalf("%+v, with %d bytes stored", stats, mem.Used())
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, faultfs.New(mem, func(faultfs.Op) error {
		if mem.OpenFiles() > 5 {
			t.Errorf("%d files are open", mem.OpenFiles())
		}
		return nil
	}), 2000)
	for range 600 {
		log.Append(make([]byte, 1000))
		check(t, log.Spill())
	}
	check(t, log.Close())
	if records, _, err := replay(mem, 0); len(records) != 600 || err != nil || mem.OpenFiles() != 0 {
		t.Fatalf("replayed %d, %v, with %d files open", len(records), err, mem.OpenFiles())
	}
}

func TestWarmCommitsDoNotAllocate(t *testing.T) {
	log, err := commitlog.Open(vfs.OS(), t.TempDir(), 0, commitlog.Options{})
	check(t, err)
	payload, ctx := make([]byte, 100), t.Context()
	if n := testing.AllocsPerRun(20, func() { check(t, log.Sync(ctx, log.Append(payload))) }); n > 0 {
		t.Errorf("%v allocations per commit", n)
	}
	check(t, log.Close())
}

func TestASlowSyncHoldsUpOnlyThoseWhoNeedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		fsys := faultfs.New(mem, nil)
		log, err := commitlog.Open(fsys, dir, 0, commitlog.Options{Now: time.Now})
		check(t, err)
		fsys.SetHook(func(op faultfs.Op) error {
			if op.Kind == faultfs.Sync {
				time.Sleep(time.Minute)
			}
			return nil
		})
		var wg sync.WaitGroup
		for i := range 50 {
			wg.Go(func() {
				if err := commit(t, log, record(i)); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}

		start := time.Now()
		log.Append(make([]byte, 5<<20))
		check(t, log.Spill())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantErr(t, log.Sync(ctx, log.End()), context.DeadlineExceeded)
		if waited := time.Since(start); waited != time.Second || mem.Used() < 5<<20 {
			t.Fatalf("waited %v and wrote %d bytes", waited, mem.Used())
		}

		wg.Wait()
		if stats := log.Stats(); stats.Syncs != 2 || stats.SyncTime != 2*time.Minute {
			t.Fatalf("50 commits took %+v", stats)
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	const writers, each = 8, 300
	mem := vfs.NewMem()
	log := open(t, mem, 5000)
	var wg sync.WaitGroup
	var running atomic.Int32
	running.Store(writers)
	for w := range writers {
		wg.Go(func() {
			defer running.Add(-1)
			for i := range each {
				end := log.Append(fmt.Appendf(nil, "%d %d %*s", w, i, w*200, ""))
				err := log.Spill()
				if i%(w+1) == 0 {
					err = errors.Join(err, log.Sync(t.Context(), end))
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	var next [writers]int
	var from commitlog.Position
	for last := false; !last; {
		last = running.Load() == 0
		err := log.Sync(t.Context(), log.End())
		check(t, err)
		from, err = log.Read(from, func(_ commitlog.Position, record []byte) error {
			var w, i int
			if _, err := fmt.Sscan(string(record), &w, &i); err != nil || i != next[w] {
				return fmt.Errorf("%.20q is out of order", record)
			}
			next[w]++
			return nil
		})
		check(t, errors.Join(err, log.Release(from)))
	}
	wg.Wait()
	if slices.Min(next[:]) != each {
		t.Fatalf("read %v records", next)
	}
	check(t, log.Close())
}

func TestReadSeesOnlyDurableRecordsAndResumes(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem, 150)
	want, ends := fill(t, log, 10)
	log.Append(make([]byte, 300<<10))
	check(t, log.Spill())
	for i, from := range append([]commitlog.Position{0}, ends...) {
		var got []string
		next, err := log.Read(from, collect(&got))
		if err != nil || next != log.Synced() || !slices.Equal(got, want[i:]) {
			t.Fatalf("from %v: %q up to %v, %v", from, got, next, err)
		}
	}
	stop := errors.New("stop")
	next, err := log.Read(0, func(end commitlog.Position, _ []byte) error {
		if end == ends[1] {
			return stop
		}
		return nil
	})
	if !errors.Is(err, stop) || next != ends[0] {
		t.Fatalf("stopped at %v, %v", next, err)
	}

	check(t, log.Release(ends[9]))
	_, err = log.Read(ends[0], collect(new([]string)))
	wantErr(t, err, fault.ErrInvalid)
	flip(t, mem, segmentName(ends[9].Segment()), offset(ends[9])-1)
	_, err = log.Read(0, collect(new([]string)))
	wantCorruption(t, err, segmentName(ends[9].Segment()))
}

func TestWritesResumeWhenTheDiskHeals(t *testing.T) {
	for name, hook := range map[string]faultfs.Hook{
		"create":      failing(faultfs.Create, vfs.ErrNoSpace),
		"write":       failing(faultfs.Write, vfs.ErrNoSpace),
		"short write": failing(faultfs.Write, faultfs.Short(vfs.ErrNoSpace)),
	} {
		t.Run(name, func(t *testing.T) {
			mem := vfs.NewMem()
			fsys := faultfs.New(mem, nil)
			log := open(t, fsys, 0)
			check(t, commit(t, log, "a"))
			fsys.SetHook(hook)
			log.Append([]byte("b"))
			log.Roll()
			wantErr(t, commit(t, log, "c"), vfs.ErrNoSpace)
			wantErr(t, log.Spill(), vfs.ErrNoSpace)
			wantErr(t, log.Err(), vfs.ErrNoSpace)

			fsys.SetHook(nil)
			check(t, errors.Join(log.Spill(), log.Err(), commit(t, log, "d")))
			wantRecords(t, mem.Crash(), "a", "b", "c", "d")
		})
	}
}

func TestAFailedSyncIsPermanent(t *testing.T) {
	mem := vfs.NewMem()
	fsys := faultfs.New(mem, nil)
	log := open(t, fsys, 0)
	check(t, commit(t, log, "A"))
	fsys.SetHook(failing(faultfs.Sync, faultfs.Lost(faultfs.ErrInjected)))
	wantErr(t, commit(t, log, "B"), faultfs.ErrInjected)
	fsys.SetHook(nil)
	for _, err := range []error{commit(t, log, "C"), log.Spill(), log.Err(), log.Release(log.End()), log.Close()} {
		wantErr(t, err, faultfs.ErrInjected)
	}
	wantRecords(t, mem.Crash(), "A")

	// A reopen can still read B from the system's cache, so it must save it.
	check(t, open(t, mem, 0).Close())
	wantRecords(t, mem.Crash(), "A", "B")
}

func BenchmarkCommit(b *testing.B) {
	for _, writers := range []int{1, 4, 64} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			log := openOnDisk(b)
			var wg sync.WaitGroup
			var started atomic.Int64
			payload := make([]byte, 150)
			for range writers {
				wg.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if err := log.Sync(context.Background(), log.Append(payload)); err != nil {
							b.Error(err)
						}
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N)/float64(log.Stats().Syncs), "commits/sync")
		})
	}
}

func BenchmarkAppend(b *testing.B) {
	log, payload := openOnDisk(b), make([]byte, 60)
	for b.Loop() {
		log.Append(payload)
		if err := log.Spill(); err != nil {
			b.Fatal(err)
		}
	}
}

func openOnDisk(b *testing.B) *commitlog.Log {
	log, err := commitlog.Open(vfs.OS(), b.TempDir(), 0, commitlog.Options{})
	check(b, err)
	b.Cleanup(func() { check(b, log.Close()) })
	b.ReportAllocs()
	b.ResetTimer()
	return log
}
