package commit

import (
	"bytes"
	"runtime"
)

// misread is a wrong read that was made while a lock was held.
type misread struct {
	err       error
	goroutine string // empty if the row is known to be the holder's
	earlier   *misread
}

// Misread implements columns.Witness for the rows that were read through the snapshot of the lock's holder.
func (l *Lock) Misread(err error) {
	l.pipeline.Exclusive(func() { l.note(err, "") })
	l.pipeline.Misread(err) // the row may have been kept for a later read-modify-write
}

// Misread implements columns.Witness for all other rows. Nothing ties those to a read-modify-write but the
// goroutine that reads them, so every holder of a lock is told, and Err picks out its own.
func (p *Pipeline) Misread(err error) {
	reader := goroutine()
	p.Exclusive(func() {
		for _, q := range p.locks.queues {
			if q.holder != nil {
				q.holder.note(err, reader)
			}
		}
	})
}

func (l *Lock) note(err error, goroutine string) {
	if l.misreadBy(goroutine) == nil {
		l.misreads.Store(&misread{err: err, goroutine: goroutine, earlier: l.misreads.Load()})
	}
}

func (l *Lock) misreadBy(goroutine string) error {
	for m := l.misreads.Load(); m != nil; m = m.earlier {
		if m.goroutine == "" || m.goroutine == goroutine {
			return m.err
		}
	}
	return nil
}

// Err returns a wrong read that the holder of l has made, or nil. It is for the holder's goroutine.
func (l *Lock) Err() error {
	if l.misreads.Load() == nil {
		return nil
	}
	return l.misreadBy(goroutine())
}

// goroutine names the calling goroutine by the start of its stack trace, as in "goroutine 7 ".
// That is slow, and is done only after a wrong read.
func goroutine() string {
	trace := make([]byte, 64)
	name, _, _ := bytes.Cut(trace[:runtime.Stack(trace, false)], []byte("["))
	return string(name)
}
