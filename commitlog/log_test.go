package commitlog_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ebbdb/ebb/commitlog"
	"github.com/ebbdb/ebb/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func open(t *testing.T, fsys vfs.FS) *commitlog.Log {
	t.Helper()
	log, err := commitlog.Open(t.Context(), "log", &commitlog.Options{FS: fsys, SegmentSize: 300})
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func add(t *testing.T, log *commitlog.Log, data string) commitlog.Record {
	t.Helper()
	position, err := log.Append([]byte(data))
	must(t, err)
	return commitlog.Record{Position: position, Data: []byte(data)}
}

func collect(seq iter.Seq2[commitlog.Record, error]) (all []commitlog.Record, _ error) {
	for record, err := range seq {
		if err != nil {
			return all, err
		}
		all = append(all, record)
	}
	return all, nil
}

func replay(t *testing.T, log *commitlog.Log, after commitlog.Position) []commitlog.Record {
	t.Helper()
	all, err := collect(log.Replay(t.Context(), after))
	must(t, err)
	return all
}

func same(a, b []commitlog.Record) bool {
	return slices.EqualFunc(a, b, func(x, y commitlog.Record) bool { return x.Position == y.Position && bytes.Equal(x.Data, y.Data) })
}

// crashingFS takes a picture of a crash at a random one of the steps that change a directory.
type crashingFS struct {
	*vfs.Mem
	random  *rand.Rand
	picture *vfs.Mem
}

func (c *crashingFS) SyncDir(dir string) error {
	if c.picture == nil && c.random.IntN(12) == 0 {
		c.picture = c.CrashRandomly(c.random.Uint64())
	}
	return c.Mem.SyncDir(dir)
}

func TestACrashLeavesAnUnbrokenRunWithAllThatWasSynced(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		mem := vfs.NewMem()
		var model []commitlog.Record // those after released
		var released commitlog.Position
		synced := 0
		for range 6 {
			fsys := &crashingFS{Mem: mem, random: random}
			log := open(t, fsys)
			got := replay(t, log, released)
			if len(got) < synced || len(got) > len(model) || !same(got, model[:len(got)]) {
				t.Fatalf("seed %d: %d records were synced of %v, and %v are left", seed, synced, model, got)
			}
			if all := replay(t, log, 0); len(all) < len(got) || !same(all[len(all)-len(got):], got) {
				t.Fatalf("seed %d: the whole log is %v, which does not end with %v", seed, all, got)
			}
			model = got
			synced = len(got)
			for steps := random.IntN(60); steps > 0 && fsys.picture == nil; steps-- {
				switch step := random.IntN(12); {
				case step == 0 && synced > 0:
					n := 1 + random.IntN(synced)
					released = model[n-1].Position
					model = model[n:]
					synced -= n
					must(t, log.Release(released))
				case step < 3:
					must(t, log.Sync(t.Context()))
					if !same(replay(t, log, released), model) {
						t.Fatalf("seed %d: a replay of the open log is not %v", seed, model)
					}
					if fsys.picture == nil {
						synced = len(model)
					}
				default:
					model = append(model, add(t, log, strings.Repeat(fmt.Sprint(steps), random.IntN(100))))
				}
			}
			mem = fsys.picture
			if mem == nil {
				mem = fsys.CrashRandomly(random.Uint64())
			}
		}
	}
}

// gatedFS counts the syncs of files, and can hold them up.
type gatedFS struct {
	vfs.FS
	before atomic.Pointer[func() error]
}

type gatedFile struct {
	vfs.File
	fs *gatedFS
}

func (g *gatedFS) Create(name string) (vfs.File, error) {
	f, err := g.FS.Create(name)
	return gatedFile{f, g}, err
}

func (f gatedFile) Sync() error {
	if before := f.fs.before.Load(); before != nil {
		if err := (*before)(); err != nil {
			return err
		}
	}
	return f.File.Sync()
}

func TestWritersShareSyncs(t *testing.T) {
	const writers = 20
	mem := vfs.NewMem()
	fsys := &gatedFS{FS: mem}
	log, err := commitlog.Open(t.Context(), "log", &commitlog.Options{FS: fsys})
	must(t, err)
	defer log.Close()
	var appended, done sync.WaitGroup
	var syncs atomic.Int64
	appended.Add(writers)
	fsys.before.Store(new(func() error {
		syncs.Add(1)
		appended.Wait()
		return nil
	}))
	for range writers {
		done.Go(func() {
			_, err := log.Append([]byte("x"))
			appended.Done()
			if err := errors.Join(err, log.Sync(t.Context())); err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()
	if kept := len(replay(t, open(t, mem.Crash()), 0)); kept != writers || syncs.Load() > 2 {
		t.Fatalf("%d syncs made %d records durable", syncs.Load(), kept)
	}
}

func TestReplayAndCloseRunBesideWriters(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem)
	add(t, log, "from an earlier run")
	must(t, log.Close())
	log = open(t, mem)
	var appended atomic.Int64
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 2000 {
				_, err := log.Append([]byte("a record"))
				if err == nil {
					appended.Add(1)
					err = log.Sync(t.Context())
				}
				if err != nil {
					wantError(t, err, commitlog.ErrClosed)
					return
				}
			}
		})
	}
	for last := []commitlog.Record(nil); len(last) < 300; {
		next := replay(t, log, 0)
		if len(next) < len(last) || !same(next[:len(last)], last) {
			t.Fatalf("a replay of %d records does not extend the last, of %d", len(next), len(last))
		}
		last = next
	}
	must(t, log.Close())
	writers.Wait()
	if kept := len(replay(t, open(t, mem.Crash()), 0)); kept != 1+int(appended.Load()) {
		t.Fatalf("Close kept %d records of %d", kept, 1+appended.Load())
	}
}

func TestReleaseFreesTheDiskEvenDuringAReplay(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem)
	first := add(t, log, "first")
	for range 100 {
		add(t, log, strings.Repeat("x", 100))
	}
	must(t, log.Close())
	log = open(t, mem)
	count := 0
	for record, err := range log.Replay(t.Context(), 0) {
		must(t, errors.Join(err, log.Release(record.Position)))
		count++
	}
	if count != 101 || mem.Used() > 400 || log.Size() != mem.Used() {
		t.Fatalf("after %d records the log has %d bytes, and says %d", count, mem.Used(), log.Size())
	}
	_, err := collect(log.Replay(t.Context(), first.Position))
	wantError(t, err, commitlog.ErrInvalid)
}

func TestAFullDiskRefusesAppendsAndLosesNothing(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem)
	mem.SetCapacity(1000)
	var accepted []commitlog.Record
	data := make([]byte, 10_000)
	for range 1000 {
		position, err := log.Append(data)
		if err != nil {
			wantError(t, err, vfs.ErrNoSpace)
			continue
		}
		accepted = append(accepted, commitlog.Record{Position: position, Data: data})
	}
	wantError(t, log.Sync(t.Context()), vfs.ErrNoSpace)
	mem.SetCapacity(1 << 30)
	accepted = append(accepted, add(t, log, "later"))
	must(t, log.Sync(t.Context()))
	if got := replay(t, open(t, mem.Crash()), 0); !same(got, accepted) || len(got) > 300 {
		t.Fatalf("%d records were accepted, and %d kept", len(accepted), len(got))
	}
}

func TestAFailedSyncStopsTheLogUntilItIsReopened(t *testing.T) {
	fsys := &gatedFS{FS: vfs.NewMem()}
	log := open(t, fsys)
	add(t, log, "doubtful")
	errDisk := errors.New("the disk failed")
	fsys.before.Store(new(func() error { return errDisk }))
	wantError(t, log.Sync(t.Context()), errDisk)
	fsys.before.Store(nil)
	_, err := log.Append(nil)
	wantError(t, err, errDisk)
	wantError(t, log.Close(), errDisk)
	log = open(t, fsys)
	add(t, log, "sound")
	must(t, log.Sync(t.Context()))
}

// panickingFS panics when it is to create a file, once it is broken.
type panickingFS struct {
	vfs.FS
	broken bool
}

func (p *panickingFS) Create(name string) (vfs.File, error) {
	if p.broken {
		panic("a bug")
	}
	return p.FS.Create(name)
}

func TestAPanicInTheFileSystemIsAnErrorAndLosesNothing(t *testing.T) {
	fsys := &panickingFS{FS: vfs.NewMem()}
	log, err := commitlog.Open(t.Context(), "log", &commitlog.Options{FS: fsys, SegmentSize: 1})
	must(t, err)
	want := []commitlog.Record{add(t, log, "one"), add(t, log, "two")}
	fsys.broken = true
	if err := log.Sync(t.Context()); err == nil {
		t.Error("the panic is no error")
	}
	fsys.broken = false
	must(t, log.Sync(t.Context()))
	if got := replay(t, log, 0); !same(got, want) {
		t.Errorf("the log has %v", got)
	}
	must(t, log.Close())
}

func TestDamageIsAnErrorUnlessItIsSkipped(t *testing.T) {
	for name, damage := range map[string]func(mem *vfs.Mem, path string) error{
		"a missing segment": func(mem *vfs.Mem, path string) error { return mem.Remove(path) },
		"a changed byte": func(mem *vfs.Mem, path string) error {
			f, err := mem.OpenReadWrite(path)
			must(t, err)
			_, err = f.WriteAt([]byte("?"), 100)
			return errors.Join(err, f.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			mem := vfs.NewMem()
			log := open(t, mem)
			var all []commitlog.Record
			for _, letter := range []string{"a", "b", "c"} {
				all = append(all, add(t, log, strings.Repeat(letter, 200)))
			}
			must(t, log.Close())
			must(t, damage(mem, filepath.Join("log", "0000000002.log")))
			_, err := commitlog.Open(t.Context(), "log", &commitlog.Options{FS: mem})
			wantError(t, err, commitlog.ErrCorrupt)

			var causes []error
			log, err = commitlog.Open(t.Context(), "log", &commitlog.Options{FS: mem, SkipDamage: func(cause error) { causes = append(causes, cause) }})
			must(t, err)
			if got := replay(t, log, 0); !same(got, slices.Delete(all, 1, 2)) || len(causes) != 1 {
				t.Fatalf("got %v, with the damage %v", got, causes)
			}
			// Once the damage is released, the log opens as usual.
			last := add(t, log, "d")
			must(t, errors.Join(log.Sync(t.Context()), log.Release(last.Position), log.Close()))
			open(t, mem)
		})
	}
}

func TestMisuseGivesErrors(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem)
	kept := []commitlog.Record{add(t, log, ""), add(t, log, "kept")}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	var noContext context.Context
	opening := func(ctx context.Context, dir string, size int64) error {
		_, err := commitlog.Open(ctx, dir, &commitlog.Options{FS: mem, SegmentSize: size})
		return err
	}
	wantError(t, opening(t.Context(), "log", 0), vfs.ErrLocked)
	wantError(t, opening(t.Context(), "", 0), commitlog.ErrInvalid)
	wantError(t, opening(t.Context(), "other", -1), commitlog.ErrInvalid)
	wantError(t, opening(t.Context(), "other", 2<<30), commitlog.ErrInvalid)
	wantError(t, opening(noContext, "other", 0), commitlog.ErrInvalid)
	wantError(t, opening(canceled, "other", 0), context.Canceled)

	_, err := log.Append(make([]byte, 128<<20+1))
	wantError(t, err, commitlog.ErrInvalid)
	wantError(t, log.Sync(noContext), commitlog.ErrInvalid)
	wantError(t, log.Release(kept[1].Position+1), commitlog.ErrInvalid)
	_, err = collect(log.Replay(t.Context(), kept[1].Position+1))
	wantError(t, err, commitlog.ErrInvalid)
	_, err = collect(log.Replay(canceled, 0))
	wantError(t, err, context.Canceled)
	_, err = collect(commitlog.ReadSegment(t.Context(), "absent.log", &commitlog.Options{FS: mem}))
	wantError(t, err, fs.ErrNotExist)

	must(t, errors.Join(log.Close(), log.Close()))
	for l, want := range map[*commitlog.Log]error{log: commitlog.ErrClosed, nil: commitlog.ErrInvalid, {}: commitlog.ErrInvalid} {
		_, err := l.Append(nil)
		wantError(t, err, want)
		wantError(t, l.Sync(t.Context()), want)
		wantError(t, l.Release(0), want)
		_, err = collect(l.Replay(t.Context(), 0))
		wantError(t, err, want)
		must(t, l.Close())
	}
	if mem.OpenFiles() != 0 || !same(replay(t, open(t, mem), 0), kept) {
		t.Fatal("misuse changed the log, or left a file open")
	}
}

func TestALogKeepsToItsDirectoryWhenTheProcessMoves(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	log, err := commitlog.Open(t.Context(), "log", &commitlog.Options{SegmentSize: 1})
	must(t, err)
	t.Chdir(t.TempDir())
	want := []commitlog.Record{add(t, log, "one"), add(t, log, "two")}
	must(t, log.Close())
	log, err = commitlog.Open(t.Context(), filepath.Join(home, "log"), nil)
	must(t, err)
	defer log.Close()
	if got := replay(t, log, 0); !same(got, want) {
		t.Fatal(got)
	}
}

func TestTheReleasedEnginesLogIsReadable(t *testing.T) {
	const fixture = "../internal/testkit/compat/testdata/format-1/db/log"
	var want []commitlog.Record
	for _, name := range []string{"0000000011.log", "0000000012.log"} {
		records, err := collect(commitlog.ReadSegment(t.Context(), filepath.Join(fixture, name), nil))
		must(t, err)
		want = append(want, records...)
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(fixture)))
	log, err := commitlog.Open(t.Context(), dir, nil)
	must(t, err)
	defer log.Close()
	if got := replay(t, log, 0); len(got) == 0 || !same(got, want) {
		t.Fatalf("the log has %d records, and its segments %d", len(got), len(want))
	}
}
