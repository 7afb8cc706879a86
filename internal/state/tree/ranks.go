package tree

import (
	"context"
	"slices"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/internal/data/row"
)

// An end is the first or the last position of a file, and where its rank goes.
type end struct {
	*position
	rank *int64
}

// Rank sets the ranks in the descriptions of v's files, which are in the same order. The caller has
// pinned v. It reads only the files that start at a token where another ends, or the reverse.
func (v *Version) Rank(ctx context.Context, described []compaction.SSTable) {
	joints := joints(v.Files)
	var ends []end
	for i, f := range v.Files {
		if !joints[f.Stats.MinToken] && !joints[f.Stats.MaxToken] {
			continue
		}
		e := f.extentOrWidest(ctx)
		ends = append(ends, end{&e.first, &described[i].MinRank}, end{&e.last, &described[i].MaxRank})
	}
	slices.SortFunc(ends, func(a, b end) int { return a.compare(b.position) })
	var rank int64
	for i, e := range ends {
		if i > 0 && e.compare(ends[i-1].position) != 0 {
			rank++
		}
		*e.rank = rank
	}
}

// joints returns the tokens at which one file ends and another starts.
func joints(files []*File) map[int64]bool {
	starts := make(map[int64]int, len(files))
	for _, f := range files {
		starts[f.Stats.MinToken]++
	}
	joints := map[int64]bool{}
	for _, f := range files {
		others := starts[f.Stats.MaxToken]
		if f.Stats.MinToken == f.Stats.MaxToken {
			others--
		}
		if others > 0 {
			joints[f.Stats.MaxToken] = true
		}
	}
	return joints
}

// extentOrWidest supposes that a file which cannot be read fills its tokens. The job that needs it
// reports the failure, and work on the others goes on.
func (f *File) extentOrWidest(ctx context.Context) *extent {
	if e, err := f.extent(ctx); err == nil {
		return e
	}
	return &extent{
		first: position{partition: row.Key{Token: f.Stats.MinToken}},
		last:  position{partition: row.Key{Token: f.Stats.MaxToken, Bytes: row.Everything.End}},
	}
}
