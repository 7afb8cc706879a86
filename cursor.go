package ebb

import (
	"context"
	"sync"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/work/read"
	"github.com/ebbdb/ebb/schema"
)

// Cursor is a running query, for a caller that cannot read inside a loop over [Query.Rows].
// It is for one goroutine at a time, and holds a snapshot until it is closed.
type Cursor struct {
	running *cursor
	err     error
}

// Cursor starts the query. A mistake in it is reported by [Cursor.Err].
func (q Query) Cursor(ctx context.Context) *Cursor {
	running, err := q.open(ctx)
	return &Cursor{running: running, err: err}
}

// Next moves to the next row. At the end, or after a failure, it closes c and returns false.
func (c *Cursor) Next() bool {
	if c != nil && c.running != nil && c.running.next() {
		return true
	}
	c.Close()
	return false
}

// Row returns the row that Next moved to, which is valid until the next call of Next or Close.
func (c *Cursor) Row() *Row {
	if c == nil || c.running == nil {
		return nil
	}
	return &c.running.row
}

// Err returns, once c is closed, the failure that ended the query.
func (c *Cursor) Err() error {
	if c == nil {
		return invalid("the cursor is nil")
	}
	return c.err
}

// Close ends the query. It may be called more than once.
func (c *Cursor) Close() {
	if c != nil && c.running != nil {
		c.err = c.running.err()
		c.running.close()
		c.running = nil
	}
}

// cursor is the state of a running query, which is pooled so that a read allocates nothing.
type cursor struct {
	reader   *read.Reader
	snapshot *Snapshot
	row      Row
	picked   []uint32
	keys     []byte
	query    read.Query
}

var cursors = sync.Pool{New: func() any { return new(cursor) }}

func (q *Query) open(ctx context.Context) (*cursor, error) {
	if q.err != nil {
		return nil, q.err
	}
	if q.table == nil {
		return nil, errNoTable
	}
	s, err := q.snapshot.pin(q.table)
	if err != nil {
		return nil, err
	}
	s.RowCache = q.table.db.rowCache
	c := cursors.Get().(*cursor)
	if err := c.plan(q, s); err != nil {
		s.Version.Release()
		cursors.Put(c)
		return nil, err
	}
	c.reader, c.snapshot = read.Open(ctx, s, &c.query), q.snapshot
	c.row.clear()
	c.row.table = s.Version.Table
	c.row.now = s.Now
	c.row.witness = q.table.db.pipeline
	if c.query.Track {
		c.row.witness = q.snapshot.lock
	}
	return c, nil
}

func (c *cursor) plan(q *Query, s read.Snapshot) error {
	partition, slice := q.keys.copyTo(&c.keys)
	slice.Reverse = q.reverse && !q.point
	c.query = read.Query{
		Key: row.Key{Token: q.firstToken, Bytes: partition}, Scan: q.scan, LastToken: q.lastToken,
		Slice: slice, FirstSlice: slice, Point: q.point, Statics: !q.narrowed, PerPartition: q.perPartition,
		Limit: q.limit, MaxRowBytes: q.maxRowBytes, Blocks: true, Track: q.snapshot != nil && q.snapshot.lock != nil,
	}
	if !q.scan {
		c.query.Key.Token = schema.Token(partition)
	}
	c.picked = c.picked[:0]
	for _, h := range q.columns {
		f, err := h.field(s.Version.Table)
		if err != nil {
			return err
		}
		c.picked = append(c.picked, f.ID)
	}
	c.query.Select, c.query.Columns = q.picks, c.picked
	if q.from == nil {
		return nil
	}
	c.query.FirstSlice.Reverse = q.reverse
	return q.from.narrow(&c.query, s.Version.Table.ID)
}

func (c *cursor) next() bool {
	c.row.index++
	return c.row.index < c.row.end && c.row.err == nil || c.fetch()
}

func (c *cursor) fetch() bool {
	r, from := &c.row, c.reader
	if r.leaveBlock(); r.err != nil || !from.Next() {
		return false
	}
	r.key, r.taken, r.scratch = from.Key, from.Taken, r.scratch[:0]
	if r.statics = nil; from.Head != nil {
		r.statics = from.Head.Cells
	}
	if r.clustering, r.cells = nil, nil; from.Block != nil {
		r.enter(from.Block, from.Taken)
	} else if from.Row != nil {
		r.clustering, r.cells = from.Row.Key, from.Row.Cells
	}
	return true
}

func (c *cursor) err() error {
	if c.row.err != nil {
		return c.row.err
	}
	return c.reader.Err()
}

func (c *cursor) close() {
	if c.query.Track {
		c.snapshot.see(c.reader.Seen)
	}
	version := c.reader.Version
	c.reader.Close()
	version.Release()
	c.row.clear()
	c.row.witness = nil
	c.reader, c.snapshot = nil, nil
	cursors.Put(c)
}
