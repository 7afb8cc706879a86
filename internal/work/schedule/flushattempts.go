package schedule

import (
	"context"
	"sync"

	"github.com/ebbdb/ebb/internal/base/fault"
)

// flushAttempts lets stalled writers wait for the end of a step of the flush worker.
type flushAttempts struct {
	mu   sync.Mutex
	next *flushAttempt // nil while nobody waits
}

type flushAttempt struct {
	done chan struct{}
	err  error
}

// join returns the attempt to wait for, and whether the caller is the first to wait for it.
func (as *flushAttempts) join() (a *flushAttempt, first bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if as.next != nil {
		return as.next, false
	}
	as.next = &flushAttempt{done: make(chan struct{})}
	return as.next, true
}

func (as *flushAttempts) finish(err error) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if as.next != nil {
		as.next.err = err
		close(as.next.done)
		as.next = nil
	}
}

// AwaitFlush implements commit.Flusher.
func (s *Scheduler) AwaitFlush(ctx context.Context) error {
	if s.Manual {
		_, err := s.step(ctx, s.flushes)
		return err
	}
	a, first := s.attempts.join()
	if first {
		s.Logger.Warn("writes are waiting for a flush", "memtable_bytes", s.Pipeline.Stats().Memory, "log_bytes", s.Log.Size())
	}
	s.flushes.notify()
	select {
	case <-a.done:
		return a.err
	case <-s.stopped:
		return fault.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}
