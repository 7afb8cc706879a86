package sstable

import (
	"errors"
	"math"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/base/guard"
	"github.com/ebbdb/ebb/internal/base/part"
	store "github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/vfs"
)

// The errors of this package match these with [errors.Is], or else those of the file system or
// the codec. A file that a later release wrote may give [errors.ErrUnsupported].
// A panic in the program's own file system or codec becomes an error.
var (
	// ErrInvalid means that an argument is wrong, out of order or too large. The call changed nothing.
	ErrInvalid = fault.ErrInvalid
	// ErrCorrupt means that a file is damaged, or is no SSTable. The message names it.
	ErrCorrupt = fault.ErrCorrupt
	// ErrClosed means that the Reader has been closed, or the Writer finished or closed.
	ErrClosed = errors.New("sstable is closed")
)

// Options configure [Create] and [Open], each of which ignores what is for the other.
// A nil *Options means the defaults.
type Options struct {
	// FS is the file system. The default is the operating system's.
	FS vfs.FS
	// Codecs are the program's own codecs, by class. Reading a file needs the one that wrote it.
	Codecs map[string]compression.Factory

	// Codec is the class of the codec to write with: one of Codecs, or one of those in package
	// [compression]. The default is "LZ4Compressor", and "NoopCompressor" compresses nothing.
	Codec string
	// CodecOptions are given to that codec, and stored in the file for its readers.
	CodecOptions map[string]string
	// BloomChance is about how often the bloom filter lets a Get of an absent key read the file,
	// from 0.0001 to 1, which means no filter. The default is 0.00075: under 3 bytes a key.
	BloomChance float64

	// CacheSize is how many bytes of decompressed data a Reader may keep for later reads.
	// The default is none.
	CacheSize int64
	// SkipDamage, if set, makes Open accept a damaged file, and a scan of the zero [Range] pass over
	// what it cannot read. The scan calls SkipDamage in place of each lost stretch, which lies after
	// one key and runs through another. These are given as entries with only Partition and Key set,
	// or as nil for the file's start and end. If the damage cost no entry, the scan ends with it as
	// its error. Other reads fail at damage as usual. A codec that is missing or panics is an
	// error and no damage, since the file may be sound.
	SkipDamage func(after, through *Entry, cause error)
}

// fileID stands for the one file of a store.
const fileID = 0

// newStore returns the engine's store for the file at path, and its file system.
func (o *Options) newStore(path string) (*store.Store, vfs.FS, error) {
	if o.CacheSize < 0 {
		return nil, nil, part.Invalid("CacheSize is negative")
	}
	for class, factory := range o.Codecs {
		if factory == nil {
			return nil, nil, part.Invalid("the factory of codec %q is nil", class)
		}
	}
	fsys, path, err := part.Locate(o.FS, path)
	if err != nil {
		return nil, nil, err
	}
	// With no limit on open files, a Reader keeps its file open, and outlives the file's removal.
	opts := store.StoreOptions{CacheSize: o.CacheSize, OpenFiles: math.MaxInt32, Codecs: new(guard.Guard).Codecs(o.Codecs)}
	return store.NewLoneStore(fsys, path, opts), fsys, nil
}
