package ebb_test

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/schema"
)

func (r *rig) sstables() []string {
	names, err := r.mem.List(filepath.Join(rigDir, "tables"))
	r.must(err)
	return names
}

func (t rigTable) fileNames() (names []string) {
	for _, f := range t.metrics().Files {
		names = append(names, f.Name)
	}
	return names
}

func TestDiskHasJustTheFilesThatTheTableOrASnapshotHas(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	tb := r.create("t")
	type pinned struct {
		*ebb.Snapshot
		names []string
	}
	var snapshots []pinned
	for step := range 600 {
		switch n, files := random.IntN(10), tb.files(); {
		case n < 3 || len(files) < 2:
			tb.insert(0, step, "v")
			tb.flush()
		case n < 5:
			i := random.IntN(len(files) - 1)
			r.must(r.run(compactWorker, compaction.Plan{Inputs: files[i : i+2]}))
		case n < 7 || len(snapshots) == 0:
			s, err := r.db.Snapshot()
			r.must(err)
			snapshots = append(snapshots, pinned{s, tb.fileNames()})
		default:
			i := random.IntN(len(snapshots))
			snapshots[i].Close()
			snapshots = slices.Delete(snapshots, i, i+1)
		}
		r.idle()
		want := map[string]bool{}
		for _, s := range append(snapshots, pinned{names: tb.fileNames()}) {
			for _, name := range s.names {
				want[name] = true
			}
		}
		if got, want := r.sstables(), slices.Sorted(maps.Keys(want)); !slices.Equal(got, want) {
			t.Fatalf("after step %d the disk has %q, want %q", step, got, want)
		}
	}
}

func TestCloseDeletesADroppedTableThatASnapshotHolds(t *testing.T) {
	r := newRig(t)
	tb := r.create("t")
	tb.insert(0, 0, "v")
	tb.flush()
	s, err := r.db.Snapshot()
	r.must(err)
	defer s.Close()
	r.must(tb.handle().Drop(t.Context()))
	r.create("other")
	if r.must(r.db.Close()); len(r.sstables()) > 0 {
		t.Fatalf("%q are left", r.sstables())
	}
}

func TestLastOfManyQuickFlushesIsCompacted(t *testing.T) {
	withRunningRig(t, func(r *rig) {
		tb := r.create("t", ebb.Compaction("SizeTieredCompactionStrategy", map[string]string{"min_threshold": "120", "max_threshold": "120"}))
		for i := range 120 {
			tb.insert(0, i, "v")
			tb.flush()
		}
		if time.Sleep(time.Second); len(tb.files()) != 1 {
			r.Fatalf("there are %d files", len(tb.files()))
		}
	})
}

func TestSlowCompactionThatFailsIsTriedLessAndLess(t *testing.T) {
	withRunningRig(t, func(r *rig) {
		stcs := func(enabled string) ebb.TableOption {
			return ebb.Compaction("SizeTieredCompactionStrategy", map[string]string{"enabled": enabled})
		}
		tb := r.create("t", stcs("false"))
		for i := range 4 {
			tb.insert(0, i, "v")
			tb.flush()
		}
		var tries atomic.Int64
		r.fs.SetHook(func(op faultfs.Op) error {
			if op.Kind != faultfs.Create || !touchesTables(op) {
				return nil
			}
			tries.Add(1)
			time.Sleep(time.Second) // in which the other worker looks at the table, and finds nothing to do
			return faultfs.ErrInjected
		})
		r.must(tb.handle().Alter(r.Context(), stcs("true")))
		for i := range 600 {
			time.Sleep(time.Second / 2)
			r.must(tb.handle().Alter(r.Context(), ebb.Grace(time.Duration(i)*time.Hour))) // any change calls for a look
		}
		if tries.Load() < 2 || tries.Load() > 40 {
			r.Fatalf("it was tried %d times in five minutes", tries.Load())
		}
		r.fs.SetHook(nil)
		if time.Sleep(10 * time.Minute); len(tb.files()) != 1 || r.db.Metrics().BackgroundError != nil {
			r.Fatalf("there are %d files, and the error %v", len(tb.files()), r.db.Metrics().BackgroundError)
		}
	})
}

// slowCodec takes a second to leave a chunk as it is.
type slowCodec struct {
	compression.Codec
	busy atomic.Int32
}

func (c *slowCodec) Compress(dst, src []byte) ([]byte, error) {
	c.busy.Add(1)
	defer c.busy.Add(-1)
	time.Sleep(time.Second)
	return append(dst, src...), nil
}

func TestFailedFlushLeavesNoCodecRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var codec slowCodec
		r := newRig(t, ebb.WithCodecs(map[string]compression.Factory{
			"Slow": func(map[string]string) (compression.Codec, error) { return &codec, nil },
		}))
		tb := r.create("t", ebb.Configure(func(o *schema.Options) { o.Compression = schema.Compression{Class: "Slow", ChunkKB: 1} }))
		tb.bulk(1000, func(b *ebb.Batch, table *ebb.Table, i int) { b.Insert(table, rigRow(i, 0, filler("v", 1000))...) })
		r.fs.SetHook(func(op faultfs.Op) error {
			if op.Kind == faultfs.Create && touchesTables(op) {
				return faultfs.ErrInjected
			}
			return nil
		})
		r.refuses(tb.handle().Flush(t.Context()), faultfs.ErrInjected)
		if synctest.Wait(); codec.busy.Load() > 0 {
			t.Error("the flush has returned, and its codec runs on")
		}
		r.fs.SetHook(nil)
		tb.flush()
		tb.counts(1000)
	})
}
