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

// apiModify replaces n in the row (0, 0) by what change makes of it.
func apiModify(ctx context.Context, table *ebb.Table, change func(int64) int64) error {
	q := table.Partition(apiP.Is(0), apiC.Is(0))
	return q.Modify(ctx, func(s *ebb.Snapshot, b *ebb.Batch) error {
		var row ebb.Row
		_, err := q.At(s).First(ctx, &row)
		runtime.Gosched() // invites another writer in
		b.Update(table, apiP.Is(0), apiC.Is(0), apiN.Is(change(apiN.Get(&row))))
		return err
	})
}

func TestModifyLosesNoIncrement(t *testing.T) {
	db := apiOpen(t)
	table := db.plain()
	var workers errgroup.Group
	for range 400 {
		workers.Go(func() error { return apiModify(t.Context(), table, func(n int64) int64 { return n + 1 }) })
	}
	db.must(workers.Wait())
	apiPrints(t, "400", apiN.Get(db.get(table, apiP.Is(0), apiC.Is(0))))
}

func TestModifyNeverUndoesAPlainWrite(t *testing.T) {
	db := apiOpen(t)
	table := db.plain()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var rewriter errgroup.Group
	rewriter.Go(func() (err error) {
		for err == nil && ctx.Err() == nil {
			err = apiModify(t.Context(), table, func(n int64) int64 { return n })
		}
		return err
	})
	for n := range int64(500) {
		db.insert(table, apiP.Is(0), apiC.Is(0), apiN.Is(n))
		runtime.Gosched()
		if got := apiN.Get(db.get(table, apiP.Is(0), apiC.Is(0))); got != n {
			t.Fatalf("%d was written back over %d", got, n)
		}
	}
	stop()
	db.must(rewriter.Wait())
}

func TestModifyStampsAboveTheFuture(t *testing.T) {
	for want, write := range map[string]func(*ebb.Batch, *ebb.Table) ebb.Write{
		"6 after a value":             func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Update(t, apiP.Is(0), apiC.Is(0), apiN.Is(5)) },
		"1 after a deleted cell":      func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Delete(t, apiP.Is(0), apiC.Is(0), apiN.Null()) },
		"1 after a deleted row":       func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Delete(t, apiP.Is(0), apiC.Is(0)) },
		"1 after a deleted range":     func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Delete(t, apiP.Is(0), apiC.Below(9)) },
		"1 after a deleted partition": func(b *ebb.Batch, t *ebb.Table) ebb.Write { return b.Delete(t, apiP.Is(0)) },
		"1 after a value that has gone": func(b *ebb.Batch, t *ebb.Table) ebb.Write {
			return b.Update(t, apiP.Is(0), apiC.Is(0), apiN.Is(5)).TTL(1)
		},
	} {
		for _, flushed := range []bool{false, true} {
			t.Run(fmt.Sprint(want, ", flushed ", flushed), func(t *testing.T) {
				db := apiOpen(t)
				table, future := db.plain(), db.Now().AddDate(50, 0, 0).UnixMicro()
				db.write(func(b *ebb.Batch) { write(b, table).Timestamp(future) })
				if db.pass(time.Minute); flushed {
					db.must(table.Flush(t.Context()))
				}
				db.must(apiModify(t.Context(), table, func(n int64) int64 { return n + 1 }))
				row := db.get(table, apiP.Is(0), apiC.Is(0))
				written, _ := apiN.WriteTime(row)
				apiPrints(t, want[:1]+" true", apiN.Get(row), written > future)
			})
		}
	}
}

func TestFailedModifyWritesNothingAndFreesThePartition(t *testing.T) {
	db, changedMind := apiOpen(t), errors.New("changed my mind")
	table := db.plain()
	for name, c := range map[string]struct {
		then func(*ebb.Batch) error
		want error
	}{
		"its own error":     {func(*ebb.Batch) error { return changedMind }, changedMind},
		"another partition": {func(b *ebb.Batch) error { b.Insert(table, apiP.Is(1), apiC.Is(0)); return nil }, ebb.ErrInvalid},
		"a timestamp":       {func(b *ebb.Batch) error { b.Insert(table, apiP.Is(0), apiC.Is(1)).Timestamp(1); return nil }, ebb.ErrInvalid},
		"its own commit":    {func(b *ebb.Batch) error { return b.Commit(t.Context()) }, ebb.ErrInvalid},
	} {
		db.refuses(name, table.Partition(apiP.Is(0)).Modify(t.Context(), func(_ *ebb.Snapshot, b *ebb.Batch) error {
			b.Insert(table, apiP.Is(0), apiC.Is(0))
			return c.then(b)
		}), c.want)
	}
	db.insert(table, apiP.Is(0), apiC.Is(7))
	apiPrints(t, "[7]", apiRead(db, table.Scan(), apiC.Get))
}

func TestGeneratedTimestampsRiseWhileTheClockStandsStill(t *testing.T) {
	db := apiOpen(t)
	db.plain()
	last := db.Now().UnixMicro() - 1
	for round, between := range []func(){db.reopen, db.crash, func() { db.pass(-time.Hour) }, db.crash, db.reopen, func() {}} {
		for n := int64(100); n > 0; n-- { // falling, since the greater value would win a tie
			db.insert(db.table("t"), apiP.Is(0), apiC.Is(0), apiN.Is(n))
			row := db.get(db.table("t"), apiP.Is(0), apiC.Is(0))
			written, _ := apiN.WriteTime(row)
			if written <= last || apiN.Get(row) != n {
				t.Fatalf("round %d: wrote %d after timestamp %d, and read %d at %d", round, n, last, apiN.Get(row), written)
			}
			last = written
		}
		between()
	}
}

func TestBatchHasOneTimestampAndItsDeleteWins(t *testing.T) {
	db := apiOpen(t)
	table := db.plain()
	db.write(func(b *ebb.Batch) {
		b.Insert(table, apiP.Is(0), apiC.Is(9)).Timestamp(db.Now().AddDate(1, 0, 0).UnixMicro())
	})
	db.write(func(b *ebb.Batch) {
		b.Delete(table, apiP.Is(0), apiC.Is(0))
		for i := range int32(4) {
			b.Insert(table, apiP.Is(i/2), apiC.Is(i), apiN.Is(1))
		}
	})
	stamps := apiRead(db, table.Scan(apiC.Below(9)), func(r *ebb.Row) int64 { written, _ := apiN.WriteTime(r); return written })
	apiEqual(t, "timestamps", stamps, []int64{stamps[0], stamps[0], stamps[0]})
	if ahead := time.UnixMicro(stamps[0]).Sub(db.Now()); ahead > time.Millisecond {
		t.Fatalf("a caller's timestamp took generated ones %v ahead", ahead)
	}
}

func TestInsertedRowOutlivesItsValuesAndAnUpdatedOneDoesNot(t *testing.T) {
	db := apiOpen(t)
	table := db.plain()
	db.write(func(b *ebb.Batch) {
		b.Insert(table, apiP.Is(0), apiC.Is(1), apiV.Is("v"))
		b.Update(table, apiP.Is(0), apiC.Is(2), apiV.Is("v"))
	})
	db.write(func(b *ebb.Batch) {
		b.Update(table, apiP.Is(0), apiC.Is(1), apiV.Null())
		b.Delete(table, apiP.Is(0), apiC.Is(2), apiV.Null())
	})
	db.everywhere(func() { apiPrints(t, "[1]", apiRead(db, db.table("t").Scan(), apiC.Get)) })
}

func TestBatchCopiesWhatItIsGiven(t *testing.T) {
	db, key, value := apiOpen(t), ebb.Blob("key"), ebb.Blob("value")
	table, buffer := db.create("t", ebb.PartitionBy(apiP), ebb.ClusterBy(key), ebb.Columns(value)), []byte{0}
	db.write(func(b *ebb.Batch) {
		for ; buffer[0] < 3; buffer[0]++ {
			b.Insert(table, apiP.Is(0), key.Is(buffer), value.Is(buffer))
		}
	})
	apiPrints(t, "[[0] [1] [2]] [[0] [1] [2]]", apiRead(db, table.Scan(), key.Get), apiRead(db, table.Scan(), value.Get))
}
