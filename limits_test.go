package ebb_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

func TestKeysAndValuesWorkUpToTheirLimits(t *testing.T) {
	r, partition, clustering := newRig(t), ebb.Text("partition"), ebb.Text("clustering")
	_, err := r.db.EnsureTable(t.Context(), "ks.t", ebb.PartitionBy(partition), ebb.ClusterBy(clustering), ebb.Columns(colV))
	r.must(err)
	tb, text := rigTable{r, "ks.t"}, func(size int) string { return strings.Repeat("x", size) }
	insert := func(p, c, v int) error {
		return tb.write(func(b *ebb.Batch, table *ebb.Table) {
			b.Insert(table, partition.Is(text(p)), clustering.Is(text(c)), colV.Is(text(v)))
		})
	}
	r.refuses(insert(ebb.MaxKeySize+1, 1, 1), ebb.ErrTooLarge, "partition key")
	r.refuses(insert(1, ebb.MaxKeySize+1, 1), ebb.ErrTooLarge, "clustering key")
	r.refuses(insert(1, 1, ebb.MaxBatchSize), ebb.ErrTooLarge, "batch")

	value := ebb.MaxBatchSize - 3*ebb.MaxKeySize
	r.must(insert(ebb.MaxKeySize, ebb.MaxKeySize, value))
	r.crash()
	tb.compact()
	var row ebb.Row
	_, err = tb.handle().Get(t.Context(), &row, partition.Is(text(ebb.MaxKeySize)), clustering.Is(text(ebb.MaxKeySize)))
	if rows := tb.metrics().Files[0].Rows; colV.Get(&row) != text(value) || rows != 1 {
		t.Fatalf("read %d bytes, from %d rows: %v", len(colV.Get(&row)), rows, err)
	}
}

func TestTableWorksWithTheMostColumns(t *testing.T) {
	var columns []ebb.AnyColumn
	var values []ebb.Value
	for i := range int32(schema.MaxColumns) {
		c := ebb.Int(fmt.Sprint("c", i))
		columns, values = append(columns, c), append(values, c.Is(i))
	}
	r := newRig(t)
	create := func(key int) (*ebb.Table, error) {
		return r.db.EnsureTable(t.Context(), "ks.t", ebb.PartitionBy(columns[0]), ebb.ClusterBy(columns[1:key]...), ebb.Columns(columns[key:]...))
	}
	_, err := create(schema.MaxKeyColumns + 1)
	r.refuses(err, ebb.ErrInvalid, "64 columns")
	table, err := create(schema.MaxKeyColumns)
	r.must(err)
	r.refuses(table.Alter(t.Context(), ebb.Columns(colV)), ebb.ErrInvalid, "4096 columns")

	tb := rigTable{r, "ks.t"}
	r.must(tb.write(func(b *ebb.Batch, table *ebb.Table) { b.Insert(table, values...) }))
	r.reopen()
	var row ebb.Row
	_, err = tb.handle().Get(t.Context(), &row, values[:schema.MaxKeyColumns]...)
	r.must(err)
	for i := range int32(schema.MaxColumns) {
		if got := ebb.Int(fmt.Sprint("c", i)).Get(&row); got != i {
			t.Fatalf("column %d has %d", i, got)
		}
	}
}

func TestDatabaseWorksWithTheMostTables(t *testing.T) {
	r, changes := newRig(t), []schema.Change{schema.CreateKeyspace{Name: "ks"}}
	for i := range schema.MaxTables - 1 {
		changes = append(changes, schema.CreateTable{
			Keyspace: "ks", Name: fmt.Sprintf("t%05d", i), Columns: []schema.Column{{Name: "p", Type: schema.Type{Kind: schema.Int}}},
		})
	}
	r.must(r.db.Alter(t.Context(), changes[:scaled(len(changes))]...))
	tb := r.create("last")
	tb.insert(1, 1, "v")
	r.crash()
	tb.has("1/1=v")
	if _, err := r.db.EnsureTable(t.Context(), "ks.more", ebb.PartitionBy(colP)); scaled(len(changes)) == len(changes) {
		r.refuses(err, ebb.ErrInvalid, "10000 tables")
	}
}
