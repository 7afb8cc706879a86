package commitlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/vfs"
)

const readAhead = 256 << 10

// segmentReader reads the frames of one file through a window. It remembers
// its first I/O error, after which it finds nothing more.
type segmentReader struct {
	file   vfs.File
	name   string
	number uint32
	size   int64 // frames lie before this offset
	err    error

	window []byte
	start  int64 // of window
}

// withSegment calls read with a reader of a file. An I/O error outranks
// read's own, which it may have caused.
func withSegment(fsys vfs.FS, name string, number uint32, read func(*segmentReader) error) error {
	f, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return err
	}
	r := &segmentReader{file: f, name: name, number: number, size: min(size, math.MaxUint32)}
	err = read(r)
	return cmp.Or(r.err, err)
}

// bytes returns n bytes, valid until the next call, if the file has them.
func (r *segmentReader) bytes(offset, n int64) ([]byte, bool) {
	if r.err != nil || offset+n > r.size {
		return nil, false
	}
	if offset < r.start || offset+n > r.start+int64(len(r.window)) {
		size := int(min(max(n, readAhead), r.size-offset))
		r.window = slices.Grow(r.window[:0], size)[:size]
		r.start = offset
		if got, err := r.file.ReadAt(r.window, offset); got < size {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			r.err = fmt.Errorf("reading %s: %w", r.name, err)
			return nil, false
		}
	}
	return r.window[offset-r.start:][:n:n], true
}

func (r *segmentReader) header() (segmentHeader, error) {
	b := make([]byte, segmentHeaderSize)
	n, err := r.file.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return segmentHeader{}, err
	}
	return decodeSegmentHeader(r.name, b[:n])
}

func (r *segmentReader) frame(offset int64) (frame, bool) {
	b, ok := r.bytes(offset, frameHeaderSize)
	if !ok {
		return frame{}, false
	}
	return decodeFrame(b, position(r.number, offset))
}

// nextFrame returns the first sound frame header at or after offset.
func (r *segmentReader) nextFrame(offset int64) (int64, frame, bool) {
	for at := offset; at+frameHeaderSize <= r.size && r.err == nil; at++ {
		if f, ok := r.frame(at); ok {
			return at, f, true
		}
	}
	return 0, frame{}, false
}

// record returns the record at offset, if a whole one is there.
func (r *segmentReader) record(offset int64) ([]byte, bool) {
	f, ok := r.frame(offset)
	if !ok || f.kind != recordFrame {
		return nil, false
	}
	record, ok := r.bytes(offset+frameHeaderSize, f.length)
	return record, ok && checksum(record) == f.checksum
}

// records visits the unbroken run of records from offset, and returns its end.
func (r *segmentReader) records(offset int64, visit Visitor) (int64, error) {
	for {
		record, ok := r.record(offset)
		if !ok {
			return offset, nil
		}
		end := offset + frameHeaderSize + int64(len(record))
		if err := visit(position(r.number, end), record); err != nil {
			return offset, err
		}
		offset = end
	}
}

// nextRecord returns the offset of the first whole record at or after offset.
func (r *segmentReader) nextRecord(offset int64) (int64, bool) {
	for {
		at, f, ok := r.nextFrame(offset)
		if !ok {
			return 0, false
		}
		if _, ok := r.record(at); ok {
			return at, true
		}
		offset = at + f.size()
	}
}

// synced returns the furthest that any frame from offset on says the log was synced.
func (r *segmentReader) synced(offset int64) (synced Position) {
	for {
		at, f, ok := r.nextFrame(offset)
		if !ok {
			return synced
		}
		synced = max(synced, f.synced)
		offset = at + f.size()
	}
}

func (r *segmentReader) damage(offset int64) *fault.Corruption {
	return &fault.Corruption{File: r.name, Offset: offset, Reason: "a synced record is damaged or cut short"}
}
