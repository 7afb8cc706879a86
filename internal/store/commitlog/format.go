package commitlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/vfs"
)

// The format is described in docs/formats/commitlog.md.
const (
	magic             = "EbbWAL\r\n"
	formatVersion     = 1
	segmentHeaderSize = 28
	frameHeaderSize   = 20
	lengthBits        = 28
	fileSuffix        = ".log"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// Position is a place in the log: a segment's number in the high 32 bits and
// an offset in the low ones. Later records have greater positions, also across
// a reopen. Zero is before every record.
type Position uint64

func position(segment uint32, offset int64) Position {
	return Position(segment)<<32 | Position(offset)
}

// Segment returns the number of the position's segment.
func (p Position) Segment() uint32 { return uint32(p >> 32) }

func (p Position) offset() int64 { return int64(uint32(p)) }

// String returns the position as segment:offset.
func (p Position) String() string { return fmt.Sprintf("%d:%d", p.Segment(), p.offset()) }

func segmentPath(dir string, number uint32) string {
	return filepath.Join(dir, fmt.Sprintf("%010d%s", number, fileSuffix))
}

// listSegments returns the numbers of the segments in dir, in order.
func listSegments(fsys vfs.FS, dir string) ([]uint32, error) {
	names, err := fsys.List(dir)
	var numbers []uint32
	for _, name := range names {
		n, _ := strconv.ParseUint(strings.TrimSuffix(name, fileSuffix), 10, 32)
		if n > 0 && name == segmentPath("", uint32(n)) {
			numbers = append(numbers, uint32(n))
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

type segmentHeader struct {
	number   uint32
	previous Position // where the log ended before this segment
}

func (h segmentHeader) encode() []byte {
	b := le.AppendUint32([]byte(magic), formatVersion)
	b = le.AppendUint32(b, h.number)
	b = le.AppendUint64(b, uint64(h.previous))
	return le.AppendUint32(b, checksum(b))
}

func decodeSegmentHeader(name string, b []byte) (segmentHeader, error) {
	switch {
	case len(b) < segmentHeaderSize:
		return segmentHeader{}, fault.Corrupt(name, 0, "the segment's header is cut short")
	case string(b[:len(magic)]) != magic:
		return segmentHeader{}, fault.Corrupt(name, 0, "not a commit log segment")
	case le.Uint32(b[24:]) != checksum(b[:24]):
		return segmentHeader{}, fault.Corrupt(name, 0, "the segment's header fails its checksum")
	case le.Uint32(b[8:]) != formatVersion:
		return segmentHeader{}, fault.Version(name, le.Uint32(b[8:]), formatVersion)
	}
	h := segmentHeader{number: le.Uint32(b[12:]), previous: Position(le.Uint64(b[16:]))}
	if h.previous.Segment() >= h.number {
		return segmentHeader{}, fault.Corrupt(name, 0, "the segment follows a later one")
	}
	return h, nil
}

type frameKind uint32

const (
	recordFrame frameKind = 1 + iota
	markFrame             // says how far the log is synced, until the next frame overwrites it
	sealFrame             // ends a segment, and says that the next one exists
)

// A frame is the header that precedes a record, or stands alone.
type frame struct {
	kind     frameKind
	length   int64
	synced   Position // how much of the log was durable before this frame was written
	checksum uint32   // of the record
}

func (f frame) size() int64 { return frameHeaderSize + f.length }

// appendFrame reserves a frame's header, for stampFrame to complete.
func appendFrame(dst []byte, kind frameKind, record []byte) []byte {
	var header [frameHeaderSize]byte
	le.PutUint32(header[4:], uint32(kind)<<lengthBits|uint32(len(record)))
	return append(append(dst, header[:]...), record...)
}

// peekFrame returns the two fields that appendFrame sets.
func peekFrame(b []byte) frame {
	word := le.Uint32(b[4:])
	return frame{kind: frameKind(word >> lengthBits), length: int64(word & (1<<lengthBits - 1))}
}

// stampFrame completes the frame that is all of b, to be written at a position.
func stampFrame(b []byte, at, synced Position) {
	le.PutUint64(b[8:], uint64(synced))
	le.PutUint32(b[16:], checksum(b[frameHeaderSize:]))
	le.PutUint32(b, frameChecksum(b, at))
}

// frameChecksum depends on the position, so a frame that is found elsewhere,
// such as inside a record, is not taken for one.
func frameChecksum(b []byte, at Position) uint32 {
	return checksum(b[4:frameHeaderSize]) ^ at.Segment() ^ uint32(at)
}

func decodeFrame(b []byte, at Position) (frame, bool) {
	f := peekFrame(b)
	f.synced = Position(le.Uint64(b[8:]))
	f.checksum = le.Uint32(b[16:])
	known := f.kind == recordFrame || (f.kind == markFrame || f.kind == sealFrame) && f.length == 0
	return f, known && f.length <= MaxRecordSize && le.Uint32(b) == frameChecksum(b, at)
}
