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

// gridKey is a row of the table that writeGrid makes.
type gridKey struct{ p, c, d int32 }

func gridKeyOf(r *ebb.Row) gridKey { return gridKey{colP.Get(r), colC.Get(r), colD.Get(r)} }

func (k gridKey) token() int64 { return schema.Token([]byte{0, 0, 0, byte(k.p)}) }

// writeGrid fills the table "t", in which c has only even values and d is descending.
// It returns the rows in the order of a scan, and of a scan in reverse.
func writeGrid(db *memDB) (forward, reverse []gridKey) {
	table := db.create("t", ebb.PartitionBy(colP), ebb.ClusterBy(colC, colD.Desc()), ebb.Statics(colStatic), ebb.Columns(colV, colN))
	for i := range int32(5 * 4 * 3) {
		forward = append(forward, gridKey{i / 12, i / 3 % 4 * 2, 2 - i%3})
	}
	scatter(db, table, len(forward), func(b *ebb.Batch, i int) {
		k := forward[i]
		b.Insert(table, colP.Is(k.p), colC.Is(k.c), colD.Is(k.d), colStatic.Is("s"), colV.Is("v"), colN.Is(1))
	})
	reverse = reversed(forward)
	for _, keys := range [][]gridKey{forward, reverse} {
		slices.SortStableFunc(keys, func(a, b gridKey) int { return cmp.Compare(a.token(), b.token()) })
	}
	return forward, reverse
}

func filtered[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(x T) bool { return !keep(x) })
}

func TestQueriesNarrowSeekAndLimit(t *testing.T) {
	db := openMemDB(t)
	forward, reverse := writeGrid(db)
	db.everywhere(func() {
		table := db.table("t")
		one, scan := table.Partition(colP.Is(1)), table.Scan()
		second, fourth := forward[12], forward[36]
		// Each of these keeps some rows, going forward and in reverse.
		for name, c := range map[string]struct {
			q             ebb.Query
			keep, reverse func(gridKey) bool
		}{
			"scan":           {q: scan, keep: func(gridKey) bool { return true }},
			"prefix":         {q: table.Partition(colP.Is(1), colC.Is(2)), keep: func(k gridKey) bool { return k.p == 1 && k.c == 2 }},
			"bounds":         {q: table.Scan(colC.Above(0), colC.AtMost(5)), keep: func(k gridKey) bool { return k.c == 2 || k.c == 4 }},
			"descending":     {q: table.Scan(colC.Is(4), colD.Above(0)), keep: func(k gridKey) bool { return k.c == 4 && k.d > 0 }},
			"crossed bounds": {q: table.Scan(colC.Above(4), colC.Below(2)), keep: func(gridKey) bool { return false }},
			"absent":         {q: table.Partition(colP.Is(99)), keep: func(gridKey) bool { return false }},
			"tokens": {q: scan.Tokens(second.token(), fourth.token()),
				keep: func(k gridKey) bool { return k.token() >= second.token() && k.token() <= fourth.token() }},
			"between tokens": {q: scan.Tokens(second.token()+1, fourth.token()-1), keep: func(k gridKey) bool { return k.p == forward[24].p }},
			"crossed tokens": {q: scan.Tokens(math.MaxInt64, math.MinInt64), keep: func(gridKey) bool { return false }},
			"seek a prefix": {one.Seek(colC.Is(2)),
				func(k gridKey) bool { return k.p == 1 && k.c >= 2 }, func(k gridKey) bool { return k.p == 1 && k.c <= 2 }},
			"seek a gap": {one.Seek(colC.Is(3)),
				func(k gridKey) bool { return k.p == 1 && k.c > 3 }, func(k gridKey) bool { return k.p == 1 && k.c < 3 }},
			"seek a row": {one.Seek(colC.Is(6), colD.Is(1)),
				func(k gridKey) bool { return k.p == 1 && k.c == 6 && k.d <= 1 }, func(k gridKey) bool { return k.p == 1 && (k.c < 6 || k.d >= 1) }},
			"seek outside the slice": {table.Partition(colP.Is(1), colC.AtLeast(4)).Seek(colC.Is(0)),
				func(k gridKey) bool { return k.p == 1 && k.c >= 4 }, func(gridKey) bool { return false }},
			"seek in a scan": {scan.Seek(colP.Is(fourth.p), colC.Is(4)),
				func(k gridKey) bool { return k.token() > fourth.token() || k.p == fourth.p && k.c >= 4 },
				func(k gridKey) bool { return k.token() > fourth.token() || k.p == fourth.p && k.c <= 4 }},
			"per partition": {scan.PerPartitionLimit(3), func(k gridKey) bool { return k.c == 0 }, func(k gridKey) bool { return k.c == 6 }},
		} {
			if c.reverse == nil {
				c.reverse = c.keep
			}
			want := filtered(forward, c.keep)
			requireEqual(t, name, readRows(db, c.q, gridKeyOf), want)
			requireEqual(t, name+" with a limit", readRows(db, c.q.Limit(5), gridKeyOf), want[:min(5, len(want))])
			requireEqual(t, name+" in reverse", readRows(db, c.q.Reverse(), gridKeyOf), filtered(reverse, c.reverse))
		}
	})
}

// readPages reads a query a page at a time, as a client that keeps only a position would.
func readPages[T any](db *memDB, q ebb.Query, size int, show func(*ebb.Row) T) (all []T) {
	db.t.Helper()
	for position := []byte(nil); ; {
		page := readRows(db, q.Resume(position).Limit(size), func(r *ebb.Row) T { position = r.Position(); return show(r) })
		if all = append(all, page...); len(page) < size {
			return all
		}
	}
}

func TestPagesAddUpToTheWholeQuery(t *testing.T) {
	db := openMemDB(t)
	forward, _ := writeGrid(db)
	db.insert(db.table("t"), colP.Is(9), colStatic.Is("no rows"))
	db.everywhere(func() {
		table := db.table("t")
		for i, q := range []ebb.Query{
			table.Scan(), table.Scan().PerPartitionLimit(4), table.Scan(colC.Above(2)), table.Scan().Tokens(forward[12].token(), forward[36].token()),
			table.Partition(colP.Is(2)), table.Partition(colP.Is(9)), table.Partition(colP.Is(2), colC.Is(2), colD.Is(2)),
		} {
			for _, size := range []int{1, 3, 12} {
				requireEqual(t, fmt.Sprint("query ", i), readPages(db, q, size, gridKeyOf), readRows(db, q, gridKeyOf))
				requireEqual(t, fmt.Sprint("reversed query ", i), readPages(db, q.Reverse(), size, gridKeyOf), readRows(db, q.Reverse(), gridKeyOf))
			}
		}
	})
}

func TestPositionOutlivesItsRowAndTheProcess(t *testing.T) {
	db := openMemDB(t)
	forward, _ := writeGrid(db)
	positions := readRows(db, db.table("t").Scan(), (*ebb.Row).Position)
	db.write(func(b *ebb.Batch) { b.Delete(db.table("t"), colP.Is(forward[17].p)) })
	db.everywhere(func() {
		requireEqual(t, "the rest", readRows(db, db.table("t").Scan().Resume(positions[17]), gridKeyOf), forward[24:])
	})
}

func TestSelectKeepsTheKeyAndEveryRow(t *testing.T) {
	db := openMemDB(t)
	table := db.plain()
	db.write(func(b *ebb.Batch) {
		b.Update(table, colP.Is(1), colC.Is(1), colStatic.Is("s"), colV.Is("v"), colN.Is(5))
		b.Update(table, colP.Is(1), colC.Is(2), colV.Is("only"))
	})
	show := func(r *ebb.Row) string {
		return fmt.Sprintf("%d,%d,%s,%s,%s", colP.Get(r), colC.Get(r), showColumn(colStatic)(r), showColumn(colV)(r), showColumn(colN)(r))
	}
	db.everywhere(func() {
		q := db.table("t").Partition(colP.Is(1))
		requirePrints(t, "[1,1,null,null,5 1,2,null,null,null]", readRows(db, q.Select(colN), show))
		requirePrints(t, "[1,1,s,v,null 1,2,s,only,null]", readRows(db, q.Select(colV, colStatic), show))
		requirePrints(t, "[1,1,null,null,null 1,2,null,null,null]", readRows(db, q.Select(), show))

		var first ebb.Row
		_, err := q.Select(colV).First(t.Context(), &first)
		db.must(err)
		clones := readRows(db, q, (*ebb.Row).Clone)
		readRows(db, q.Reverse(), show) // reuses the memory that the rows were lent from
		requirePrints(t, "1,1,null,v,null 1,1,s,v,5 1,2,s,only,null", show(&first), show(clones[0]), show(clones[1]))
	})
}

func TestPartitionOfManyChunksReadsBothWays(t *testing.T) {
	const rows = 8000
	text := func(c int32) string { return fmt.Sprint(c, strings.Repeat("~", 60+int(c%80))) }
	withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
		t, table := db.t, db.plain(codec)
		want := make([]int32, rows)
		scatter(db, table, rows, func(b *ebb.Batch, i int) {
			want[i] = int32(i)
			b.Insert(table, colP.Is(1), colC.Is(want[i]), colV.Is(text(want[i])))
		})
		for p := range int32(8) {
			db.insert(table, colP.Is(p), colStatic.Is("static"))
		}
		show := func(r *ebb.Row) int32 {
			if colV.Get(r) != text(colC.Get(r)) || colStatic.Get(r) != "static" {
				t.Fatalf("row %d has %q and %q", colC.Get(r), colV.Get(r), colStatic.Get(r))
			}
			return colC.Get(r)
		}
		db.everywhere(func() {
			q := db.table("t").Partition(colP.Is(1))
			requireEqual(t, "forward", readRows(db, q, show), want)
			requireEqual(t, "in reverse", readPages(db, q.Reverse(), 997, show), reversed(want))
			for c := int32(20); c < rows-20; c += 131 {
				requireEqual(t, "from a row", readRows(db, q.Seek(colC.Is(c)).Limit(20), show), want[c:c+20])
				requireEqual(t, "back from a row", readRows(db, q.Reverse().Seek(colC.Is(c)).Limit(20), show), reversed(want[c-19:c+1]))
			}
		})
		if size := db.table("t").Metrics().PlainBytes; size < 500<<10 {
			t.Fatalf("%d bytes are too few chunks", size)
		}
	})
}

func TestOverlappingRangeDeletionsHideOnlyOlderRows(t *testing.T) {
	const rows, steps = 1000, 1500
	db, random := openMemDB(t), rand.New(rand.NewPCG(2, 3))
	table := db.plain(smallChunks(""), uncompacted)
	var written, deleted [rows]int64 // the greatest timestamps
	check := func() {
		var want []int32
		for c := range int32(rows) {
			if written[c] > deleted[c] {
				want = append(want, c)
			}
		}
		from := random.Int32N(rows)
		slice, inSlice := db.table("t").Partition(colP.Is(0), colC.AtLeast(from), colC.Below(from+100)), func(c int32) bool { return c >= from && c < from+100 }
		requireEqual(t, "all", readRows(db, db.table("t").Scan(), colC.Get), want)
		requireEqual(t, "in pages", readPages(db, db.table("t").Scan().Reverse(), 50, colC.Get), reversed(want))
		requireEqual(t, "a slice", readRows(db, slice, colC.Get), filtered(want, inSlice))
		requireEqual(t, "a slice in reverse", readRows(db, slice.Reverse(), colC.Get), reversed(filtered(want, inSlice)))
	}
	for step := range int64(steps) {
		db.write(func(b *ebb.Batch) {
			for range 4 {
				c, timestamp := random.Int32N(rows), 1+step+random.Int64N(300)
				b.Insert(table, colP.Is(0), colC.Is(c), colN.Is(step)).Timestamp(timestamp)
				written[c] = max(written[c], timestamp)
			}
			first, timestamp := random.Int32N(rows), 1+step+random.Int64N(100)
			last := min(first+random.Int32N(40), rows-1)
			lower, upper := []ebb.Value{colC.AtLeast(first), colC.Above(first - 1)}, []ebb.Value{colC.AtMost(last), colC.Below(last + 1)}
			b.Delete(table, colP.Is(0), lower[random.IntN(2)], upper[random.IntN(2)]).Timestamp(timestamp)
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
