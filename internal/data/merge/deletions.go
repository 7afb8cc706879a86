package merge

import (
	"bytes"
	"slices"

	"github.com/ebbdb/ebb/internal/base/invariants"
	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
)

// deletions is what a merge knows of the range deletions in force.
//
// An input is suspended while a deletion is in force that is newer than all it has. It leaves the
// queue, and seeks to where that ends, which is always at a row of another input.
type deletions struct {
	ranged    int       // how many inputs have a range deletion open
	open      row.Stamp // the strongest of those
	reopen    bool      // open is out of date
	hidden    int       // how many rows could have been skipped since it changed
	suspended []int32
}

// hiddenRows returns how many hidden rows are worth passing before seeking instead.
func hiddenRows() int {
	if invariants.Enabled {
		return 0
	}
	return 8
}

func (m *Rows) resetDeletions() {
	m.ranged, m.hidden = 0, 0
	m.open, m.reopen = row.Stamp{}, false
	m.suspended = m.suspended[:0]
	if m.off.Has(shortcut.PassThrough) {
		m.ranged++ // The path for range deletions is the general one.
	}
}

// Newest says that the source added last has no greater timestamp. The merge may then leave out
// its rows where a newer deletion is in force, and does not yield them even as empty ones.
func (m *Rows) Newest(timestamp int64) {
	if !m.off.Has(shortcut.DeletedRanges) {
		m.inputs[len(m.inputs)-1].newest = timestamp
	}
}

// Open returns the strongest range deletion in force where the merge stopped.
func (m *Rows) Open() row.Stamp {
	if m.reopen {
		m.open, m.reopen = row.Stamp{}, false
		for i := range m.inputs {
			m.open = row.Max(m.open, m.inputs[i].open)
		}
	}
	return m.open
}

func (m *Rows) setOpen(in *input, open row.Stamp) {
	if open.Kind|in.open.Kind != row.None {
		m.changeOpen(in, open)
	}
}

func (m *Rows) changeOpen(in *input, open row.Stamp) {
	switch {
	case open == in.open:
		return
	case in.open.Kind == row.None:
		m.ranged++
	case open.Kind == row.None:
		m.ranged--
	}
	in.open = open
	m.reopen = true
	m.hidden = 0
}

// stillOpen returns the strongest range deletion of the inputs that have nothing at the taken key.
func (m *Rows) stillOpen() row.Stamp {
	// Where no taken input starts or ends a range, counting theirs too changes nothing.
	atEdge := func(i int32) bool { return m.inputs[i].row.Before != m.inputs[i].row.After }
	if !slices.ContainsFunc(m.taken, atEdge) && !m.off.Has(shortcut.PassThrough) {
		return m.Open()
	}
	var open row.Stamp
	for _, q := range m.queue {
		open = row.Max(open, m.inputs[q.input].open)
	}
	return open
}

// hiddenBy reports whether a deletion hides all that the input has.
func (in *input) hiddenBy(deletion row.Stamp) bool {
	return deletion.Kind != row.None && in.newest < deletion.Timestamp
}

// suspendFront takes the front input off the queue if it is hidden, and reports whether it did.
func (m *Rows) suspendFront() bool {
	in := m.front()
	switch {
	case in.hiddenBy(m.deletion):
		m.pop()
	case !in.hiddenBy(m.Open()):
		return false
	case !in.lazy && m.hidden < hiddenRows():
		m.hidden++
		return false
	default:
		m.suspended = append(m.suspended, m.pop())
	}
	m.setOpen(in, row.Stamp{})
	return true
}

// resume queues the suspended inputs that are not hidden past the front key.
func (m *Rows) resume() {
	key := m.front().key
	beyond := m.openBeyond(key)
	m.suspended = slices.DeleteFunc(m.suspended, func(i int32) bool {
		in := &m.inputs[i]
		if in.hiddenBy(beyond) {
			return false
		}
		in.sought = append(in.sought[:0], key...)
		m.seek(i, m.slice.From(in.sought))
		return true
	})
}

// openBeyond returns the strongest range deletion that is known to go on past the front key.
func (m *Rows) openBeyond(key []byte) row.Stamp {
	var beyond row.Stamp
	for _, q := range m.queue {
		switch in := &m.inputs[q.input]; {
		case in.lazy || !bytes.Equal(in.key, key):
			beyond = row.Max(beyond, in.open)
		case m.slice.Reverse:
			beyond = row.Max(beyond, in.current().Before)
		default:
			beyond = row.Max(beyond, in.current().After)
		}
	}
	return beyond
}
