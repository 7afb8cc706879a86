package sstable

import (
	"bytes"
	"time"

	"github.com/ebbdb/ebb/internal/data/bytemap"
	"github.com/ebbdb/ebb/internal/data/row"
)

// An Entry is a value or a deletion. In a plain file there is one for each key, and it uses only
// the first four fields.
//
// In one of the engine's files an entry is one of these, which a row yields in this order:
//
//	Entry                                 Fields that are set
//	the end of a range deletion           RangeEnd, Deleted
//	the start of one                      RangeStart, Deleted
//	the deletion of the row               Deleted
//	its marker, which an INSERT writes    none of these
//	a cell, by Column and then by Path    Column
//	the deletion of a cell                Column, Deleted
//
// Before its rows a partition may yield entries with Static set and no Key: its own deletion,
// which has no Column, and its static cells. The deletion of a cell with no Path also deletes all
// the elements of that column. Each deletion hides what has the same timestamp or an older one.
//
// docs/formats/keys.md in Ebb's repository describes the bytes of Partition, Key and Path, and
// package schema decodes them with the types in the Table of [Stats].
type Entry struct {
	Key   []byte // In the engine's files, it is the clustering key.
	Value []byte // A deletion has none.
	// Timestamp orders the versions of a key across files. In a plain file it has any unit, and a
	// program that has no use for it leaves it 0.
	Timestamp int64
	Deleted   bool

	// Partition is the partition key, which is never empty in the engine's files.
	Partition []byte
	// Static says that the entry belongs to the whole partition, and not to a row.
	Static bool
	// RangeStart starts a deletion of the rows from Key on. RangeEnd ends it just before Key.
	// The ranges in one file never overlap.
	RangeStart, RangeEnd bool
	// Column is the id of a cell's column, which is never 0.
	Column uint32
	// Path says which element of a collection, or which field of a user-defined type, a cell is.
	Path []byte
	// TTL is the time to live that a cell or marker was written with, or 0. If Deleted is set too,
	// it has expired and its value has been dropped.
	TTL time.Duration
	// Expiry is when the TTL runs out, or when a deletion was made. Otherwise it is zero.
	Expiry time.Time
}

// isPlain reports whether e uses only the fields of a plain file.
func (e *Entry) isPlain() bool {
	return len(e.Partition) == 0 && !e.Static && !e.RangeStart && !e.RangeEnd &&
		e.Column == 0 && len(e.Path) == 0 && e.TTL == 0 && e.Expiry.IsZero()
}

// plainEntry returns a copy of what a row of a plain file holds.
func plainEntry(r *row.Row) Entry {
	key := bytemap.Key(r.Key)
	if len(r.Cells) == 0 {
		return Entry{Key: bytes.Clone(key), Timestamp: r.Deletion.Timestamp, Deleted: true}
	}
	e := Entry{Timestamp: r.Cells[0].Timestamp}
	e.Key, e.Value = bytemap.Own(key, r.Cells[0].Value)
	return e
}

// stamped returns e with the times of s.
func (e Entry) stamped(s row.Stamp) Entry {
	e.Timestamp = s.Timestamp
	e.Deleted = s.Kind != row.Live
	e.TTL = time.Duration(s.TTL) * time.Second
	if s.Mortal() {
		e.Expiry = time.Unix(s.Expiry, 0)
	}
	return e
}
