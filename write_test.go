package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebbdb/ebb"
)

// modifyCount replaces n in the row (0, 0) by what change makes of it.
func modifyCount(ctx context.Context, table *ebb.Table, change func(int64) int64) error {
	q := table.Partition(colP.Is(0), colC.Is(0))
	return q.Modify(ctx, func(s *ebb.Snapshot, b *ebb.Batch) error {
		var row ebb.Row
		_, err := q.At(s).First(ctx, &row)
		runtime.Gosched() // invites another writer in
		b.Update(table, colP.Is(0), colC.Is(0), colN.Is(change(colN.Get(&row))))
		return err
	})
}

func TestModifyLosesNoIncrement(t *testing.T) {
	db := openMemDB(t)
	table := db.plain()
	var workers errgroup.Group
	for range 400 {
		workers.Go(func() error { return modifyCount(t.Context(), table, func(n int64) int64 { return n + 1 }) })
	}
	db.must(workers.Wait())
	requirePrints(t, "400", colN.Get(db.get(table, colP.Is(0), colC.Is(0))))
}

func TestModifyNeverUndoesAPlainWrite(t *testing.T) {
	db := openMemDB(t)
	table := db.plain()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var rewriter errgroup.Group
	rewriter.Go(func() (err error) {
		for err == nil && ctx.Err() == nil {
			err = modifyCount(t.Context(), table, func(n int64) int64 { return n })
		}
		return err
	})
	for n := range int64(500) {
		db.insert(table, colP.Is(0), colC.Is(0), colN.Is(n))
		runtime.Gosched()
		if got := colN.Get(db.get(table, colP.Is(0), colC.Is(0))); got != n {
			t.Fatalf("%d was written back over %d", got, n)
		}
	}
	stop()
	db.must(rewriter.Wait())
}

func TestModifyStampsAboveTheFuture(t *testing.T) {
	for want, write := range map[string]func(*ebb.Batch, *ebb.Table) ebb.Write{
		"6 after a value":             func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Update(t, colP.Is(0), colC.Is(0), colN.Is(5)) },
		"1 after a deleted cell":      func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Delete(t, colP.Is(0), colC.Is(0), colN.Null()) },
		"1 after a deleted row":       func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Delete(t, colP.Is(0), colC.Is(0)) },
		"1 after a deleted range":     func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Delete(t, colP.Is(0), colC.Below(9)) },
		"1 after a deleted partition": func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Delete(t, colP.Is(0)) },
		"1 after a value that has gone": func(b *ebb.Batch, t *ebb.Table) ebb.Write {
			return b.Update(t, colP.Is(0), colC.Is(0), colN.Is(5)).TTL(1)
		},
	} {
		for _, flushed := range []bool{false, true} {
			t.Run(fmt.Sprint(want, ", flushed ", flushed), func(t *testing.T) {
				db := openMemDB(t)
				table, future := db.plain(), db.Now().AddDate(50, 0, 0).UnixMicro()
				db.write(func(b *ebb.Batch) { write(b, table).Timestamp(future) })
				if db.pass(time.Minute); flushed {
					db.must(table.Flush(t.Context()))
				}
				db.must(modifyCount(t.Context(), table, func(n int64) int64 { return n + 1 }))
				row := db.get(table, colP.Is(0), colC.Is(0))
				written, _ := colN.WriteTime(row)
				requirePrints(t, want[:1]+" true", colN.Get(row), written > future)
			})
		}
	}
}

func TestFailedModifyWritesNothingAndFreesThePartition(t *testing.T) {
	db, changedMind := openMemDB(t), errors.New("changed my mind")
	table := db.plain()
	for name, c := range map[string]struct {
		then func(*ebb.Batch) error
		want error
	}{
		"its own error":     {func(*ebb.Batch) error { return changedMind }, changedMind},
		"another partition": {func(b *ebb.Batch) error { b.Insert(table, colP.Is(1), colC.Is(0)); return nil }, ebb.ErrInvalid},
		"a timestamp":       {func(b *ebb.Batch) error { b.Insert(table, colP.Is(0), colC.Is(1)).Timestamp(1); return nil }, ebb.ErrInvalid},
		"its own commit":    {func(b *ebb.Batch) error { return b.Commit(t.Context()) }, ebb.ErrInvalid},
	} {
		db.refuses(name, table.Partition(colP.Is(0)).Modify(t.Context(), func(_ *ebb.Snapshot, b *ebb.Batch) error {
			b.Insert(table, colP.Is(0), colC.Is(0))
			return c.then(b)
		}), c.want)
	}
	db.insert(table, colP.Is(0), colC.Is(7))
	requirePrints(t, "[7]", readRows(db, table.Scan(), colC.Get))
}

func TestGeneratedTimestampsRiseWhileTheClockStandsStill(t *testing.T) {
	db := openMemDB(t)
	db.plain()
	last := db.Now().UnixMicro() - 1
	for round, between := range []func(){db.reopen, db.crash, func() { db.pass(-time.Hour) }, db.crash, db.reopen, func() {}} {
		for n := int64(100); n > 0; n-- { // falling, since the greater value would win a tie
			db.insert(db.table("t"), colP.Is(0), colC.Is(0), colN.Is(n))
			row := db.get(db.table("t"), colP.Is(0), colC.Is(0))
			written, _ := colN.WriteTime(row)
			if written <= last || colN.Get(row) != n {
				t.Fatalf("round %d: wrote %d after timestamp %d, and read %d at %d", round, n, last, colN.Get(row), written)
			}
			last = written
		}
		between()
	}
}

func TestBatchHasOneTimestampAndItsDeleteWins(t *testing.T) {
	db := openMemDB(t)
	table := db.plain()
	db.write(func(b *ebb.Batch) {
		b.Insert(table, colP.Is(0), colC.Is(9)).Timestamp(db.Now().AddDate(1, 0, 0).UnixMicro())
	})
	db.write(func(b *ebb.Batch) {
		b.Delete(table, colP.Is(0), colC.Is(0))
		for i := range int32(4) {
			b.Insert(table, colP.Is(i/2), colC.Is(i), colN.Is(1))
		}
	})
	stamps := readRows(db, table.Scan(colC.Below(9)), func(r *ebb.Row) int64 { written, _ := colN.WriteTime(r); return written })
	requireEqual(t, "timestamps", stamps, []int64{stamps[0], stamps[0], stamps[0]})
	if ahead := time.UnixMicro(stamps[0]).Sub(db.Now()); ahead > time.Millisecond {
		t.Fatalf("a caller's timestamp took generated ones %v ahead", ahead)
	}
}

func TestInsertedRowOutlivesItsValuesAndAnUpdatedOneDoesNot(t *testing.T) {
	db := openMemDB(t)
	table := db.plain()
	db.write(func(b *ebb.Batch) {
		b.Insert(table, colP.Is(0), colC.Is(1), colV.Is("v"))
		b.Update(table, colP.Is(0), colC.Is(2), colV.Is("v"))
	})
	db.write(func(b *ebb.Batch) {
		b.Update(table, colP.Is(0), colC.Is(1), colV.Null())
		b.Delete(table, colP.Is(0), colC.Is(2), colV.Null())
	})
	db.everywhere(func() { requirePrints(t, "[1]", readRows(db, db.table("t").Scan(), colC.Get)) })
}

func TestBatchCopiesWhatItIsGiven(t *testing.T) {
	db, key, value := openMemDB(t), ebb.Blob("key"), ebb.Blob("value")
	table, buffer := db.create("t", ebb.PartitionBy(colP), ebb.ClusterBy(key), ebb.Columns(value)), []byte{0}
	db.write(func(b *ebb.Batch) {
		for ; buffer[0] < 3; buffer[0]++ {
			b.Insert(table, colP.Is(0), key.Is(buffer), value.Is(buffer))
		}
	})
	requirePrints(t, "[[0] [1] [2]] [[0] [1] [2]]", readRows(db, table.Scan(), key.Get), readRows(db, table.Scan(), value.Get))
}
