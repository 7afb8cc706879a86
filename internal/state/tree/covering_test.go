package tree

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
)

func TestCoveringHasEveryFileThatCoversATokenAndFewOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, widest := range []int64{1, 20, 1000} {
		v := &Version{}
		for id := range uint64(300) {
			f := &File{}
			f.ID, f.Stats.MinToken = id, random.Int64N(1000)-500
			f.Stats.MaxToken = f.Stats.MinToken + random.Int64N(widest)
			v.Files = append(v.Files, f)
		}
		var scratch []*File
		for token := int64(-600); token < 1600; token++ {
			misses := func(f *File) bool { return !f.Covers(token) }
			found, want := v.Covering(token, &row.Everything, &scratch), slices.DeleteFunc(slices.Clone(v.Files), misses)
			if got := slices.DeleteFunc(slices.Clone(found), misses); !slices.Equal(got, want) {
				t.Fatalf("token %d is covered by %d files, not %d, or they are out of order", token, len(want), len(got))
			}
			if token > -600+readsToIndex && len(found) > 4*len(want) {
				t.Fatalf("%d files were offered for the %d that cover token %d", len(found), len(want), token)
			}
		}
	}
}
