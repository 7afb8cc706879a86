package sstable

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math"

	"github.com/ebbdb/ebb/internal/base/part"
	"github.com/ebbdb/ebb/internal/data/bytemap"
	"github.com/ebbdb/ebb/internal/data/row"
	store "github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/schema"
)

// A Range selects the keys from Start up to but not including End. The zero Range is a whole file.
//
// In the engine's files it selects those rows of each partition, with the partition's Static
// entries. A range deletion that reaches past Start or End is cut short there.
type Range struct {
	Start []byte
	End   []byte // nil means no limit.
	// Reverse reads the same keys from the greatest to the least. It is only for plain files.
	Reverse bool
	// Partition, unless nil, selects one partition, which the bloom filter may rule out without a
	// read. It is only for the engine's files.
	Partition []byte
}

func (r Range) isZero() bool {
	return len(r.Start) == 0 && r.End == nil && !r.Reverse && r.Partition == nil
}

// Scan yields the entries of a range in order, deletions included. In the engine's files that is
// the order of the partitions' tokens ([schema.Token]), and then of the keys. A row of any size
// takes little memory. An error is the last thing yielded. The loop may call any method.
func (r *Reader) Scan(ctx context.Context, keys Range) iter.Seq2[Entry, error] {
	keys.Start = bytes.Clone(keys.Start)
	keys.End = bytes.Clone(keys.End)
	keys.Partition = bytes.Clone(keys.Partition)
	return func(yield func(Entry, error) bool) {
		s := scan{ctx: ctx, reader: r, yield: yield}
		if err := s.run(keys); err != nil && !errors.Is(err, errLoopEnded) {
			yield(Entry{}, part.Error(err, ErrClosed))
		}
	}
}

var errLoopEnded = errors.New("the caller's loop has ended")

// scan is one run of a loop over Scan.
type scan struct {
	ctx    context.Context
	reader *Reader
	yield  func(Entry, error) bool

	partition []byte    // the current one, in a copy that the entries share
	open      row.Stamp // the range deletion that has started and not ended
}

func (s *scan) run(keys Range) error {
	r := s.reader
	if err := part.Check(s.ctx); err != nil {
		return err
	}
	if err := r.usable(); err != nil {
		return err
	}
	switch {
	case r.damaged != nil && keys.isZero():
		return s.readable()
	case r.damage != nil:
		return r.damage
	case r.plain && keys.Partition != nil:
		return part.Invalid("a plain file has no partitions")
	case !r.plain && keys.Reverse:
		return part.Invalid("the engine's files can only be scanned forwards")
	}
	c := r.newCursor(s.ctx)
	defer c.release()
	switch {
	case r.plain:
		return s.plain(c, bytemap.Slice(keys.Start, keys.End, keys.Reverse))
	case keys.Partition != nil:
		return s.onePartition(c, keys)
	}
	return s.allPartitions(c, keys)
}

// interruption returns why the scan must stop, if it must.
func (s *scan) interruption() error {
	if s.reader.closed.Load() {
		return ErrClosed
	}
	return s.ctx.Err()
}

func (s *scan) emit(e Entry) error {
	if err := s.interruption(); err != nil {
		return err
	}
	if !s.yield(e, nil) {
		return errLoopEnded
	}
	return nil
}

func (s *scan) plain(c *cursor, slice row.Slice) error {
	c.Aim(bytemap.Partition)
	c.Seek(slice)
	for r := c.Next(); r != nil && bytemap.Contains(slice, r.Key); r = c.Next() {
		if err := s.emit(plainEntry(r)); err != nil {
			return err
		}
	}
	return c.Err()
}

func (s *scan) onePartition(c *cursor, keys Range) error {
	key := row.Key{Token: schema.Token(keys.Partition), Bytes: keys.Partition}
	if !s.reader.contents.MayContain(key.Token) {
		return nil
	}
	c.Aim(key)
	return s.partitionRows(c, &row.Partition{Key: key, Head: c.Head()}, keys)
}

func (s *scan) allPartitions(c *cursor, keys Range) error {
	c.SeekPartition(row.Key{Token: math.MinInt64})
	for p := c.NextPartition(); p != nil; p = c.NextPartition() {
		if err := s.interruption(); err != nil {
			return err
		}
		if err := s.partitionRows(c, p, keys); err != nil {
			return err
		}
	}
	return c.Err()
}

// partitionRows emits the head of the cursor's partition, and its rows within a range.
func (s *scan) partitionRows(c *cursor, p *row.Partition, keys Range) error {
	s.partition = bytes.Clone(p.Bytes)
	if p.Head != nil {
		if err := s.row(p.Head, true); err != nil {
			return err
		}
	}
	if keys.End != nil && bytes.Compare(keys.Start, keys.End) >= 0 {
		return c.Err()
	}
	c.Seek(row.Slice{Start: keys.Start, End: row.Everything.End})
	r := c.Next()
	// The first row says which range deletion is in force before it, and so at Start.
	if r != nil && !bytes.Equal(r.Key, keys.Start) {
		if err := s.switchRange(keys.Start, r.Before); err != nil {
			return err
		}
	}
	for ; r != nil; r = c.Next() {
		if keys.End != nil && bytes.Compare(r.Key, keys.End) >= 0 {
			return s.switchRange(keys.End, row.Stamp{})
		}
		if err := s.row(r, false); err != nil {
			return err
		}
	}
	return c.Err()
}

// switchRange emits the end of the open range deletion and the start of the next, unless they are
// the same. Either may be absent.
func (s *scan) switchRange(key []byte, next row.Stamp) error {
	ended := s.open
	if ended == next {
		return nil
	}
	s.open = next
	key = bytes.Clone(key)
	if err := s.stamp(Entry{Partition: s.partition, Key: key, RangeEnd: true}, ended); err != nil {
		return err
	}
	return s.stamp(Entry{Partition: s.partition, Key: key, RangeStart: true}, next)
}

// stamp emits e with the times of a stamp, unless that is absent.
func (s *scan) stamp(e Entry, stamp row.Stamp) error {
	if stamp.Kind == row.None {
		return nil
	}
	return s.emit(e.stamped(stamp))
}

// row emits the entries of one of the engine's rows, or of a partition's head, or of a piece of either.
func (s *scan) row(r *row.Row, isHead bool) error {
	place := Entry{Partition: s.partition, Static: isHead}
	if !isHead {
		place.Key = bytes.Clone(r.Key)
		if err := s.switchRange(r.Key, r.After); err != nil {
			return err
		}
	}
	for _, stamp := range [...]row.Stamp{r.Deletion, r.Marker} {
		if err := s.stamp(place, stamp); err != nil {
			return err
		}
	}
	cells := r.OpenCells()
	for c := cells.Next(); c != nil; c = cells.Next() {
		if err := s.cell(place, c); err != nil {
			return err
		}
	}
	return cells.Err()
}

func (s *scan) cell(e Entry, c *row.Cell) error {
	e.Column = c.Column
	if len(c.Path) > 0 {
		e.Path = bytes.Clone(c.Path)
	}
	if c.Kind == row.Live {
		e.Value = append([]byte{}, c.Value...)
	}
	return s.stamp(e, c.Stamp)
}

// readable emits all that can be read of a file that may be damaged.
func (s *scan) readable() error {
	r := s.reader
	damage := r.damaged.Damage
	err := r.damaged.Walk(s.ctx, s.survivor, func(g store.Gap) error {
		// A read that Close cut short is no damage.
		if err := s.interruption(); err != nil {
			return err
		}
		if isProgramsFault(g.Cause) {
			return g.Cause
		}
		damage = nil
		r.skipDamage(placeOf(g.After), placeOf(g.Through), g.Cause)
		return nil
	})
	if err != nil {
		return err
	}
	return damage
}

// survivor emits what a row of a damaged file holds. Only its partition key is sure to say which
// kind of file that is.
func (s *scan) survivor(e store.Entry) error {
	if len(e.Partition.Bytes) == 0 {
		return s.emit(plainEntry(e.Row))
	}
	if !bytes.Equal(s.partition, e.Partition.Bytes) {
		s.partition = bytes.Clone(e.Partition.Bytes)
	}
	return s.row(e.Row, e.IsHead)
}

func placeOf(p *store.Place) *Entry {
	switch {
	case p == nil:
		return nil
	case len(p.Partition) == 0:
		return &Entry{Key: bytes.Clone(bytemap.Key(p.Clustering))}
	}
	return &Entry{Partition: bytes.Clone(p.Partition), Key: bytes.Clone(p.Clustering)}
}
