package feed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/store/commitlog"
)

// The format is described in docs/formats/feed.md.
const (
	magic           = "EbbCDC\r\n"
	formatVersion   = 1
	headerSize      = 24 // the magic, the version, the table and the previous position
	entryHeaderSize = 12 // a position and a length
	checksumSize    = 4

	nameFormat = "%010d-%016x.feed"
	tempSuffix = ".tmp"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// name identifies a file by its table and its last entry.
type name struct {
	table uint32
	last  commitlog.Position
}

func (n name) String() string { return fmt.Sprintf(nameFormat, n.table, uint64(n.last)) }

func parseName(base string) (n name, ok bool) {
	_, err := fmt.Sscanf(base, nameFormat, &n.table, &n.last)
	return n, err == nil && n.String() == base
}

// file is a file of a feed.
type file struct {
	name
	size int64 // of the entries that are not acknowledged
}

// run is consecutive entries of a feed, and the position of the one before them.
type run struct {
	previous commitlog.Position
	entries  []Entry
}

func (r run) encode(table uint32) []byte {
	b := make([]byte, 0, headerSize+sizeOf(r.entries)+checksumSize)
	b = le.AppendUint32(le.AppendUint32(append(b, magic...), formatVersion), table)
	b = le.AppendUint64(b, uint64(r.previous))
	for _, e := range r.entries {
		b = append(le.AppendUint32(le.AppendUint64(b, uint64(e.Position)), uint32(len(e.Record))), e.Record...)
	}
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func decode(path string, id name, b []byte) (run, error) {
	end := len(b) - checksumSize
	switch {
	case end < headerSize || string(b[:len(magic)]) != magic:
		return run{}, fault.Corrupt(path, 0, "not a file of a change feed")
	case le.Uint32(b[end:]) != crc32.Checksum(b[:end], castagnoli):
		return run{}, fault.Corrupt(path, 0, "the file fails its checksum")
	case le.Uint32(b[8:]) != formatVersion:
		return run{}, fault.Version(path, le.Uint32(b[8:]), formatVersion)
	}
	r := run{previous: commitlog.Position(le.Uint64(b[16:]))}
	last := r.previous
	for at := headerSize; at < end; {
		start := at + entryHeaderSize
		if start > end || int64(le.Uint32(b[at+8:])) > int64(end-start) || commitlog.Position(le.Uint64(b[at:])) <= last {
			return run{}, fault.Corrupt(path, int64(at), "an entry is cut short or out of order")
		}
		last = commitlog.Position(le.Uint64(b[at:]))
		at = start + int(le.Uint32(b[at+8:]))
		r.entries = append(r.entries, Entry{Position: last, Record: b[start:at:at]})
	}
	if len(r.entries) == 0 || (name{le.Uint32(b[12:]), last}) != id {
		return run{}, fault.Corrupt(path, 0, "the contents are another file's")
	}
	return r, nil
}

func (s *Set) path(id name) string { return filepath.Join(s.Dir, id.String()) }

// measure returns the size of a file's entries.
func (s *Set) measure(id name) (int64, error) {
	f, err := s.FS.Open(s.path(id))
	if err != nil {
		return 0, err
	}
	defer f.Close()
	size, err := f.Size()
	return max(size-headerSize-checksumSize, 0), err
}

// load reads and checks a file. The caller holds the lock.
func (s *Set) load(id name) (run, error) {
	if id == s.loadedName {
		return s.loaded, nil
	}
	f, err := s.FS.Open(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return run{}, fault.Corrupt(s.path(id), 0, "the file is missing")
	} else if err != nil {
		return run{}, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return run{}, err
	}
	if size > maxFileSize {
		return run{}, fault.Corrupt(s.path(id), 0, "the file is larger than any that is written")
	}
	b := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(f, 0, size), b); err != nil {
		return run{}, err
	}
	r, err := decode(s.path(id), id, b)
	if err == nil {
		s.loadedName, s.loaded = id, r
	}
	return r, err
}

// store writes or replaces a file, but does not sync the directory. The caller holds the lock.
func (s *Set) store(id name, r run) error {
	s.loadedName, s.loaded = name{}, run{}
	temp := s.path(id) + tempSuffix
	f, err := s.FS.Create(temp)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(r.encode(id.table), 0); err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return s.FS.Rename(temp, s.path(id))
}
