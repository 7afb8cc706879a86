package schedule

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"github.com/ebbdb/ebb/internal/advisor"
	"github.com/ebbdb/ebb/internal/catalog"
	"github.com/ebbdb/ebb/internal/tree"
)

// wholeTable is the weight with which a major compaction or a full purge shuts out other jobs.
const wholeTable = 1 << 10

// table is what the scheduler keeps about one table.
type table struct {
	*tree.Tree
	advisor *advisor.Advisor
	jobs    *semaphore.Weighted

	advising   sync.Mutex // held from asking the strategy until its plan is claimed
	compaction chore
	purge      chore
}

// chore remembers when there is no point in looking at a table for one kind of job.
type chore struct {
	mu      sync.Mutex
	settled situation // in which there was nothing to do
	until   int64     // the engine's time at which there may be
	err     error     // of the last job
	retry   *backoff.ExponentialBackOff
	retryAt time.Time
}

// situation changes whenever a table may have new work.
type situation struct {
	table   *catalog.Table
	fileSet uint64
	busy    int
}

func situationOf(w tree.Work) situation {
	return situation{table: w.Version.Table, fileSet: w.Version.FileSet, busy: len(w.Busy)}
}

func (c *chore) due(s situation, now int64, hurry bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return (s != c.settled || now >= c.until) && (hurry || c.err == nil || !time.Now().Before(c.retryAt))
}

func (c *chore) settle(s situation, until int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settled, c.until = s, until
}

// done records the outcome of a job, and backs off from a failure.
func (c *chore) done(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err = err; err == nil {
		c.retry = nil
		return
	}
	if c.retry == nil {
		c.retry = newBackOff(5 * time.Minute)
	}
	c.retryAt = time.Now().Add(c.retry.NextBackOff())
}

func (t *table) failure() error {
	for _, c := range [...]*chore{&t.compaction, &t.purge} {
		c.mu.Lock()
		err := c.err
		c.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Scheduler) table(t *tree.Tree) *table {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[t] == nil {
		s.tables[t] = &table{Tree: t, advisor: advisor.New(s.Resolver, s.Logger), jobs: semaphore.NewWeighted(wholeTable)}
	}
	return s.tables[t]
}

func (s *Scheduler) forgetDropped() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.tables, func(t *tree.Tree, _ *table) bool { return t.Current() == nil })
}

// oneJob offers the tables a job of one kind until one takes it. They take turns to be first.
func (s *Scheduler) oneJob(ctx context.Context, kind func(*table) *chore, job func(context.Context, *table) (bool, error)) (bool, error) {
	trees, now, hurry := s.Forest.Trees(), s.Clock.Now(), s.Manual || s.waiters.Load() > 0
	start := int(s.progress.Load() % uint64(max(len(trees), 1)))
	for i := range trees {
		t := s.table(trees[(start+i)%len(trees)])
		if w := t.Work(); w.Version == nil || !kind(t).due(situationOf(w), now, hurry) || !t.jobs.TryAcquire(1) {
			continue
		}
		worked, err := job(ctx, t)
		t.jobs.Release(1)
		if ctx.Err() == nil {
			kind(t).done(err)
		}
		if worked || err != nil {
			return worked, err
		}
	}
	return false, nil
}

// alone runs do once no other compaction or purge of the table does, and deletes what it replaced.
func (s *Scheduler) alone(ctx context.Context, t *table, do func() error) error {
	s.waiters.Add(1)
	err := t.jobs.Acquire(ctx, wholeTable)
	if s.waiters.Add(-1); err != nil {
		return err
	}
	defer s.Wake()
	defer t.jobs.Release(wholeTable)
	if err := do(); err != nil {
		return err
	}
	_, err = s.Forest.EmptyTrash()
	return err
}
