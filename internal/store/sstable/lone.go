package sstable

import (
	"path/filepath"

	"github.com/ebbdb/ebb/vfs"
)

// NewLoneStore returns a Store of one file that belongs to no database, for the public package.
// The file may have any path, and every id stands for it.
func NewLoneStore(fsys vfs.FS, path string, opts StoreOptions) *Store {
	s := NewStore(fsys, filepath.Dir(path), opts)
	s.lone = path
	return s
}

// AddToFilter makes the file's bloom filter admit a token besides those of its partitions.
func (w *Writer) AddToFilter(token int64) { w.tokens.add(token) }
