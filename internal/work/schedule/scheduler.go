// Package schedule decides what background work to do, and when.
//
// Work comes in steps, each on a lane that runs one at a time. A lane's goroutine steps it when it
// is woken and on a tick; WaitIdle steps it in the caller's; and a test can run with no goroutines
// and take the steps one by one.
package schedule

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"github.com/ebbdb/ebb/internal/base/clock"
	"github.com/ebbdb/ebb/internal/policy/advisor"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/internal/work/commit"
	"github.com/ebbdb/ebb/internal/work/rewrite"
)

// tick is how often the lanes look at the clock, which may be the user's and cannot wake them.
const tick = 200 * time.Millisecond

// Config is what a Scheduler works with.
type Config struct {
	Registry     *tree.Registry
	Pipeline     *commit.Pipeline
	Log          *commitlog.Log
	Clock        *clock.Clock
	ClockWatcher *clock.Watcher
	Resolver     *advisor.Resolver
	Logger       *slog.Logger
	FreeSpace    func() (int64, error)
	SyncPeriod   time.Duration
	PurgeRate    int64 // bytes a second
	Manual       bool  // start no goroutines
}

// Scheduler runs the background work of one database.
type Scheduler struct {
	Config
	rewriter rewrite.Rewriter

	flushes, purges          *lane
	syncs, spills, deletions *lane
	lanes                    []*lane       // those whose work WaitIdle awaits
	progress                 atomic.Uint64 // steps that did something
	waiters                  atomic.Int32  // calls that wait for the work, which then hurries
	failures                 atomic.Int64
	attempts                 attempts
	nextFlush                atomic.Int64 // how long until a flush period ends

	toCompact, toPurge agenda

	mu     sync.Mutex
	tables map[*tree.Tree]*table

	stop    context.CancelFunc
	stopped chan struct{}
	workers sync.WaitGroup
}

type lane struct {
	step    func(ctx context.Context) (worked bool, err error)
	running *semaphore.Weighted
	wake    chan struct{}
	err     atomic.Pointer[error] // of its last step
}

func newLane(step func(context.Context) (bool, error)) *lane {
	return &lane{step: step, running: semaphore.NewWeighted(1), wake: make(chan struct{}, 1)}
}

// New returns a scheduler that can be woken, and that does nothing until Start.
func New() *Scheduler {
	s := &Scheduler{tables: map[*tree.Tree]*table{}, stopped: make(chan struct{})}
	s.toCompact.chore = func(t *table) *chore { return &t.compaction }
	s.toPurge.chore = func(t *table) *chore { return &t.purge }
	s.flushes, s.purges, s.syncs = newLane(s.flushStep), newLane(s.purgeStep), newLane(s.syncStep)
	s.spills, s.deletions = newLane(s.spillStep), newLane(s.deleteStep)
	// With two lanes of compaction, a long merge does not leave small files to pile up.
	s.lanes = []*lane{s.flushes, s.purges, newLane(s.compactStep), newLane(s.compactStep)}
	return s
}

// Start starts the lanes.
func (s *Scheduler) Start(config Config) {
	s.Config = config
	s.rewriter = rewrite.Rewriter{Registry: s.Registry, Clock: s.Clock, Log: s.Log, Logger: s.Logger}
	ctx, stop := context.WithCancel(context.Background())
	if s.stop = stop; s.Manual {
		return
	}
	for _, l := range s.allLanes() {
		s.workers.Go(func() { s.work(ctx, l) })
	}
	s.Wake()
}

func (s *Scheduler) allLanes() []*lane {
	return append([]*lane{s.syncs, s.spills, s.deletions}, s.lanes...)
}

// Stop cancels the work under way and waits for it. Calls such as Flush still work afterwards.
func (s *Scheduler) Stop() {
	s.stop()
	close(s.stopped)
	s.workers.Wait()
}

// Wake tells the lanes that there may be work.
func (s *Scheduler) Wake() {
	for _, l := range s.lanes {
		l.nudge()
	}
}

func (l *lane) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func newBackOff(most time.Duration) *backoff.ExponentialBackOff {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval, b.MaxInterval = 50*time.Millisecond, most
	return b
}

func (s *Scheduler) work(ctx context.Context, l *lane) {
	retry, timer := newBackOff(2*time.Second), time.NewTimer(s.pause(l))
	defer timer.Stop()
	for wake := l.wake; ; {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-timer.C:
		}
		if _, err := s.step(ctx, l); err != nil {
			wake = nil
			timer.Reset(retry.NextBackOff())
		} else {
			wake = l.wake
			retry.Reset()
			timer.Reset(s.pause(l))
		}
	}
}

func (s *Scheduler) pause(l *lane) time.Duration {
	switch l {
	case s.syncs:
		return s.SyncPeriod
	case s.flushes:
		return time.Duration(s.nextFlush.Load())
	}
	return tick
}

// step takes one step of a lane, after any that is under way.
func (s *Scheduler) step(ctx context.Context, l *lane) (bool, error) {
	if err := l.running.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer l.running.Release(1)
	worked, err := l.step(ctx)
	if worked {
		s.progress.Add(1)
		s.Wake()
	}
	if err == nil {
		l.err.Store(nil)
	} else if ctx.Err() == nil {
		l.err.Store(&err)
		s.failures.Add(1)
		s.Logger.Error("background work failed and will be retried", "error", err)
	}
	return worked, err
}

// WaitIdle does or awaits all work that is due, and returns the first failure.
func (s *Scheduler) WaitIdle(ctx context.Context) error {
	s.waiters.Add(1)
	defer s.waiters.Add(-1)
	for {
		before := s.progress.Load()
		for _, l := range s.lanes {
			if _, err := s.step(ctx, l); err != nil {
				return err
			}
		}
		if s.progress.Load() == before {
			// A reader may have let go of a file since the flush lane's step.
			_, err := s.Registry.EmptyTrash()
			return err
		}
	}
}

// Failures returns how many steps have failed, and the error of one that has not yet been mended.
func (s *Scheduler) Failures() (int64, error) {
	for _, l := range s.allLanes() {
		if err := l.err.Load(); err != nil {
			return s.failures.Load(), *err
		}
	}
	for _, t := range s.Registry.Trees() {
		if err := s.table(t).failure(); err != nil {
			return s.failures.Load(), err
		}
	}
	return s.failures.Load(), nil
}
