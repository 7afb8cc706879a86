package exec

import (
	"context"
	"slices"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/cql/internal/value"
	"github.com/ebbdb/ebb/schema"
)

// source reads the rows that a query's WHERE clause admits into env.Slots.
//
// It runs a query of the engine for each span of each partition, or one scan, on one snapshot.
type source struct {
	*query
	*buffers
	ctx   context.Context
	tests []test
	// filled is the inputs that are read of each row.
	filled []input

	firstToken, lastToken int64
	// perPartitionHint is a limit that the engine may apply for us, or 0.
	perPartitionHint int

	snapshot *ebb.Snapshot // if there are several queries
	index    int           // of the engine query being read
	count    int
	resume   []byte // where the next engine query starts
	cursor   *ebb.Cursor

	virtualRows [][][]byte
}

// buffers is the memory that one run of a query passes on to the next.
type buffers struct {
	env    term.Env
	keys   selected
	values []ebb.Value
	row    [][]byte
}

func (s *source) open(db *ebb.DB) (err error) {
	w := s.where
	s.env.Slots = append(s.env.Slots[:0], make([][]byte, len(s.inputs))...)
	if err := s.keys.bind(w, &s.env); err != nil {
		return err
	}
	filters := w.filters
	switch {
	case s.virtual != nil:
		filters = w.all
		s.virtualRows, err = s.virtual.sorted(s.ctx)
	case w.partition == nil:
		if len(s.keys.spans) > 1 { // a scan takes only one
			filters = slices.DeleteFunc(slices.Clone(w.all), func(r *relation) bool { return r.subject == onToken })
			s.keys.spans = append(s.keys.spans[:0], span{})
		}
		s.firstToken, s.lastToken, err = w.tokenRange(&s.env)
	case w.tokens != nil:
		filters = slices.Concat(filters, w.tokens)
	}
	if err != nil {
		return err
	}
	if s.filled = s.inputs; filters == nil {
		s.filled = s.inputs[:s.selected]
	}
	if s.tests, err = bindTests(filters, &s.env); err != nil || s.virtual != nil {
		return err
	}
	if s.count = s.keys.partitions.n * len(s.keys.spans); s.firstToken > s.lastToken {
		s.count = 0
	}
	if s.count > 1 {
		s.snapshot, err = db.Snapshot(s.table.handle)
	}
	return err
}

func (s *source) close() {
	if s.cursor != nil {
		s.cursor.Close()
	}
	if s.snapshot != nil {
		s.snapshot.Close()
	}
}

// next reads the next row that passes the filters.
func (s *source) next() (bool, error) {
	for {
		more, err := s.nextUnfiltered()
		if !more || s.tests == nil {
			return more, err
		}
		if ok, err := allHold(s.tests, &s.env); ok || err != nil {
			return ok, err
		}
	}
}

func (s *source) nextUnfiltered() (bool, error) {
	if len(s.virtualRows) > 0 {
		fillFrom(s.env.Slots, s.filled, s.virtualRows[0])
		s.virtualRows = s.virtualRows[1:]
		return true, nil
	}
	for ; s.index < s.count; s.index++ {
		if s.cursor == nil {
			s.cursor = s.engineQuery().Cursor(s.ctx)
		}
		if s.cursor.Next() {
			row := s.cursor.Row()
			for i, in := range s.filled {
				s.env.Slots[i] = s.table.read(row, in)
			}
			return row.Err() == nil, row.Err()
		}
		err := s.cursor.Err()
		if s.cursor = nil; err != nil {
			return false, err
		}
	}
	return false, nil
}

func (s *source) engineQuery() (q ebb.Query) {
	spans := s.keys.spans
	i := s.index % len(spans)
	if s.reverse {
		i = len(spans) - 1 - i
	}
	s.values = s.table.appendKey(s.values[:0], s.keys.partitions.at(s.index/len(spans)), &spans[i])
	if s.where.partition == nil {
		q = s.table.handle.Scan(s.values...).Tokens(s.firstToken, s.lastToken)
	} else {
		q = s.table.handle.Partition(s.values...)
	}
	if s.reverse {
		q = q.Reverse()
	}
	if s.perPartitionHint > 0 {
		q = q.PerPartitionLimit(s.perPartitionHint)
	}
	if s.snapshot != nil {
		q = q.At(s.snapshot)
	}
	if s.resume != nil {
		q, s.resume = q.Resume(s.resume), nil
	}
	return q
}

// fillFrom fills slots from a row that has a value per column, and no times.
func fillFrom(slots [][]byte, inputs []input, row [][]byte) {
	for i, in := range inputs {
		if in.aspect == theValue {
			slots[i] = row[in.column]
		}
	}
}

func (t *table) read(row *ebb.Row, in input) []byte {
	c := &t.columns[in.column]
	switch {
	case in.aspect == theValue:
		return c.Bytes(row)
	case in.aspect == computed:
		return nil
	case in.aspect != theMaxWriteTime && t.Columns[in.column].Type.MultiCell():
		return elementTimes(c.Elements(row), in.aspect)
	case in.aspect == theTTL:
		if ttl, ok := c.TTL(row); ok {
			return ttlValue(ttl)
		}
	default:
		if timestamp, ok := c.WriteTime(row); ok {
			return value.AppendInt(nil, schema.Bigint, timestamp)
		}
	}
	return nil
}

func ttlValue(ttl time.Duration) []byte {
	return value.AppendInt(nil, schema.Int, int64(ttl/time.Second))
}

// elementTimes returns a list with the TTL or write time of each element. A list cannot hold null,
// so an element that never expires has a TTL of 0.
func elementTimes(elements []ebb.Element, a aspect) []byte {
	if len(elements) == 0 {
		return nil
	}
	parts := make([][]byte, len(elements))
	for i, e := range elements {
		if parts[i] = ttlValue(e.TTL); a == theWriteTime {
			parts[i] = value.AppendInt(nil, schema.Bigint, e.WriteTime)
		}
	}
	list := term.ListOf(term.Of(schema.Blob))
	return list.Join(nil, parts)
}
