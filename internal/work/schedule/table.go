package schedule

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ebbdb/ebb/internal/policy/advisor"
	"github.com/ebbdb/ebb/internal/state/tree"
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
	state := s.tables[t]
	if state == nil {
		state = &table{Tree: t, advisor: advisor.New(s.Resolver, s.Logger), jobs: semaphore.NewWeighted(wholeTable)}
		if t.Current() != nil {
			s.tables[t] = state
		}
	}
	return state
}

func (s *Scheduler) forget(dropped *tree.Tree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tables, dropped)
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
	_, err = s.Registry.EmptyTrash()
	return err
}
