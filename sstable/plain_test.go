package sstable_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/sstable"
	"github.com/ebbdb/ebb/vfs"
)

const path = "file.sst"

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

func write(opts *sstable.Options, entries []sstable.Entry) error {
	w, err := sstable.Create(path, opts)
	if err != nil {
		return err
	}
	defer w.Close()
	for _, e := range entries {
		if err := w.Add(e); err != nil {
			return err
		}
	}
	return w.Finish()
}

func open(t *testing.T, path string, opts *sstable.Options) *sstable.Reader {
	t.Helper()
	r, err := sstable.Open(t.Context(), path, opts)
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func scan(ctx context.Context, r *sstable.Reader, keys sstable.Range) (all []sstable.Entry, _ error) {
	for e, err := range r.Scan(ctx, keys) {
		if err != nil {
			return all, err
		}
		all = append(all, e)
	}
	return all, nil
}

func same(a, b sstable.Entry) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Timestamp == b.Timestamp && a.Deleted == b.Deleted &&
		bytes.Equal(a.Partition, b.Partition) && a.Static == b.Static && a.RangeStart == b.RangeStart && a.RangeEnd == b.RangeEnd &&
		a.Column == b.Column && bytes.Equal(a.Path, b.Path) && a.TTL == b.TTL && a.Expiry.Equal(b.Expiry)
}

func wantEntries(t *testing.T, r *sstable.Reader, keys sstable.Range, want []sstable.Entry) {
	t.Helper()
	if got, err := scan(t.Context(), r, keys); err != nil || !slices.EqualFunc(got, want, same) {
		t.Fatalf("%v has %d entries, %v; want %d:\n%.20v\n%.20v", keys, len(got), err, len(want), got[:min(9, len(got))], want[:min(9, len(want))])
	}
}

// numbered returns n entries whose keys are the even numbers, with values that do not compress.
func numbered(n, valueSize int) (entries []sstable.Entry) {
	random := rand.NewChaCha8([32]byte{})
	for i := range n {
		value := make([]byte, valueSize)
		_, _ = random.Read(value)
		entries = append(entries, sstable.Entry{Key: fmt.Appendf(nil, "%08d", 2*i), Value: value})
	}
	return entries
}

// randomKey favours the empty key, prefixes of one another, and the least and greatest bytes.
func randomKey(random *rand.Rand) []byte {
	key := make([]byte, random.IntN(6))
	for i := range key {
		key[i] = []byte{0, 1, 0x40, 0xFE, 0xFF}[random.IntN(5)]
	}
	return key
}

func randomEntries(random *rand.Rand, n int) (entries []sstable.Entry) {
	keys := map[string]bool{}
	for range n {
		keys[string(randomKey(random))] = true
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		e := sstable.Entry{Key: []byte(key), Deleted: random.IntN(5) == 0}
		e.Timestamp = []int64{0, 0, -1, math.MinInt64, math.MaxInt64, random.Int64()}[random.IntN(6)]
		if !e.Deleted {
			e.Value = bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(1<<random.IntN(16)))
		}
		entries = append(entries, e)
	}
	return entries
}

func TestAPlainFileIsAnOrderedMapUnderEveryCodec(t *testing.T) {
	codecs := []string{"", "ZstdCompressor", "SnappyCompressor", "DeflateCompressor", "NoopCompressor"}
	for seed := range 40 {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		entries := randomEntries(random, []int{0, 1, 2, 5, 30, 200, 1000, 4000}[seed%8])
		opts := &sstable.Options{
			FS: vfs.NewMem(), Codec: codecs[seed%len(codecs)],
			BloomChance: []float64{0, 0.0001, 0.99, 1}[random.IntN(4)], CacheSize: []int64{0, 1, 100_000}[random.IntN(3)],
		}
		must(t, write(opts, entries))
		r := open(t, path, opts)
		must(t, r.Verify(t.Context()))
		checkStats(t, r.Stats(), entries)
		wantEntries(t, r, sstable.Range{}, entries)
		opts.SkipDamage = func(_, _ *sstable.Entry, cause error) { t.Error(cause) }
		wantEntries(t, open(t, path, opts), sstable.Range{}, entries)
		for range 200 {
			key := randomKey(random)
			i, ok := slices.BinarySearchFunc(entries, key, func(e sstable.Entry, key []byte) int { return bytes.Compare(e.Key, key) })
			if e, found, err := r.Get(key); err != nil || found != ok || ok && !same(e, entries[i]) {
				t.Fatalf("seed %d: %q has %.20v, %v, %v", seed, key, e, found, err)
			}
		}
		for range 12 {
			keys := sstable.Range{Start: randomKey(random), Reverse: random.IntN(2) == 0}
			if random.IntN(3) > 0 {
				keys.End = randomKey(random)
			}
			want := slices.DeleteFunc(slices.Clone(entries), func(e sstable.Entry) bool {
				return bytes.Compare(e.Key, keys.Start) < 0 || keys.End != nil && bytes.Compare(e.Key, keys.End) >= 0
			})
			if keys.Reverse {
				slices.Reverse(want)
			}
			wantEntries(t, r, keys, want)
		}
	}
}

func checkStats(t *testing.T, got sstable.Stats, entries []sstable.Entry) {
	t.Helper()
	want := sstable.Stats{Size: got.Size, Details: got.Details, Entries: int64(len(entries))}
	for i, e := range entries {
		if i == 0 {
			want.MinKey, want.MinTimestamp, want.MaxTimestamp = e.Key, e.Timestamp, e.Timestamp
		}
		want.MaxKey = e.Key
		want.MinTimestamp = min(want.MinTimestamp, e.Timestamp)
		want.MaxTimestamp = max(want.MaxTimestamp, e.Timestamp)
		if e.Deleted {
			want.Deletions++
		}
	}
	if got.Size == 0 || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// watchedFS calls a function before each read of a file, and each step that makes one durable.
type watchedFS struct {
	vfs.FS
	read, step func()
}

type watchedFile struct {
	vfs.File
	fs watchedFS
}

func (w watchedFS) Open(name string) (vfs.File, error) {
	f, err := w.FS.Open(name)
	return watchedFile{f, w}, err
}

func (w watchedFS) Create(name string) (vfs.File, error) {
	f, err := w.FS.Create(name)
	return watchedFile{f, w}, err
}

func (w watchedFS) Rename(from, to string) error { w.step(); return w.FS.Rename(from, to) }
func (w watchedFS) SyncDir(dir string) error     { w.step(); return w.FS.SyncDir(dir) }
func (f watchedFile) Sync() error                { f.fs.step(); return f.File.Sync() }

func (f watchedFile) ReadAt(b []byte, offset int64) (int, error) {
	f.fs.read()
	return f.File.ReadAt(b, offset)
}

func TestTheFilterSparesAbsentKeysAReadAndTheCacheSparesRepeatedOnes(t *testing.T) {
	const n = 20_000
	mem := vfs.NewMem()
	must(t, write(&sstable.Options{FS: mem, BloomChance: 0.01}, numbered(n, 10)))
	reads := 0
	opts := &sstable.Options{FS: watchedFS{FS: mem, read: func() { reads++ }}}
	getAll := func(r *sstable.Reader, odd int) int {
		reads = 0
		for i := range n {
			if _, found, err := r.Get(fmt.Appendf(nil, "%08d", 2*i+odd)); err != nil || found != (odd == 0) {
				t.Fatal(i, found, err)
			}
		}
		return reads
	}
	if reads := getAll(open(t, path, opts), 1); reads > n/50 {
		t.Errorf("%d absent keys took %d reads", n, reads)
	}
	opts.CacheSize = 8 << 20
	if reads := getAll(open(t, path, opts), 0); reads > n/100 {
		t.Errorf("%d keys took %d reads with a cache", n, reads)
	}
}

func TestACrashLeavesTheOldFileOrTheNew(t *testing.T) {
	mem := vfs.NewMem()
	older, newer := numbered(3, 10), numbered(300, 2000)
	must(t, write(&sstable.Options{FS: mem}, older))
	var crashes []*vfs.Mem
	must(t, write(&sstable.Options{FS: watchedFS{FS: mem, step: func() {
		for seed := range uint64(8) {
			crashes = append(crashes, mem.CrashRandomly(seed))
		}
	}}}, newer))
	for _, crashed := range crashes {
		r := open(t, path, &sstable.Options{FS: crashed})
		wantEntries(t, r, sstable.Range{}, map[bool][]sstable.Entry{true: older, false: newer}[r.Stats().Entries == 3])
	}
	wantEntries(t, open(t, path, &sstable.Options{FS: mem.Crash()}), sstable.Range{}, newer)
}

// trimmer is a codec that shortens runs of one letter, and fails as it is told.
type trimmer struct{ fail func() error }

func (c trimmer) Compress(dst, src []byte) ([]byte, error) {
	return append(dst, bytes.ReplaceAll(src, []byte("aaaaaaaa"), []byte("\xf7\xf3"))...), c.fail()
}

func (trimmer) Decompress(dst, src []byte) error {
	copy(dst, bytes.ReplaceAll(src, []byte("\xf7\xf3"), []byte("aaaaaaaa")))
	return nil
}

func withCodec(mem *vfs.Mem, fail func() error) *sstable.Options {
	factory := func(map[string]string) (compression.Codec, error) { return trimmer{fail}, nil }
	return &sstable.Options{FS: mem, Codec: "trimmer", Codecs: map[string]compression.Factory{"trimmer": factory}}
}

func TestAProgramsOwnCodecIsNeededToReadItsFile(t *testing.T) {
	mem := vfs.NewMem()
	entries := []sstable.Entry{{Value: bytes.Repeat([]byte("a"), 100_000)}}
	opts := withCodec(mem, func() error { return nil })
	must(t, write(opts, entries))
	r := open(t, path, opts)
	wantEntries(t, r, sstable.Range{}, entries)
	if size := r.Stats().Size; size != mem.Used() || size > 30_000 {
		t.Fatalf("the file has %d bytes, and says %d", mem.Used(), size)
	}
	_, err := sstable.Open(t.Context(), path, &sstable.Options{FS: mem})
	wantError(t, err, compression.ErrUnknownCodec)
}

// unreadable is a codec that writes well, and panics when it reads.
type unreadable struct{ trimmer }

func (unreadable) Decompress(_, _ []byte) error { panic("a bug") }

func TestAMissingOrPanickingCodecIsAnErrorAndNoDamage(t *testing.T) {
	mem := vfs.NewMem()
	sound := withCodec(mem, func() error { return nil })
	must(t, write(sound, []sstable.Entry{{Value: bytes.Repeat([]byte("a"), 100_000)}}))
	with := func(factory compression.Factory) *sstable.Options {
		return &sstable.Options{FS: mem, Codec: sound.Codec, Codecs: map[string]compression.Factory{sound.Codec: factory}}
	}
	badFactory := with(func(map[string]string) (compression.Codec, error) { panic("a bug") })
	badCodec := with(func(map[string]string) (compression.Codec, error) { return unreadable{}, nil })
	wantPanic := func(err error) {
		t.Helper()
		if !strings.Contains(fmt.Sprint(err), "panicked: a bug") || errors.Is(err, sstable.ErrCorrupt) {
			t.Errorf("got %v, want the panic", err)
		}
	}

	wantPanic(write(badFactory, nil))
	for _, skip := range []func(_, _ *sstable.Entry, cause error){nil, func(_, _ *sstable.Entry, cause error) { t.Error(cause) }} {
		_, err := sstable.Open(t.Context(), path, &sstable.Options{FS: mem, SkipDamage: skip})
		wantError(t, err, compression.ErrUnknownCodec)

		badFactory.SkipDamage, badCodec.SkipDamage = skip, skip
		_, err = sstable.Open(t.Context(), path, badFactory)
		wantPanic(err)

		r := open(t, path, badCodec)
		_, _, err = r.Get(nil)
		wantPanic(err)
		_, err = scan(t.Context(), r, sstable.Range{})
		wantPanic(err)
		wantPanic(r.Verify(t.Context()))
	}
}

func TestAWriteThatFailsOrIsGivenUpLeavesNothing(t *testing.T) {
	mem := vfs.NewMem()
	errCodec := errors.New("the codec failed")
	for _, n := range []int{1, 2000} {
		wantError(t, write(withCodec(mem, func() error { return errCodec }), numbered(n, 1000)), errCodec)
		if err := write(withCodec(mem, func() error { panic(errCodec) }), numbered(n, 1000)); err == nil {
			t.Error("a codec's panic is no error")
		}
		wantError(t, write(&sstable.Options{FS: mem}, append(numbered(n, 1000), sstable.Entry{})), sstable.ErrInvalid)
		mem.SetCapacity(500)
		wantError(t, write(&sstable.Options{FS: mem}, numbered(n, 1000)), vfs.ErrNoSpace)
		mem.SetCapacity(1 << 30)
	}
	if names, _ := mem.List("."); len(names) > 0 || mem.OpenFiles() > 0 {
		t.Fatalf("%q are left, and %d files are open", names, mem.OpenFiles())
	}
}

func damaged(t *testing.T, sound *vfs.Mem, damage func(vfs.File) error) *vfs.Mem {
	mem := sound.Crash()
	f, err := mem.OpenReadWrite(path)
	must(t, err)
	must(t, errors.Join(damage(f), f.Close()))
	return mem
}

func flip(offset int64) func(vfs.File) error {
	return func(f vfs.File) error {
		b := []byte{0}
		_, readErr := f.ReadAt(b, offset)
		_, err := f.WriteAt([]byte{b[0] ^ 4}, offset)
		return errors.Join(readErr, err)
	}
}

func TestDamageAnywhereIsFoundAndNeverGivesAWrongEntry(t *testing.T) {
	sound := vfs.NewMem()
	entries := numbered(20, 10)
	must(t, write(&sstable.Options{FS: sound}, entries))
	for offset := sound.Used() - 1; offset >= 0; offset -= 3 {
		for _, damage := range []func(vfs.File) error{flip(offset), func(f vfs.File) error { return f.Truncate(offset) }} {
			mem := damaged(t, sound, damage)
			for _, skip := range []func(_, _ *sstable.Entry, _ error){nil, func(_, _ *sstable.Entry, _ error) {}} {
				r, err := sstable.Open(t.Context(), path, &sstable.Options{FS: mem, SkipDamage: skip})
				if err == nil {
					got, _ := scan(t.Context(), r, sstable.Range{})
					if len(got) > 0 && !slices.EqualFunc(got, entries, same) {
						t.Fatalf("damage at %d gives %v", offset, got)
					}
					if e, found, err := r.Get(entries[3].Key); err == nil && (!found || !same(e, entries[3])) {
						t.Fatalf("damage at %d gives %v, %v", offset, e, found)
					}
					err = errors.Join(r.Verify(t.Context()), r.Close())
				}
				wantError(t, err, sstable.ErrCorrupt)
			}
			if mem.OpenFiles() > 0 {
				t.Fatalf("damage at %d leaves a file open", offset)
			}
		}
	}
}

func TestAFileFromALaterReleaseIsUnsupported(t *testing.T) {
	sound := vfs.NewMem()
	must(t, write(&sstable.Options{FS: sound}, nil))
	// Every version keeps the footer of docs/formats/sstable.md.
	footer := make([]byte, 12)
	footer = append(footer, "\xff\x00\x00\x00EBBT"...)
	footer = binary.LittleEndian.AppendUint32(footer, crc32.Checksum(footer, crc32.MakeTable(crc32.Castagnoli)))
	opts := &sstable.Options{FS: damaged(t, sound, func(f vfs.File) error {
		_, err := f.WriteAt(footer, sound.Used())
		return err
	})}
	_, err := sstable.Open(t.Context(), path, opts)
	wantError(t, err, errors.ErrUnsupported)
	opts.SkipDamage = func(_, _ *sstable.Entry, _ error) {}
	_, err = sstable.Open(t.Context(), path, opts)
	wantError(t, err, errors.ErrUnsupported)
}

func TestSkipDamageSaysWhichKeysAreLost(t *testing.T) {
	sound := vfs.NewMem()
	entries := numbered(200, 1000)
	must(t, write(&sstable.Options{FS: sound}, entries))
	opts := &sstable.Options{FS: damaged(t, sound, flip(100_000))}
	_, err := scan(t.Context(), open(t, path, opts), sstable.Range{})
	wantError(t, err, sstable.ErrCorrupt)

	opts.SkipDamage = func(after, through *sstable.Entry, cause error) {
		wantError(t, cause, sstable.ErrCorrupt)
		entries = slices.DeleteFunc(entries, func(e sstable.Entry) bool {
			return bytes.Compare(e.Key, after.Key) > 0 && bytes.Compare(e.Key, through.Key) <= 0
		})
	}
	got, err := scan(t.Context(), open(t, path, opts), sstable.Range{})
	if err != nil || !slices.EqualFunc(got, entries, same) || len(got) < 180 || len(got) == 200 {
		t.Fatalf("got %d entries, %v; want %d", len(got), err, len(entries))
	}
}

func TestReadsRunTogetherUntilClose(t *testing.T) {
	opts := &sstable.Options{FS: vfs.NewMem(), CacheSize: 100_000}
	entries := numbered(2000, 200)
	must(t, write(opts, entries))
	r := open(t, path, opts)
	must(t, opts.FS.Remove(path)) // An open Reader does not need the name.
	var rounds atomic.Int64
	var readers sync.WaitGroup
	for reader := range 4 {
		readers.Go(func() {
			for i := reader; ; i = (i*31 + 7) % len(entries) {
				e, _, getErr := r.Get(entries[i].Key)
				rest, scanErr := scan(t.Context(), r, sstable.Range{Start: entries[i].Key})
				if err := errors.Join(getErr, scanErr); err != nil {
					wantError(t, err, sstable.ErrClosed)
					return
				}
				if !same(e, entries[i]) || !slices.EqualFunc(rest, entries[i:], same) {
					t.Errorf("a read from entry %d is wrong", i)
				}
				if rounds.Add(1) == 100 {
					_ = r.Close()
				}
			}
		})
	}
	readers.Wait()
}

func TestTheLargestEntryIsTakenAndAWritersMisuseGivesErrors(t *testing.T) {
	mem := vfs.NewMem()
	for _, opts := range []sstable.Options{
		{Codec: "absent"}, {Codec: "ZstdCompressor", CodecOptions: map[string]string{"compression_level": "x"}},
		{Codecs: map[string]compression.Factory{"nil": nil}}, {BloomChance: -1}, {BloomChance: 2}, {BloomChance: math.NaN()},
	} {
		opts.FS = mem
		wantError(t, write(&opts, nil), sstable.ErrInvalid)
	}
	opts := &sstable.Options{FS: mem}
	_, err := sstable.Create("absent/"+path, opts)
	wantError(t, err, fs.ErrNotExist)
	_, err = sstable.Create("", nil)
	wantError(t, err, sstable.ErrInvalid)

	key := bytes.Repeat([]byte{0xFF}, 65536)
	value := make([]byte, 32<<20+1)
	entries := []sstable.Entry{{Key: key[:2]}, {Key: key[1:], Value: value[1:]}}
	w, err := sstable.Create(path, opts)
	must(t, err)
	must(t, w.Add(entries[0]))
	for _, e := range []sstable.Entry{
		{}, {Key: key[:1]}, {Key: key[:2]}, {Key: key}, {Key: key[:3], Value: value},
		{Key: key[:3], Value: key, Deleted: true}, {Key: key[:3], TTL: 1}, {Key: key[:3], Partition: key},
	} {
		wantError(t, w.Add(e), sstable.ErrInvalid)
	}
	must(t, errors.Join(w.Add(entries[1]), w.Finish()))
	for w, want := range map[*sstable.Writer]error{w: sstable.ErrClosed, nil: sstable.ErrInvalid, {}: sstable.ErrInvalid} {
		wantError(t, w.Add(sstable.Entry{}), want)
		wantError(t, w.Finish(), want)
		must(t, w.Close())
	}
	wantEntries(t, open(t, path, opts), sstable.Range{}, entries)
}

func TestAReadersMisuseGivesErrors(t *testing.T) {
	opts := &sstable.Options{FS: vfs.NewMem()}
	_, err := sstable.Open(t.Context(), path, opts)
	wantError(t, err, fs.ErrNotExist)
	must(t, write(opts, numbered(10, 1)))
	r := open(t, path, opts)
	_, err = scan(t.Context(), r, sstable.Range{Partition: []byte("p")})
	wantError(t, err, sstable.ErrInvalid)

	canceled, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := 0
	for _, err = range r.Scan(canceled, sstable.Range{}) {
		seen++
		cancel()
	}
	if seen != 2 || !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled scan yielded %d times, and ended with %v", seen, err)
	}
	for ctx, want := range map[context.Context]error{canceled: context.Canceled, nil: sstable.ErrInvalid} {
		_, err := sstable.Open(ctx, path, opts)
		wantError(t, err, want)
		_, err = scan(ctx, r, sstable.Range{})
		wantError(t, err, want)
		wantError(t, r.Verify(ctx), want)
	}

	must(t, r.Close())
	for r, want := range map[*sstable.Reader]error{r: sstable.ErrClosed, nil: sstable.ErrInvalid, {}: sstable.ErrInvalid} {
		_, _, err := r.Get(nil)
		wantError(t, err, want)
		_, err = scan(t.Context(), r, sstable.Range{})
		wantError(t, err, want)
		wantError(t, r.Verify(t.Context()), want)
		must(t, r.Close())
	}
}
