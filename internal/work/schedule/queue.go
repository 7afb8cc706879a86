package schedule

import (
	"context"
	"slices"
	"sync"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/tree"
)

// queue lists the tables that may have one kind of job, so that a worker never looks at the others.
type queue struct {
	state func(*table) *jobState // picks a table's state for this kind of job

	mu    sync.Mutex   // is taken before a tree's own lock
	trees []*tree.Tree // by ascending id
	until int64        // the engine's time at which a table that is not listed may have a job
}

// Changed implements tree.Watcher.
func (s *Scheduler) Changed(t *tree.Tree) {
	s.toCompact.add(t)
	s.toPurge.add(t)
	s.toDrop.add(t)
}

func (q *queue) add(t *tree.Tree) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.insert(t)
}

func (q *queue) insert(t *tree.Tree) {
	if i, found := tree.Find(q.trees, t.ID); !found {
		q.trees = slices.Insert(q.trees, i, t)
	}
}

// list returns the tables that may have a job at now.
func (q *queue) list(registry *tree.Registry, now int64) []*tree.Tree {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now >= q.until {
		q.until = row.Never
		for _, t := range registry.Trees() {
			q.insert(t)
		}
	}
	return slices.Clone(q.trees)
}

// due reports whether a table may have a job at now, and otherwise takes it off the list.
func (q *queue) due(t *table, now int64) bool {
	// The lock is held while the table is examined, so a change that comes too late lists it again.
	q.mu.Lock()
	defer q.mu.Unlock()
	at := q.state(t).dueAt(t.Work())
	if now >= at {
		return true
	}
	if i, found := tree.Find(q.trees, t.ID); found {
		q.trees = slices.Delete(q.trees, i, i+1)
		q.until = min(q.until, at)
	}
	return false
}

// A jobFunc runs a table's next job of one kind, and reports whether there was one.
type jobFunc func(context.Context, *table) (worked bool, err error)

// runNext runs the job of the first table in a queue that has one. The tables take turns to be first.
func (s *Scheduler) runNext(ctx context.Context, q *queue, job jobFunc) (bool, error) {
	now := s.Clock.Now()
	hurry := s.Manual || s.waiters.Load() > 0
	trees := q.list(s.Registry, now)
	start := int(s.progress.Load() % uint64(max(len(trees), 1)))
	for i := range trees {
		t := s.table(trees[(start+i)%len(trees)])
		if !q.due(t, now) || !hurry && q.state(t).paused() || !t.jobs.TryAcquire(1) {
			continue
		}
		worked, err := runJob(ctx, t, job)
		t.jobs.Release(1)
		// To find nothing says nothing of a failed job that another worker is trying again.
		if ctx.Err() == nil && (worked || err != nil || len(t.Work().Busy) == 0) {
			q.state(t).done(err)
		}
		if worked || err != nil {
			return worked, err
		}
	}
	return false, nil
}

func runJob(ctx context.Context, t *table, job jobFunc) (worked bool, err error) {
	defer fault.Recover(&err, "a background job")
	return job(ctx, t)
}
