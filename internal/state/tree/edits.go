package tree

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/store/commitlog"
)

// Output is what a flush or a merge wrote. If committing it fails, the tree disposes of its files.
type Output struct {
	Files      []manifest.File
	TTLDeletes int64
}

// edit commits the change that prepare makes to e, given the current version, then installs it.
// No other edit comes between the two. install, if not nil, runs under the tree's lock.
func (t *Tree) edit(out Output, prepare func(v *Version, e *manifest.Edit) error, install func(v *Version)) error {
	f := t.registry
	f.editing.Lock()
	defer f.editing.Unlock()
	e := &manifest.Edit{Tables: []manifest.TableEdit{{ID: t.ID, TTLDeletes: out.TTLDeletes}}}
	ids := make([]uint64, len(out.Files))
	for i := range out.Files {
		ids[i] = out.Files[i].ID
	}
	err := ErrSuperseded
	if v := t.current.Load(); v != nil {
		err = prepare(v, e)
	}
	if err != nil {
		f.Discard(ids...)
		return err
	}
	if err := f.commit(e); err != nil {
		f.limbo = append(f.limbo, ids...)
		return err
	}
	t.replace(func(v *Version) {
		if t.apply(v, &e.Tables[0]); install != nil {
			install(v)
		}
	})
	return nil
}

// CommitFlush replaces m, the oldest frozen memtable, with its files. The caller holds the flush
// lock, and has synced the log up to m.LogEnd.
func (t *Tree) CommitFlush(m *Memtable, out Output) error {
	flags := map[*File]purge.Flag{}
	prepare := func(v *Version, e *manifest.Edit) error {
		e.Timestamp, e.Tables[0].Flushed = m.Timestamp, m.flushedUpTo()
		e.Tables[0].Put = t.crossFlag(v, out.Files, m.FirstWrite, flags)
		return nil
	}
	return t.edit(out, prepare, func(v *Version) {
		v.Memtables = slices.Clone(v.Memtables[1:])
		for f, flag := range flags {
			f.flagged = f.flagged.Join(flag)
		}
	})
}

// flushedUpTo returns the position that the manifest records once m is flushed or truncated.
func (m *Memtable) flushedUpTo() commitlog.Position {
	if m.LogFirst == 0 {
		return 0
	}
	return m.LogEnd
}

// crossFlag flags the old files that the flushed ones may hide, and the other way round.
// It returns the records that are new or changed, and notes every flag on an old file in flags.
func (t *Tree) crossFlag(v *Version, flushed []manifest.File, arrived int64, flags map[*File]purge.Flag) []manifest.File {
	var records []manifest.File
	for _, record := range flushed {
		if record.Hides.Since == row.Never && !v.hides.Covers(&record.File) {
			records = append(records, record)
			continue
		}
		f := &File{File: record, handle: &handle{Reader: t.registry.store.Open(record.ID)}}
		for _, g := range v.Files {
			hides, hidden := f.MayHide(&g.File.File), g.MayHide(&f.File.File)
			if !hides && !hidden || !f.SharesRows(g) {
				continue
			}
			if hidden {
				f.Hidden = f.Hidden.Join(g.FlagBy(arrived))
			}
			if hides {
				if _, ok := flags[g]; !ok {
					flags[g] = purge.Unflagged
				}
				flags[g] = flags[g].Join(f.FlagBy(math.MinInt64))
			}
		}
		f.Reader.Close()
		records = append(records, f.File)
	}
	for _, g := range slices.SortedFunc(maps.Keys(flags), func(a, b *File) int { return cmp.Compare(a.ID, b.ID) }) {
		if record := g.File; g.Hidden.Join(flags[g]) != g.Hidden {
			record.Hidden = g.Hidden.Join(flags[g])
			records = append(records, record)
		}
	}
	return records
}

// latest returns the claimed files as v records them, with the flags of flushes since the claim.
func (c *Claim) latest(v *Version) ([]*File, error) {
	files := make([]*File, len(c.Files))
	for n, f := range c.Files {
		i, ok := findFile(v.Files, f.ID)
		if !ok {
			return nil, ErrSuperseded
		}
		files[n] = v.Files[i]
	}
	return files, nil
}

// flag returns what remains of f's flag once the job is done. The editing lock keeps f.flagged still.
func (f *File) flag(crossChecked bool) purge.Flag {
	if crossChecked {
		return f.flagged
	}
	return f.Hidden
}

// Replace replaces the claimed files with out, which may be empty. If cross-checked, the job removed all
// that any other file of the claim's version hides.
func (c *Claim) Replace(out Output, crossChecked bool) error {
	return c.Tree.edit(out, func(v *Version, e *manifest.Edit) error {
		inputs, err := c.latest(v)
		flag, replaced := purge.Unflagged, map[uint64]bool{}
		for _, f := range inputs {
			flag, replaced[f.ID] = flag.Join(f.flag(crossChecked)), true
			e.Tables[0].Remove = append(e.Tables[0].Remove, f.ID)
		}
		for _, record := range out.Files {
			if flag != purge.Unflagged && slices.ContainsFunc(v.Files, func(g *File) bool {
				return !replaced[g.ID] && g.MayBeat(&record.File)
			}) {
				record.Hidden = flag
			}
			e.Tables[0].Put = append(e.Tables[0].Put, record)
		}
		return err
	}, nil)
}

// Amend changes the records of the claimed files, and leaves the files as they are.
func (c *Claim) Amend(crossChecked bool, change func(*manifest.File)) error {
	return c.Tree.edit(Output{}, func(v *Version, e *manifest.Edit) error {
		files, err := c.latest(v)
		for _, f := range files {
			record := f.File
			record.Hidden = f.flag(crossChecked)
			change(&record)
			e.Tables[0].Put = append(e.Tables[0].Put, record)
		}
		return err
	}, nil)
}

// Truncate removes all files and the given memtables, which are the oldest frozen ones. The caller
// holds the flush lock, and has synced the log past them.
func (t *Tree) Truncate(frozen []*Memtable) error {
	return t.edit(Output{}, func(v *Version, e *manifest.Edit) error {
		e.Tables[0].Feed.Truncated = commitlog.Position(t.Truncating.Load())
		for _, m := range frozen {
			e.Tables[0].Flushed = max(e.Tables[0].Flushed, m.flushedUpTo())
		}
		for _, f := range v.Files {
			e.Tables[0].Remove = append(e.Tables[0].Remove, f.ID)
		}
		return nil
	}, func(v *Version) { v.Memtables = slices.Clone(v.Memtables[len(frozen):]) })
}

// SaveStrategy records a strategy's answer, unless it says nothing new.
func (t *Tree) SaveStrategy(s manifest.Strategy) error {
	t.mu.Lock()
	same := t.strategy.Equal(s)
	t.mu.Unlock()
	if same {
		return nil
	}
	return t.edit(Output{}, func(_ *Version, e *manifest.Edit) error {
		e.Tables[0].Strategy = &s
		return nil
	}, nil)
}
