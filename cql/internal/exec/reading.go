package exec

import (
	"bytes"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/cql/internal/value"
)

// maxSorted is the most rows that ORDER BY sorts across partitions.
const maxSorted = 1_000_000

// reading is a running SELECT. A row of the source goes through these stages, each of which leaves
// its result in env.Slots: nextDistinct, nextGroup, nextInPartition, nextResult, and Next.
type reading struct {
	source

	maxRows, maxPerPartition int
	pageEnd                  int // how many rows have been returned when the page is full
	// state counts what has been returned, and is the paging state once the page is full.
	state pagingState
	more  bool // there is another page

	distinctKey []byte   // of the last partition that DISTINCT let through
	pending     [][]byte // the first row of the next group
	exhausted   bool
	buffer      [][][]byte // the remaining results, if they were all read at the start
	buffered    bool

	key     [][]byte
	scratch []byte
}

var readings = sync.Pool{New: func() any { return &reading{source: source{buffers: new(buffers)}} }}

func (p *Plan) read(ctx context.Context, params *Params) (Outcome, error) {
	r := readings.Get().(*reading)
	r.query, r.ctx = p.query, ctx
	if err := r.start(p, params); err != nil {
		r.Close()
		return Outcome{}, err
	}
	return Outcome{Rows: r}, nil
}

func (r *reading) start(p *Plan, params *Params) (err error) {
	if err := p.bind(&r.env, params); err != nil {
		return err
	}
	if r.maxRows, err = r.evalLimit(r.limit, "LIMIT"); err != nil {
		return err
	}
	if r.maxPerPartition, err = r.evalLimit(r.perPartition, "PER PARTITION LIMIT"); err != nil {
		return err
	}
	if len(params.PagingState) > 0 {
		if r.state, err = decodeState(params.PagingState, r.seal); err != nil {
			return err
		}
		r.index, r.resume, r.distinctKey = r.state.index, r.state.position, bytes.Clone(r.state.partition)
	}
	if r.pageEnd = math.MaxInt; params.PageSize > 0 {
		r.pageEnd = r.state.returned + min(params.PageSize, math.MaxInt-r.state.returned)
	}
	if err := r.open(p.scope.DB); err != nil {
		return err
	}
	if r.sorts {
		r.maxPerPartition = min(r.maxPerPartition, r.maxRows)
	}
	if r.distinct && r.tests == nil {
		r.perPartitionHint = 1
	} else if r.maxPerPartition < math.MaxInt && r.tests == nil && !r.grouped {
		r.perPartitionHint = r.maxPerPartition
	}
	if r.sorts || r.virtual != nil {
		return r.readAll()
	}
	return nil
}

func (r *reading) evalLimit(limit *term.Term, name string) (int, error) {
	if limit == nil || limit.IsUnset(&r.env) {
		return math.MaxInt, nil
	}
	v, err := limit.Eval(&r.env)
	if err == nil && value.Int(v) <= 0 {
		err = syntax.Invalidf("%s must be strictly positive", name)
	}
	return int(value.Int(v)), err
}

// Close implements Rows. It keeps only buffers for the next reading.
func (r *reading) Close() {
	r.close()
	kept := r.buffers
	*r = reading{}
	r.buffers = kept
	readings.Put(r)
}

// Row implements Rows.
func (r *reading) Row() [][]byte { return r.row }

// PagingState implements Rows.
func (r *reading) PagingState() []byte {
	if !r.more {
		return nil
	}
	return r.state.encode(r.seal)
}

// Next implements Rows.
func (r *reading) Next() (more bool, err error) {
	if r.state.returned >= r.maxRows {
		return false, nil
	}
	if r.state.returned == r.pageEnd {
		// Look ahead, so that a last page is known to be one.
		state := r.state.clone()
		r.more, err = r.nextResult()
		r.state = state
		return false, err
	}
	if more, err = r.nextResult(); !more {
		return false, err
	}
	r.state.returned++
	r.row, err = r.selection.project(r.row[:0], &r.env)
	return err == nil, err
}

func (r *reading) nextResult() (bool, error) {
	if !r.buffered {
		return r.nextInPartition()
	}
	if len(r.buffer) == 0 {
		return false, nil
	}
	copy(r.env.Slots, r.buffer[0])
	r.buffer = r.buffer[1:]
	return true, nil
}

// readAll reads every result from the first, in order. Its pages go by count alone.
func (r *reading) readAll() error {
	returned := r.state.returned
	r.state, r.index, r.resume, r.distinctKey, r.buffered = pagingState{returned: returned}, 0, nil, nil, true
	for {
		more, err := r.nextInPartition()
		if err != nil {
			return err
		} else if !more {
			break
		}
		if r.buffer = append(r.buffer, cloneRow(r.env.Slots)); len(r.buffer) > maxSorted {
			return syntax.Invalidf("ORDER BY over several partitions sorts at most %d rows: add a LIMIT", maxSorted)
		}
	}
	if r.sorts {
		r.sort()
	}
	r.buffer = r.buffer[min(returned, len(r.buffer)):]
	return nil
}

func (r *reading) sort() {
	var x, y [][]byte
	slots, clustering := r.keySlots[r.table.keyLen:], r.table.Clustering()
	slices.SortStableFunc(r.buffer, func(a, b [][]byte) int {
		if x, y = pick(x[:0], a, slots), pick(y[:0], b, slots); r.reverse {
			x, y = y, x
		}
		return compareKeys(clustering, x, y)
	})
}

func pick(dst, row [][]byte, slots []int) [][]byte {
	for _, slot := range slots {
		dst = append(dst, row[slot])
	}
	return dst
}

func cloneRow(row [][]byte) [][]byte {
	out := make([][]byte, len(row))
	for i, v := range row {
		out[i] = bytes.Clone(v)
	}
	return out
}

// entered reports whether the current row is in another partition than *last, which it then replaces.
func (r *reading) entered(last *[]byte) bool {
	r.key = pick(r.key[:0], r.env.Slots, r.keySlots[:r.table.keyLen])
	if r.scratch = term.AppendPartitionKey(r.scratch[:0], r.key); bytes.Equal(r.scratch, *last) {
		return false
	}
	*last = append((*last)[:0], r.scratch...)
	return true
}

// nextInPartition applies PER PARTITION LIMIT.
func (r *reading) nextInPartition() (bool, error) {
	for {
		more, err := r.nextGroup()
		if !more || r.maxPerPartition == math.MaxInt || r.distinct {
			return more, err
		}
		if r.entered(&r.state.partition) {
			r.state.taken = 0
		}
		if r.state.taken < r.maxPerPartition {
			r.state.taken++
			return true, nil
		}
	}
}

// nextDistinct applies DISTINCT.
func (r *reading) nextDistinct() (bool, error) {
	for {
		more, err := r.next()
		if !more || !r.distinct || r.entered(&r.distinctKey) {
			return more, err
		}
	}
}

// mark notes the source's row as the one to resume after, if it may be the last of the page.
func (r *reading) mark() {
	if r.state.returned+1 == r.pageEnd && !r.buffered {
		r.state.index, r.state.position = r.index, r.cursor.Row().Position()
		if r.distinct {
			r.state.partition = bytes.Clone(r.distinctKey)
		}
	}
}

// nextGroup folds the rows of a group, and gives its first row with the results of the aggregates.
func (r *reading) nextGroup() (more bool, err error) {
	if r.exhausted {
		return false, nil
	}
	if r.pending != nil {
		copy(r.env.Slots, r.pending)
	} else if more, err = r.nextDistinct(); !more {
		r.exhausted = true
		if err != nil || !r.grouped || r.groupLen > 0 {
			return false, err
		}
		clear(r.env.Slots) // aggregates over no rows still give one
	}
	if !r.grouped {
		r.mark()
		return true, nil
	}
	first, folds := cloneRow(r.env.Slots), make([]term.Fold, len(r.selection.aggregates))
	if err := r.fold(first, folds); err != nil {
		return false, err
	}
	r.pending = append(r.pending[:0], r.env.Slots...)
	copy(r.env.Slots, first)
	for i, a := range r.selection.aggregates {
		if r.env.Slots[a.slot], err = a.Result(&folds[i]); err != nil {
			return false, err
		}
	}
	return true, nil
}

// fold consumes the current row and those after it, up to the first of another group.
func (r *reading) fold(first [][]byte, folds []term.Fold) error {
	differs := func(slot int) bool { return !bytes.Equal(first[slot], r.env.Slots[slot]) }
	for !r.exhausted && !slices.ContainsFunc(r.keySlots[:r.groupLen], differs) {
		for i, a := range r.selection.aggregates {
			if err := a.Add(&folds[i], &r.env); err != nil {
				return err
			}
		}
		if r.groupLen > 0 {
			r.mark()
		}
		more, err := r.nextDistinct()
		if err != nil {
			return err
		}
		r.exhausted = !more
	}
	return nil
}
