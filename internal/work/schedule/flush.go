package schedule

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/state/tree"
)

// attempts lets stalled writers wait for the end of a step of the flush lane.
type attempts struct {
	mu   sync.Mutex
	next *attempt // nil while nobody waits
}

type attempt struct {
	done chan struct{}
	err  error
}

// AwaitFlush implements commit.Flusher.
func (s *Scheduler) AwaitFlush(ctx context.Context) error {
	if s.Manual {
		_, err := s.step(ctx, s.flushes)
		return err
	}
	s.attempts.mu.Lock()
	a, first := s.attempts.next, s.attempts.next == nil
	if first {
		a = &attempt{done: make(chan struct{})}
		s.attempts.next = a
	}
	s.attempts.mu.Unlock()
	if first {
		s.Logger.Warn("writes are waiting for a flush", "memtable_bytes", s.Pipeline.Stats().Memory, "log_bytes", s.Log.Size())
	}
	s.flushes.nudge()
	select {
	case <-a.done:
		return a.err
	case <-s.stopped:
		return fault.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (as *attempts) finish(err error) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if a := as.next; a != nil {
		a.err, as.next = err, nil
		close(a.done)
	}
}

// flushStep flushes one memtable of each table that has any frozen, or else cleans up.
func (s *Scheduler) flushStep(ctx context.Context) (worked bool, err error) {
	_ = s.ClockWatcher.Check() // It tries again at the next step, and Close reports a failure.
	s.nextFlush.Store(int64(s.Pipeline.Rotate(tick)))
	// What is deleted first may be what makes room on the disk.
	// A file that will not go must not hold writers up, so the deletion lane reports and retries it.
	emptied, _ := s.Registry.EmptyTrash()
	for _, t := range s.Registry.Trees() {
		if v := t.Current(); v != nil && len(v.Frozen()) > 0 {
			flushErr := s.flush(ctx, t, v.Frozen()[0])
			worked, err = worked || flushErr == nil, errors.Join(err, flushErr)
		}
	}
	if worked {
		s.deletions.nudge() // so that neither writers nor the next flush wait for the log to be trimmed
	} else {
		var trimErr error
		worked, trimErr = s.trimLog(ctx)
		err = errors.Join(err, trimErr)
	}
	if worked {
		s.attempts.finish(nil) // there may be room now, whatever else failed
	} else if ctx.Err() == nil {
		s.attempts.finish(err)
	}
	return worked || emptied, err
}

// flush flushes a table's frozen memtables up to last.
func (s *Scheduler) flush(ctx context.Context, t *tree.Tree, last *tree.Memtable) error {
	unlock, err := t.LockFlush(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for v := t.Current(); v != nil && slices.Contains(v.Frozen(), last); v = t.Current() {
		s.syncs.nudge() // the flush will need it by the time that its files are written
		m, err := s.rewriter.Flush(ctx, t)
		if m == nil {
			return err
		}
		s.Pipeline.Free(m)
	}
	return nil
}

// tidy deletes the log segments and the files that nothing needs.
func (s *Scheduler) tidy(ctx context.Context) error {
	_, err := s.deleteStep(ctx)
	return err
}

func (s *Scheduler) deleteStep(ctx context.Context) (bool, error) {
	trimmed, trimErr := s.trimLog(ctx)
	emptied, emptyErr := s.Registry.EmptyTrash()
	return trimmed || emptied, errors.Join(trimErr, emptyErr)
}

// Flush writes out all that has been committed to the tables.
func (s *Scheduler) Flush(ctx context.Context, trees ...*tree.Tree) error {
	var errs []error
	for _, t := range trees {
		if frozen := s.Pipeline.Freeze(t); len(frozen) > 0 {
			errs = append(errs, s.flush(ctx, t, frozen[len(frozen)-1]))
		}
	}
	s.Wake()
	return errors.Join(append(errs, s.tidy(ctx))...)
}
