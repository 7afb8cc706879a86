package rewrite

import (
	"context"
	"time"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/state/tree"
)

// Pacer slows a purge down. It is told of the work done since the last call, in bytes of rows.
type Pacer func(ctx context.Context, bytes int) error

// Drop deletes the claimed files unread. The caller has found them dead, and needed by nothing.
func (w *Rewriter) Drop(ctx context.Context, c *tree.Claim) error {
	var out tree.Output
	var bytes int64
	for _, f := range c.Files {
		out.TTLDeletes += f.Stats.TTLUnits
		bytes += f.Bytes
	}
	if err := c.Replace(out, false); err != nil {
		return failure(ctx, c, "purge", err)
	}
	c.Tree.Counters.DroppedUnread.Add(int64(len(c.Files)))
	w.Logger.Info("dropped dead files unread", "table", c.Version.Table.String(), "files", len(c.Files), "bytes", bytes)
	return nil
}

// Purge says how to purge one file.
type Purge struct {
	CrossCheck bool  // also remove what other files hide
	DueBy      int64 // what has been free to go since this time, or earlier, is due
	Pace       Pacer
}

// Purge rewrites the one claimed file in its place. If a cross-check finds nothing to remove, it
// only clears the file's flag.
func (w *Rewriter) Purge(ctx context.Context, c *tree.Claim, p Purge) error {
	if err := w.purge(ctx, c, p); err != nil {
		return failure(ctx, c, "purge", err)
	}
	return nil
}

func (w *Rewriter) purge(ctx context.Context, c *tree.Claim, p Purge) error {
	start := time.Now()
	f := c.Files[0]
	rules := purge.For(c.Version.Table.Table)
	var shadows []*tree.File
	if p.CrossCheck {
		shadows = c.Version.Rivals(f)
	}
	if p.CrossCheck && rules.MayStay(f.Facts(), c.Now, p.DueBy) && !c.Tree.Off.Has(shortcut.DryRun) {
		hidden, err := anyHidden(ctx, f, shadows, p.Pace)
		if err != nil {
			return err
		}
		if !hidden {
			return c.Amend(true, func(*manifest.File) {})
		}
	}
	j := w.newJob(c.Version.Table, c.Now)
	j.template = manifest.File{Run: f.Run, Level: f.Level, Tag: f.Tag, BloomChance: f.BloomChance}
	j.pace = p.Pace
	out, err := j.merge(ctx, c, shadows)
	if err == nil {
		err = c.Replace(out, p.CrossCheck)
	}
	if err != nil {
		return err
	}
	// A tombstone that is still due is held back by something. Trying again at once would loop.
	if !p.CrossCheck && len(out.Files) == 1 && rules.Rewritable(&out.Files[0].File) <= p.DueBy {
		c.Tree.Postpone(out.Files[0].ID, c.Now)
	}
	c.Tree.Counters.Purges.Add(1)
	c.Tree.Counters.PurgeBytes.Add(size(out))
	w.Logger.Info("purged", "table", c.Version.Table.String(), "file", f.ID, "checked_against", len(shadows),
		"bytes_before", f.Bytes, "bytes_after", size(out), "took", time.Since(start))
	return nil
}

// anyHidden reports whether the shadows hide a value of f. It writes nothing.
func anyHidden(ctx context.Context, f *tree.File, shadows []*tree.File, pace Pacer) (bool, error) {
	if len(shadows) == 0 {
		return false, nil
	}
	dry := &job{pace: pace, limits: row.LimitsWithout(0), shadow: &shadow{files: shadows}}
	it, err := dry.open(ctx, f)
	if err != nil {
		return false, err
	}
	dry.input.Add(it, f.Stats.MinToken)
	err = dry.visit(ctx, func(row.Key, *row.Row, bool) bool { return !dry.shadow.hid })
	return dry.shadow.hid, err
}
