package schedule

import (
	"context"
	"slices"
	"sync"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/tree"
)

// agenda lists the tables that may have one kind of job, so that the others cost a step nothing.
type agenda struct {
	chore func(*table) *chore

	mu    sync.Mutex   // comes before a tree's own lock
	trees []*tree.Tree // by ascending id
	until int64        // the engine's time at which some other table may have a job
}

// Changed implements tree.Watcher.
func (s *Scheduler) Changed(t *tree.Tree) {
	s.toCompact.add(t)
	s.toPurge.add(t)
}

func (a *agenda) add(t *tree.Tree) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.insert(t)
}

func (a *agenda) insert(t *tree.Tree) {
	if i, found := tree.Find(a.trees, t.ID); !found {
		a.trees = slices.Insert(a.trees, i, t)
	}
}

// list returns the tables that may have a job at now.
func (a *agenda) list(registry *tree.Registry, now int64) []*tree.Tree {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now >= a.until {
		a.until = row.Never
		for _, t := range registry.Trees() {
			a.insert(t)
		}
	}
	return slices.Clone(a.trees)
}

// due reports whether a table may have a job at now, and otherwise takes it off the list.
func (a *agenda) due(t *table, now int64) bool {
	// The lock is held from the look, so that a change which that misses lists the table again.
	a.mu.Lock()
	defer a.mu.Unlock()
	at := a.chore(t).dueAt(t.Work())
	if i, found := tree.Find(a.trees, t.ID); found && now < at {
		a.trees, a.until = slices.Delete(a.trees, i, i+1), min(a.until, at)
	}
	return now >= at
}

// oneJob offers the tables a job of one kind until one takes it. They take turns to be first.
func (s *Scheduler) oneJob(ctx context.Context, a *agenda, job func(context.Context, *table) (bool, error)) (bool, error) {
	now, hurry := s.Clock.Now(), s.Manual || s.waiters.Load() > 0
	trees := a.list(s.Registry, now)
	start := int(s.progress.Load() % uint64(max(len(trees), 1)))
	for i := range trees {
		t := s.table(trees[(start+i)%len(trees)])
		if !a.due(t, now) || !hurry && a.chore(t).resting() || !t.jobs.TryAcquire(1) {
			continue
		}
		worked, err := job(ctx, t)
		t.jobs.Release(1)
		// Finding nothing to do says nothing of a job that another lane is trying again.
		if ctx.Err() == nil && (worked || err != nil || len(t.Work().Busy) == 0) {
			a.chore(t).done(err)
		}
		if worked || err != nil {
			return worked, err
		}
	}
	return false, nil
}
