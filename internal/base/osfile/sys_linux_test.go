package osfile

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFreeSpaceIsCountedInFragments(t *testing.T) {
	for name, c := range map[string]struct {
		stat unix.Statfs_t
		want int64
	}{
		"large transfers":  {unix.Statfs_t{Blocks: 100, Bavail: 10, Bsize: 1 << 20, Frsize: 4096}, 40960},
		"no fragment size": {unix.Statfs_t{Blocks: 100, Bavail: 10, Bsize: 512}, 5120},
		"full":             {unix.Statfs_t{Blocks: 100, Bsize: 512, Frsize: 512}, 0},
		"no stated size":   {unix.Statfs_t{Bsize: 4096, Frsize: 4096}, Unlimited},
		"endless":          {unix.Statfs_t{Blocks: math.MaxUint64, Bavail: math.MaxUint64, Frsize: 1}, Unlimited},
	} {
		if got := freeBytes(&c.stat); got != c.want {
			t.Errorf("%s: %d bytes are free, want %d", name, got, c.want)
		}
	}
}

func TestDirectoryWithoutSyncIsNoFailure(t *testing.T) {
	dir, err := os.Open("/proc/self")
	if err != nil {
		t.Skip(err)
	}
	defer dir.Close()
	if err := SyncDir(dir); err != nil {
		t.Error(err)
	}
	if unlessUnsupported(PathError("sync", "dir", unix.EIO)) == nil {
		t.Error("a real failure was dropped")
	}
}

func TestExclusiveLockIsTakenOnAWritableDescriptorIfThereCanBeOne(t *testing.T) {
	name := filepath.Join(t.TempDir(), "LOCK")
	for _, writable := range []bool{true, false} {
		var used int
		open := func(flag int) (*os.File, error) {
			if flag&os.O_RDWR != 0 && !writable {
				return nil, fs.ErrPermission
			}
			used = flag
			return os.OpenFile(name, flag, FileMode)
		}
		lock, err := Lock(open, false)
		if err != nil || (used&os.O_RDWR != 0) != writable {
			t.Fatalf("opened with %#x: %v", used, err)
		}
		if _, err := Lock(open, true); !errors.Is(err, ErrLocked) || used != os.O_RDONLY {
			t.Errorf("a reader opened with %#x: %v", used, err)
		}
		if err := lock.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
