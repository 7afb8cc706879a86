// Package read answers a query from the sources of one snapshot.
package read

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/merge"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/tree"
)

const (
	// readUnit is the size in bytes of a read unit.
	readUnit = 4096
	// cancelInterval is how many rows a read passes between looks at its context.
	cancelInterval = 256
	// defaultMaxRowBytes admits a collection of three million small elements.
	defaultMaxRowBytes = 256 << 20
)

// Snapshot is a table at one moment. Its version is pinned by the caller.
type Snapshot struct {
	Tree     *tree.Tree
	Version  *tree.Version
	Seq      uint64
	Now      int64
	RowCache *RowCache // may be nil
}

// Query says what to read.
type Query struct {
	// Key is the partition to read, or where a scan starts.
	Key       row.Key
	Scan      bool
	LastToken int64 // where a scan ends, inclusively

	Slice row.Slice
	// FirstSlice replaces Slice in the partition Key, where a query may resume.
	FirstSlice row.Slice
	Point      bool // FirstSlice.Start is a whole clustering key, and the only one in the slice

	Statics      bool // a partition that has only static cells gives a row
	PerPartition int  // the most rows from each partition; 0 for all
	Limit        int  // the most rows in all; 0 for all
	Taken        int  // how many rows Key has given before
	MaxRowBytes  int  // the most memory that one row may take; 0 for the default

	// Raw gives every row as it is stored, dead or alive, after one result with no row for each
	// partition that has a head.
	Raw bool
	// Blocks allows results that are a Block.
	Blocks bool
	// Track keeps Seen up to date.
	Track bool
}

// Reader yields the live rows of a query. Its results are valid until the next call.
type Reader struct {
	Key   row.Key
	Head  *row.Row   // nil if the partition has none
	Row   *row.Row   // nil for a partition that has only static cells
	Block *row.Block // if not nil, the result is these rows and not Row
	Taken int        // the rows given of this partition
	Seen  int64      // the greatest timestamp read, dead or alive

	Snapshot
	query Query
	ctx   context.Context
	err   error
	off   shortcut.Set

	sources    sources
	cached     cachedRows
	heads      merge.Versions
	versions   merge.Versions
	rows       merge.Rows
	partitions merge.Partitions

	started, inside bool // a partition has been entered; one is being read
	left            int  // rows until the limit
	span            row.Span
	steps           uint
	tally           tally
	stripe          uint32
}

var (
	readers = sync.Pool{New: func() any { return &Reader{stripe: stripes.Add(1)} }}
	stripes atomic.Uint32
)

// Open starts a query, whose bytes must stay unchanged until Close.
func Open(ctx context.Context, s Snapshot, q *Query) *Reader {
	r := readers.Get().(*Reader)
	r.Snapshot, r.query, r.ctx, r.Seen = s, *q, ctx, math.MinInt64
	r.err, r.started, r.inside, r.left = ctx.Err(), false, false, cmp.Or(q.Limit, math.MaxInt)
	r.query.Blocks = q.Blocks && !q.Point && !q.Raw && !q.Track
	r.switchOff(s.Tree.Off)
	// A row with no marker may have only dropped columns to keep it alive.
	r.span.Now, r.span.NeedMarker = s.Now, len(s.Version.Table.Dropped) > 0
	return r
}

// Err returns the failure that ended the query, if any.
func (r *Reader) Err() error { return r.err }

// Close ends the query.
func (r *Reader) Close() {
	r.sources.release(&r.tally)
	r.tally.report(&r.Tree.Counters.Reads[r.stripe%uint32(len(r.Tree.Counters.Reads))])
	r.Snapshot, r.ctx, r.Head, r.Row, r.cached.partition = Snapshot{}, nil, nil, nil, nil
	readers.Put(r)
}

// Next moves to the next result.
func (r *Reader) Next() bool {
	for r.Block = nil; r.err == nil && r.left > 0; {
		if r.inside && r.nextRow() {
			return true
		}
		if r.inside = false; r.err != nil || !r.nextPartition() {
			break
		}
		if r.inside = true; r.query.Raw && r.Head != nil {
			r.Row = nil
			return true
		}
	}
	return false
}

func (r *Reader) cancelled() bool {
	if r.steps++; r.steps%cancelInterval == 0 {
		r.err = r.ctx.Err()
	}
	return r.err != nil
}

func (r *Reader) nextPartition() bool {
	first := !r.started
	r.started = true
	if r.query.Scan {
		if !r.scanPartition(first) {
			return false
		}
	} else if !first || !r.findPartition() {
		return false
	}
	if r.Head != nil {
		r.meter(r.Head)
	}
	r.tally.bytes += len(r.Key.Bytes)
	return true
}

// enter notes that the rows of a partition are about to be read, and returns which.
func (r *Reader) enter(p row.Partition, isKey bool) row.Slice {
	if r.Key, r.Head, r.Taken = p.Key, p.Head, 0; !isKey {
		return r.query.Slice
	}
	r.Taken = r.query.Taken
	return r.query.FirstSlice
}

// nextRow moves to the next result in the current partition.
func (r *Reader) nextRow() bool {
	wanted := min(r.left, cmp.Or(r.query.PerPartition, math.MaxInt)-r.Taken)
	if wanted <= 0 {
		return false
	}
	if r.query.Blocks && wanted >= row.MinBlock && r.nextBlock(wanted) {
		return true
	}
	for !r.cancelled() {
		switch {
		case r.query.Scan:
			r.Row = r.partitions.Next()
		case r.query.Point:
			r.Row = r.versions.Row()
			r.versions.Reset()
		default:
			r.Row = r.rows.Next()
		}
		if r.Row == nil && !r.endPartition() {
			return false
		}
		if r.Row != nil && !r.fits(r.Row) {
			return false
		}
		if r.Row == nil || r.meter(r.Row) || r.query.Raw {
			r.Taken, r.left = r.Taken+1, r.left-1
			return true
		}
	}
	return false
}

func (r *Reader) nextBlock(wanted int) bool {
	if r.span.Max = min(wanted, row.MaxBlock); r.query.Scan {
		r.Block = r.partitions.NextBlock(&r.span)
	} else {
		r.Block = r.rows.NextBlock(&r.span)
	}
	b := r.Block
	if b == nil {
		return false
	}
	r.Row, r.Taken, r.left, r.err = nil, r.Taken+b.Len, r.left-b.Len, r.ctx.Err()
	r.tally.bytes += b.Size(0, b.Len)
	return r.err == nil
}

// endPartition reports whether a partition whose rows are all read has its static cells to give.
func (r *Reader) endPartition() bool {
	if r.query.Scan {
		r.err = r.partitions.Err()
	} else if !r.query.Point {
		if r.err = r.rows.Err(); r.query.Track {
			r.see(r.rows.Open())
		}
	}
	return r.err == nil && r.Taken == 0 && r.query.Statics && r.Head != nil && r.hasLiveCell(r.Head)
}

// fits reports whether x is within the query's limit on memory, and fails the query if not.
func (r *Reader) fits(x *row.Row) bool {
	limit := cmp.Or(r.query.MaxRowBytes, defaultMaxRowBytes)
	if x.Memory() > limit {
		r.err = fmt.Errorf("%w: a row is %w to read: it takes over %d bytes of memory", fault.ErrInvalid, fault.ErrTooLarge, limit)
	}
	return r.err == nil
}

// meter counts a row and its tombstones, and reports whether it is alive.
func (r *Reader) meter(x *row.Row) bool {
	if r.query.Track {
		r.seeRow(x)
	}
	dead := 0
	for i := range x.Cells {
		if !x.Cells[i].LiveAt(r.Now) {
			dead++
		}
	}
	r.tally.bytes += x.Size()
	alive := x.Marker.LiveAt(r.Now) || dead < len(x.Cells) && r.hasLiveCell(x)
	if !alive && !x.Empty() {
		dead = max(dead, 1)
	}
	r.tally.tombstones += dead
	return alive
}

func (r *Reader) hasLiveCell(x *row.Row) bool {
	for i := range x.Cells {
		if c := &x.Cells[i]; c.LiveAt(r.Now) && !r.Version.Table.IsDropped(c.Column) {
			return true
		}
	}
	return false
}

func (r *Reader) seeRow(x *row.Row) {
	r.see(x.Before)
	x.Stamps(func(s *row.Stamp) { r.see(*s) })
}

func (r *Reader) see(s row.Stamp) {
	if s.Kind != row.None {
		r.Seen = max(r.Seen, s.Timestamp)
	}
}
