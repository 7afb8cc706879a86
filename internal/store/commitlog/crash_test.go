package commitlog_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/vfs"
)

var seeds = flag.Uint64("seeds", 40, "how many random histories to crash")

// A history uses a log as the engine does, over several lives. Before each file
// operation it checks what a crash would leave, and may inject a fault.
type history struct {
	t      *testing.T
	random *rand.Rand
	mem    *vfs.Mem
	images []image // of this life

	from    commitlog.Position // what the manifest would hold
	records []entry            // appended in from's segment and later ones
	durable int                // how many of them must survive
	tainted bool               // a failed sync has left the cache ahead of the disk
}

type entry struct {
	end    commitlog.Position
	record string
}

type image struct {
	mem  *vfs.Mem
	from commitlog.Position
}

func TestCrashAtEveryOperation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			h := &history{t: t, random: rand.New(rand.NewPCG(seed, 0)), mem: vfs.NewMem()}
			for range 6 {
				h.live(seed%2 == 1)
				if len(h.images) > 0 && h.random.IntN(3) > 0 { // or else the process was only killed
					// Early images are of a crash during recovery.
					image := h.images[h.random.IntN(1+h.random.IntN(len(h.images)))]
					h.mem, h.from, h.durable, h.tainted = image.mem, image.from, 0, false
					h.records, _ = h.replay(h.mem)
				}
			}
		})
	}
}

func (h *history) replay(fsys vfs.FS) (got []entry, next commitlog.Position) {
	next, err := commitlog.Replay(fsys, dir, h.from, commitlog.ReplayOptions{}, func(end commitlog.Position, record []byte) error {
		got = append(got, entry{end, string(record)})
		return nil
	})
	check(h.t, err)
	return got, next
}

func (h *history) verify(fsys vfs.FS) ([]entry, commitlog.Position) {
	got, next := h.replay(fsys)
	if len(got) < h.durable || len(got) > len(h.records) || !slices.Equal(got, h.records[:len(got)]) {
		h.t.Fatalf("replayed %v\nwant at least %d of %v", got, h.durable, h.records)
	}
	return got, next
}

func (h *history) hook(faults bool) faultfs.Hook {
	return func(op faultfs.Op) error {
		if !op.Kind.Mutates() {
			return nil
		}
		h.verify(h.mem.Crash())
		for range 2 {
			mem := h.mem.CrashRandomly(h.random.Uint64())
			h.verify(mem)
			h.images = append(h.images, image{mem, h.from})
		}
		if !faults || h.random.IntN(25) > 0 {
			return nil
		}
		h.tainted = h.tainted || op.Kind == faultfs.Sync
		err := faultfs.ErrInjected
		return []error{err, faultfs.Landed(err), faultfs.Short(err), faultfs.Lost(err)}[h.random.IntN(4)]
	}
}

func (h *history) live(faults bool) {
	h.images = nil
	var next commitlog.Position
	h.records, next = h.verify(h.mem)
	log, err := commitlog.Open(faultfs.New(h.mem, h.hook(faults)), dir, next, commitlog.Options{SegmentSize: 100 << h.random.IntN(4)})
	if err != nil {
		wantErr(h.t, err, faultfs.ErrInjected)
		return
	}
	if !h.tainted {
		h.durable = len(h.records)
	}
	_ = h.hook(false)(faultfs.Op{Kind: faultfs.Write}) // a crash while the engine flushes
	h.advance(log)
	h.tainted = false

	for range h.random.IntN(80) {
		switch n := h.random.IntN(20); {
		case n < 13:
			record := fmt.Sprint(h.random.Uint32(), strings.Repeat("x", h.random.IntN(60)))
			if before, end := log.End(), log.Append([]byte(record)); end > before {
				h.records = append(h.records, entry{end, record})
			}
		case n < 18:
			h.acknowledge(log.Sync(h.t.Context(), log.End()))
		case n < 19:
			log.Roll()
		case h.acknowledge(log.Sync(h.t.Context(), log.End())):
			h.advance(log)
		}
	}
	if h.random.IntN(2) == 0 {
		h.acknowledge(log.Close())
	}
}

func (h *history) acknowledge(err error) bool {
	if err != nil {
		wantErr(h.t, err, faultfs.ErrInjected)
		return false
	}
	h.durable = len(h.records)
	return true
}

// advance moves the replay's start to the log's end, as after a flush.
func (h *history) advance(log *commitlog.Log) {
	h.from = log.End()
	h.records = slices.DeleteFunc(h.records, func(e entry) bool { return e.end.Segment() < h.from.Segment() })
	h.durable = len(h.records)
	h.acknowledge(log.Release(h.from))
}
