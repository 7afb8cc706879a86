package memtable

import (
	"encoding/binary"

	"github.com/ebbdb/ebb/internal/data/bytemap"
)

// An Entry is a key's value, or its deletion.
type Entry struct {
	Key   []byte
	Value []byte // A deletion has none.
	// Timestamp orders the writes to one key, in any unit: a time, a counter or a position in a
	// log. A program that has no use for it leaves it 0.
	Timestamp int64
	Deleted   bool
}

// A Range selects the keys from Start up to but not including End. The zero Range is all keys.
type Range struct {
	Start   []byte
	End     []byte // nil means no limit.
	Reverse bool   // Reverse reads the same keys from the greatest to the least.
}

// An entry is stored as one cell: its timestamp, a byte that says whether it is a deletion, and
// its value. The cell's own timestamp counts the writes. Otherwise the engine would settle a tie
// by comparing the values, where a map must keep the later write.
const (
	deletedOffset = 8
	valueOffset   = deletedOffset + 1
)

func appendCellValue(dst []byte, e *Entry) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(e.Timestamp))
	if e.Deleted {
		return append(dst, 1)
	}
	return append(append(dst, 0), e.Value...)
}

func timestampOf(cellValue []byte) int64 { return int64(binary.LittleEndian.Uint64(cellValue)) }

// entryOf returns a copy of a stored entry.
func entryOf(key, cellValue []byte) Entry {
	e := Entry{Timestamp: timestampOf(cellValue), Deleted: cellValue[deletedOffset] != 0}
	e.Key, e.Value = bytemap.Own(key, cellValue[valueOffset:])
	if e.Deleted {
		e.Value = nil
	}
	return e
}
