package ebb_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

func TestCollectionsChangeByElementAndAreReplacedWhole(t *testing.T) {
	db := openMemDB(t)
	list, set, limits := ebb.List("list", ebb.Text), ebb.Set("set", ebb.Int), ebb.Map("limits", ebb.Text, ebb.Double)
	db.create("t", ebb.PartitionBy(colP), ebb.Columns(list, set, limits))
	step := func(want string, values ...ebb.Value) {
		t.Helper()
		db.insert(db.table("t"), append(values, colP.Is(0))...)
		db.everywhere(func() {
			row := db.get(db.table("t"), colP.Is(0))
			requirePrints(t, want, list.Get(row), set.Get(row), limits.Get(row))
		})
	}
	step("[b a b] [-1 2 3] map[x:1]", list.Is([]string{"b", "a", "b"}), set.Is([]int32{3, -1, 2, 3}), limits.Is(map[string]float64{"x": 1}))
	step("[b a b c d] [-1 0 2 3] map[x:1 y:2]", list.Append("c", "d"), set.Add(0, 2), limits.Put("y", 2))
	step("[y z b a b c d] [0 2] map[y:2]", list.Prepend("y", "z"), set.Remove(-1, 3, 99), limits.Remove("x"))
	step("[new] [7] map[y:5]", list.Is([]string{"new"}), set.Is([]int32{7}), limits.Put("y", 5))
	step("[] [] map[]", list.Is(nil), set.Null(), limits.Remove("y"))

	row := db.get(db.table("t"), colP.Is(0))
	requirePrints(t, "true true true", list.Bytes(row) == nil, set.Bytes(row) == nil, limits.Bytes(row) == nil)
}

func TestElementsHaveTheirOwnTimes(t *testing.T) {
	db, tags := openMemDB(t), ebb.Set("tags", ebb.Text)
	table := db.create("t", ebb.PartitionBy(colP), ebb.Columns(tags))
	db.write(func(b *ebb.Batch) {
		b.Update(table, colP.Is(0), tags.Add("kept")).Timestamp(10)
		b.Update(table, colP.Is(0), tags.Add("brief")).Timestamp(20).TTL(time.Minute)
	})
	db.pass(15 * time.Second)
	db.everywhere(func() {
		row := db.get(db.table("t"), colP.Is(0))
		written, _ := tags.WriteTime(row)
		ttl, _ := tags.TTL(row)
		requirePrints(t, "[{brief  20 45s} {kept  10 0s}] 20 45s", showElements(tags.Elements(row)), written, ttl)
	})
	db.pass(45 * time.Second)
	requirePrints(t, "[kept]", tags.Get(db.get(db.table("t"), colP.Is(0))))
}

func showElements(elements []ebb.Element) (shown []string) {
	for _, e := range elements {
		shown = append(shown, fmt.Sprintf("{%s %s %d %v}", e.Key, e.Value, e.WriteTime, e.TTL))
	}
	return shown
}

func TestListKeepsItsOrderAcrossReopensWhateverTheClock(t *testing.T) {
	db, list := openMemDB(t), ebb.List("list", ebb.Int)
	db.create("t", ebb.PartitionBy(colP), ebb.Columns(list))
	var want []int32
	for round, between := range []func(){db.reopen, db.crash, func() { db.pass(-time.Hour) }, db.reopen, db.crash, func() {}} {
		db.write(func(b *ebb.Batch) {
			for i := range int32(150) {
				n := int32(round)*1000 + 2*i
				b.Update(db.table("t"), colP.Is(0), list.Append(n, n+1))
				b.Update(db.table("t"), colP.Is(0), list.Prepend(-n-1, -n))
				want = append(append([]int32{-n - 1, -n}, want...), n, n+1)
			}
		})
		between()
		requireEqual(t, fmt.Sprint("round ", round), list.Get(db.get(db.table("t"), colP.Is(0))), want)
	}
}

func TestRawColumnsReachFieldsAndElements(t *testing.T) {
	db, text := openMemDB(t), schema.Type{Kind: schema.Text}
	db.must(db.Alter(t.Context(), schema.CreateKeyspace{Name: "api"},
		schema.CreateType{Keyspace: "api", Name: "address", Fields: []schema.Field{{Name: "street", Type: text}, {Name: "city", Type: text}}}))
	address := *db.Schema().Keyspace("api").Type("address")
	pair, texts := schema.Type{Kind: schema.Tuple, Elems: []schema.Type{text, text}}, schema.Type{Kind: schema.List, Elems: []schema.Type{text}}
	home, both, list := ebb.Raw("home", schema.Type{Kind: schema.UDT, Name: "address"}), ebb.Raw("both", pair), ebb.Raw("list", texts)
	table := db.create("t", ebb.PartitionBy(colP), ebb.Columns(home, both, list))
	a, b, c := []byte("a"), []byte("b"), []byte("c")

	db.insert(table, colP.Is(0), home.Is(address.Join(nil, [][]byte{a, b})), both.Is(pair.Join(nil, [][]byte{nil, c})),
		list.Is(texts.Join(nil, [][]byte{a, b, c})))
	db.must(db.Flush(t.Context()))
	db.must(db.Alter(t.Context(), schema.AlterType{Keyspace: "api", Name: "address", Add: []schema.Field{{Name: "zip", Type: text}}}))
	elements := list.Elements(db.get(table, colP.Is(0)))
	db.insert(table, colP.Is(0), home.Put([]byte{0, 2}, c), list.Put(elements[0].Key, []byte("first")))
	db.write(func(batch *ebb.Batch) {
		batch.Delete(table, colP.Is(0), home.Remove([]byte{0, 0}), list.Remove(elements[1].Key))
	})
	db.insert(table, colP.Is(0), list.Add(texts.Join(nil, [][]byte{b})))
	db.insert(table, colP.Is(0), list.Prepend(texts.Join(nil, [][]byte{a})))

	db.everywhere(func() {
		row := db.get(db.table("t"), colP.Is(0))
		fields, err := db.Schema().Keyspace("api").Type("address").Split(home.Get(row))
		db.must(err)
		parts, err := pair.Split(both.Get(row))
		db.must(err)
		requirePrints(t, `["" "b" "c"] ["" "c"] true true`, fmt.Sprintf("%q %q", fields, parts), fields[0] == nil, parts[0] == nil)
		requirePrints(t, "[a first c b]", ebb.List("list", ebb.Text).Get(row))
	})
}

func TestFrozenCollectionsNestAndAreOneValue(t *testing.T) {
	db := openMemDB(t)
	frozenSet := func(name string) ebb.Column[[]string] { return ebb.Frozen(ebb.Set(name, ebb.Text).Column) }
	key, groups := frozenSet("key"), ebb.Map("groups", ebb.Int, frozenSet)
	table := db.create("t", ebb.PartitionBy(key), ebb.Columns(groups))
	db.insert(table, key.Is([]string{"b", "a"}), groups.Is(map[int32][]string{1: {"z", "y"}, 2: {"x"}}))
	db.insert(table, key.Is([]string{"a", "b", "a"}), groups.Put(2, []string{}))
	db.everywhere(func() {
		row := db.get(db.table("t"), key.Is([]string{"a", "b"}))
		requirePrints(t, "[a b] map[1:[y z] 2:[]]", key.Get(row), groups.Get(row))
	})
}

func TestStaticsBelongToThePartition(t *testing.T) {
	db := openMemDB(t)
	db.plain()
	step := func(write func(*ebb.Batch, *ebb.Table), whole, narrowed string) {
		t.Helper()
		db.write(func(b *ebb.Batch) { write(b, db.table("t")) })
		db.everywhere(func() {
			table, show := db.table("t"), func(r *ebb.Row) string { return showColumn(colC)(r) + ":" + showColumn(colStatic)(r) }
			requirePrints(t, whole, readRows(db, table.Partition(colP.Is(0)), show))
			requirePrints(t, whole, reversed(readRows(db, table.Scan().Reverse(), show)))
			requirePrints(t, narrowed, readRows(db, table.Partition(colP.Is(0), colC.Above(1)), show))
		})
	}
	step(func(b *ebb.Batch, t *ebb.Table) { b.Insert(t, colP.Is(0), colStatic.Is("a")) }, "[null:a]", "[]")
	step(func(b *ebb.Batch, t *ebb.Table) { b.Insert(t, colP.Is(0), colC.Is(1)) }, "[1:a]", "[]")
	step(func(b *ebb.Batch, t *ebb.Table) { b.Insert(t, colP.Is(0), colC.Is(2), colStatic.Is("b")) }, "[1:b 2:b]", "[2:b]")
	step(func(b *ebb.Batch, t *ebb.Table) { b.Delete(t, colP.Is(0), colStatic.Null()) }, "[1:null 2:null]", "[2:null]")
	step(func(b *ebb.Batch, t *ebb.Table) { b.Update(t, colP.Is(0), colStatic.Is("c")) }, "[1:c 2:c]", "[2:c]")
	step(func(b *ebb.Batch, t *ebb.Table) { b.Delete(t, colP.Is(0), colC.AtLeast(0)) }, "[null:c]", "[]")
	step(func(b *ebb.Batch, t *ebb.Table) { b.Delete(t, colP.Is(0)) }, "[]", "[]")
}
