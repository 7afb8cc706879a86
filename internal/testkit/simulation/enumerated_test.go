package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/schema"
)

var historyLength = flag.Int("sim.length", 3, "the length of the histories of one row that are all tried")

// alphabet is the kinds of write of which the enumerated histories are made.
var alphabet = []edit{
	{verb: insertRow, columns: []string{"v"}},
	{verb: insertRow, columns: []string{"v"}, ttl: 1},
	{verb: updateCells, columns: []string{"v"}},
	{verb: updateCells, columns: []string{"v"}, ttl: 1},
	{verb: deleteCells, columns: []string{"v"}},
	{verb: deleteRow},
	{verb: deleteFrom},
	{verb: deletePartition},
}

// TestEveryShortHistoryOfOneRow tries every sequence of writes, with every order of timestamps, ties
// included, and every placement of flushes.
//
// The sequences that have the same timestamps and flushes share a table, each in a partition of its
// own. Their files then have the same range of timestamps as each would have alone.
func TestEveryShortHistoryOfOneRow(t *testing.T) {
	var total totals
	n := *historyLength
	for _, timestamps := range orderings(n) {
		for flushes := range 1 << n {
			for _, off := range []shortcut.Set{0, shortcut.All} {
				failure := attempt(1, &total, func(w *world) {
					w.off = off
					w.logf("timestamps %v, flushes %0*b from the right, without %v", timestamps, n, flushes, off)
					enumerate(w, timestamps, flushes)
				})
				if failure != "" {
					t.Fatal(failure)
				}
			}
		}
	}
	t.Logf("%d histories, each with and without shortcuts", int(total.Runs)/2*len(sequences(len(alphabet), n)))
}

// sequences returns every sequence of n numbers below base.
func sequences(base, n int) [][]int {
	if n == 0 {
		return [][]int{nil}
	}
	var all [][]int
	for _, start := range sequences(base, n-1) {
		for last := range base {
			all = append(all, append(slices.Clone(start), last))
		}
	}
	return all
}

// orderings returns every way to rank n writes, with ties.
func orderings(n int) [][]int {
	return slices.DeleteFunc(sequences(n, n), func(ranks []int) bool {
		return len(slices.Compact(slices.Sorted(slices.Values(ranks)))) <= slices.Max(ranks)
	})
}

func enumerate(w *world, timestamps []int, flushes int) {
	s := newSmall(w, []string{"v"}, func(o *schema.Options) { o.GCGrace = 2 })
	histories := sequences(len(alphabet), len(timestamps))
	models := make([]modelTable, len(histories))
	for i, timestamp := range timestamps {
		b := w.db.NewBatch()
		for p, history := range histories {
			e := alphabet[history[i]]
			e.p, e.timestamp = p, int64(timestamp)
			s.add(b, &models[p], e).Timestamp(e.timestamp)
		}
		w.must(b.CommitNoSync(w.ctx))
		if flushes>>i&1 == 1 {
			w.must(s.handle.Flush(w.ctx))
		}
	}
	s.readEach(histories, models)
	w.now = w.now.Add(time.Second)
	w.logf("the TTLs end")
	s.readEach(histories, models)
	if w.off == 0 {
		w.logf("with a row cache")
		w.must(s.handle.Alter(w.ctx, ebb.Configure(func(o *schema.Options) { o.Caching.RowsPerPartition = 1 })))
		s.readEach(histories, models)
	}
	w.now = w.now.Add(time.Second)
	w.logf("the grace ends, and the table is purged")
	w.must(w.db.Purge(w.ctx))
	s.read("a scan", view{def: s.handle.Definition()}, s.handle.Scan(), 0, s.scanOf(models))
	w.must(w.db.Close())
}

func (s *small) scanOf(models []modelTable) (rows []result) {
	for p := range models {
		rows = append(rows, models[p].partition(p, s.now.Unix())...)
	}
	slices.SortFunc(rows, func(a, b result) int { return cmp.Compare(tokenOf(a.p), tokenOf(b.p)) })
	return rows
}

// readEach reads each history's row by key and as a slice, and then all by a scan.
func (s *small) readEach(histories [][]int, models []modelTable) {
	v := view{def: s.handle.Definition(), rows: s.scanOf(models)}
	want := make([][]result, len(models))
	for i, r := range v.rows {
		want[r.p] = v.rows[i : i+1]
	}
	for p, history := range histories {
		how := fmt.Sprint("after the letters ", history, " of the alphabet, the row")
		key := keyOf(p, 0, 0)
		s.read(how+" by key", v, s.handle.Partition(key...), 0, want[p])
		s.read(how+" in reverse", v, s.handle.Partition(key[0]).Reverse(), 0, want[p])
	}
	s.read("a scan", v, s.handle.Scan(), 0, v.rows)
}
