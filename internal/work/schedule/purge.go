package schedule

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/reserve"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/work/rewrite"
	"github.com/ebbdb/ebb/vfs"
)

// task is one step of purging a table.
type task struct {
	drop       []uint64   // files to delete unread, or else
	file       *tree.File // a file to rewrite
	crossCheck bool
	since      int64 // when what it removes could go
	due        int64
}

// purgeScope says which tasks to consider.
type purgeScope struct {
	now int64
	// forced is 0 in the background. A purge that the program has asked for takes all that could go by
	// now, and sets forced to a fresh file id, so that it can tell the files that it has written itself.
	forced uint64
	// dropsOnly leaves out the tasks that write.
	dropsOnly bool
	// noRoom has the files whose rewrites have not fitted on the disk, and are left out for now.
	noRoom map[uint64]bool
}

// nextTask returns the cheapest kind of task that is due: a drop, a cross-check, then a rewrite. Cross-checks
// come first because they free the tombstones that a rewrite is to drop.
// With no task, it returns when there may be one.
func nextTask(w tree.Work, scope purgeScope) (*task, int64) {
	rules := purge.For(w.Version.Table.Table)
	blockers := w.Version.Blockers()
	anyDamaged := slices.ContainsFunc(w.Version.Files, isDamaged)
	var drops []uint64
	var best *task
	next := row.Never
	consider := func(t task) {
		if scope.forced != 0 {
			t.due = t.since
		}
		if tried := t.file.TriedAt.Load(); !t.crossCheck && tried != 0 && t.file.ID > scope.forced {
			t.due = max(t.due, rules.Retry(tried))
		}
		switch {
		case t.due > scope.now:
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
		if dead := f.DroppableAt(rules); dead > scope.now {
			next = min(next, dead)
		} else if blocker, until := blockers.Of(f, scope.now); blocker == "" {
			drops = append(drops, f.ID)
			continue
		} else {
			next = min(next, until)
		}
		if f.Damage() == nil && !scope.dropsOnly && !scope.noRoom[f.ID] {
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
	task, next := nextTask(w, purgeScope{now: now})
	if task != nil {
		return now
	}
	return next
}

func (s *Scheduler) dropStep(ctx context.Context) (bool, error) {
	return s.runNext(ctx, &s.toDrop, func(ctx context.Context, t *table) (bool, error) {
		task, err := s.purgeOnce(ctx, t, purgeScope{now: s.Clock.Now(), dropsOnly: true})
		return task != nil, err
	})
}

// maxMisfits is how many rewrites that do not fit on the disk one step tries before it backs off.
const maxMisfits = 4

func (s *Scheduler) purgeStep(ctx context.Context) (bool, error) {
	return s.runNext(ctx, &s.toPurge, func(ctx context.Context, t *table) (bool, error) {
		scope := purgeScope{now: s.Clock.Now(), noRoom: map[uint64]bool{}}
		task, err := s.purgeFitting(ctx, t, scope, maxMisfits)
		return task != nil, err
	})
}

// purgeFitting is like purgeOnce, but passes over up to a number of files whose rewrites do not fit on
// the disk, since that of another may fit and make room. It adds them to scope.noRoom.
func (s *Scheduler) purgeFitting(ctx context.Context, t *table, scope purgeScope, misfits int) (*task, error) {
	task, err := s.purgeOnce(ctx, t, scope)
	for errors.Is(err, vfs.ErrNoSpace) && task.file != nil && len(scope.noRoom) < misfits {
		scope.noRoom[task.file.ID] = true
		other, otherErr := s.purgeOnce(ctx, t, scope)
		if other == nil {
			break
		}
		task, err = other, otherErr
	}
	return task, err
}

// purgeOnce runs a table's next task and returns it, or returns nil if none is due.
func (s *Scheduler) purgeOnce(ctx context.Context, t *table, scope purgeScope) (*task, error) {
	task, rules := s.findTask(t, scope)
	if task == nil {
		return nil, nil
	}
	ids := task.drop
	if task.file != nil {
		ids = []uint64{task.file.ID}
	}
	claim, ctx := t.Claim(ctx, ids, nil)
	if claim == nil {
		return task, nil // Another job was first, and the table is to be searched again.
	}
	if task.file == nil {
		defer claim.Release()
		giveBack, _ := s.Reserve.Lend(0) // The manifest must be written.
		defer giveBack()
		return task, s.rewriter.Drop(ctx, claim)
	}
	job := rewrite.Purge{CrossCheck: task.crossCheck, DueBy: scope.now}
	if scope.forced == 0 {
		job.DueBy = rules.StartedBy(scope.now)
		job.Pace = s.pacer(rules.Deadline(task.since))
	}
	return task, s.rewriteFiles(claim, func() error { return s.rewriter.Purge(ctx, claim, job) })
}

// findTask returns a table's next task and the rules that chose it, or else records that there is none.
func (s *Scheduler) findTask(t *table, scope purgeScope) (*task, purge.Rules) {
	// The scope's time was read before the version is pinned, so any write that the version lacks is later.
	w, release := t.PinWork()
	defer release()
	if w.Version == nil {
		return nil, purge.Rules{}
	}
	task, next := nextTask(w, scope)
	switch {
	case task != nil:
	case scope.dropsOnly:
		t.drop.setIdle(w, next)
	case len(scope.noRoom) == 0:
		t.purge.setIdle(w, next)
	}
	return task, purge.For(w.Version.Table.Table)
}

// Purge removes all that may go from the tables and from the log. With none it purges all.
func (s *Scheduler) Purge(ctx context.Context, trees ...*tree.Tree) error {
	giveBack, _ := s.Reserve.Lend(reserve.Everything)
	defer giveBack()
	now := s.Clock.Now()
	err := s.purgeTables(ctx, now, trees)
	if errors.Is(err, vfs.ErrNoSpace) {
		err = s.purgeTables(ctx, now, trees) // What came later may have made room for what came first.
	}
	return err
}

// purgeTables goes on past a lack of space, but stops at any other failure.
func (s *Scheduler) purgeTables(ctx context.Context, now int64, trees []*tree.Tree) error {
	var failure error
	goOn := func(err error) bool {
		failure = cmp.Or(err, failure)
		return err == nil || errors.Is(err, vfs.ErrNoSpace)
	}
	s.Pipeline.Retire(trees...)
	if len(trees) == 0 {
		trees = s.Registry.Trees()
	}
	for _, t := range s.Registry.Trees() {
		v := t.Current()
		if v != nil && len(v.Frozen()) > 0 && !goOn(s.flush(ctx, t, v.Frozen()[len(v.Frozen())-1])) {
			return failure
		}
	}
	_ = s.cleanUp(ctx) // The rewrites may need the log's room. A failure comes up again below.
	for _, of := range trees {
		t := s.table(of)
		if !goOn(s.exclusively(ctx, t, func() error { return s.purgeTable(ctx, t, now) })) {
			return failure
		}
	}
	goOn(s.cleanUp(ctx))
	return failure
}

// purgeTable runs every task that removes something which could go by now.
func (s *Scheduler) purgeTable(ctx context.Context, t *table, now int64) error {
	scope := purgeScope{now: now, forced: s.Registry.NewFileID(), noRoom: map[uint64]bool{}}
	for ctx.Err() == nil {
		task, err := s.purgeFitting(ctx, t, scope, math.MaxInt)
		if err != nil || task == nil && len(scope.noRoom) == 0 {
			return err
		}
		if task == nil {
			clear(scope.noRoom) // The other files are done, so these may fit now.
		}
		_, _ = s.Registry.EmptyTrash() // The next task may need the room. The caller reports a failure.
	}
	return ctx.Err()
}
