// Package commitlog is a write-ahead log of opaque records, kept in numbered
// segment files. After a crash it holds a prefix of what was appended, which
// includes everything synced.
//
// The engine calls [Replay] to read what an earlier run left, then [Open] to
// start a new segment. Appending only fills a buffer; the callers of
// [Log.Spill], which writes a full buffer out, and [Log.Sync] do the I/O. The package starts no goroutine and
// has no clock of its own. The top-level package commitlog is its public form.
package commitlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/vfs"
)

// MaxRecordSize is the size of the largest record.
const MaxRecordSize = 128 << 20

const (
	defaultSegmentSize = 32 << 20
	maxSegmentSize     = 1 << 30
	spillSize          = 256 << 10 // buffered bytes at which Spill writes
	maxBacklog         = 2 << 20   // buffered bytes at which Spill waits for another writer
)

// Options configures a Log.
type Options struct {
	// SegmentSize is the size at which a segment ends: 32 MiB if zero, and at
	// most 1 GiB. A larger record gets a segment to itself.
	SegmentSize int64
	// Now, if set, is the clock by which Stats.SyncTime is measured.
	Now func() time.Time
	// ReleaseInOrder makes each segment's deletion durable before the next, so that a crash leaves
	// no hole in the log. It is for a caller that does not record where to replay from.
	ReleaseInOrder bool
}

// Stats counts a Log's work since it was opened.
type Stats struct {
	BytesWritten int64         // to files, including framing and zeros written ahead
	Syncs        int64         // of segment files
	SyncTime     time.Duration // spent in those; zero without Options.Now
}

// Log is an open commit log. Its methods are safe for concurrent use.
type Log struct {
	fs          vfs.FS
	dir         string
	segmentSize int64
	now         func() time.Time
	inOrder     bool          // see Options.ReleaseInOrder
	first       segmentHeader // of the segment that Open started
	stopped     chan struct{} // closed when fatalErr is set

	// Locks are taken in the order syncMu, writeMu, mu.
	syncMu  sync.Mutex // held to sync or close files
	writeMu sync.Mutex // guards tail
	tail    tail

	mu       sync.Mutex // guards the fields below, and is never held during I/O
	buffer   []byte     // frames not yet handed to tail; a seal frame says where a new segment starts
	segments []segment  // those not released, oldest first
	group    group

	end, synced atomic.Uint64 // Positions
	size        atomic.Int64
	backlog     atomic.Int64          // the buffer's size, in whole spillSizes
	pending     atomic.Int64          // the length of tail.pending
	writeErr    atomic.Pointer[error] // a failure that lasts until a write succeeds
	fatalErr    atomic.Pointer[error] // a permanent failure

	bytesWritten, syncs, syncTime atomic.Int64
}

type segment struct {
	segmentHeader
	size      int64 // not yet set in the last segment
	inherited bool  // from before Open
}

// Open durably starts a new segment in dir, creating dir if need be. next is
// what [Replay] returned: the log goes on from there, and any torn tail beyond
// it is void. Older segments stay until they are released. Record End as the
// next replay's start before appending, or the new segment's loss goes unnoticed.
func Open(fsys vfs.FS, dir string, next Position, opts Options) (*Log, error) {
	if opts.SegmentSize < 0 || opts.SegmentSize > maxSegmentSize {
		return nil, fmt.Errorf("%w: a commit log segment has at most %d bytes, not %d",
			fault.ErrInvalid, maxSegmentSize, opts.SegmentSize)
	}
	l := &Log{
		fs:          fsys,
		dir:         dir,
		segmentSize: cmp.Or(opts.SegmentSize, defaultSegmentSize),
		now:         opts.Now,
		inOrder:     opts.ReleaseInOrder,
		stopped:     make(chan struct{}),
	}
	if l.now == nil {
		l.now = func() time.Time { return time.Time{} }
	}
	if err := fsys.MkdirAll(dir); err != nil {
		return nil, err
	}
	numbers, err := listSegments(fsys, dir)
	if err != nil {
		return nil, err
	}
	for _, number := range numbers {
		if err := l.inherit(number); err != nil {
			return nil, err
		}
	}
	last := slices.Max(append(numbers, next.Segment()))
	if last == math.MaxUint32 {
		return nil, errOutOfSegments
	}
	header := segmentHeader{number: last + 1, previous: next}
	if err := l.createSegment(header); err != nil {
		return nil, err
	}
	if err := errors.Join(l.tail.file.Sync(), fsys.SyncDir(dir)); err != nil {
		return nil, errors.Join(err, l.tail.file.Close())
	}
	l.first = header
	l.startSegment(header)
	l.synced.Store(l.end.Load())
	return l, nil
}

var errOutOfSegments = fmt.Errorf("%w: the commit log has used all its segment numbers", fault.ErrTooLarge)

// inherit takes over a segment of an earlier run. If that run was killed, what
// was just replayed may not be on the disk yet. If it ended in a failed sync,
// the system may even take those pages for clean, so they are written again.
func (l *Log) inherit(number uint32) error {
	f, err := l.fs.OpenReadWrite(segmentPath(l.dir, number))
	if err != nil {
		return err
	}
	size, err := f.Size()
	l.segments = append(l.segments, segment{segmentHeader{number: number}, size, true})
	l.size.Add(size)
	if err == nil {
		_, err = io.Copy(io.NewOffsetWriter(f, 0), io.NewSectionReader(f, 0, size))
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// StoredSize returns how many bytes of the log a record takes.
func StoredSize(record []byte) int64 { return int64(frameHeaderSize + len(record)) }

// Append copies a record into the log's buffer and returns the position of its
// end. It never waits for I/O. The caller follows it with Spill or Sync, which
// report any failure; a record past [MaxRecordSize] is a permanent one.
func (l *Log) Append(record []byte) (end Position) {
	if len(record) > MaxRecordSize {
		_ = l.fail(fmt.Errorf("%w: a commit log record of %d bytes", fault.ErrTooLarge, len(record)))
	}
	size := StoredSize(record)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.End().offset()+size > l.segmentSize {
		l.roll()
	}
	if l.fatalErr.Load() != nil {
		return l.End()
	}
	if len(l.buffer)+int(size) > cap(l.buffer) {
		// A small buffer doubles, since append's gentler growth makes five times the garbage.
		l.buffer = slices.Grow(l.buffer, int(size)+min(len(l.buffer), maxBacklog))
	}
	l.buffer = appendFrame(l.buffer, recordFrame, record)
	if backlog := int64(len(l.buffer) / spillSize); backlog != l.backlog.Load() {
		l.backlog.Store(backlog)
	}
	l.size.Add(size)
	return Position(l.end.Add(uint64(size)))
}

// Roll sends later records to a new segment, unless the current one is empty.
// It does no I/O: the segment exists once the log is synced up to End.
func (l *Log) Roll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.roll()
}

func (l *Log) roll() {
	end := l.End()
	switch {
	case end.offset() == segmentHeaderSize: // The segment is empty.
	case end.Segment() == math.MaxUint32:
		_ = l.fail(errOutOfSegments)
	default:
		l.buffer = appendFrame(l.buffer, sealFrame, nil)
		l.segments[len(l.segments)-1].size = end.offset()
		l.startSegment(segmentHeader{number: end.Segment() + 1, previous: end})
	}
}

func (l *Log) startSegment(header segmentHeader) {
	l.segments = append(l.segments, segment{segmentHeader: header})
	l.size.Add(segmentHeaderSize)
	l.end.Store(uint64(position(header.number, segmentHeaderSize)))
}

// Release durably deletes the segments before the one that holds a position.
// A position past Synced counts as Synced.
func (l *Log) Release(before Position) error {
	if err := l.fatal(); err != nil {
		return err
	}
	keep := min(before, l.Synced()).Segment()
	if l.oldest() >= keep {
		return nil
	}
	for oldest := l.oldest(); oldest < keep; oldest = l.oldest() {
		if err := l.fs.Remove(segmentPath(l.dir, oldest)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if l.inOrder {
			if err := l.syncDir(); err != nil {
				return err
			}
		}
		l.forget(oldest)
	}
	if l.inOrder {
		return nil
	}
	return l.syncDir()
}

func (l *Log) oldest() uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments[0].number
}

func (l *Log) forget(oldest uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.segments[0]; s.number == oldest { // Otherwise another Release came first.
		l.size.Add(-s.size)
		l.segments = l.segments[1:]
	}
}

// End returns the position at which the log ends, buffered records included.
func (l *Log) End() Position { return Position(l.end.Load()) }

// Synced returns the position up to which the log is durable.
func (l *Log) Synced() Position { return Position(l.synced.Load()) }

// Size returns the bytes in the segments not yet released, buffered records included.
func (l *Log) Size() int64 { return l.size.Load() }

// Stats returns the log's counters.
func (l *Log) Stats() Stats {
	return Stats{BytesWritten: l.bytesWritten.Load(), Syncs: l.syncs.Load(), SyncTime: time.Duration(l.syncTime.Load())}
}

// Err returns why the log cannot write, or nil. A failure to write or create a
// file loses nothing, and lasts until Spill or Sync retries with success. A
// failed sync is permanent, since the system may have dropped the data.
func (l *Log) Err() error {
	if err := l.fatal(); err != nil {
		return err
	}
	return load(&l.writeErr)
}

// Failing reports whether Err would return an error.
func (l *Log) Failing() bool { return l.fatalErr.Load() != nil || l.writeErr.Load() != nil }

func (l *Log) fatal() error { return load(&l.fatalErr) }

// fail stops the log for good, and returns the first reason for that.
func (l *Log) fail(err error) error {
	if l.fatalErr.CompareAndSwap(nil, &err) {
		close(l.stopped)
	}
	return l.fatal()
}

func load(p *atomic.Pointer[error]) error {
	if err := p.Load(); err != nil {
		return *err
	}
	return nil
}

// Close syncs the log and closes its files, which it does even if it fails.
// Later calls report that the log is closed.
func (l *Log) Close() error {
	err := l.Sync(context.Background(), l.End())
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	t := &l.tail
	if t.file == nil {
		return err
	}
	if err == nil && t.marked {
		err = l.syncFile(t.file)
	}
	_ = l.fail(fault.ErrClosed)
	for _, s := range t.finished {
		err = errors.Join(err, s.file.Close())
	}
	err = errors.Join(err, t.file.Close())
	*t = tail{}
	l.mu.Lock()
	l.buffer = nil
	l.mu.Unlock()
	return err
}
