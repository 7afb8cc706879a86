package lcs

import (
	"cmp"
	"math"

	"github.com/ebbdb/ebb/compaction"
)

// span returns the bounds of a file that held all of files. With none, it meets no file.
func span(files []compaction.SSTable) compaction.SSTable {
	s := compaction.SSTable{MinToken: math.MaxInt64, MinRank: math.MaxInt64, MaxToken: math.MinInt64, MaxRank: math.MinInt64}
	for i := range files {
		f := &files[i]
		if compareFirsts(f, &s) < 0 {
			s.MinToken, s.MinRank = f.MinToken, f.MinRank
		}
		if compareLasts(f, &s) > 0 {
			s.MaxToken, s.MaxRank = f.MaxToken, f.MaxRank
		}
	}
	return s
}

func compareFirsts(f, g *compaction.SSTable) int {
	return cmp.Or(cmp.Compare(f.MinToken, g.MinToken), cmp.Compare(f.MinRank, g.MinRank))
}

func compareLasts(f, g *compaction.SSTable) int {
	return cmp.Or(cmp.Compare(f.MaxToken, g.MaxToken), cmp.Compare(f.MaxRank, g.MaxRank))
}
