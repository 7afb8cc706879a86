package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func syncData(f *os.File) error {
	return pathError("sync", f.Name(), uninterrupted(func() error { return unix.Fdatasync(int(f.Fd())) }))
}

func preallocate(f *os.File, size int64) error {
	if size == 0 {
		return nil
	}
	err := uninterrupted(func() error { return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return pathError("preallocate", f.Name(), err)
}

// uninterrupted repeats a system call that a signal cut short.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
