package merge

import (
	"github.com/ebbdb/ebb/internal/base/invariants"
	"github.com/ebbdb/ebb/internal/data/row"
)

// orderCheck asserts that a merge yields its rows, and the cells of each, in order.
type orderCheck struct {
	last    []byte
	started bool
	single  row.BlockRow
}

// checked returns r, which is about to leave the merge.
func (m *Rows) checked(r *row.Row) *row.Row {
	if invariants.Enabled {
		m.checkOrder(r)
	}
	return r
}

// checkedBlock returns b, which may be nil and is about to leave the merge.
func (m *Rows) checkedBlock(b *row.Block) *row.Block {
	if invariants.Enabled && b != nil {
		for i := range b.Len {
			m.checkOrder(m.order.single.Load(b, i))
		}
	}
	return b
}

func (m *Rows) checkOrder(r *row.Row) {
	c := &m.order
	invariants.Check(!c.started || m.compare(c.last, r.Key) < 0, "a merge yields row %x after %x", r.Key, c.last)
	for i := 1; i < len(r.Cells); i++ {
		invariants.Check(r.Cells[i-1].Order(&r.Cells[i]) < 0, "the cells of merged row %x are out of order", r.Key)
	}
	c.last = append(c.last[:0], r.Key...)
	c.started = true
}
