// Package sstable writes and reads the immutable files that hold a table's data.
//
// A file is a sequence of checksummed blocks. Chunks hold the rows, like values together, and are
// searched in place. Pages of a two-level index give the last row of each chunk, which serves as
// partition index and row index at once. docs/formats/sstable.md has the bytes.
package sstable

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/row"
)

const (
	magic = "EBBT"
	// A file of one version is valid in the next, so the same code reads them all.
	firstVersion, newestVersion = 1, 2

	// A footer is the offset and size of the properties, the version, the magic and a checksum.
	footerSize = 8 + 4 + 4 + len(magic) + 4

	// Every block is followed by its checksum.
	trailerSize = 4

	// These bound what a reader allocates for a block.
	maxBlockSize = 1 << 30
	maxExpansion = 1 << 12
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendChecksum(dst []byte, from int) []byte {
	return binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst[from:], castagnoli))
}

func checksumHolds(b []byte) bool {
	n := len(b) - 4
	return crc32.Checksum(b[:n], castagnoli) == binary.LittleEndian.Uint32(b[n:])
}

// extent locates a block.
type extent struct {
	Offset int64 `json:"offset"`
	Size   int   `json:"size"`   // on disk, without the trailer
	Length int   `json:"length"` // once decompressed; equal to Size if it is stored plain
}

// end returns the offset that follows the block's trailer.
func (e extent) end() int64 { return e.Offset + int64(e.Size+trailerSize) }

func (e extent) fits(fileSize int64) bool {
	return e.Offset >= 0 && e.Size >= 0 && e.Size <= e.Length && e.Length <= maxBlockSize &&
		e.Length/maxExpansion <= e.Size && e.Offset <= fileSize-int64(e.Size+trailerSize)
}

// properties is the block from which a reader finds all others.
type properties struct {
	ID           uint64            `json:"id"`
	Stats        Stats             `json:"stats"`
	Codec        string            `json:"codec,omitempty"`
	CodecOptions map[string]string `json:"codec_options,omitempty"`
	// The least and greatest clustering key. They are users' data, so they stay out of Stats,
	// which the manifest keeps for longer than the file.
	MinKey       []byte `json:"min_key"`
	MaxKey       []byte `json:"max_key"`
	Chunks       int    `json:"chunks"`
	Index        extent `json:"index"`
	Filter       extent `json:"filter"`
	FilterBits   uint   `json:"filter_bits"`
	FilterHashes uint   `json:"filter_hashes"`
	RowFilters   bool   `json:"row_filters,omitempty"`
	Table        extent `json:"table"`
}

// Stats describes the contents of a file.
type Stats struct {
	row.Summary
	MinToken   int64    `json:"min_token"`
	MaxToken   int64    `json:"max_token"`
	Partitions int64    `json:"partitions"`
	Heads      int64    `json:"heads"` // partitions with a deletion or static cells
	Rows       int64    `json:"rows"`
	Stamps     int64    `json:"stamps"`      // cells, markers and deletions
	Expiring   int64    `json:"expiring"`    // values and markers with a TTL
	Tombstones int64    `json:"tombstones"`  // deletions, and expired cells and markers
	TTLUnits   int64    `json:"ttl_units"`   // what the expiry of its rows will add to TTLDeletes
	Columns    []uint32 `json:"columns"`     // those that have cells, ascending
	PlainBytes int64    `json:"plain_bytes"` // of the rows, before packing and compression
}

func appendFooter(dst []byte, props extent, version uint32) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(props.Offset))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(props.Size))
	dst = binary.LittleEndian.AppendUint32(dst, version)
	return appendChecksum(append(dst, magic...), start)
}

func parseFooter(footer []byte, path string, offset int64) (extent, error) {
	if string(footer[16:20]) != magic || !checksumHolds(footer) {
		return extent{}, fault.Corrupt(path, offset, "no valid SSTable footer")
	}
	if found := binary.LittleEndian.Uint32(footer[12:]); found < firstVersion || found > newestVersion {
		return extent{}, fault.Version(path, found, newestVersion)
	}
	size := int(binary.LittleEndian.Uint32(footer[8:]))
	return extent{Offset: int64(binary.LittleEndian.Uint64(footer)), Size: size, Length: size}, nil
}
