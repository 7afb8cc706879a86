package exec

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/schema"
)

const (
	// mergeBuffer is the most bytes of rows that a merge reads ahead, in all its partitions.
	mergeBuffer = 8 << 20
	// firstReadAhead is how many rows it first reads ahead in a partition. The number then doubles.
	firstReadAhead = 8
	streamMemory   = 256
)

// merge gives the results of several partitions, each of which is sorted, in the order of ORDER BY.
// Equal keys come in the order of their partitions.
//
// There may be too many partitions to keep a cursor or even a row of each. So a merge reads a few
// results of one partition at a time, and later resumes there as a next page would. Of a result that
// does not fit the partition's share of the buffer it keeps only the key, and reads it again in its turn.
type merge struct {
	*reading
	streams streams
	share   int // of mergeBuffer, for each partition
	// last is the latest result, and lastPartition is the number of its partition.
	last          mergeRow
	lastPartition int
	// seeks means that a page starts at the key of the last result. Otherwise it counts from the first.
	seeks bool
}

// stream is the unread results of one partition.
type stream struct {
	partition int
	rows      []mergeRow  // The last may have only a key.
	state     pagingState // after the last row that has its slots
	stateSize int         // the bytes that are counted for it
	readAhead int
}

type mergeRow struct {
	key, slots [][]byte
	size       int // the bytes that are counted for it
}

func (r *reading) startMerge() error {
	n := r.keys.partitions.n
	if err := r.env.Meter.Take(n * streamMemory); err != nil {
		return err
	}
	m := &merge{reading: r, streams: streams{query: r.query}, share: mergeBuffer / n, seeks: r.canSeek()}
	r.merge = m
	skip := r.state.returned
	if m.seeks && len(r.state.position) > 0 {
		if err := m.decodeLast(); err != nil {
			return err
		}
		skip = 0
	}
	for p := range n {
		s := &stream{partition: p, state: pagingState{index: p * len(r.keys.spans)}, readAhead: firstReadAhead}
		if err := m.fill(s, false); err != nil {
			return err
		}
		if len(s.rows) > 0 {
			m.streams.list = append(m.streams.list, s)
		}
	}
	heap.Init(&m.streams)
	for range skip {
		if more, err := m.next(); !more {
			return err
		}
	}
	return nil
}

// canSeek reports whether the results after a key are just the rows after it in one range.
func (r *reading) canSeek() bool {
	hasStatics := slices.ContainsFunc(r.table.Columns, func(c schema.Column) bool { return c.Role == schema.Static })
	return !r.grouped && !r.distinct && r.perPartition == nil && !hasStatics &&
		len(r.keys.spans) == 1 && r.where.prefixLen < len(r.table.Clustering())
}

// keyType returns the type in which a paging state has a clustering key.
func (m *merge) keyType() *schema.Type {
	t := &schema.Type{Kind: schema.Tuple, Frozen: true}
	for _, c := range m.table.Clustering() {
		t.Elems = append(t.Elems, c.Type)
	}
	return t
}

// pageState returns the paging state after the last result. Its position is that result's key, and its
// index is the number of its partition.
func (m *merge) pageState() pagingState {
	state := pagingState{returned: m.state.returned}
	if m.seeks {
		state.index = m.lastPartition
		state.position = m.keyType().Join(nil, m.last.key)
	}
	return state
}

// decodeLast is the inverse of pageState.
func (m *merge) decodeLast() error {
	state := &m.state
	t := m.keyType()
	if len(state.position) > 2*ebb.MaxKeySize || t.Validate(state.position) != nil {
		return errPagingState
	}
	m.last.key, _ = t.Split(state.position) // The value is valid.
	m.lastPartition = state.index
	if slices.ContainsFunc(m.last.key, func(v []byte) bool { return v == nil }) {
		return errPagingState
	}
	return nil
}

// next leaves the next result in env.Slots.
func (m *merge) next() (bool, error) {
	for len(m.streams.list) > 0 && m.streams.list[0].rows[0].slots == nil {
		if err := m.fill(m.streams.list[0], true); err != nil {
			return false, err
		}
		m.streams.fixFirst()
	}
	if len(m.streams.list) == 0 {
		return false, nil
	}
	s := m.streams.list[0]
	m.env.Meter.Give(m.last.size)
	m.last = s.rows[0]
	m.lastPartition = s.partition
	s.rows[0] = mergeRow{}
	s.rows = s.rows[1:]
	m.streams.fixFirst()
	copy(m.env.Slots, m.last.slots)
	return true, m.env.Meter.Step()
}

// fill reads ahead in a stream that has at most a key. If it is due, the first result is kept
// whatever its size. The stream ends with the key of the next result, if there is one.
func (m *merge) fill(s *stream, due bool) error {
	if len(s.rows) > 0 {
		m.env.Meter.Give(s.rows[0].size)
		s.rows = nil
	}
	m.enter(s)
	defer m.closeCursor()
	room := m.share
	for {
		more, err := m.nextUnreturned(s)
		if !more {
			return err
		}
		size := rowMemory(m.env.Slots)
		keep := due && len(s.rows) == 0 || size <= room && len(s.rows) < s.readAhead
		if err := m.add(s, keep, size); err != nil {
			return err
		}
		if !keep {
			s.readAhead = min(2*s.readAhead, mergeBuffer)
			return nil
		}
		room -= size
	}
}

// enter makes the reading go on where a stream stopped, and end with its partition.
func (m *merge) enter(s *stream) {
	state := s.state.clone()
	state.returned = m.state.returned
	m.resumeAt(state)
	m.end = (s.partition + 1) * len(m.keys.spans)
	if m.seeks && state.position == nil && m.last.key != nil {
		m.read.Seek = m.table.appendKey(nil, nil, &span{prefix: m.last.key})
	}
}

// nextUnreturned is nextInPartition without the row at the key where a page starts, if the page
// before had it.
func (m *merge) nextUnreturned(s *stream) (bool, error) {
	for {
		more, err := m.nextInPartition()
		if !more || !m.seeks || m.last.key == nil {
			return more, err
		}
		m.key = m.appendClustering(m.key[:0], m.env.Slots)
		if cmp.Or(m.compareClustering(m.key, m.last.key), s.partition-m.lastPartition) > 0 {
			return true, nil
		}
	}
}

// add appends to a stream the current result, which has that size, or else only its key.
func (m *merge) add(s *stream, keep bool, size int) error {
	key := m.appendClustering(nil, m.env.Slots)
	row := mergeRow{size: rowMemory(key) + 4*term.SliceSize}
	if keep {
		row.size += size
		m.env.Meter.Give(s.stateSize)
		s.state = m.state.clone()
		s.stateSize = len(s.state.position) + len(s.state.partition)
		if err := m.env.Meter.Take(row.size + s.stateSize); err != nil {
			return err
		}
		row.slots = cloneRow(m.env.Slots)
		row.key = m.appendClustering(key[:0], row.slots)
	} else {
		if err := m.env.Meter.Take(row.size); err != nil {
			return err
		}
		row.key = cloneRow(key)
	}
	s.rows = append(s.rows, row)
	return nil
}

// streams is a heap of the streams that have results, by their first.
type streams struct {
	query *query
	list  []*stream
}

// fixFirst restores the heap after the first stream has changed.
func (h *streams) fixFirst() {
	if len(h.list[0].rows) == 0 {
		heap.Pop(h)
	} else {
		heap.Fix(h, 0)
	}
}

func (h *streams) Len() int      { return len(h.list) }
func (h *streams) Swap(i, j int) { h.list[i], h.list[j] = h.list[j], h.list[i] }
func (h *streams) Push(s any)    { h.list = append(h.list, s.(*stream)) }

func (h *streams) Pop() any {
	last := h.list[len(h.list)-1]
	h.list = h.list[:len(h.list)-1]
	return last
}

func (h *streams) Less(i, j int) bool {
	a, b := h.list[i], h.list[j]
	return cmp.Or(h.query.compareClustering(a.rows[0].key, b.rows[0].key), a.partition-b.partition) < 0
}
