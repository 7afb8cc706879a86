package schedule

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/time/rate"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/work/rewrite"
)

// task is one step of purging a table.
type task struct {
	drop       []uint64   // files to delete unread, or else
	file       *tree.File // a file to rewrite
	crossCheck bool
	since      int64 // when what it removes could go
	due        int64
}

// horizon says which work is due.
type horizon struct {
	now int64
	// forced is the id after which files are the product of a full purge, or 0 for the background.
	// A full purge takes all that could go by now.
	forced uint64
}

// nextTask returns the cheapest kind of task that is due: a drop, a cross-check, then a rewrite. Cross-checks
// come first because they free the tombstones that a rewrite is to drop.
// With no task, it returns when there may be one.
func nextTask(w tree.Work, h horizon) (*task, int64) {
	rules, blockers := purge.For(w.Version.Table.Table), w.Version.Blockers()
	anyDamaged := slices.ContainsFunc(w.Version.Files, isDamaged)
	var drops []uint64
	var best *task
	next := row.Never
	consider := func(t task) {
		if h.forced != 0 {
			t.due = t.since
		}
		if tried := t.file.TriedAt.Load(); !t.crossCheck && tried != 0 && t.file.ID > h.forced {
			t.due = max(t.due, rules.Retry(tried))
		}
		switch {
		case t.due > h.now:
			next = min(next, t.due)
		case t.crossCheck && anyDamaged && slices.ContainsFunc(w.Version.Rivals(t.file), isDamaged):
		case best == nil || t.crossCheck && !best.crossCheck || t.crossCheck == best.crossCheck && t.since < best.since:
			best = new(t)
		}
	}
	for _, f := range w.Version.Files {
		if w.Busy[f.ID] {
			continue
		}
		if dead := f.DroppableAt(rules); dead > h.now {
			next = min(next, dead)
		} else if blocker, until := blockers.Of(f, h.now); blocker == "" {
			drops = append(drops, f.ID)
			continue
		} else {
			next = min(next, until)
		}
		if f.Damage() == nil {
			since := rules.Rewritable(&f.File.File)
			consider(task{file: f, since: since, due: rules.Due(&f.File.File, since)})
			consider(task{file: f, crossCheck: true, since: f.Hidden.At, due: rules.Start(f.Hidden.At)})
		}
	}
	if len(drops) > 0 {
		return &task{drop: drops}, 0
	}
	return best, next
}

func isDamaged(f *tree.File) bool { return f.Damage() != nil }

// NextPurge returns when the next purge of a table's files is due, or Never.
func NextPurge(w tree.Work, now int64) int64 {
	task, next := nextTask(w, horizon{now: now})
	if task != nil {
		return now
	}
	return next
}

func (s *Scheduler) purgeStep(ctx context.Context) (bool, error) {
	return s.oneJob(ctx, &s.toPurge, func(ctx context.Context, t *table) (bool, error) {
		return s.purgeOnce(ctx, t, horizon{now: s.Clock.Now()})
	})
}

func (s *Scheduler) purgeOnce(ctx context.Context, t *table, h horizon) (bool, error) {
	// The time was read before the version is pinned, as a drop needs just like a merge.
	w, release := t.PinWork()
	if w.Version == nil {
		return false, nil
	}
	task, next := nextTask(w, h)
	if release(); task == nil {
		t.purge.settle(w, next)
		return false, nil
	}
	ids := task.drop
	if task.file != nil {
		ids = []uint64{task.file.ID}
	}
	claim, ctx := t.Claim(ctx, ids, nil)
	if claim == nil {
		return true, nil // a compaction was first, and the table is to be looked at again
	}
	defer claim.Release()
	if task.file == nil {
		return true, s.rewriter.Drop(ctx, claim)
	}
	rules := purge.For(w.Version.Table.Table)
	job := rewrite.Purge{CrossCheck: task.crossCheck, DueBy: h.now}
	if h.forced == 0 {
		job.DueBy, job.Pace = rules.StartedBy(h.now), s.pacer(rules.Deadline(task.since))
	}
	return true, s.rewriter.Purge(ctx, claim, job)
}

// paceStep is how many bytes a purge may pass between two pauses.
const paceStep = 64 << 10

// pacer holds a purge to its rate and lets other goroutines go first, until it is late or awaited.
func (s *Scheduler) pacer(deadline int64) rewrite.Pacer {
	limiter := rate.NewLimiter(rate.Limit(s.PurgeRate), 4*paceStep)
	return func(ctx context.Context, bytes int) error {
		if s.Manual || s.waiters.Load() > 0 {
			return ctx.Err()
		}
		if runtime.Gosched(); s.Clock.Now() >= deadline {
			return ctx.Err()
		}
		for ; bytes > 0; bytes -= paceStep {
			if err := limiter.WaitN(ctx, min(bytes, paceStep)); err != nil {
				return err
			}
		}
		return nil
	}
}

// Purge removes all that may go from the tables and from the log. With none it purges all.
func (s *Scheduler) Purge(ctx context.Context, trees ...*tree.Tree) error {
	now := s.Clock.Now()
	if s.Pipeline.Retire(trees...); len(trees) == 0 {
		trees = s.Registry.Trees()
	}
	for _, t := range s.Registry.Trees() {
		if v := t.Current(); v != nil && len(v.Frozen()) > 0 {
			if err := s.flush(ctx, t, v.Frozen()[len(v.Frozen())-1]); err != nil {
				return err
			}
		}
	}
	for _, of := range trees {
		t := s.table(of)
		err := s.alone(ctx, t, func() (err error) {
			h := horizon{now: now, forced: s.Registry.NewFileID()}
			for worked := true; worked && err == nil; {
				worked, err = s.purgeOnce(ctx, t, h)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return s.tidy(ctx)
}
