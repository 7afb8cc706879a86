// Package vfs is the file system as Ebb sees it. [OS] is the real one, and
// [NewMem] makes one in memory that can fill up and crash.
//
// Nothing is durable until it is synced: a file's bytes by [File.Sync], and
// its name by [FS.SyncDir] on the directory that holds it.
package vfs

import (
	"io"

	"github.com/ebbdb/ebb/internal/base/osfile"
)

// The errors of a file system match these with errors.Is, where they apply.
var (
	// ErrLocked means that someone else holds a conflicting lock.
	ErrLocked = osfile.ErrLocked
	// ErrNoSpace means that the disk, or the user's quota, is full.
	ErrNoSpace = osfile.ErrNoSpace
)

// FS is a file system. Its methods are safe for concurrent use. Names are as
// in package path/filepath, and errors match fs.ErrNotExist, fs.ErrExist,
// [ErrLocked] and [ErrNoSpace] where those apply.
type FS interface {
	// Create opens a new or truncated file for reading and writing.
	Create(name string) (File, error)
	// Open opens an existing file for reading.
	Open(name string) (File, error)
	// OpenReadWrite opens an existing file for reading and writing.
	OpenReadWrite(name string) (File, error)
	// Remove deletes a file or an empty directory.
	Remove(name string) error
	// Rename moves a file or directory, atomically replacing a file at newName.
	Rename(oldName, newName string) error
	// Link gives a file a second name, which must not exist. If oldName is a
	// symbolic link, it is its target that gets the name.
	Link(oldName, newName string) error
	// MkdirAll creates a directory and its missing parents, durably.
	MkdirAll(dir string) error
	// List returns the sorted base names of a directory's entries.
	List(dir string) ([]string, error)
	// SyncDir makes the changes to a directory's entries durable.
	SyncDir(dir string) error
	// Lock locks a file, creating it if need be, until the result is closed or
	// the process ends. It does not wait. Shared locks admit each other.
	Lock(name string, shared bool) (io.Closer, error)
	// FreeSpace returns how many more bytes can be stored under dir.
	FreeSpace(dir string) (int64, error)
}

// File is an open file. Its methods other than Close are safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Sync makes the file's bytes and size durable. If it fails, the bytes
	// written since the last Sync may be lost even if a later one succeeds.
	Sync() error
	// Size returns the file's length.
	Size() (int64, error)
	// Truncate sets the file's length, cutting it or adding zeros.
	Truncate(size int64) error
	// Preallocate reserves room for the file to grow to size, where the
	// system can. The file's length does not change.
	Preallocate(size int64) error
}
