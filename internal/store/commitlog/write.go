package commitlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/ebbdb/ebb/vfs"
)

const (
	// A finished segment stays open until it is synced, since a system may
	// report a failed write only to a file that was open at the time.
	maxFinished = 4
	// A buffer that has outgrown this is not reused.
	maxSpareBuffer = 4 * maxBacklog
	minZeroStep    = 8 << 10
	maxZeroStep    = 512 << 10
	// On a disk with less free, the zeros would take room that a flush counts on.
	minFreeToZero = 64 * maxZeroStep
)

var zeros [maxZeroStep]byte

// tail is the state of the log's files.
type tail struct {
	file     vfs.File // the newest segment
	written  Position // in file
	zeroed   int64    // file has blocks up to this offset
	marked   bool     // the last sync left a mark, which Close makes durable
	finished []finishedSegment

	buffer  []byte // taken from Log.buffer, and given back when empty
	pending []byte // what is left to write of buffer
	scratch [frameHeaderSize]byte
}

// A finishedSegment is fully written, but neither sealed nor synced.
type finishedSegment struct {
	file vfs.File
	end  Position
}

// Due reports whether Spill has anything to do.
func (l *Log) Due() bool { return l.backlog.Load() > 0 || l.Failing() }

// Behind reports whether appenders must now call Spill, and not leave it to another goroutine.
func (l *Log) Behind() bool { return l.backlog.Load() >= maxBacklog/spillSize || l.Failing() }

// Unwritten returns how many bytes have been appended, and are in no file yet.
func (l *Log) Unwritten() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int64(len(l.buffer)) + l.pending.Load()
}

// Spill bounds the log's memory, for appenders that do not call Sync. It costs
// almost nothing until enough is buffered, and then writes that out. It waits
// for another writer only when the log has fallen far behind.
func (l *Log) Spill() error {
	if !l.Due() {
		return nil
	}
	if !l.writeMu.TryLock() {
		if !l.Behind() {
			return nil
		}
		l.writeMu.Lock()
	}
	end := l.End()
	err := l.write(end)
	written := l.tail.written
	l.writeMu.Unlock()
	if err == nil && written < end { // too many segments await a sync
		return l.Sync(context.Background(), end)
	}
	return err
}

// write writes the log up to a position at least, but stops short rather than
// finish more than maxFinished segments. The caller holds writeMu.
func (l *Log) write(upTo Position) error {
	if err := l.fatal(); err != nil {
		return err
	}
	for t := &l.tail; t.written < upTo; {
		if len(t.pending) == 0 {
			l.swapBuffers()
		}
		var err error
		switch {
		case peekFrame(t.pending).kind == recordFrame:
			err = l.writeRecords()
		case len(t.finished) < maxFinished:
			err = l.nextSegment()
		default:
			return nil
		}
		if err != nil {
			return l.stall(err)
		}
	}
	l.writeErr.Store(nil)
	return nil
}

// stall records a failure that a retry may overcome.
func (l *Log) stall(cause error) error {
	err := fmt.Errorf("writing the commit log: %w", cause)
	l.writeErr.Store(&err)
	return err
}

func (l *Log) swapBuffers() {
	t := &l.tail
	l.mu.Lock()
	defer l.mu.Unlock()
	l.buffer, t.buffer = t.buffer[:0], l.buffer
	t.pending = t.buffer
	l.pending.Store(int64(len(t.pending)))
	l.backlog.Store(0)
}

// consume notes that n pending bytes are written, and lets go of a buffer that a large record grew.
func (l *Log) consume(n int64) {
	t := &l.tail
	t.pending = t.pending[n:]
	l.pending.Store(int64(len(t.pending)))
	if len(t.pending) == 0 && cap(t.buffer) > maxSpareBuffer {
		t.buffer = nil
		t.pending = nil
	}
}

// writeRecords writes the pending records up to the next roll. Checksums are
// computed here so that Append does not pay for them.
func (l *Log) writeRecords() error {
	t := &l.tail
	synced := l.Synced()
	var n int64
	for n < int64(len(t.pending)) {
		f := peekFrame(t.pending[n:])
		if f.kind != recordFrame {
			break
		}
		stampFrame(t.pending[n:n+f.size()], t.written+Position(n), synced)
		n += f.size()
	}
	if err := l.writeAt(t.file, t.pending[:n], t.written.offset()); err != nil {
		return err
	}
	t.written += Position(n)
	l.consume(n)
	return nil
}

func (l *Log) nextSegment() error {
	t := &l.tail
	last := finishedSegment{t.file, t.written}
	if err := l.createSegment(segmentHeader{number: last.end.Segment() + 1, previous: last.end}); err != nil {
		return err
	}
	t.finished = append(t.finished, last)
	l.consume(frameHeaderSize)
	return nil
}

func (l *Log) createSegment(header segmentHeader) error {
	f, err := l.fs.Create(segmentPath(l.dir, header.number))
	if err != nil {
		return err
	}
	if err := l.writeAt(f, header.encode(), 0); err != nil {
		return errors.Join(err, f.Close())
	}
	l.tail.file = f
	l.tail.written = position(header.number, segmentHeaderSize)
	l.tail.zeroed = 0
	return nil
}

// writeEmptyFrame writes a mark or a seal. The caller holds writeMu.
func (l *Log) writeEmptyFrame(f vfs.File, kind frameKind, at Position) error {
	b := appendFrame(l.tail.scratch[:0], kind, nil)
	stampFrame(b, at, l.Synced())
	return l.writeAt(f, b, at.offset())
}

// zeroAhead gives the file blocks beyond its records, since a sync is cheaper
// when the file has not grown. The steps grow with the segment, so a log that
// is little used stays small. The caller holds writeMu.
func (l *Log) zeroAhead() {
	t := &l.tail
	from := t.written.offset() + frameHeaderSize
	to := min(from+min(max(from, minZeroStep), maxZeroStep), l.segmentSize)
	if from > t.zeroed && from < to {
		t.zeroed = to
		if free, err := l.fs.FreeSpace(l.dir); err != nil || free >= minFreeToZero {
			_ = l.writeAt(t.file, zeros[:to-from], from) // The log can do without them.
		}
	}
}

func (l *Log) writeAt(f vfs.File, b []byte, offset int64) error {
	n, err := f.WriteAt(b, offset)
	l.bytesWritten.Add(int64(n))
	return err
}
