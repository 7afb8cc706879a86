package lcs

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/ebbdb/ebb/compaction"
)

const (
	// backlog is the number of files in level 0 past which merging them with each other comes first.
	backlog = 32
	// maxPlans is more than an engine starts at once.
	maxPlans = 16
)

// A tree is a view arranged by level.
type tree struct {
	config
	room int64
	// levels has each level's files, in the order of their first rows. Above level 0 they are disjoint.
	levels [lastLevel + 1][]compaction.SSTable
	// strays are idle files that break that rule, as another strategy's may.
	strays []compaction.SSTable
	// claimed are the spans that running plans will write, by level.
	claimed [lastLevel + 1][]compaction.SSTable
	// askAgain, unless zero, is when there may be work though no file has changed.
	askAgain time.Time
}

func newTree(c config, view compaction.View) *tree {
	t := &tree{config: c, room: view.Room()}
	busy := map[uint64]compaction.SSTable{}
	files := make([]*compaction.SSTable, len(view.SSTables))
	var counts [lastLevel + 1]int
	for i := range files {
		files[i] = &view.SSTables[i]
		counts[min(max(files[i].Level, 0), lastLevel)]++
	}
	for n, count := range counts {
		t.levels[n] = make([]compaction.SSTable, 0, count)
	}
	slices.SortFunc(files, func(a, b *compaction.SSTable) int {
		return cmp.Or(compareFirsts(a, b), cmp.Compare(a.ID, b.ID))
	})
	for _, f := range files {
		if f.Busy {
			busy[f.ID] = *f
		}
		if t.fits(f) {
			t.levels[f.Level] = append(t.levels[f.Level], *f)
		} else if !f.Busy {
			t.strays = append(t.strays, *f)
		}
	}
	for _, p := range view.Running {
		if p.Level < 1 || p.Level > lastLevel {
			continue
		}
		var inputs []compaction.SSTable
		for _, id := range p.Inputs {
			if f, ok := busy[id]; ok {
				inputs = append(inputs, f)
			}
		}
		t.claim(p.Level, inputs)
	}
	return t
}

// fits reports whether f can follow the files that its level has so far.
func (t *tree) fits(f *compaction.SSTable) bool {
	if f.Level < 0 || f.Level > lastLevel {
		return false
	}
	level := t.levels[f.Level]
	return f.Level == 0 || len(level) == 0 || level[len(level)-1].Precedes(*f)
}

// plans returns the most urgent work. Deep levels go first, so that data
// arriving from above never meets an overfull level.
func (t *tree) plans(view compaction.View) []compaction.Plan {
	if len(t.strays) > 0 {
		return []compaction.Plan{{Inputs: compaction.IDs(t.strays), Move: true, Reason: "files overlap others in their level"}}
	}
	alone, overlapping := t.loners()
	fresh := slices.Concat(alone, overlapping)
	if plans := t.promote(alone); len(plans) > 0 {
		return plans
	}
	if len(fresh) > backlog {
		if plans := t.thin(fresh); len(plans) > 0 {
			return plans
		}
	}
	for n := lastLevel - 1; n > 0; n-- {
		if t.excess(n) > 0 {
			if plans := t.pushDown(n); len(plans) > 0 {
				return plans
			}
		}
	}
	if plans := t.settle(overlapping, view); len(plans) > 0 {
		return plans
	}
	return t.drain(fresh)
}

// excess returns the idle bytes by which level n is over its capacity.
func (t *tree) excess(n int) float64 {
	var idle int64
	for i := range t.levels[n] {
		if f := &t.levels[n][i]; !f.Busy {
			idle += f.Bytes
		}
	}
	return max(float64(idle)-t.capacity(n), 0)
}

func (t *tree) pending() int {
	merges := len(t.levels[0]) / t.tiering.MaxThreshold
	for n := 1; n < lastLevel; n++ {
		merges += int(math.Ceil(t.excess(n) / float64(t.fileSize)))
	}
	return merges
}

// pushDown sends the excess of level n to the next. It takes the files that
// overlap the least there for their size, which keeps rewriting to a minimum.
func (t *tree) pushDown(n int) []compaction.Plan {
	type candidate struct {
		index int
		cost  float64
	}
	var candidates []candidate
	for i := range t.levels[n] {
		f := &t.levels[n][i]
		if below, ok := t.landing(n+1, *f); ok && !f.Busy {
			if overlap := compaction.TotalBytes(below); f.Bytes+overlap <= t.room {
				candidates = append(candidates, candidate{i, float64(overlap) / float64(max(f.Bytes, 1))})
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.cost, b.cost), a.index-b.index) })

	var plans []compaction.Plan
	excess := t.excess(n)
	reason := fmt.Sprintf("level %d is over its size", n)
	for _, c := range candidates {
		if excess <= 0 || len(plans) == maxPlans {
			break
		}
		f := t.levels[n][c.index]
		below, ok := t.landing(n+1, f)
		if !ok {
			continue
		}
		inputs := append([]compaction.SSTable{f}, below...)
		plan := t.merge(inputs, n+1, reason)
		if len(below) == 0 && (t.uplevel || hasLargePartitions(f)) {
			plan.Move, plan.Cut = true, compaction.Cut{}
		}
		t.claim(n+1, inputs)
		plans = append(plans, plan)
		excess -= float64(f.Bytes)
	}
	return plans
}

// claim keeps other plans away from where inputs will land in level n.
func (t *tree) claim(n int, inputs []compaction.SSTable) {
	t.claimed[n] = append(t.claimed[n], span(inputs))
}

// landing returns the files of level n that must be merged with output of the given span.
// It reports false if other work is using that stretch of the level.
func (t *tree) landing(n int, output compaction.SSTable) ([]compaction.SSTable, bool) {
	level := t.levels[n]
	start := sort.Search(len(level), func(i int) bool { return !level[i].Precedes(output) })
	end := sort.Search(len(level), func(i int) bool { return output.Precedes(level[i]) })
	files := level[start:max(start, end)]
	claimed := slices.ContainsFunc(t.claimed[n], output.Meets)
	return files, !claimed && !slices.ContainsFunc(files, isBusy)
}

func isBusy(f compaction.SSTable) bool { return f.Busy }
