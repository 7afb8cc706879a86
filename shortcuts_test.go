package ebb_test

import (
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

func TestPartitionDeletionHidesARunOfRowsThatFollowsALiveOne(t *testing.T) {
	tb := newRig(t).create("t")
	tb.insertAt(1, 0, "newer", 30)
	for c := range 10 {
		tb.insertAt(1, 1+c, "older", 10)
	}
	tb.flush()
	tb.must(tb.write(func(b *ebb.Batch, table *ebb.Table) { b.Delete(table, colP.Is(1)).Timestamp(20) }))
	tb.has("1/0=newer")
	tb.compact()
	tb.has("1/0=newer")
}

func TestRunOfRowsWithOnlyADroppedColumnIsGone(t *testing.T) {
	tb := newRig(t).create("t", ebb.Columns(colN))
	tb.bulk(10, func(b *ebb.Batch, table *ebb.Table, c int) {
		b.Update(table, colP.Is(1), colC.Is(int32(c)), colN.Is(7))
	})
	tb.flush()
	tb.must(tb.db.Alter(t.Context(), schema.DropColumns{Keyspace: "ks", Table: "t", Columns: []string{"n"}}))
	tb.has()
	tb.gives(tb.handle().Partition(colP.Is(1)))
}

func TestModifyRisesAboveARangeDeletionHoweverItReads(t *testing.T) {
	for name, query := range map[string]func(*ebb.Table) ebb.Query{
		"by key":     func(t *ebb.Table) ebb.Query { return t.Partition(colP.Is(1), colC.Is(5)) },
		"a slice":    func(t *ebb.Table) ebb.Query { return t.Partition(colP.Is(1), colC.Above(4), colC.Below(6)) },
		"in reverse": func(t *ebb.Table) ebb.Query { return t.Partition(colP.Is(1), colC.Above(4), colC.Below(6)).Reverse() },
		"a scan":     func(t *ebb.Table) ebb.Query { return t.Scan(colC.Is(5)) },
	} {
		t.Run(name, func(t *testing.T) {
			tb := newRig(t).create("t")
			tb.must(tb.write(func(b *ebb.Batch, table *ebb.Table) {
				b.Delete(table, colP.Is(1), colC.Above(0), colC.Below(9)).Timestamp(tb.now().Add(time.Hour).UnixMicro())
			}))
			tb.flush()
			tb.must(tb.byKey(1, 5).Modify(t.Context(), func(s *ebb.Snapshot, b *ebb.Batch) error {
				tb.gives(query(tb.handle()).At(s))
				b.Insert(tb.handle(), rigRow(1, 5, "new")...)
				return nil
			}))
			tb.has("1/5=new")
		})
	}
}

func TestDeletedValueGoesThoughALaterWriteReplacesTheDeletion(t *testing.T) {
	tb := newRig(t).create("t", ebb.PurgeWithin(time.Hour))
	tb.insert(1, 1, "secret")
	tb.flush()
	tb.updateAt(1, 1, colV.Null(), tb.now().UnixMicro()+10)
	tb.insertAt(1, 1, "new", tb.now().UnixMicro()+20)
	tb.flush()
	tb.pass(time.Hour, 5*time.Minute)
	tb.gone("secret")
}

func TestDeletionThatIsFlushedDuringACrossCheckStillHolds(t *testing.T) {
	tb := newRig(t).create("t", ebb.PurgeWithin(time.Hour))
	tb.insert(1, 1, "first")
	tb.insert(1, 2, "secret")
	tb.flush()
	tb.delete(1, 1)
	tb.flush()
	tb.wait(50 * time.Minute)
	reached, resume := tb.pauseNextFile()
	join := tb.spawn(func() error { return tb.step(purgeWorker) })
	<-reached
	tb.delete(1, 2)
	tb.flush()
	resume()
	join()
	tb.pass(time.Hour, 5*time.Minute)
	tb.has()
	tb.gone("secret")
}

func TestPurgeRemovesAValueInTheMiddleOfADeletedRange(t *testing.T) {
	tb := newRig(t).create("t", ebb.Grace(time.Hour))
	tb.insert(1, 5, "secret")
	tb.flush()
	tb.must(tb.write(func(b *ebb.Batch, table *ebb.Table) { b.Delete(table, colP.Is(1), colC.Above(0), colC.Below(9)) }))
	tb.purge()
	tb.gone("secret")
}
