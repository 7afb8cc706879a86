package schedule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/advisor"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/vfs"
)

func (s *Scheduler) compactStep(ctx context.Context) (bool, error) {
	return s.runNext(ctx, &s.toCompact, s.compactOnce)
}

func (s *Scheduler) compactOnce(ctx context.Context, t *table) (bool, error) {
	claim, jobCtx, err := s.choose(ctx, t)
	if claim == nil {
		return false, err
	}
	return true, s.merge(jobCtx, claim)
}

func (s *Scheduler) merge(ctx context.Context, claim *tree.Claim) error {
	return s.rewriteFiles(claim, func() error { return s.rewriter.Compact(ctx, claim) })
}

// choose asks the strategy, and claims the files of its first plan that can run.
func (s *Scheduler) choose(ctx context.Context, t *table) (*tree.Claim, context.Context, error) {
	t.advising.Lock()
	defer t.advising.Unlock()
	for {
		w := t.Work()
		if s.Clock.Now() < t.compaction.dueAt(w) {
			return nil, nil, nil
		}
		advice, err := s.advise(ctx, t, w, false)
		if err != nil {
			return nil, nil, err
		}
		for i := range advice.Plans {
			if claim, jobCtx := t.Claim(ctx, advice.Plans[i].Inputs, &advice.Plans[i]); claim != nil {
				return claim, jobCtx, nil
			}
		}
		// Plans that lost their files to a purge meanwhile are made again.
		if len(advice.Plans) == 0 {
			until := row.Never
			if !advice.AskAgain.IsZero() {
				until = advice.AskAgain.Add(time.Second - 1).Unix()
			}
			t.compaction.setIdle(w, until)
			return nil, nil, nil
		}
	}
}

// advise asks the strategy, and records its state and how it wants flushes cut.
func (s *Scheduler) advise(ctx context.Context, t *table, w tree.Work, major bool) (advisor.Advice, error) {
	class := w.Version.Table.Options.Compaction.Class
	view := s.view(t, w)
	view.Major = major
	advice, err := t.advisor.Advise(ctx, class, view)
	if errors.Is(err, advisor.ErrNoRoom) {
		return advice, fmt.Errorf("%w: %w", vfs.ErrNoSpace, err)
	} else if err != nil {
		return advice, fmt.Errorf("compact %s: %w", w.Version.Table, err)
	}
	cut := advice.Flush
	err = t.SaveStrategy(manifest.Strategy{
		Class: class, State: advice.State, CutBytes: cut.Bytes, CutTokens: cut.Tokens, CutWindow: cut.Window,
	})
	if errors.Is(err, tree.ErrSuperseded) {
		return advisor.Advice{}, nil
	}
	return advice, err
}

func (s *Scheduler) view(t *table, w tree.Work) compaction.View {
	def := w.Version.Table
	now := s.Clock.Now()
	view := compaction.View{
		Table: def.String(), Now: time.Unix(now, 0), Options: def.Options.Compaction.Options,
		FreeDisk: s.Reserve.Spare(), FlushSize: t.Counters.FlushSize.Load(), Running: w.Plans,
		SSTables: make([]compaction.SSTable, len(w.Version.Files)),
	}
	view.State, _ = t.Strategy()
	rules := purge.For(def.Table)
	for i, f := range w.Version.Files {
		view.SSTables[i] = Describe(f, rules, now)
		view.SSTables[i].Busy = w.Busy[f.ID] || f.Damage() != nil
	}
	return view
}

// Describe returns a file as strategies see it, except that Busy is not set.
func Describe(f *tree.File, rules purge.Rules, now int64) compaction.SSTable {
	st := &f.Stats
	d := compaction.SSTable{
		ID: f.ID, Run: f.Run, Level: f.Level, Tag: f.Tag, Bytes: f.Bytes, Created: time.Unix(f.Created, 0),
		MinToken: st.MinToken, MaxToken: st.MaxToken, MinTimestamp: st.MinTimestamp, MaxTimestamp: st.MaxTimestamp,
		Partitions: st.Partitions, Rows: st.Rows, Tombstones: st.Tombstones, Reads: f.Reads.Load(),
		Droppable: rules.DeadShare(&f.File.File, now, true),
	}
	if st.FirstExpiry != row.Never {
		d.FirstExpiry = time.Unix(st.FirstExpiry, 0)
		if st.LastExpiry != row.Never {
			d.LastExpiry = time.Unix(st.LastExpiry, 0)
		}
	}
	return d
}

// Compact flushes a table and runs a major compaction of it.
func (s *Scheduler) Compact(ctx context.Context, of *tree.Tree) error {
	if err := s.Flush(ctx, of); err != nil {
		return err
	}
	t := s.table(of)
	return s.exclusively(ctx, t, func() error {
		w := t.Work()
		if w.Version == nil {
			return t.Err()
		}
		advice, err := s.advise(ctx, t, w, true)
		for i := 0; i < len(advice.Plans) && err == nil; i++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			if claim, jobCtx := t.Claim(ctx, advice.Plans[i].Inputs, &advice.Plans[i]); claim != nil {
				err = s.merge(jobCtx, claim)
				// The next plan may need the room.
				_, trashErr := s.Registry.EmptyTrash()
				err = errors.Join(err, trashErr)
			}
		}
		return err
	})
}

// Strategy returns the statistics of a table's strategy.
func (s *Scheduler) Strategy(t *tree.Tree) advisor.Stats { return s.table(t).advisor.Stats() }
