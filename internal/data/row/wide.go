package row

import (
	"container/heap"
	"slices"
)

// MaxCells is the most cells of a row that are decoded or merged at once. It is twice the most
// columns of a table, so only collections make a row wide.
const MaxCells = 8192

// CellStream yields the cells of one row, in Order.
type CellStream interface {
	// Next returns the next cell, or nil at the end or after a failure. The cell and its bytes are
	// valid until the next call, and must not be changed.
	Next() *Cell
	// Err returns the failure that ended the stream, if any.
	Err() error
}

// Wide stands for the cells of a row that has too many to hold in memory. It records where they
// are stored and what has been merged into them, and does that work only when it is opened.
// It never changes, can be opened many times, and is valid for as long as its row is.
type Wide struct {
	open     func() CellStream // reads one stored version; nil if this is a merge
	parts    []*Wide           // what is merged
	deletion Stamp             // hides the older cells of all parts
}

// NewWide returns the Wide of one stored version of a row, which open reads from its start.
func NewWide(open func() CellStream) *Wide { return &Wide{open: open} }

// OpenCells returns a stream of r's cells, whether or not it is wide.
func (r *Row) OpenCells() CellStream {
	if r.Wide == nil {
		return &sliceStream{cells: r.Cells}
	}
	if r.Wide.open != nil {
		return r.Wide.open()
	}
	merged := new(mergeStream)
	merged.add(r.Wide)
	return merged
}

// EachCell calls visit with each of r's cells, whether or not it is wide.
func (r *Row) EachCell(visit func(*Cell)) error {
	cells := r.OpenCells()
	for c := cells.Next(); c != nil; c = cells.Next() {
		visit(c)
	}
	return cells.Err()
}

// Measure is EachCell, and also returns the Size that r would have if it were not wide.
func (r *Row) Measure(visit func(*Cell)) (int, error) {
	size, ttl := len(r.Key), r.Marker.TTL
	err := r.EachCell(func(c *Cell) {
		size += c.Size()
		ttl |= c.TTL
		visit(c)
	})
	return size + expirySize(ttl), err
}

// asWide returns r's cells as a Wide. It copies them, because r may be scratch space of a merge.
func (r *Row) asWide() *Wide {
	if r.Wide != nil {
		return r.Wide
	}
	cells := slices.Clone(r.Cells)
	return NewWide(func() CellStream { return &sliceStream{cells: cells} })
}

type sliceStream struct{ cells []Cell }

func (s *sliceStream) Next() *Cell {
	if len(s.cells) == 0 {
		return nil
	}
	c := &s.cells[0]
	s.cells = s.cells[1:]
	return c
}

func (s *sliceStream) Err() error { return nil }

// mergeStream reconciles any number of versions of a row, cell by cell.
type mergeStream struct {
	waiting   versionHeap
	taken     []*streamVersion // those whose cell has been used
	deletions deletions
	err       error
}

type streamVersion struct {
	stream CellStream
	cell   *Cell
}

// add opens the stored versions under w. A deletion covers the whole row wherever it was found,
// so only the strongest is kept.
func (m *mergeStream) add(w *Wide) {
	m.deletions.row = Max(m.deletions.row, w.deletion)
	if w.open != nil {
		m.taken = append(m.taken, &streamVersion{stream: w.open()})
	}
	for _, part := range w.parts {
		m.add(part)
	}
}

func (m *mergeStream) Next() *Cell {
	for {
		c := m.nextWinner()
		if c == nil || !m.deletions.hide(c) {
			return c
		}
	}
}

func (m *mergeStream) Err() error { return m.err }

// nextWinner returns the winning version of the next cell.
func (m *mergeStream) nextWinner() *Cell {
	for _, v := range m.taken {
		v.cell = v.stream.Next()
		switch {
		case v.cell == nil && m.err == nil:
			m.err = v.stream.Err()
		case v.cell == nil:
		case len(m.taken) == 1 && (len(m.waiting) == 0 || v.cell.Order(m.waiting[0].cell) < 0):
			return v.cell // a run of cells from one version leaves the heap alone
		default:
			heap.Push(&m.waiting, v)
		}
	}
	m.taken = m.taken[:0]
	if m.err != nil || len(m.waiting) == 0 {
		return nil
	}
	winner := m.waiting[0].cell
	for len(m.waiting) > 0 && m.waiting[0].cell.Order(winner) == 0 {
		v := heap.Pop(&m.waiting).(*streamVersion)
		m.taken = append(m.taken, v)
		if v.cell.Beats(winner) {
			winner = v.cell
		}
	}
	return winner
}

// versionHeap is a heap.Interface with the version whose cell comes first on top.
type versionHeap []*streamVersion

func (h *versionHeap) Len() int           { return len(*h) }
func (h *versionHeap) Less(i, j int) bool { return (*h)[i].cell.Order((*h)[j].cell) < 0 }
func (h *versionHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *versionHeap) Push(v any)         { *h = append(*h, v.(*streamVersion)) }

func (h *versionHeap) Pop() any {
	last := len(*h) - 1
	v := (*h)[last]
	*h = (*h)[:last]
	return v
}
