package tree

import (
	"github.com/ebbdb/ebb/internal/base/invariants"
	"github.com/ebbdb/ebb/internal/policy/purge"
)

// check asserts that a version which is about to be installed agrees with itself and with its tree.
// The caller holds the tree's lock.
func (v *Version) check() {
	invariants.Check(len(v.Memtables) > 0, "a version of %s has no memtable", v.Table)
	for i, f := range v.Files {
		_, retired := v.tree.retired[f.ID]
		invariants.Check(i == 0 || v.Files[i-1].ID < f.ID, "file %d is out of order", f.ID)
		invariants.Check(!retired, "file %d is both current and retired", f.ID)
		invariants.Check(f.refs.Load() > 0, "file %d is current, but has no reference", f.ID)
		invariants.Check(v.hides.Join(f.Hides) == v.hides, "the version's deletions do not cover those of file %d", f.ID)
		f.check()
	}
}

func (f *File) check() {
	own := purge.DeletionsOf(f.Stats.Summary)
	invariants.Check(f.Hides.Join(own) == f.Hides, "file %d records the deletions %v, but has %v", f.ID, f.Hides, own)
	invariants.Check(f.Hidden.By <= f.Hidden.At, "the flag of file %d is due before its cause: %v", f.ID, f.Hidden)
	invariants.Check(f.Stats.MinToken <= f.Stats.MaxToken, "file %d has no tokens", f.ID)
}

// checkReferences asserts that nothing was released more often than it was retained.
func checkReferences(left int32) {
	if invariants.Enabled {
		invariants.Check(left >= 0, "a version or a file has %d references", left)
	}
}
