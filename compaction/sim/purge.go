package sim

import (
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
)

// This file imitates the engine's purges, using the engine's own rules.

// stamp returns v as the purge rules see it.
func (t *table) stamp(v version) row.Stamp {
	s := row.Stamp{Kind: row.Live, Timestamp: v.stamp, Expiry: row.Never}
	switch {
	case v.deleted:
		s.Kind, s.Expiry = row.Tombstone, v.stamp/second
	case t.TTL > 0:
		s.Expiry = t.expiry(v.stamp) / second
		s.TTL = uint32(min(s.Expiry-v.stamp/second, math.MaxUint32))
		if v.stripped {
			s.Kind = row.Expired
		}
	}
	return s
}

// flag marks the older files that may hold values which the flushed ones delete or overwrite.
func (t *table) flag(flushed []*file) {
	for _, f := range flushed {
		f.facts.Hides = purge.DeletionsOf(f.facts.Stats.Summary)
		// New rows are appended to their partitions, and so hide nothing.
		if t.KeySpace == 0 {
			continue
		}
		for _, g := range t.files {
			if f.facts.MayHide(&g.facts) {
				g.facts.Hidden = g.facts.Hidden.Join(f.facts.FlagBy(math.MinInt64))
			}
		}
	}
}

// inherit passes the flags of inputs on to those outputs whose values other files may still hide.
func (t *table) inherit(inputs, outputs []*file) {
	flag := purge.Unflagged
	for _, f := range inputs {
		flag = flag.Join(f.facts.Hidden)
	}
	for _, f := range outputs {
		if flag != purge.Unflagged && slices.ContainsFunc(t.files, func(g *file) bool {
			return g.facts.MayBeat(&f.facts) && !slices.Contains(inputs, g)
		}) {
			f.facts.Hidden = flag
		}
	}
}

// purge does what is due without a plan, the cheapest first: it drops dead
// files, cross-checks flagged ones, and rewrites those with dead data of their own.
func (t *table) purge() {
	if t.TTL == 0 && t.Deletes == 0 {
		return
	}
	now := t.now / second
	t.each(func(f *file) bool { return t.rules.DeadAt(&f.facts) <= now && !t.held(f) }, t.drop)
	t.each(func(f *file) bool { return t.rules.Start(f.facts.Hidden.At) <= now }, t.crossCheck)
	t.each(func(f *file) bool { return max(t.rules.Due(&f.facts, t.rules.Rewritable(&f.facts)), f.retryAt) <= now }, t.rewrite)
}

func (t *table) each(due func(*file) bool, do func(*file)) {
	var files []*file
	for _, f := range t.files {
		if due(f) {
			files = append(files, f)
		}
	}
	for _, f := range files {
		do(f)
	}
}

// held reports whether another file may hold a value that f hides.
func (t *table) held(f *file) bool {
	return t.KeySpace > 0 && slices.ContainsFunc(t.files, func(g *file) bool {
		return g != f && f.facts.Meets(&g.facts) && g.facts.Blocker().Needs(f.facts.Stats.MaxMortal, f.facts.Stats.LastDeath, t.now/second)
	})
}

func (t *table) drop(f *file) {
	for _, v := range f.versions {
		v.forget()
	}
	t.replace([]*file{f}, nil)
}

// crossCheck removes the values of f that other files delete or overwrite.
func (t *table) crossCheck(f *file) {
	before := len(f.versions)
	f.facts.Hidden = purge.Unflagged
	f.versions = slices.DeleteFunc(f.versions, func(v version) bool {
		beaten := v.key != nil && v.hasValue() && v.stamp < v.key.newest
		if beaten {
			v.forget()
		}
		return beaten
	})
	if len(f.versions) < before {
		t.rewrite(f)
	}
}

// rewrite puts in f's place a copy without its dead data.
func (t *table) rewrite(f *file) {
	var outputs []*file
	if kept := t.shed(f.versions); len(kept) > 0 {
		outputs = append(outputs, t.newFile(kept, f.SSTable))
		outputs[0].retryAt = t.rules.Retry(t.now / second)
	}
	t.replace([]*file{f}, outputs)
}
