package tree

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/manifest"
)

// newFlags holds the purge flags that one flush puts on the files that were there before it.
type newFlags map[*File]purge.Flag

// compare compares a flushed file with those of v, and returns its record with its own flag.
// The first write to it was at arrived.
func (flags newFlags) compare(v *Version, record manifest.File, arrived int64) manifest.File {
	t := v.tree
	if record.Hides == purge.NoDeletions && !v.hides.Covers(record.Without(t.Off)) {
		return record
	}
	f := t.preview(record)
	defer f.Reader.Close()
	for _, old := range v.Files {
		onFlushed, onOld := purge.FlagsBetween(f, old, arrived)
		record.Hidden = record.Hidden.Join(onFlushed)
		if earlier, ok := flags[old]; ok {
			onOld = onOld.Join(earlier)
		}
		if onOld != purge.Unflagged {
			flags[old] = onOld
		}
	}
	return record
}

// preview returns a file that is not yet in any version. The caller closes its Reader.
func (t *Tree) preview(record manifest.File) *File {
	return &File{File: record, handle: &handle{Reader: t.registry.store.Open(record.ID)}, off: t.Off}
}

// records returns the records that the flags change, by ascending id.
func (flags newFlags) records() []manifest.File {
	var records []manifest.File
	for _, f := range slices.SortedFunc(maps.Keys(flags), byID) {
		record := f.File
		record.Hidden = f.Hidden.Join(flags[f])
		if record.Hidden != f.Hidden {
			records = append(records, record)
		}
	}
	return records
}

func byID(f, g *File) int { return cmp.Compare(f.ID, g.ID) }

// tellJobs notes the flags for the jobs that have claimed the files, and so have not seen the flush.
// The caller holds the tree's lock.
func (flags newFlags) tellJobs() {
	for f, flag := range flags {
		f.flagged = f.flagged.Join(flag)
	}
}

// flagRetired flags the replaced files that are still on disk and may hold values which the
// deletions hide. Nothing can purge them, but their lateness is reported. The caller holds the lock.
func (t *Tree) flagRetired(d purge.Deletions) {
	for id, f := range t.retired {
		if d.Covers(f.Facts()) {
			flagged := *f
			flagged.Hidden = f.Hidden.Join(d.Flag(math.MinInt64))
			t.retired[id] = &flagged
		}
	}
}

// flagAfter returns what a job leaves of f's flag. The editing lock keeps f.flagged from changing.
func (f *File) flagAfter(crossChecked bool) purge.Flag {
	if crossChecked {
		return f.flagged
	}
	return f.Hidden
}
