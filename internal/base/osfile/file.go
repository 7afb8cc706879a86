// Package osfile holds the system calls behind the real file system, and what their documentation
// says of their results. Both vfs.OS and package rootfs are made of it.
package osfile

import (
	"errors"
	"io/fs"
	"math"
	"os"
)

// Permissions of new files and directories, before the umask.
const (
	FileMode = 0o666
	DirMode  = 0o777
)

// Package vfs exports these errors under the same names.
var (
	ErrLocked  = errors.New("locked by another user of the file")
	ErrNoSpace = errors.New("no space left on device")
)

// Unlimited is the free space of a file system that states no size. Sums with it do not overflow.
const Unlimited = math.MaxInt64 / 2

// File is an open file, with the methods of vfs.File.
type File struct{ *os.File }

// WriteAt implements io.WriterAt.
func (f File) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	return n, Classify(err)
}

// Close closes the file.
func (f File) Close() error { return Classify(f.File.Close()) }

// Sync makes the file's bytes and size durable.
func (f File) Sync() error { return Classify(syncData(f.File)) }

// Truncate sets the file's length.
func (f File) Truncate(size int64) error { return Classify(f.File.Truncate(size)) }

// Preallocate reserves room for the file to grow to size, where the system can.
func (f File) Preallocate(size int64) error { return Classify(preallocate(f.File, size)) }

// Size returns the file's length.
func (f File) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Allocated returns how much of the disk the file takes, which shows whether Preallocate had any effect.
func (f File) Allocated() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return allocated(info), nil
}

// Classify makes the system's own ways to say "full" match ErrNoSpace.
func Classify(err error) error {
	if err != nil && isNoSpace(err) {
		return noSpaceError{err}
	}
	return err
}

type noSpaceError struct{ error }

func (e noSpaceError) Unwrap() []error { return []error{ErrNoSpace, e.error} }

// PathError adds the operation and the name to err, unless it is nil.
func PathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
