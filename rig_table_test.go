package ebb_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebbdb/ebb"
)

// rigTable is a table of a rig, which it follows through crashes and reopens.
type rigTable struct {
	*rig
	name string
}

// create makes a table with a short grace, no compression and the scripted strategy.
func (r *rig) create(name string, opts ...ebb.TableOption) rigTable {
	r.Helper()
	_, err := r.db.EnsureTable(r.Context(), "ks."+name, append([]ebb.TableOption{
		ebb.PartitionBy(colP), ebb.ClusterBy(colC), ebb.Columns(colV),
		ebb.Grace(rigGrace), uncompressed(64), ebb.Compaction("Scripted", nil),
	}, opts...)...)
	r.must(err)
	return rigTable{r, "ks." + name}
}

func (t rigTable) handle() *ebb.Table {
	table, err := t.db.Table(t.name)
	t.must(err)
	return table
}

func (t rigTable) metrics() ebb.TableMetrics { return t.handle().Metrics() }

// write commits what fill puts in a batch.
func (t rigTable) write(fill func(b *ebb.Batch, table *ebb.Table)) error {
	b := t.db.NewBatch()
	fill(b, t.handle())
	return b.Commit(t.Context())
}

func rigRow(p, c int, v string) []ebb.Value {
	return []ebb.Value{colP.Is(int32(p)), colC.Is(int32(c)), colV.Is(v)}
}

func (t rigTable) tryInsert(p, c int, v string) error {
	return t.write(func(b *ebb.Batch, table *ebb.Table) { b.Insert(table, rigRow(p, c, v)...) })
}

func (t rigTable) insert(p, c int, v string) {
	t.Helper()
	t.must(t.tryInsert(p, c, v))
}

func (t rigTable) insertTTL(p, c int, v string, ttl time.Duration) {
	t.Helper()
	t.must(t.write(func(b *ebb.Batch, table *ebb.Table) { b.Insert(table, rigRow(p, c, v)...).TTL(ttl) }))
}

func (t rigTable) insertAt(p, c int, v string, timestamp int64) {
	t.Helper()
	t.must(t.write(func(b *ebb.Batch, table *ebb.Table) { b.Insert(table, rigRow(p, c, v)...).Timestamp(timestamp) }))
}

// bulk makes n writes, in large batches.
func (t rigTable) bulk(n int, write func(b *ebb.Batch, table *ebb.Table, i int)) {
	t.Helper()
	b, table := t.db.NewBatch(), t.handle()
	for i := range n {
		if write(b, table, i); b.Size() > 64<<10 {
			t.must(b.CommitNoSync(t.Context()))
		}
	}
	t.must(b.Commit(t.Context()))
	t.must(t.db.Sync(t.Context()))
}

func (t rigTable) delete(p, c int) {
	t.Helper()
	t.must(t.write(func(b *ebb.Batch, table *ebb.Table) { b.Delete(table, rigRow(p, c, "")[:2]...) }))
}

// flush flushes the table, and returns the id of its newest file, if it has one.
func (t rigTable) flush() uint64 {
	t.Helper()
	t.must(t.handle().Flush(t.Context()))
	return slices.Max(append(t.files(), 0))
}

func (t rigTable) compact() {
	t.Helper()
	t.must(t.handle().Compact(t.Context()))
}

func (t rigTable) purge() {
	t.Helper()
	t.must(t.handle().Purge(t.Context()))
}

func (t rigTable) files() (ids []uint64) {
	for _, f := range t.metrics().Files {
		ids = append(ids, f.ID)
	}
	return ids
}

// read returns the rows of a query as "p/c=v", sorted.
func (t rigTable) read(q ebb.Query) (rows []string, err error) {
	for row, err := range q.Rows(t.Context()) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, fmt.Sprintf("%d/%d=%s", colP.Get(row), colC.Get(row), colV.Get(row)))
	}
	slices.Sort(rows)
	return rows, nil
}

func (t rigTable) rows() []string {
	t.Helper()
	rows, err := t.read(t.handle().Scan())
	t.must(err)
	return rows
}

// has requires that the table has just these rows.
func (t rigTable) has(want ...string) {
	t.Helper()
	if got := t.rows(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("%s has %.40q, want %.40q", t.name, got, want)
	}
}

func (t rigTable) counts(want int) {
	t.Helper()
	if got := len(t.rows()); got != want {
		t.Fatalf("%s has %d rows, want %d", t.name, got, want)
	}
}
