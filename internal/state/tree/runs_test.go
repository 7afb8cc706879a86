package tree

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
)

func TestRunsAreDisjointAndAsFewAsCanBe(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var s stretches
		var depth [256]int
		for range 1 + random.IntN(40) {
			least := random.IntN(100)
			greatest := least + random.IntN(1+random.IntN(30))
			s.Parts = append(s.Parts, Part{File: new(File), Least: []byte{byte(least)}, Greatest: []byte{byte(greatest)}})
			for key := least; key <= greatest; key++ {
				depth[key]++
			}
		}
		sources := len(s.Parts)
		for _, run := range s.divide() {
			sources -= len(run.Parts) - 1
			for i, p := range run.Parts {
				if i > 0 && bytes.Compare(run.Parts[i-1].Greatest, p.Least) >= 0 {
					t.Fatalf("%v overlaps %v", run.Parts[i-1], p)
				}
				for _, key := range [][]byte{p.Least, p.Greatest} {
					found := Within(run.Parts, &row.Slice{Start: key, End: []byte{key[0], 0}})
					if len(found) != 1 || found[0].File != p.File {
						t.Fatalf("key %v of %v is found in %v", key, p, found)
					}
				}
			}
		}
		if deepest := slices.Max(depth[:]); sources != deepest {
			t.Fatalf("a read has %d sources, and at most %d files overlap", sources, deepest)
		}
	}
}
