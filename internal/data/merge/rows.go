// Package merge turns many sources into one, reconciled and with deletions applied.
// Reads, flushes and compactions all go through it.
package merge

import (
	"bytes"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
)

// Rows merges the rows of one partition. Call Reset, add the sources, then call Next.
// It keeps its storage from one use to the next.
type Rows struct {
	slice    row.Slice
	deletion row.Stamp // of the partition
	direction

	inputs []input
	queue  []queued // the inputs that wait, the next one last
	taken  []int32  // the inputs of the row last returned, not yet advanced
	turns  int      // how often the lead has changed among them

	deletions
	versions Versions
	merger   *blockMerger // nil until blocks are first merged
	skipped  []byte       // a copy of the key that Skip was given
	err      error

	off   shortcut.Set
	order orderCheck
}

type queued struct {
	rank  uint64
	input int32
}

// Reset starts a merge of the slice s of a partition.
func (m *Rows) Reset(s row.Slice) {
	m.slice, m.deletion = s, row.Stamp{}
	m.inputs, m.queue, m.taken = m.inputs[:0], m.queue[:0], m.taken[:0]
	m.turns = 0
	m.err = nil
	m.order.started = false
	m.resetDeletions()
	m.direction = directionOf(s.Reverse, m.off)
}

// SwitchOff sets the shortcuts that merges do without, from the next Reset on.
func (m *Rows) SwitchOff(off shortcut.Set) { m.off = off }

// Delete sets the deletion of the whole partition.
func (m *Rows) Delete(deletion row.Stamp) { m.deletion = deletion }

// Add adds a source.
func (m *Rows) Add(rows row.Rows) {
	rows.Seek(m.slice)
	m.taken = append(m.taken, m.add(rows))
}

// AddLazy adds a source that has no key before first, in the direction of the merge.
// It is not touched unless the merge gets that far.
func (m *Rows) AddLazy(rows row.Rows, first []byte) {
	i := m.add(rows)
	m.inputs[i].key = first
	m.inputs[i].lazy = true
	m.enqueue(i)
}

// AddFrom is AddLazy for a forward merge that is to skip the source's keys before first.
func (m *Rows) AddFrom(rows row.Rows, first []byte) {
	m.AddLazy(rows, first)
	m.inputs[len(m.inputs)-1].skips = true
}

// add makes an input of a source, and keeps the storage of the one that last had its place.
func (m *Rows) add(rows row.Rows) int32 {
	i := len(m.inputs)
	m.inputs = slices.Grow(m.inputs, 1)[:i+1]
	in := &m.inputs[i]
	in.rows = rows
	in.block = nil
	in.open = row.Stamp{}
	in.newest = math.MaxInt64
	in.lazy, in.skips = false, false
	return int32(i)
}

// Err returns the failure that stopped the merge, if any.
func (m *Rows) Err() error { return m.err }

// Next returns the next row of the slice, or nil. The caller may change the row, which may be
// empty and is valid until the next call.
func (m *Rows) Next() *row.Row {
	if len(m.taken) == 1 && m.ranged == 0 && !m.inputs[m.taken[0]].hiddenBy(m.deletion) {
		// A run of rows from one source passes through untouched.
		r := m.inputs[m.taken[0]].next()
		if r != nil && r.Before.Kind|r.After.Kind == row.None && m.leads(r.Key) && m.within(r.Key) {
			if m.deletion.Kind != row.None {
				r.Cover(m.deletion)
			}
			return m.checked(r)
		}
		m.place(m.taken[0], r)
	} else {
		for _, i := range m.taken {
			m.place(i, m.inputs[i].next())
		}
	}
	m.taken = m.taken[:0]
	if !m.openFront() {
		return nil
	}
	return m.checked(m.take())
}

// Skip moves the start of the slice, or in reverse its end, to a key past the last row returned.
func (m *Rows) Skip(key []byte) {
	m.skipped = append(m.skipped[:0], key...)
	m.slice = m.slice.From(m.skipped)
	m.taken = append(m.taken, m.suspended...)
	m.suspended = m.suspended[:0]
	m.queue = slices.DeleteFunc(m.queue, func(q queued) bool {
		in := &m.inputs[q.input]
		behind := !in.lazy && (bytes.Compare(in.key, key) < 0) != m.slice.Reverse
		if behind {
			m.taken = append(m.taken, q.input)
		}
		return behind
	})
	for _, i := range m.taken {
		m.seek(i, m.slice)
	}
	m.taken = m.taken[:0]
}

// seek queues input i at its first row of s.
func (m *Rows) seek(i int32, s row.Slice) {
	in := &m.inputs[i]
	in.lazy = false
	in.block = nil
	in.rows.Seek(s)
	m.place(i, in.rows.Next())
}

// leads reports whether key comes before that of every waiting input.
func (m *Rows) leads(key []byte) bool {
	if len(m.queue) == 0 {
		return true
	}
	if rank, front := m.rank(key), m.queue[len(m.queue)-1].rank; rank != front {
		return rank < front
	}
	return m.compare(key, m.front().key) < 0
}

func (m *Rows) within(key []byte) bool {
	if m.slice.Reverse {
		return len(m.slice.Start) == 0 || bytes.Compare(key, m.slice.Start) >= 0
	}
	// The first bytes settle it for an open end, which is the usual one.
	end := m.slice.End
	return len(key) > 0 && len(end) > 0 && key[0] < end[0] || bytes.Compare(key, end) < 0
}

func (m *Rows) front() *input { return &m.inputs[m.queue[len(m.queue)-1].input] }

func (m *Rows) pop() int32 {
	i := m.queue[len(m.queue)-1].input
	m.queue = m.queue[:len(m.queue)-1]
	return i
}

// place queues input i at its new row, or retires it if r is nil.
func (m *Rows) place(i int32, r *row.Row) {
	in := &m.inputs[i]
	if r == nil {
		if err := in.rows.Err(); err != nil {
			m.err = err
		}
		m.setOpen(in, row.Stamp{})
		return
	}
	in.row, in.key = r, r.Key
	m.enqueue(i)
	if m.slice.Reverse {
		m.setOpen(in, r.After)
	} else {
		m.setOpen(in, r.Before)
	}
}

// enqueue puts input i in its place: ahead of others with its key only if it is not yet open.
func (m *Rows) enqueue(i int32) {
	in := &m.inputs[i]
	rank := m.rank(in.key)
	lo, hi := 0, len(m.queue)
	m.queue = append(m.queue, queued{})
	queue := m.queue
	for lo < hi {
		mid := (lo + hi) / 2
		ahead := rank < queue[mid].rank
		if rank == queue[mid].rank {
			order := m.compare(in.key, m.inputs[queue[mid].input].key)
			ahead = order < 0 || order == 0 && in.lazy
		}
		if ahead {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	for j := len(queue) - 1; j > lo; j-- {
		queue[j] = queue[j-1]
	}
	queue[lo] = queued{rank, i}
}

// openFront opens lazy inputs until the front one has a row, and reports whether it is in the slice.
func (m *Rows) openFront() bool {
	for m.err == nil && len(m.queue) > 0 && m.within(m.front().key) {
		if (m.ranged > 0 || m.deletion.Kind != row.None) && m.suspendFront() {
			continue
		}
		in := m.front()
		if !in.lazy {
			if len(m.suspended) > 0 {
				m.resume()
			}
			return m.err == nil
		}
		s := m.slice
		if in.skips && bytes.Compare(in.key, s.Start) > 0 {
			s.Start = in.key
		}
		m.seek(m.pop(), s)
	}
	return false
}

// take reconciles the inputs that stand at the front key.
func (m *Rows) take() *row.Row {
	m.turns++
	first, rank := m.front(), m.queue[len(m.queue)-1].rank
	r := first.current()
	m.taken = append(m.taken, m.pop())
	for len(m.queue) > 0 && m.queue[len(m.queue)-1].rank == rank && bytes.Equal(m.front().key, first.key) {
		if len(m.taken) == 1 {
			m.versions.Reset()
			m.versions.Add(r)
		}
		m.versions.Add(m.front().current())
		m.taken = append(m.taken, m.pop())
		r = m.versions.Row()
	}
	if m.ranged > 0 {
		open := m.stillOpen()
		r.Before, r.After = row.Max(r.Before, open), row.Max(r.After, open)
	}
	if r.Before.Kind|r.After.Kind|m.deletion.Kind != row.None {
		r.Cover(m.deletion)
	}
	return r
}
