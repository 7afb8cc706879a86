package rewrite

import (
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/tree"
)

// guard keeps a job from dropping a tombstone while a source outside it can hold what that hides.
//
// A write that the watched sources lack came after the job's now, and so after the grace of
// anything that the job may drop.
type guard struct {
	now       int64
	deletions purge.Deletions // of the job's stamps, if any of them is dead

	memtables []*tree.Memtable
	files     []*tree.File
	flagged   bool // the files' flags cover the job's stamps

	key      row.Key
	known    bool
	blockers []purge.Blocker // that may have the partition; fixed for it, as range deletions need
}

// watch picks the sources that may need one of the job's stamps.
func (g *guard) watch(memtables []*tree.Memtable, files []*tree.File, flagged bool) {
	if g.flagged = flagged; g.deletions == purge.NoDeletions {
		return
	}
	for _, m := range memtables {
		if m.Blocker().Needs(g.deletions.Timestamp, g.now, g.now) {
			g.memtables = append(g.memtables, m)
		}
	}
	for _, f := range files {
		if g.blocker(f).Needs(g.deletions.Timestamp, g.now, g.now) {
			g.files = append(g.files, f)
		}
	}
}

func (g *guard) blocker(f *tree.File) purge.Blocker {
	h := f.Blocker()
	if !g.flagged {
		h.HiddenBy = purge.AnyStamp
	}
	return h
}

func (g *guard) enter(key row.Key) { g.key, g.known = key, false }

// needs reports whether a dead stamp in the current partition must stay.
func (g *guard) needs(s row.Stamp) bool {
	if !g.known {
		g.findBlockers()
	}
	for _, h := range g.blockers {
		if h.Needs(s.Timestamp, s.Expiry, g.now) {
			return true
		}
	}
	return false
}

func (g *guard) findBlockers() {
	g.blockers, g.known = g.blockers[:0], true
	for _, m := range g.memtables {
		if m.Contains(g.key) {
			g.blockers = append(g.blockers, m.Blocker())
		}
	}
	for _, f := range g.files {
		if !f.Covers(g.key.Token) {
			continue
		}
		// A file that cannot be read may hold anything.
		if contents, err := f.Reader.Contents(); err != nil || f.Admits(contents, g.key.Token) {
			g.blockers = append(g.blockers, g.blocker(f))
		}
	}
}
