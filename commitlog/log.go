package commitlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"sync"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/base/part"
	store "github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/vfs"
)

// The errors of this package match these with [errors.Is], or else those of the file system.
// A log that a later release wrote may give [errors.ErrUnsupported].
// A panic in the program's own file system becomes an error.
var (
	// ErrInvalid means that an argument is wrong or too large. The call changed nothing.
	ErrInvalid = fault.ErrInvalid
	// ErrCorrupt means that a segment is damaged or missing. The message names it.
	ErrCorrupt = fault.ErrCorrupt
	// ErrClosed means that the log has been closed.
	ErrClosed = errors.New("commit log is closed")
)

const lockName = "LOCK"

// Options configure [Open] and [ReadSegment]. A nil *Options means the defaults.
type Options struct {
	// FS is the file system. The default is the operating system's.
	FS vfs.FS
	// SegmentSize is the size in bytes at which a new segment starts, up to 1 GiB. The default is
	// 32 MiB. A larger record gets a segment to itself.
	SegmentSize int64
	// SkipDamage, if set, is told of each damaged stretch of the log, which is then passed over
	// and is no error. Its records are lost. The damage stays until its segment is released.
	SkipDamage func(cause error)
}

// Log is an open commit log. Its methods are safe for concurrent use.
type Log struct {
	log    *store.Log
	lock   io.Closer
	replay store.ReplayOptions

	mu     sync.RWMutex // Close holds it alone, so that it waits for the writes under way.
	closed bool
}

// Open opens the log in dir, or creates it. It reads and checks all that the log holds, makes that
// durable, and starts a new segment. It fails with [vfs.ErrLocked] if the log is already open.
func Open(ctx context.Context, dir string, opts *Options) (*Log, error) {
	if opts == nil {
		opts = &Options{}
	}
	fsys, dir, err := part.Locate(opts.FS, dir)
	if err != nil {
		return nil, err
	}
	if err := part.Check(ctx); err != nil {
		return nil, err
	}
	if err := fsys.MkdirAll(dir); err != nil {
		return nil, err
	}
	l := &Log{}
	l.lock, err = fsys.Lock(filepath.Join(dir, lockName), false)
	if err != nil {
		return nil, err
	}
	l.log, err = resume(ctx, fsys, dir, opts)
	if err != nil {
		return nil, errors.Join(part.Error(err, ErrClosed), l.lock.Close())
	}
	if opts.SkipDamage != nil {
		l.replay.SkipDamage = func(error) {} // It has been reported.
	}
	return l, nil
}

// resume finds where the log in dir ends, and goes on from there.
func resume(ctx context.Context, fsys vfs.FS, dir string, opts *Options) (*store.Log, error) {
	skip := store.ReplayOptions{SkipDamage: opts.SkipDamage}
	end, err := store.Replay(fsys, dir, 0, skip, func(store.Position, []byte) error { return ctx.Err() })
	if err != nil {
		return nil, err
	}
	return store.Open(fsys, dir, end, store.Options{SegmentSize: opts.SegmentSize, ReleaseInOrder: true})
}

// use calls do unless the log is closed, and keeps it open meanwhile.
func (l *Log) use(do func() error) error {
	if l == nil || l.log == nil {
		return part.Invalid("the Log did not come from Open")
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.closed {
		return ErrClosed
	}
	return part.Error(do(), ErrClosed)
}

// Append adds a record and returns its position. It waits for the disk only to keep the log's
// buffer to a few megabytes. If it fails, the record is not in the log.
func (l *Log) Append(record []byte) (Position, error) {
	if len(record) > store.MaxRecordSize {
		return 0, part.TooLarge("a record", len(record), store.MaxRecordSize)
	}
	var at store.Position
	err := l.use(func() error {
		// Making room comes first, so that a failure leaves the record out.
		if err := l.log.Spill(); err != nil {
			return err
		}
		at = l.log.Append(record)
		return nil
	})
	return Position(at), err
}

// Sync returns once every record that was appended before the call is durable. The context ends
// the wait for another caller's sync, but not a sync that this call has begun. After an error, the
// records may or may not survive a crash.
func (l *Log) Sync(ctx context.Context) error {
	if err := part.Check(ctx); err != nil {
		return err
	}
	return l.use(func() error { return l.log.Sync(ctx, l.log.End()) })
}

// Replay yields in order the durable records that follow a position, whether they were appended
// before Open or since. An error is the last thing yielded.
//
// The position 0 asks for all that the log still holds, which may start with records that were
// released. Any other must lie within the log, or the error is [ErrInvalid]; the one last given to
// [Log.Release] always does. The loop may call any method, but nobody may release records that it
// has yet to reach.
func (l *Log) Replay(ctx context.Context, after Position) iter.Seq2[Record, error] {
	return records(ctx, func(visit store.Visitor) error {
		if err := l.use(func() error { return l.checkPosition(after) }); err != nil {
			return err
		}
		return l.log.Replay(store.Position(after), l.replay, func(end store.Position, data []byte) error {
			if err := l.use(func() error { return nil }); err != nil {
				return err
			}
			return visit(end, data)
		})
	})
}

// Release says that the records up to and including a position are no longer needed. It durably
// deletes the segments before the one that holds that position, and so never a later record.
func (l *Log) Release(through Position) error {
	return l.use(func() error {
		if err := l.checkPosition(through); err != nil {
			return err
		}
		return l.log.Release(store.Position(through))
	})
}

func (l *Log) checkPosition(p Position) error {
	if end := l.log.End(); store.Position(p) > end {
		return fmt.Errorf("%w: position %v lies past the commit log's end, %v", ErrInvalid, p, end)
	}
	return nil
}

// Size returns about how many bytes the log takes on disk once its buffer is written.
func (l *Log) Size() int64 {
	if l == nil || l.log == nil {
		return 0
	}
	return l.log.Size()
}

// Close syncs the log and frees its files and its directory, which it does even if the sync fails.
// A second call does nothing.
func (l *Log) Close() error {
	if l == nil || l.log == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	err := l.log.Close()
	return errors.Join(err, l.lock.Close())
}
