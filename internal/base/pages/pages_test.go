package pages_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/base/pages"
)

func TestArraysInUseKeepTheirItemsWhileOthersComeAndGo(t *testing.T) {
	var pool pages.Pool[uint32]
	for _, n := range []int{1, 1000, pages.Huge/4 - 1, pages.Huge / 4, pages.Huge} {
		var kept []*pages.Array[uint32]
		for round := range uint32(9) {
			a := pool.Get(n)
			for i := range a.Items {
				a.Items[i] = round
			}
			switch round % 3 {
			case 0:
				kept = append(kept, a)
			case 1:
				pool.Put(a)
			}
			runtime.GC() // which frees those that were dropped
		}
		for i, a := range kept {
			if len(a.Items) != n || slices.Min(a.Items) != uint32(3*i) || slices.Max(a.Items) != uint32(3*i) {
				t.Errorf("array %d of %d items was changed", i, n)
			}
			pool.Put(a)
		}
	}
}
