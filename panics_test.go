package ebb_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/schema"
)

// trap panics in the one callback that it is set for.
type trap struct {
	at atomic.Value
	slog.Handler
}

func (t *trap) spring(at string) {
	if t.at.Load() == at {
		panic("boom in " + at)
	}
}

func (t *trap) Enabled(context.Context, slog.Level) bool { return true }

func (t *trap) Handle(context.Context, slog.Record) error {
	t.spring("logger")
	return nil
}

func (t *trap) WithAttrs([]slog.Attr) slog.Handler { return t }

// Compress keeps nothing to itself, and forgets to append, which must do no harm.
func (t *trap) Compress(_, src []byte) ([]byte, error) {
	t.spring("compress")
	codec, _ := compression.New("LZ4Compressor", nil, nil)
	return codec.Compress(nil, src)
}

func (t *trap) Decompress(dst, src []byte) error {
	t.spring("decompress")
	codec, _ := compression.New("LZ4Compressor", nil, nil)
	return codec.Decompress(dst, src)
}

func (t *trap) options() []ebb.Option {
	return []ebb.Option{
		ebb.WithLogger(slog.New(t)),
		ebb.WithClock(func() time.Time { t.spring("clock"); return time.Now() }),
		ebb.WithCodecs(map[string]compression.Factory{
			"Trap": func(map[string]string) (compression.Codec, error) { t.spring("factory"); return t, nil },
		}),
	}
}

func (t *trap) hook(op faultfs.Op) error {
	if touchesTables(op) {
		t.spring("sstable " + string(op.Kind))
	} else if touchesLog(op) {
		t.spring("log " + string(op.Kind))
	}
	return nil
}

func withCodec(class string) ebb.TableOption {
	return ebb.Configure(func(o *schema.Options) { o.Compression = schema.Compression{Class: class, ChunkKB: 1} })
}

func (r *rig) shows(err error, words string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		r.Fatalf("got %v, want %q", err, words)
	}
}

func (t rigTable) insertMany(c int) {
	t.Helper()
	t.bulk(500, func(b *ebb.Batch, table *ebb.Table, p int) { b.Insert(table, rigRow(p, c, filler("v", 200))...) })
}

func TestPanicInACallbackIsAnErrorUntilItStops(t *testing.T) {
	for _, at := range []string{
		"compress", "decompress", "factory", "clock", "logger",
		"sstable create", "sstable write", "sstable sync", "sstable rename", "sstable read", "sstable remove",
	} {
		t.Run(at, func(t *testing.T) {
			var trap trap
			withRunningRig(t, func(r *rig) {
				r.fs.SetHook(trap.hook)
				tb := r.create("t", withCodec("Trap"), ebb.Compaction("SizeTieredCompactionStrategy", map[string]string{"min_threshold": "2"}))
				tb.insertMany(0)
				tb.flush()
				trap.at.Store(at)
				tb.insertMany(1)
				_ = tb.handle().Flush(r.Context()) // Some traps let it through, and catch the merge.
				time.Sleep(10 * time.Second)
				r.shows(r.db.Metrics().BackgroundError, "panicked: boom in "+at)
				r.shows(r.db.Metrics().LastPanic, "boom in "+at)

				trap.at.Store("")
				tb.insertMany(2)
				tb.flush()
				time.Sleep(time.Minute)
				r.must(r.db.Metrics().BackgroundError)
				r.noStrays()
				r.crash()
				if tb.counts(1500); len(tb.files()) != 1 {
					t.Errorf("%d files are left", len(tb.files()))
				}
			}, trap.options()...)
		})
	}
}

func TestPanicInTheSyncOfTheLogIsAFailedSync(t *testing.T) {
	var trap trap
	withRunningRig(t, func(r *rig) {
		tb := r.create("t")
		tb.insert(1, 1, "a")
		r.fs.SetHook(trap.hook)
		trap.at.Store("log sync")
		b := r.db.NewBatch()
		b.Insert(tb.handle(), rigRow(1, 1, "a")...)
		r.must(b.CommitNoSync(r.Context()))
		time.Sleep(2 * time.Second)
		r.shows(r.db.Metrics().BackgroundError, "boom in log sync")
		r.crash()
		tb.has("1/1=a")
	})
}

func TestTableWhoseCodecPanicsOpensAndCanBeAlteredOutOfIt(t *testing.T) {
	for _, at := range []string{"compress", "factory"} {
		var trap trap
		withRunningRig(t, func(r *rig) {
			tb := r.create("t", withCodec("Trap"))
			trap.at.Store(at)
			tb.insertMany(0)
			r.shows(tb.handle().Flush(r.Context()), "boom")
			r.shows(r.db.Metrics().BackgroundError, "boom")
			tb.insertMany(1)
			r.shows(r.db.Close(), "boom")

			r.open(r.mem, ebb.WithMemtableBudget(16<<10)) // The replay alone is over the budget.
			r.refuses(tb.tryInsert(0, 2, "v"), ebb.ErrStalled, "boom")
			tb.counts(1000)
			r.must(tb.handle().Alter(r.Context(), withCodec("LZ4Compressor")))
			tb.insert(0, 2, "v")
			r.must(errors.Join(r.db.Flush(r.Context()), r.db.Metrics().BackgroundError))
			r.reopen()
			tb.counts(1001)
		}, trap.options()...)
	}
}
