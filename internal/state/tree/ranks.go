package tree

import (
	"context"
	"math"
	"slices"

	"github.com/ebbdb/ebb/compaction"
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
		e, err := f.extent(ctx)
		if err != nil {
			rankUnreadable(&described[i], int64(i))
			continue
		}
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

// rankUnreadable has the nth file meet as few others as its tokens allow. If it seemed to meet them
// all, a levelled strategy would take its whole level apart. The job that needs it reports the failure.
func rankUnreadable(f *compaction.SSTable, n int64) {
	f.MinRank, f.MaxRank = math.MaxInt64, -1-n
	if f.MinToken == f.MaxToken {
		f.MinRank = f.MaxRank
	}
}
