package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Permissions of new files and directories, before the umask.
const (
	fileMode = 0o666
	dirMode  = 0o777
)

// OS returns the operating system's file system.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Create(name string) (File, error) {
	return openOS(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (osFS) Open(name string) (File, error)          { return openOS(name, os.O_RDONLY) }
func (osFS) OpenReadWrite(name string) (File, error) { return openOS(name, os.O_RDWR) }
func (osFS) Remove(name string) error                { return classify(os.Remove(name)) }
func (osFS) Rename(oldName, newName string) error    { return classify(os.Rename(oldName, newName)) }
func (osFS) Link(oldName, newName string) error      { return classify(os.Link(oldName, newName)) }
func (osFS) SyncDir(dir string) error                { return classify(syncDir(dir)) }

func (o osFS) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := o.MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return classify(err)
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
	lock := flock.New(name, flock.SetPermissions(fileMode))
	try := lock.TryLock
	if shared {
		try = lock.TryRLock
	}
	switch held, err := try(); {
	case err != nil:
		return nil, classify(err)
	case !held:
		return nil, pathError("lock", name, ErrLocked)
	}
	return lock, nil
}

func (osFS) FreeSpace(dir string) (int64, error) {
	free, err := freeSpace(dir)
	return free, pathError("statfs", dir, err)
}

type osFile struct{ *os.File }

func openOS(name string, flag int) (File, error) {
	f, err := os.OpenFile(name, flag, fileMode)
	if err != nil {
		return nil, classify(err)
	}
	return osFile{f}, nil
}

func (f osFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	return n, classify(err)
}

func (f osFile) Close() error                 { return classify(f.File.Close()) }
func (f osFile) Sync() error                  { return classify(syncData(f.File)) }
func (f osFile) Truncate(size int64) error    { return classify(f.File.Truncate(size)) }
func (f osFile) Preallocate(size int64) error { return classify(preallocate(f.File, size)) }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// classify makes the system's own ways to say "full" match ErrNoSpace.
func classify(err error) error {
	if err != nil && isNoSpace(err) {
		return noSpaceError{err}
	}
	return err
}

type noSpaceError struct{ error }

func (e noSpaceError) Unwrap() []error { return []error{ErrNoSpace, e.error} }

// pathError adds the operation and the name to err, unless it is nil.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
