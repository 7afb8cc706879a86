package commitlog

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/ebbdb/ebb/internal/base/part"
	store "github.com/ebbdb/ebb/internal/store/commitlog"
)

// A Position identifies a record. Later records have greater positions, also after the log is
// reopened, and 0 comes before them all. Sync a record before storing its position elsewhere: if
// a crash loses the record, its position may be used again.
type Position uint64

// String returns the position in a form for people to read.
func (p Position) String() string { return store.Position(p).String() }

// A Record is what was appended, and where.
type Record struct {
	Position Position
	Data     []byte
}

// ReadSegment yields the records of one segment file, such as one in the log directory of an Ebb
// database. It takes no lock and changes nothing, so it suits tools that inspect a log which is
// not being written. An error is the last thing yielded.
func ReadSegment(ctx context.Context, path string, opts *Options) iter.Seq2[Record, error] {
	if opts == nil {
		opts = &Options{}
	}
	return records(ctx, func(visit store.Visitor) error {
		fsys, path, err := part.Locate(opts.FS, path)
		if err != nil {
			return err
		}
		return store.ReadSegment(fsys, path, store.ReplayOptions{SkipDamage: opts.SkipDamage}, visit)
	})
}

var errLoopEnded = errors.New("the caller's loop has ended")

// records turns a function that visits records into an iterator.
func records(ctx context.Context, read func(store.Visitor) error) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := part.Check(ctx); err != nil {
			yield(Record{}, err)
			return
		}
		err := read(func(end store.Position, data []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if !yield(Record{Position: Position(end), Data: bytes.Clone(data)}, nil) {
				return errLoopEnded
			}
			return nil
		})
		if err != nil && !errors.Is(err, errLoopEnded) {
			yield(Record{}, part.Error(err, ErrClosed))
		}
	}
}
