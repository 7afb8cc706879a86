package commitlog_test

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/vfs"
)

func TestAwaitEndsWhenTheLogStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := open(t, vfs.NewMem(), 0)
		result := make(chan error)
		go func() { result <- log.Await(t.Context(), log.End()+1) }()
		synctest.Wait()
		check(t, log.Close())
		wantErr(t, <-result, fault.ErrClosed)
	})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLargeRecordsTakeMemoryOnlyWhileTheyPass(t *testing.T) {
	const size, slack = 12 << 20, 1 << 20
	home := t.TempDir()
	before := liveHeap()
	log, err := commitlog.Open(vfs.OS(), home, 0, commitlog.Options{SegmentSize: size})
	check(t, err)
	for _, n := range []int{size, size, 1} {
		log.Append(make([]byte, n))
	}
	if grown := liveHeap() - before; grown > 3*size {
		t.Errorf("the buffer takes %d bytes for two records of %d", grown, size)
	}
	check(t, log.Sync(t.Context(), log.End()))
	if grown := liveHeap() - before; grown > slack {
		t.Errorf("the log keeps %d bytes once it is synced", grown)
	}
	_, err = commitlog.Replay(vfs.OS(), home, 0, commitlog.ReplayOptions{}, func(_ commitlog.Position, record []byte) error {
		if grown := liveHeap() - before; grown > int64(len(record))+slack {
			t.Errorf("a replay takes %d bytes for a record of %d", grown, len(record))
		}
		return nil
	})
	check(t, errors.Join(err, log.Close()))
}
