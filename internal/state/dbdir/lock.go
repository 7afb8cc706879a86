package dbdir

import (
	"errors"
	"io/fs"

	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/vfs"
)

// A database is locked by its file LOCK. A copy may lack that, and a reader must not create it, since
// the disk may be read-only. On the real file system such a reader locks the manifest instead, and a
// writer creates LOCK only while it has the manifest locked. No writer can be replacing the manifest
// then, for a writer would have made LOCK.

// LockToWrite keeps everyone else out until Unlock. It does not wait.
func (d *Dir) LockToWrite() (err error) {
	if d.root != nil && d.lacks(manifest.LockName) && !d.lacks(manifest.JournalName) {
		readers, err := d.FS.Lock(d.Path(manifest.JournalName), false)
		if err != nil {
			return err
		}
		defer readers.Close()
	}
	d.lock, err = d.FS.Lock(d.Path(manifest.LockName), false)
	return err
}

// LockToRead keeps writers out until Unlock. It does not wait.
func (d *Dir) LockToRead() (err error) {
	if d.root != nil && d.lacks(manifest.LockName) {
		d.lock, err = d.FS.Lock(d.Path(manifest.JournalName), true)
		if err != nil || d.lacks(manifest.LockName) {
			return err
		}
		// A writer came in between.
		if err := d.Unlock(); err != nil {
			return err
		}
	}
	d.lock, err = d.FS.Lock(d.Path(manifest.LockName), true)
	if err != nil && !errors.Is(err, vfs.ErrLocked) && d.lacks(manifest.LockName) {
		return nil // The file system cannot be written, so there is no writer to keep out.
	}
	return err
}

// Unlock releases the lock, if it is held.
func (d *Dir) Unlock() error {
	lock := d.lock
	if lock == nil {
		return nil
	}
	d.lock = nil
	return lock.Close()
}

// lacks reports whether a file is known to be missing.
func (d *Dir) lacks(name string) bool {
	file, err := d.FS.Open(d.Path(name))
	if err == nil {
		_ = file.Close() // It was not written.
	}
	return errors.Is(err, fs.ErrNotExist)
}
