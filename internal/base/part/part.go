// Package part has what the public packages commitlog, memtable and sstable share: how they check
// their arguments, and how they report the engine's errors.
package part

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/base/guard"
	"github.com/ebbdb/ebb/vfs"
)

// Invalid returns an error that matches fault.ErrInvalid.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", fault.ErrInvalid, fmt.Errorf(format, args...))
}

// TooLarge returns the error for an argument whose size in bytes is past a limit.
func TooLarge(what string, size, limit int) error {
	return Invalid("%s is %w: it has %d bytes, and the limit is %d", what, fault.ErrTooLarge, size, limit)
}

// Check returns an error if ctx is nil or has ended.
func Check(ctx context.Context) error {
	if ctx == nil {
		return Invalid("the context is nil")
	}
	return ctx.Err()
}

// Locate returns the file system to use, and the path in it. A nil fsys means the operating
// system's. There the path is made absolute, so that a change of working directory does no harm.
// Any other file system returns an error in place of a panic, which could leave a lock held.
func Locate(fsys vfs.FS, path string) (vfs.FS, string, error) {
	if path == "" {
		return nil, "", Invalid("the path is empty")
	}
	if fsys != nil && fsys != vfs.OS() {
		return new(guard.Guard).FS(fsys), path, nil
	}
	path, err := filepath.Abs(path)
	return vfs.OS(), path, err
}

// Error puts an error of the engine in a public package's terms. closed is that package's ErrClosed.
func Error(err, closed error) error {
	switch {
	case errors.Is(err, fault.ErrClosed):
		return closed
	case errors.Is(err, fault.ErrVersion):
		return unsupported{err}
	}
	return err
}

// unsupported is an error that also matches errors.ErrUnsupported.
type unsupported struct{ error }

func (u unsupported) Unwrap() []error { return []error{u.error, errors.ErrUnsupported} }
