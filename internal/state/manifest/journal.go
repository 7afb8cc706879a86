package manifest

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"path/filepath"
	"sync/atomic"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/vfs"
)

// JournalName is the name of the journal's file.
const JournalName = "MANIFEST"

// The framing is described in docs/formats/manifest.md.
const (
	journalTempName = JournalName + ".tmp"
	journalMagic    = "EbbMAN\r\n"
	// Version 2 has the bytes of version 1. It keeps a release that could not read the SSTables from opening them.
	journalVersion = 2

	journalSlotsAt   = 16 // after the magic, the version and their checksum
	journalSlotSize  = 12
	journalRecordsAt = journalSlotsAt + 2*journalSlotSize
	journalFrameSize = 8 // a record's length and checksum

	// The file is rewritten when it is this much larger than twice its snapshot.
	journalSlack = 64 << 10
	// Room is set aside for this much more, so that a full disk can still record that files go.
	journalReserve = 32 << 10
)

var journalCRC = crc32.MakeTable(crc32.Castagnoli)

// Journal writes a durable sequence of opaque records, of which the first is a
// snapshot and the rest are changes to it. It is not safe for concurrent use.
type Journal struct {
	fs     vfs.FS
	dir    string
	closed bool
	length atomic.Int64 // a copy of size, for other goroutines

	file     vfs.File // nil if the next Append must start a new file
	size     int64
	maxSize  int64
	nextSlot int64 // 0 or 1
}

// NewJournal returns the journal of dir. It touches no file until Append.
func NewJournal(fsys vfs.FS, dir string) *Journal { return &Journal{fs: fsys, dir: dir} }

// Append durably adds a record. On its first call, after a failed one, and when
// the file has grown large, it instead replaces the journal with the one record
// that snapshot returns, which must include record's effect.
//
// After an error, a crash may leave the journal with or without the record,
// until a later Append succeeds.
func (j *Journal) Append(record []byte, snapshot func() []byte) error {
	if j.closed {
		return fault.ErrClosed
	}
	var err error
	if j.file != nil && j.takes(record) {
		err = j.extend(record)
	} else {
		err = j.rewrite(snapshot())
	}
	if err != nil {
		_ = j.closeFile()
		return fmt.Errorf("writing the manifest: %w", err)
	}
	j.length.Store(j.size)
	return nil
}

// takes reports whether a record should go in the present file.
func (j *Journal) takes(record []byte) bool {
	size := j.size + int64(len(record))
	if size <= j.maxSize || size > j.maxSize+journalReserve {
		return size <= j.maxSize
	}
	free, err := j.fs.FreeSpace(j.dir)
	return err == nil && free < 2*size
}

// extend syncs a record and only then states the new length, so that a record
// within the stated length is never a torn one.
func (j *Journal) extend(record []byte) error {
	framed := appendJournalRecord(nil, record)
	if err := j.store(framed, j.size); err != nil {
		return err
	}
	j.size += int64(len(framed))
	slotAt := journalSlotsAt + j.nextSlot*journalSlotSize
	j.nextSlot ^= 1
	return j.store(appendJournalSlot(nil, j.size), slotAt)
}

func (j *Journal) rewrite(snapshot []byte) (err error) {
	if int64(len(snapshot)) > math.MaxInt32 {
		return fmt.Errorf("%w: a snapshot of %d bytes", fault.ErrTooLarge, len(snapshot))
	}
	_ = j.closeFile() // Nothing in it is needed any more.
	j.size = journalRecordsAt + journalFrameSize + int64(len(snapshot))
	j.maxSize = min(2*j.size+journalSlack, math.MaxUint32-2*journalReserve)
	j.nextSlot = 0
	b := appendJournalChecksum(binary.LittleEndian.AppendUint32([]byte(journalMagic), journalVersion), 0)
	b = appendJournalRecord(appendJournalSlot(appendJournalSlot(b, j.size), j.size), snapshot)

	temp := filepath.Join(j.dir, journalTempName)
	name := filepath.Join(j.dir, JournalName)
	if j.file, err = j.fs.Create(temp); err == nil {
		// Windows cannot rename a file that is open.
		err = errors.Join(j.store(b, 0), j.closeFile())
	}
	if err == nil {
		err = j.fs.Rename(temp, name)
	}
	if err != nil {
		_ = j.fs.Remove(temp) // If it stays, the next rewrite replaces it.
		return err
	}
	if err := j.fs.SyncDir(j.dir); err != nil {
		return err
	}
	if j.file, err = j.fs.OpenReadWrite(name); err == nil {
		_ = j.file.Preallocate(j.maxSize + journalReserve) // If there is no room, it does without.
	}
	return err
}

func (j *Journal) store(b []byte, offset int64) error {
	if _, err := j.file.WriteAt(b, offset); err != nil {
		return err
	}
	return j.file.Sync()
}

// Close closes the journal's file.
func (j *Journal) Close() error {
	j.closed = true
	return j.closeFile()
}

func (j *Journal) closeFile() error {
	file := j.file
	j.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

// HasJournal reports whether dir's journal starts as one does. The error matches fs.ErrNotExist if
// there is no file of that name.
func HasJournal(fsys vfs.FS, dir string) (bool, error) {
	f, err := fsys.Open(filepath.Join(dir, JournalName))
	if err != nil {
		return false, err
	}
	defer f.Close()
	start, err := io.ReadAll(io.NewSectionReader(f, 0, int64(len(journalMagic))))
	return string(start) == journalMagic, err
}

// ReadJournal returns the committed records of dir's journal, at least one. The
// error matches fs.ErrNotExist if there is no journal. With a corruption error
// come the whole records that precede the damage.
//
// What it reads may not be durable, if the last writer was killed or failed.
// So delete nothing on its word until an Append has succeeded.
func ReadJournal(fsys vfs.FS, dir string) (records [][]byte, err error) {
	name := filepath.Join(dir, JournalName)
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	b, err := io.ReadAll(io.NewSectionReader(f, 0, math.MaxUint32))
	if err != nil {
		return nil, err
	}
	end, err := committedJournalLength(name, b)
	if errors.Is(err, fault.ErrCorrupt) {
		end = int64(len(b))
	} else if err != nil {
		return nil, err
	}
	for at := int64(journalRecordsAt); at < end; {
		rest := b[at:end:end]
		size := int64(journalFrameSize)
		if len(rest) >= journalFrameSize {
			size += int64(binary.LittleEndian.Uint32(rest))
		}
		if size > int64(len(rest)) || !hasJournalChecksum(rest[:size]) {
			return records, cmp.Or(err, fault.Corrupt(name, at, "a record fails its checksum"))
		}
		records = append(records, rest[4:size-4:size-4])
		at += size
	}
	return records, err
}

// committedJournalLength checks the header, and returns where the records end.
func committedJournalLength(name string, b []byte) (int64, error) {
	switch {
	case len(b) < journalRecordsAt:
		return 0, fault.Corrupt(name, 0, "the header is cut short")
	case string(b[:len(journalMagic)]) != journalMagic:
		return 0, fault.Corrupt(name, 0, "not a manifest")
	case !hasJournalChecksum(b[:journalSlotsAt]):
		return 0, fault.Corrupt(name, 0, "the header fails its checksum")
	}
	if version := binary.LittleEndian.Uint32(b[len(journalMagic):]); version == 0 || version > journalVersion {
		return 0, fault.Version(name, version, journalVersion)
	}
	var end uint64
	sound := 0
	for at := journalSlotsAt; at < journalRecordsAt; at += journalSlotSize {
		if slot := b[at : at+journalSlotSize]; hasJournalChecksum(slot) {
			end = max(end, binary.LittleEndian.Uint64(slot))
			sound++
		}
	}
	switch {
	case end <= journalRecordsAt:
		return 0, fault.Corrupt(name, journalSlotsAt, "the header states no length")
	case end > uint64(len(b)):
		return 0, fault.Corrupt(name, int64(len(b)), "the file is cut short")
	case sound == 1:
		// The other slot may have been the newer. Whether it was torn or damaged
		// later, the record that it committed had been synced: so all must be whole.
		return int64(len(b)), nil
	}
	return int64(end), nil
}

func appendJournalSlot(b []byte, length int64) []byte {
	return appendJournalChecksum(binary.LittleEndian.AppendUint64(b, uint64(length)), len(b))
}

func appendJournalRecord(b, record []byte) []byte {
	return appendJournalChecksum(append(binary.LittleEndian.AppendUint32(b, uint32(len(record))), record...), len(b))
}

// appendJournalChecksum appends the checksum of b[from:].
func appendJournalChecksum(b []byte, from int) []byte {
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b[from:], journalCRC))
}

// hasJournalChecksum reports whether b ends with the checksum of the rest of it.
func hasJournalChecksum(b []byte) bool {
	n := len(b) - 4
	return crc32.Checksum(b[:n], journalCRC) == binary.LittleEndian.Uint32(b[n:])
}
