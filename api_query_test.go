package ebb_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// apiKey is a row of the table that apiGrid makes.
type apiKey struct{ p, c, d int32 }

func apiKeyOf(r *ebb.Row) apiKey { return apiKey{apiP.Get(r), apiC.Get(r), apiD.Get(r)} }

func (k apiKey) token() int64 { return schema.Token([]byte{0, 0, 0, byte(k.p)}) }

// apiGrid fills the table "t", in which c has only even values and d is descending.
// It returns the rows in the order of a scan, and of a scan in reverse.
func apiGrid(db *apiDB) (forward, reverse []apiKey) {
	table := db.create("t", ebb.PartitionBy(apiP), ebb.ClusterBy(apiC, apiD.Desc()), ebb.Statics(apiS), ebb.Columns(apiV, apiN))
	for i := range int32(5 * 4 * 3) {
		forward = append(forward, apiKey{i / 12, i / 3 % 4 * 2, 2 - i%3})
	}
	apiScatter(db, table, len(forward), func(b *ebb.Batch, i int) {
		k := forward[i]
		b.Insert(table, apiP.Is(k.p), apiC.Is(k.c), apiD.Is(k.d), apiS.Is("s"), apiV.Is("v"), apiN.Is(1))
	})
	reverse = apiReversed(forward)
	for _, keys := range [][]apiKey{forward, reverse} {
		slices.SortStableFunc(keys, func(a, b apiKey) int { return cmp.Compare(a.token(), b.token()) })
	}
	return forward, reverse
}

func apiWhere[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(x T) bool { return !keep(x) })
}

func TestQueriesNarrowSeekAndLimit(t *testing.T) {
	db := apiOpen(t)
	forward, reverse := apiGrid(db)
	db.everywhere(func() {
		table := db.table("t")
		one, scan := table.Partition(apiP.Is(1)), table.Scan()
		second, fourth := forward[12], forward[36]
		// Each of these keeps some rows, going forward and in reverse.
		for name, c := range map[string]struct {
			q             ebb.Query
			keep, reverse func(apiKey) bool
		}{
			"scan":           {q: scan, keep: func(apiKey) bool { return true }},
			"prefix":         {q: table.Partition(apiP.Is(1), apiC.Is(2)), keep: func(k apiKey) bool { return k.p == 1 && k.c == 2 }},
			"bounds":         {q: table.Scan(apiC.Above(0), apiC.AtMost(5)), keep: func(k apiKey) bool { return k.c == 2 || k.c == 4 }},
			"descending":     {q: table.Scan(apiC.Is(4), apiD.Above(0)), keep: func(k apiKey) bool { return k.c == 4 && k.d > 0 }},
			"crossed bounds": {q: table.Scan(apiC.Above(4), apiC.Below(2)), keep: func(apiKey) bool { return false }},
			"absent":         {q: table.Partition(apiP.Is(99)), keep: func(apiKey) bool { return false }},
			"tokens": {q: scan.Tokens(second.token(), fourth.token()),
				keep: func(k apiKey) bool { return k.token() >= second.token() && k.token() <= fourth.token() }},
			"between tokens": {q: scan.Tokens(second.token()+1, fourth.token()-1), keep: func(k apiKey) bool { return k.p == forward[24].p }},
			"crossed tokens": {q: scan.Tokens(math.MaxInt64, math.MinInt64), keep: func(apiKey) bool { return false }},
			"seek a prefix": {one.Seek(apiC.Is(2)),
				func(k apiKey) bool { return k.p == 1 && k.c >= 2 }, func(k apiKey) bool { return k.p == 1 && k.c <= 2 }},
			"seek a gap": {one.Seek(apiC.Is(3)),
				func(k apiKey) bool { return k.p == 1 && k.c > 3 }, func(k apiKey) bool { return k.p == 1 && k.c < 3 }},
			"seek a row": {one.Seek(apiC.Is(6), apiD.Is(1)),
				func(k apiKey) bool { return k.p == 1 && k.c == 6 && k.d <= 1 }, func(k apiKey) bool { return k.p == 1 && (k.c < 6 || k.d >= 1) }},
			"seek outside the slice": {table.Partition(apiP.Is(1), apiC.AtLeast(4)).Seek(apiC.Is(0)),
				func(k apiKey) bool { return k.p == 1 && k.c >= 4 }, func(apiKey) bool { return false }},
			"seek in a scan": {scan.Seek(apiP.Is(fourth.p), apiC.Is(4)),
				func(k apiKey) bool { return k.token() > fourth.token() || k.p == fourth.p && k.c >= 4 },
				func(k apiKey) bool { return k.token() > fourth.token() || k.p == fourth.p && k.c <= 4 }},
			"per partition": {scan.PerPartitionLimit(3), func(k apiKey) bool { return k.c == 0 }, func(k apiKey) bool { return k.c == 6 }},
		} {
			if c.reverse == nil {
				c.reverse = c.keep
			}
			want := apiWhere(forward, c.keep)
			apiEqual(t, name, apiRead(db, c.q, apiKeyOf), want)
			apiEqual(t, name+" with a limit", apiRead(db, c.q.Limit(5), apiKeyOf), want[:min(5, len(want))])
			apiEqual(t, name+" in reverse", apiRead(db, c.q.Reverse(), apiKeyOf), apiWhere(reverse, c.reverse))
		}
	})
}

// apiPages reads a query a page at a time, as a client that keeps only a position would.
func apiPages[T any](db *apiDB, q ebb.Query, size int, show func(*ebb.Row) T) (all []T) {
	db.t.Helper()
	for position := []byte(nil); ; {
		page := apiRead(db, q.Resume(position).Limit(size), func(r *ebb.Row) T { position = r.Position(); return show(r) })
		if all = append(all, page...); len(page) < size {
			return all
		}
	}
}

func TestPagesAddUpToTheWholeQuery(t *testing.T) {
	db := apiOpen(t)
	forward, _ := apiGrid(db)
	db.insert(db.table("t"), apiP.Is(9), apiS.Is("no rows"))
	db.everywhere(func() {
		table := db.table("t")
		for i, q := range []ebb.Query{
			table.Scan(), table.Scan().PerPartitionLimit(4), table.Scan(apiC.Above(2)), table.Scan().Tokens(forward[12].token(), forward[36].token()),
			table.Partition(apiP.Is(2)), table.Partition(apiP.Is(9)), table.Partition(apiP.Is(2), apiC.Is(2), apiD.Is(2)),
		} {
			for _, size := range []int{1, 3, 12} {
				apiEqual(t, fmt.Sprint("query ", i), apiPages(db, q, size, apiKeyOf), apiRead(db, q, apiKeyOf))
				apiEqual(t, fmt.Sprint("reversed query ", i), apiPages(db, q.Reverse(), size, apiKeyOf), apiRead(db, q.Reverse(), apiKeyOf))
			}
		}
	})
}

func TestPositionOutlivesItsRowAndTheProcess(t *testing.T) {
	db := apiOpen(t)
	forward, _ := apiGrid(db)
	positions := apiRead(db, db.table("t").Scan(), (*ebb.Row).Position)
	db.write(func(b *ebb.Batch) { b.Delete(db.table("t"), apiP.Is(forward[17].p)) })
	db.everywhere(func() {
		apiEqual(t, "the rest", apiRead(db, db.table("t").Scan().Resume(positions[17]), apiKeyOf), forward[24:])
	})
}

func TestSelectKeepsTheKeyAndEveryRow(t *testing.T) {
	db := apiOpen(t)
	table := db.plain()
	db.write(func(b *ebb.Batch) {
		b.Update(table, apiP.Is(1), apiC.Is(1), apiS.Is("s"), apiV.Is("v"), apiN.Is(5))
		b.Update(table, apiP.Is(1), apiC.Is(2), apiV.Is("only"))
	})
	show := func(r *ebb.Row) string {
		return fmt.Sprintf("%d,%d,%s,%s,%s", apiP.Get(r), apiC.Get(r), apiShown(apiS)(r), apiShown(apiV)(r), apiShown(apiN)(r))
	}
	db.everywhere(func() {
		q := db.table("t").Partition(apiP.Is(1))
		apiPrints(t, "[1,1,null,null,5 1,2,null,null,null]", apiRead(db, q.Select(apiN), show))
		apiPrints(t, "[1,1,s,v,null 1,2,s,only,null]", apiRead(db, q.Select(apiV, apiS), show))
		apiPrints(t, "[1,1,null,null,null 1,2,null,null,null]", apiRead(db, q.Select(), show))

		var first ebb.Row
		_, err := q.Select(apiV).First(t.Context(), &first)
		db.must(err)
		clones := apiRead(db, q, (*ebb.Row).Clone)
		apiRead(db, q.Reverse(), show) // reuses the memory that the rows were lent from
		apiPrints(t, "1,1,null,v,null 1,1,s,v,5 1,2,s,only,null", show(&first), show(clones[0]), show(clones[1]))
	})
}

func TestPartitionOfManyChunksReadsBothWays(t *testing.T) {
	const rows = 8000
	text := func(c int32) string { return fmt.Sprint(c, strings.Repeat("~", 60+int(c%80))) }
	apiEachCodec(t, func(db *apiDB, codec ebb.TableOption) {
		t, table := db.t, db.plain(codec)
		want := make([]int32, rows)
		apiScatter(db, table, rows, func(b *ebb.Batch, i int) {
			want[i] = int32(i)
			b.Insert(table, apiP.Is(1), apiC.Is(want[i]), apiV.Is(text(want[i])))
		})
		for p := range int32(8) {
			db.insert(table, apiP.Is(p), apiS.Is("static"))
		}
		show := func(r *ebb.Row) int32 {
			if apiV.Get(r) != text(apiC.Get(r)) || apiS.Get(r) != "static" {
				t.Fatalf("row %d has %q and %q", apiC.Get(r), apiV.Get(r), apiS.Get(r))
			}
			return apiC.Get(r)
		}
		db.everywhere(func() {
			q := db.table("t").Partition(apiP.Is(1))
			apiEqual(t, "forward", apiRead(db, q, show), want)
			apiEqual(t, "in reverse", apiPages(db, q.Reverse(), 997, show), apiReversed(want))
			for c := int32(20); c < rows-20; c += 131 {
				apiEqual(t, "from a row", apiRead(db, q.Seek(apiC.Is(c)).Limit(20), show), want[c:c+20])
				apiEqual(t, "back from a row", apiRead(db, q.Reverse().Seek(apiC.Is(c)).Limit(20), show), apiReversed(want[c-19:c+1]))
			}
		})
		if size := db.table("t").Metrics().PlainBytes; size < 500<<10 {
			t.Fatalf("%d bytes are too few chunks", size)
		}
	})
}

func TestOverlappingRangeDeletionsHideOnlyOlderRows(t *testing.T) {
	const rows, steps = 1000, 1500
	db, random := apiOpen(t), rand.New(rand.NewPCG(2, 3))
	table := db.plain(apiChunks(""), apiUncompacted)
	var written, deleted [rows]int64 // the greatest timestamps
	check := func() {
		var want []int32
		for c := range int32(rows) {
			if written[c] > deleted[c] {
				want = append(want, c)
			}
		}
		from := random.Int32N(rows)
		slice, inSlice := db.table("t").Partition(apiP.Is(0), apiC.AtLeast(from), apiC.Below(from+100)), func(c int32) bool { return c >= from && c < from+100 }
		apiEqual(t, "all", apiRead(db, db.table("t").Scan(), apiC.Get), want)
		apiEqual(t, "in pages", apiPages(db, db.table("t").Scan().Reverse(), 50, apiC.Get), apiReversed(want))
		apiEqual(t, "a slice", apiRead(db, slice, apiC.Get), apiWhere(want, inSlice))
		apiEqual(t, "a slice in reverse", apiRead(db, slice.Reverse(), apiC.Get), apiReversed(apiWhere(want, inSlice)))
	}
	for step := range int64(steps) {
		db.write(func(b *ebb.Batch) {
			for range 4 {
				c, timestamp := random.Int32N(rows), 1+step+random.Int64N(300)
				b.Insert(table, apiP.Is(0), apiC.Is(c), apiN.Is(step)).Timestamp(timestamp)
				written[c] = max(written[c], timestamp)
			}
			first, timestamp := random.Int32N(rows), 1+step+random.Int64N(100)
			last := min(first+random.Int32N(40), rows-1)
			lower, upper := []ebb.Value{apiC.AtLeast(first), apiC.Above(first - 1)}, []ebb.Value{apiC.AtMost(last), apiC.Below(last + 1)}
			b.Delete(table, apiP.Is(0), lower[random.IntN(2)], upper[random.IntN(2)]).Timestamp(timestamp)
			for c := first; c <= last; c++ {
				deleted[c] = max(deleted[c], timestamp)
			}
		})
		if step%100 == 0 {
			check()
		}
		if step%400 == 399 {
			db.must(table.Flush(t.Context()))
		}
	}
	db.everywhere(check)
}
