package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ebbdb/ebb/internal/base/osfile"
)

// OS returns the operating system's file system.
//
// A database on it holds its directory open, and so keeps to it whatever becomes of the path. A
// database on a wrapper of it can only go by the path, which should then be absolute.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Create(name string) (File, error) {
	return openOS(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (osFS) Open(name string) (File, error)          { return openOS(name, os.O_RDONLY) }
func (osFS) OpenReadWrite(name string) (File, error) { return openOS(name, os.O_RDWR) }
func (osFS) Remove(name string) error                { return osfile.Classify(os.Remove(name)) }

func openOS(name string, flag int) (File, error) {
	f, err := os.OpenFile(name, flag, osfile.FileMode)
	if err != nil {
		return nil, osfile.Classify(err)
	}
	return osfile.File{File: f}, nil
}

func (osFS) Rename(oldName, newName string) error {
	return osfile.Classify(os.Rename(oldName, newName))
}

func (osFS) Link(oldName, newName string) error {
	// Linux would link the symbolic link itself, and a relative one dangles in another directory.
	target, err := filepath.EvalSymlinks(oldName)
	if err != nil {
		return err
	}
	return osfile.Classify(os.Link(target, newName))
}

func (osFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(osfile.SyncDir(f), f.Close())
}

func (o osFS) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := o.MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, osfile.DirMode); err != nil {
		return osfile.Classify(err)
	}
	// Sync even if dir was there: whoever made it may have died before syncing.
	// A parent that we may not read cannot be synced, and is not ours to sync.
	if err := o.SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}

func (osFS) Lock(name string, shared bool) (io.Closer, error) {
	return osfile.Lock(func(flag int) (*os.File, error) { return os.OpenFile(name, flag, osfile.FileMode) }, shared)
}

func (osFS) FreeSpace(dir string) (int64, error) {
	f, err := os.Open(dir)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return osfile.FreeSpace(f)
}
