// Package fault holds the errors that several layers of the engine report.
// The root package exports them under the same names.
package fault

import (
	"errors"
	"fmt"
)

var (
	// ErrCorrupt matches every *Corruption.
	ErrCorrupt = errors.New("corrupt data")
	// ErrVersion means that a file has a format newer than this release reads.
	ErrVersion = errors.New("unsupported format version")
	// ErrClosed means that the database, or a part of it, has been closed.
	ErrClosed = errors.New("database is closed")
	// ErrInvalid means that a call's arguments are wrong. Nothing was written.
	ErrInvalid = errors.New("invalid request")
	// ErrTooLarge means that a key, a batch or the like is past its stated limit.
	ErrTooLarge = errors.New("too large")
	// ErrReadOnly means that the database was opened read-only.
	ErrReadOnly = errors.New("database is read-only")
)

// Corruption reports damage to a file, or its absence.
type Corruption struct {
	File   string
	Offset int64 // where the damaged unit starts
	Reason string
}

func (c *Corruption) Error() string {
	return fmt.Sprintf("%s is corrupt at offset %d: %s", c.File, c.Offset, c.Reason)
}

// Unwrap returns ErrCorrupt.
func (c *Corruption) Unwrap() error { return ErrCorrupt }

// Corrupt returns a *Corruption.
func Corrupt(file string, offset int64, reason string) error {
	return &Corruption{File: file, Offset: offset, Reason: reason}
}

// Version reports that file has a format version past the newest one known.
func Version(file string, found, newest uint32) error {
	return fmt.Errorf("%w: %s has version %d, and this release reads up to %d", ErrVersion, file, found, newest)
}
