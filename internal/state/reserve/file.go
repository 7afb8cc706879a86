package reserve

import (
	"errors"
	"io/fs"

	"github.com/ebbdb/ebb/vfs"
)

// blockSize is the usual unit in which a disk gives out space.
const blockSize = 4 << 10

// file keeps disk space allocated. Where the system can, it does so without writing and has no length.
type file struct {
	fs   vfs.FS
	path string
	held int64
	// asked is the size that it last grew to, which is more than held where nothing can be preallocated.
	asked int64
}

func (f *file) resize(size int64) {
	size = max(size, 0) / blockSize * blockSize
	if size < f.held {
		f.shrink(size)
	} else if size > f.asked {
		f.grow(size)
	}
}

// shrink goes by way of zero, since only truncation frees preallocated blocks.
func (f *file) shrink(size int64) {
	handle, err := f.fs.Create(f.path)
	if err != nil {
		return
	}
	defer handle.Close()
	f.held, f.asked = 0, 0
	f.allocate(handle, size)
}

func (f *file) grow(size int64) {
	handle, err := f.fs.OpenReadWrite(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		f.shrink(size)
	} else if err == nil {
		defer handle.Close()
		f.allocate(handle, size)
	}
}

// allocate settles for less if need be, since a disk's own records take some of its free space.
func (f *file) allocate(handle vfs.File, size int64) {
	for ; size > f.asked; size = size * 3 / 4 / blockSize * blockSize {
		err := handle.Preallocate(size)
		if err == nil {
			f.asked = size
			f.held = secure(handle, size)
		}
		if !errors.Is(err, vfs.ErrNoSpace) {
			return
		}
	}
}

// secure returns how much a file really holds after it was told to preallocate size. If the system
// ignored that, it writes out the little that a truncate, a drop or an open needs.
func secure(handle vfs.File, size int64) int64 {
	onDisk, ok := handle.(interface{ Allocated() (int64, error) })
	if !ok {
		return size
	}
	allocated, err := onDisk.Allocated()
	if err != nil || allocated >= size {
		return size
	}
	size = min(size, baseFloor)
	if allocated >= size {
		return size
	}
	written, _ := handle.WriteAt(make([]byte, size), 0) // What did not fit is not held.
	return int64(written)
}
