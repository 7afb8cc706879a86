package osfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
)

// Lock locks a file without waiting, and creates it if need be. It calls open with os.OpenFile's flags.
func Lock(open func(flag int) (*os.File, error), shared bool) (io.Closer, error) {
	f, err := openToLock(open, shared)
	if err != nil {
		return nil, Classify(err)
	}
	if err := tryLock(f, shared); err != nil {
		_ = f.Close() // It was not written.
		return nil, PathError("lock", f.Name(), err)
	}
	// Closing alone would leave it locked while a child that is being started shares the descriptor.
	return closer(sync.OnceValue(func() error { return errors.Join(unlock(f), f.Close()) })), nil
}

// openToLock follows NFS, where an exclusive lock needs a descriptor that is open for writing, and a
// shared one a descriptor that is open for reading.
func openToLock(open func(flag int) (*os.File, error), shared bool) (*os.File, error) {
	if shared {
		if f, err := open(os.O_RDONLY); !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
		return open(os.O_RDONLY | os.O_CREATE)
	}
	f, err := open(os.O_RDWR | os.O_CREATE)
	if errors.Is(err, fs.ErrPermission) {
		// Another user made the file. A local file system locks it all the same.
		if f, readErr := open(os.O_RDONLY); readErr == nil {
			return f, nil
		}
	}
	return f, err
}

type closer func() error

func (c closer) Close() error { return c() }
