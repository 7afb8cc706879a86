// Package merge turns many sources into one, reconciled and with deletions applied.
// Reads, flushes and compactions all go through it.
package merge

import (
	"bytes"
	"slices"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
)

// Rows merges the rows of one partition. Call Reset, add the sources, then call Next.
// It keeps its storage from one use to the next.
type Rows struct {
	slice    row.Slice
	deletion row.Stamp // of the partition

	inputs []input
	queue  []int32 // the inputs that wait, the next one last
	taken  []int32 // the inputs of the row last returned, not yet advanced

	open     row.Stamp // the strongest range deletion that the waiting inputs have open
	reopen   bool      // open is out of date
	ranged   bool      // some input has shown a range deletion
	versions Versions
	err      error

	off   shortcut.Set
	order orderCheck
}

type input struct {
	rows  row.Rows
	row   *row.Row  // nil until it is opened
	key   []byte    // the row's, or until then the first that the source can have
	open  row.Stamp // its range deletion on the way to row
	skips bool      // it is to be opened at key
}

// Reset starts a merge of the slice s of a partition.
func (m *Rows) Reset(s row.Slice) {
	m.slice, m.deletion = s, row.Stamp{}
	m.inputs, m.queue, m.taken = m.inputs[:0], m.queue[:0], m.taken[:0]
	m.open = row.Stamp{}
	m.reopen = false
	m.err = nil
	// The path for range deletions is the general one, and takes no shortcut.
	m.ranged = m.off.Has(shortcut.PassThrough)
	m.order.started = false
}

// SwitchOff sets the shortcuts that merges do without, from the next Reset on.
func (m *Rows) SwitchOff(off shortcut.Set) { m.off = off }

// Delete sets the deletion of the whole partition.
func (m *Rows) Delete(deletion row.Stamp) { m.deletion = deletion }

// Add adds a source.
func (m *Rows) Add(rows row.Rows) {
	rows.Seek(m.slice)
	m.taken = append(m.taken, int32(len(m.inputs)))
	m.inputs = append(m.inputs, input{rows: rows})
}

// AddLazy adds a source that has no key before first, in the direction of the merge.
// It is not touched unless the merge gets that far.
func (m *Rows) AddLazy(rows row.Rows, first []byte) {
	m.inputs = append(m.inputs, input{rows: rows, key: first})
	m.enqueue(int32(len(m.inputs) - 1))
}

// AddFrom is AddLazy for a forward merge that is to skip the source's keys before first.
func (m *Rows) AddFrom(rows row.Rows, first []byte) {
	m.AddLazy(rows, first)
	m.inputs[len(m.inputs)-1].skips = bytes.Compare(first, m.slice.Start) > 0
}

// Err returns the failure that stopped the merge, if any.
func (m *Rows) Err() error { return m.err }

// Open returns the strongest range deletion in force where the merge stopped.
func (m *Rows) Open() row.Stamp {
	var open row.Stamp
	for i := range m.inputs {
		open = row.Max(open, m.inputs[i].open)
	}
	return open
}

// Next returns the next row of the slice, or nil. The caller may change the row, which may be
// empty and is valid until the next call.
func (m *Rows) Next() *row.Row {
	if len(m.taken) == 1 && !m.ranged {
		// A run of rows from one source passes through untouched.
		in := &m.inputs[m.taken[0]]
		r := in.rows.Next()
		if r != nil && r.Before.Kind|r.After.Kind == row.None && m.leads(r.Key) && m.within(r.Key) {
			if m.deletion.Kind != row.None {
				r.Cover(m.deletion)
			}
			return m.checked(r)
		}
		m.place(m.taken[0], r)
	} else {
		for _, i := range m.taken {
			m.place(i, m.inputs[i].rows.Next())
		}
	}
	m.taken = m.taken[:0]
	if !m.openFront() {
		return nil
	}
	return m.checked(m.take())
}

// NextBlock returns the next rows at once if they are a block of one source that nothing else
// touches, and otherwise nil. It sets the slice and the rival of span.
func (m *Rows) NextBlock(span *row.Span) *row.Block {
	if len(m.taken) != 1 || m.ranged || m.deletion.Kind != row.None {
		return nil
	}
	span.Slice, span.Rivalled = m.slice, len(m.queue) > 0
	if span.Rivalled {
		span.Rival = m.front().key
	}
	return m.inputs[m.taken[0]].rows.NextBlock(span)
}

// compare orders keys in the direction of the merge.
func (m *Rows) compare(a, b []byte) int {
	if m.slice.Reverse {
		a, b = b, a
	}
	return bytes.Compare(a, b)
}

// leads reports whether key comes before that of every waiting input.
func (m *Rows) leads(key []byte) bool {
	return len(m.queue) == 0 || m.compare(key, m.front().key) < 0
}

func (m *Rows) within(key []byte) bool {
	if m.slice.Reverse {
		return len(m.slice.Start) == 0 || bytes.Compare(key, m.slice.Start) >= 0
	}
	// The first bytes settle it for an open end, which is the usual one.
	end := m.slice.End
	return len(key) > 0 && len(end) > 0 && key[0] < end[0] || bytes.Compare(key, end) < 0
}

func (m *Rows) front() *input { return &m.inputs[m.queue[len(m.queue)-1]] }

func (m *Rows) pop() int32 {
	i := m.queue[len(m.queue)-1]
	m.queue = m.queue[:len(m.queue)-1]
	return i
}

// place queues input i at its new row, or retires it if r is nil.
func (m *Rows) place(i int32, r *row.Row) {
	in := &m.inputs[i]
	var open row.Stamp
	if r == nil {
		if err := in.rows.Err(); err != nil {
			m.err = err
		}
	} else {
		open = r.Before
		if m.slice.Reverse {
			open = r.After
		}
		m.ranged = m.ranged || r.Before.Kind|r.After.Kind != row.None
		in.row, in.key = r, r.Key
		m.enqueue(i)
	}
	if open != in.open {
		in.open, m.reopen = open, true
	}
}

// enqueue puts input i in its place: ahead of others with its key only if it is not yet open.
func (m *Rows) enqueue(i int32) {
	in := &m.inputs[i]
	lo, hi := 0, len(m.queue)
	for lo < hi {
		mid := (lo + hi) / 2
		if order := m.compare(in.key, m.inputs[m.queue[mid]].key); order < 0 || order == 0 && in.row == nil {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	m.queue = slices.Insert(m.queue, lo, i)
}

// openFront opens lazy inputs until the front one has a row, and reports whether it is in the slice.
func (m *Rows) openFront() bool {
	for m.err == nil && len(m.queue) > 0 && m.within(m.front().key) {
		in := m.front()
		if in.row != nil {
			return true
		}
		s := m.slice
		if in.skips {
			s.Start = in.key
		}
		in.rows.Seek(s)
		m.place(m.pop(), in.rows.Next())
	}
	return false
}

// take reconciles the inputs that stand at the front key.
func (m *Rows) take() *row.Row {
	m.versions.Reset()
	for key := m.front().key; len(m.taken) == 0 || len(m.queue) > 0 && bytes.Equal(m.front().key, key); {
		m.versions.Add(m.front().row)
		m.taken = append(m.taken, m.pop())
	}
	r := m.versions.Row()
	if m.ranged {
		open := m.stillOpen(r)
		r.Before, r.After = row.Max(r.Before, open), row.Max(r.After, open)
	}
	if m.ranged || m.deletion.Kind != row.None {
		r.Cover(m.deletion)
	}
	return r
}

// stillOpen returns the strongest range deletion of the inputs that have nothing at r's key.
func (m *Rows) stillOpen(r *row.Row) row.Stamp {
	// Where no taken input starts or ends a range, counting theirs too changes nothing.
	edge := r.Before != r.After || len(m.taken) > 1
	if m.reopen || edge || m.off.Has(shortcut.PassThrough) {
		m.open = row.Stamp{}
		for _, i := range m.queue {
			m.open = row.Max(m.open, m.inputs[i].open)
		}
		// The taken inputs are missing from it, and will be queued again.
		m.reopen = slices.ContainsFunc(m.taken, func(i int32) bool { return m.inputs[i].open.Kind != row.None })
	}
	return m.open
}
