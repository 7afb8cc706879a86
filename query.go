package ebb

import (
	"bytes"
	"context"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/ebbdb/ebb/internal/data/row"
)

// Query describes a read. Its methods return a changed copy, and a mistake in any of them is
// reported when the query runs.
type Query struct {
	table    *Table
	snapshot *Snapshot
	err      error
	keys     keys

	limit, perPartition   int
	maxRowBytes           int
	firstToken, lastToken int64
	from                  *place
	columns               []*handle

	scan, reverse bool
	point         bool // it names one row
	narrowed      bool // it restricts the clustering columns
	picks         bool // it has only the given columns
}

// keys holds a partition key and the two ends of a slice. Short ones need no allocation.
type keys struct {
	long                  []byte
	partition, start, end uint32 // where each ends
	short                 [68]byte
}

func (k *keys) set(partition, start, end []byte) {
	k.partition = uint32(len(partition))
	k.start = k.partition + uint32(len(start))
	k.end = k.start + uint32(len(end))
	if int(k.end) > len(k.short) {
		k.long = slices.Concat(partition, start, end)
		return
	}
	copy(k.short[:], partition)
	copy(k.short[k.partition:], start)
	copy(k.short[k.start:], end)
}

// copyTo copies the keys to the start of buf.
func (k *keys) copyTo(buf *[]byte) (partition []byte, slice row.Slice) {
	if k.long != nil {
		*buf = append((*buf)[:0], k.long...)
	} else {
		*buf = append((*buf)[:0], k.short[:k.end]...)
	}
	b := *buf
	return b[:k.partition], row.Slice{Start: b[k.partition:k.start], End: b[k.start:]}
}

var keyEncoders = sync.Pool{New: func() any { return new(keyEncoder) }}

// Partition returns a query of one partition's rows, in clustering order.
//
// The values are the whole partition key; then, to narrow it, any number of leading clustering
// columns; and then bounds, such as AtLeast and Below, on the next one.
func (t *Table) Partition(values ...Value) Query {
	q := Query{table: t}
	q.restrict(values)
	return q
}

// Scan returns a query of all partitions, in the order of their tokens, which is no useful one.
// The values narrow the rows of each, as they do for [Table.Partition].
func (t *Table) Scan(values ...Value) Query {
	q := Query{table: t, scan: true, firstToken: math.MinInt64, lastToken: math.MaxInt64}
	q.restrict(values)
	return q
}

func (q *Query) restrict(values []Value) {
	e := keyEncoders.Get().(*keyEncoder)
	q.err = q.restrictWith(e, values)
	keyEncoders.Put(e)
}

func (q *Query) restrictWith(e *keyEncoder, values []Value) error {
	if err := q.encodeKey(e, values); err != nil {
		return err
	}
	if q.scan && len(e.partition) > 0 {
		return invalid("a scan takes no partition key: use Partition, or Seek to start at one")
	} else if !q.scan && len(e.partition) == 0 {
		return e.encodePartition(values) // which says what is missing
	}
	if err := e.slice(values); err != nil {
		return err
	}
	q.keys.set(e.partition, e.start, e.end)
	q.point, q.narrowed = e.whole() && !q.scan, e.prefix > 0 || e.bounded()
	return nil
}

// encodeKey encodes the clustering prefix, and the partition key if the values have any of it.
func (q *Query) encodeKey(e *keyEncoder, values []Value) error {
	if q.table.missing() {
		return errNoTable
	}
	if err := e.bind(q.table.tree.Table(), values); err != nil {
		return err
	}
	if err := e.keyOnly(); err != nil {
		return err
	}
	if e.partition = e.partition[:0]; e.hasPartition() {
		if err := e.encodePartition(values); err != nil {
			return err
		}
	}
	return e.encodePrefix(values)
}

func (q *Query) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

// Reverse reads the rows of each partition in the opposite of clustering order.
func (q Query) Reverse() Query {
	q.reverse = true
	return q
}

// Limit ends the query after n rows.
func (q Query) Limit(n int) Query {
	if q.limit = n; n <= 0 {
		q.fail(errLimit)
	}
	return q
}

var errLimit = invalid("a limit must be positive")

// PerPartitionLimit takes at most n rows from each partition.
func (q Query) PerPartitionLimit(n int) Query {
	if q.perPartition = n; n <= 0 {
		q.fail(errLimit)
	}
	return q
}

// MaxRowBytes fails the query with [ErrTooLarge] at a row that would take more than n bytes of
// memory, before it has taken much more than that. A row takes the bytes of its values, and 80
// more for each column and each element of a collection. The default is 256 MiB.
func (q Query) MaxRowBytes(n int) Query {
	q.maxRowBytes = n
	if n <= 0 {
		q.fail(errLimit)
	}
	return q
}

// Tokens narrows a scan to the partitions whose tokens lie from first to last, inclusively.
func (q Query) Tokens(first, last int64) Query {
	if q.firstToken, q.lastToken = first, last; !q.scan {
		q.fail(invalid("only a scan has a range of tokens"))
	}
	return q
}

// Select keeps only the given columns and the key. The others read as null, and are not copied
// by [Query.First] or [Row.Clone]. It does not change which rows there are.
func (q Query) Select(columns ...AnyColumn) Query {
	q.columns, q.picks = make([]*handle, len(columns)), true
	for i, c := range columns {
		if c != nil {
			q.columns[i] = c.base().h
		}
	}
	return q
}

// At reads from a snapshot. Without one, a query takes its own each time that it runs.
func (q Query) At(s *Snapshot) Query {
	q.snapshot = s
	return q
}

// Seek starts at the first row, in the direction of reading, that is not before the given leading
// clustering columns. For a scan the values begin with the partition key to start at.
func (q Query) Seek(values ...Value) Query {
	var e keyEncoder
	if q.fail(q.encodeKey(&e, values)); q.err != nil {
		return q
	}
	if e.bounded() || q.scan && len(e.partition) == 0 {
		q.fail(invalid("Seek takes values, not bounds, and for a scan they include the partition key"))
	}
	q.from = &place{table: e.table.ID, partition: e.partition, clustering: e.start}
	return q
}

// Resume starts after the row whose [Row.Position] is given, which need not exist any more.
// An empty position is the start.
func (q Query) Resume(position []byte) Query {
	if q.from = nil; len(position) > 0 {
		var err error
		q.from, err = parsePlace(bytes.Clone(position))
		q.fail(err)
	}
	return q
}

// Rows runs the query and yields its rows, each valid only until the next. A failure is yielded
// last, with a nil row. The whole iteration reads one snapshot, in memory that does not depend on
// how many rows there are.
func (q Query) Rows(ctx context.Context) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) { q.run(ctx, yield) }
}

func (q *Query) run(ctx context.Context, yield func(*Row, error) bool) {
	c, err := q.open(ctx)
	if err != nil {
		yield(nil, err)
		return
	}
	defer c.close()
	for c.next() {
		if !yield(&c.row, nil) {
			return
		}
	}
	if err := c.err(); err != nil {
		yield(nil, err)
	}
}

// First copies the query's first row into dst, and reports whether there is one.
// Reuse dst to read without allocating.
func (q Query) First(ctx context.Context, dst *Row) (bool, error) { return q.first(ctx, dst) }

func (q *Query) first(ctx context.Context, dst *Row) (bool, error) {
	if dst == nil {
		return false, invalid("the row to read into is nil")
	}
	dst.clear()
	c, err := q.open(ctx)
	if err != nil {
		return false, err
	}
	found := c.next()
	if found {
		dst.copy(&c.row)
	}
	err = c.err()
	c.close()
	return found, err
}
