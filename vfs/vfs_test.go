package vfs_test

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ebbdb/ebb/vfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func create(t *testing.T, fsys vfs.FS, name, content string) vfs.File {
	t.Helper()
	f, err := fsys.Create(name)
	check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	write(t, f, content, 0)
	return f
}

func write(t *testing.T, f vfs.File, content string, offset int64) {
	t.Helper()
	_, err := f.WriteAt([]byte(content), offset)
	check(t, err)
}

const absent = "<absent>"

func content(t *testing.T, fsys vfs.FS, name string) string {
	t.Helper()
	f, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	check(t, err)
	size, err := f.Size()
	check(t, err)
	data, err := io.ReadAll(io.NewSectionReader(f, 0, size))
	check(t, errors.Join(err, f.Close()))
	return string(data)
}

func wantContent(t *testing.T, fsys vfs.FS, name, want string) {
	t.Helper()
	if got := content(t, fsys, name); got != want {
		t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

// onBoth holds the memory file system to the real one's behaviour.
func onBoth(t *testing.T, test func(t *testing.T, fsys vfs.FS, in func(string) string)) {
	for name, fsys := range map[string]vfs.FS{"os": vfs.OS(), "mem": vfs.NewMem()} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "x", "y")
			check(t, fsys.MkdirAll(dir))
			check(t, fsys.MkdirAll(dir))
			test(t, fsys, func(name string) string { return filepath.Join(dir, name) })
		})
	}
}

func TestFiles(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys vfs.FS, in func(string) string) {
		f := create(t, fsys, in("a"), "hello")
		check(t, f.Preallocate(1000))
		check(t, f.Truncate(4))
		write(t, f, "!", 6)
		check(t, f.Sync())
		wantContent(t, fsys, in("a"), "hell\x00\x00!")
		if n, err := f.ReadAt(make([]byte, 5), 4); n != 3 || !errors.Is(err, io.EOF) {
			t.Fatalf("read past the end = %d, %v", n, err)
		}
		check(t, f.Close())
		_, err := f.ReadAt(make([]byte, 1), 0)
		wantErr(t, err, fs.ErrClosed)

		f, err = fsys.Open(in("a"))
		check(t, err)
		if _, err := f.WriteAt([]byte("x"), 0); err == nil {
			t.Fatal("wrote to a read-only file")
		}
		check(t, f.Close())

		f, err = fsys.OpenReadWrite(in("a"))
		check(t, err)
		write(t, f, "j", 0)
		check(t, f.Close())
		wantContent(t, fsys, in("a"), "jell\x00\x00!")

		create(t, fsys, in("a"), "z")
		wantContent(t, fsys, in("a"), "z")
	})
}

func TestNames(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys vfs.FS, in func(string) string) {
		check(t, create(t, fsys, in("a"), "1").Close())
		check(t, create(t, fsys, in("b"), "2").Close())
		check(t, fsys.MkdirAll(in("d")))
		wantErr(t, fsys.Link(in("a"), in("b")), fs.ErrExist)
		check(t, fsys.Link(in("a"), in("d/c")))
		check(t, fsys.Rename(in("a"), in("b")))
		check(t, fsys.Rename(in("d"), in("e")))
		check(t, fsys.SyncDir(in("")))
		wantContent(t, fsys, in("b"), "1")
		wantContent(t, fsys, in("e/c"), "1")
		if names, err := fsys.List(in("")); err != nil || !slices.Equal(names, []string{"b", "e"}) {
			t.Fatalf("List = %v, %v", names, err)
		}
		if fsys.Remove(in("e")) == nil || fsys.MkdirAll(in("b")) == nil || fsys.Rename(in("e"), in("e/f")) == nil {
			t.Fatal("removed a full directory, made one over a file, or moved one into itself")
		}
		check(t, fsys.Remove(in("e/c")))
		check(t, fsys.Remove(in("e")))

		wantErr(t, fsys.Remove(in("a")), fs.ErrNotExist)
		wantErr(t, fsys.Rename(in("a"), in("z")), fs.ErrNotExist)
		wantErr(t, fsys.SyncDir(in("e")), fs.ErrNotExist)
		_, err := fsys.List(in("e"))
		wantErr(t, err, fs.ErrNotExist)
		_, err = fsys.Create(in("e/a"))
		wantErr(t, err, fs.ErrNotExist)
		_, err = fsys.OpenReadWrite(in("a"))
		wantErr(t, err, fs.ErrNotExist)
		if free, err := fsys.FreeSpace(in("")); free <= 0 || err != nil {
			t.Fatalf("FreeSpace = %d, %v", free, err)
		}
	})
}

func TestLocks(t *testing.T) {
	onBoth(t, func(t *testing.T, fsys vfs.FS, in func(string) string) {
		for _, first := range []bool{false, true} {
			for _, second := range []bool{false, true} {
				held, err := fsys.Lock(in("LOCK"), first)
				check(t, err)
				if other, err := fsys.Lock(in("LOCK"), second); first && second {
					check(t, err)
					check(t, other.Close())
				} else {
					wantErr(t, err, vfs.ErrLocked)
				}
				check(t, held.Close())
			}
		}
	})
}

func TestRealFullDisk(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/full")
	}
	f, err := vfs.OS().OpenReadWrite("/dev/full")
	if err != nil {
		t.Skip(err)
	}
	_, err = f.WriteAt([]byte("x"), 0)
	wantErr(t, err, vfs.ErrNoSpace)
	check(t, f.Close())
}

func TestSpaceIsFreedByTheLastNameOrHandle(t *testing.T) {
	mem := vfs.NewMem()
	mem.SetCapacity(10)
	a, b := create(t, mem, "a", "1234"), create(t, mem, "b", "")
	check(t, a.Preallocate(6))
	n, err := b.WriteAt([]byte("123456"), 0)
	wantErr(t, err, vfs.ErrNoSpace)
	wantErr(t, b.Truncate(5), vfs.ErrNoSpace)
	wantErr(t, b.Preallocate(5), vfs.ErrNoSpace)
	write(t, a, "abcdef", 0)
	check(t, mem.Link("a", "c"))
	check(t, errors.Join(mem.Remove("a"), mem.Remove("c")))
	if n != 4 || mem.Used() != 10 || mem.OpenFiles() != 2 {
		t.Fatalf("wrote %d, used %d, open %d", n, mem.Used(), mem.OpenFiles())
	}
	check(t, a.Close())
	if free, _ := mem.FreeSpace("."); free != 6 || mem.OpenFiles() != 1 {
		t.Fatalf("free %d, open %d", free, mem.OpenFiles())
	}
}

func TestCrashKeepsOnlyWhatWasSynced(t *testing.T) {
	mem := vfs.NewMem()
	check(t, mem.MkdirAll("d"))
	f := create(t, mem, "d/a", "one")
	check(t, f.Sync())
	wantContent(t, mem.Crash(), "d/a", absent)
	create(t, mem, "d/b", "never synced")
	check(t, mem.SyncDir("d"))
	write(t, f, "two", 3)
	check(t, mem.Remove("d/a"))
	_, err := mem.Lock("d/b", false)
	check(t, err)

	after := mem.Crash()
	wantContent(t, after, "d/a", "one")
	wantContent(t, after, "d/b", "")
	wantContent(t, mem, "d/a", absent)
	_, err = after.Lock("d/b", false)
	check(t, err)
	if after.Used() != 3 || after.OpenFiles() != 0 {
		t.Fatalf("used %d, open %d", after.Used(), after.OpenFiles())
	}
}

func TestRandomCrashes(t *testing.T) {
	mem := vfs.NewMem()
	log := create(t, mem, "log", "S")
	check(t, errors.Join(log.Sync(), create(t, mem, "old", "x").Sync(), mem.SyncDir(".")))
	write(t, log, "aa", 1)
	write(t, log, "bb", 3)
	check(t, mem.Rename("old", "new"))

	seen := map[string]bool{}
	for seed := range uint64(2000) {
		after := mem.CrashRandomly(seed)
		got := content(t, after, "log")
		wantContent(t, mem.CrashRandomly(seed), "log", got)
		if !strings.HasPrefix(got, "S") {
			t.Fatalf("seed %d lost synced data: %q", seed, got)
		}
		if (content(t, after, "old") == absent) == (content(t, after, "new") == absent) {
			t.Fatalf("seed %d split a rename", seed)
		}
		seen[got], seen[content(t, after, "new")] = true, true
	}
	for _, want := range []string{"S", "Saabb", "Saab", "S\x00\x00bb", "Saa\x00\x00", "S\x00abb", "x", absent} {
		if !seen[want] {
			t.Errorf("no crash left %q", want)
		}
	}
}
