package ebb_test

import (
	"slices"
	"testing"

	"github.com/ebbdb/ebb"
)

func (t rigTable) updateAt(p, c int32, v ebb.Value, timestamp int64) {
	t.Helper()
	t.must(t.write(func(b *ebb.Batch, table *ebb.Table) { b.Update(table, colP.Is(p), colC.Is(c), v).Timestamp(timestamp) }))
}

// gives requires a query to return just these rows.
func (t rigTable) gives(q ebb.Query, want ...string) {
	t.Helper()
	got, err := t.read(q)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("read %.40q, want %.40q: %v", got, want, err)
	}
}

func (t rigTable) byKey(p, c int32) ebb.Query { return t.handle().Partition(colP.Is(p), colC.Is(c)) }

func TestReadByKeyFindsARowThatOnlyAnOldMarkerKeepsAlive(t *testing.T) {
	tb := newRig(t).create("t")
	tb.updateAt(1, 1, colV.Null(), 30)
	tb.flush()
	tb.insertAt(1, 1, "a", 10)
	tb.flush()
	tb.updateAt(1, 1, colV.Is("b"), 20)
	tb.has("1/1=")
	tb.gives(tb.byKey(1, 1), "1/1=")
	tb.flush()
	tb.gives(tb.byKey(1, 1), "1/1=")
}

func TestReadByKeySkipsFilesThatAreTooOld(t *testing.T) {
	tb := newRig(t).create("t")
	for _, v := range []string{"a", "b", "c"} {
		tb.insert(1, 1, v)
		tb.flush()
	}
	tb.gives(tb.byKey(1, 1), "1/1=c")
	if files := tb.metrics().FilesRead; files != 1 {
		t.Fatalf("the read used %d files", files)
	}
}
