package osfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func syncData(f *os.File) error {
	return PathError("sync", f.Name(), uninterrupted(func() error { return unix.Fdatasync(int(f.Fd())) }))
}

func preallocate(f *os.File, size int64) error {
	if size == 0 {
		return nil
	}
	err := uninterrupted(func() error { return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return PathError("preallocate", f.Name(), err)
}

// blockSize returns the unit of the counts of blocks. Bsize is only the best size for a transfer.
func blockSize(stat *unix.Statfs_t) int64 {
	if stat.Frsize > 0 {
		return int64(stat.Frsize) //nolint:unconvert // The field's type varies by system.
	}
	return int64(stat.Bsize) //nolint:unconvert // Likewise.
}
