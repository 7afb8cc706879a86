package ebb_test

import (
	"testing"

	"github.com/ebbdb/ebb"
)

func TestBatchOfRangeDeletionsTakesLittleMoreMemoryThanItsBytes(t *testing.T) {
	table := newRig(t).create("t")
	var size int
	table.must(table.write(func(b *ebb.Batch, to *ebb.Table) {
		for i := range int32(scaled(50_000)) {
			b.Delete(to, colP.Is(0), colC.AtLeast(2*i), colC.Below(2*i+1))
		}
		size = b.Size()
	}))
	if memory := table.metrics().MemtableBytes; memory > 3*int64(size) {
		t.Fatalf("a batch of %d bytes made a memtable of %d", size, memory)
	}
}

func TestOversizeValueIsRefusedBeforeItIsCopied(t *testing.T) {
	db := openMemDB(t)
	blob := ebb.Blob("blob")
	table := db.plain(ebb.Columns(blob))
	huge := make([]byte, 2*ebb.MaxBatchSize)
	b := db.NewBatch()
	allocated := bytesAllocatedBy(func() { b.Insert(table, colP.Is(0), colC.Is(0), blob.Is(huge)) })
	db.refuses("the value", b.Err(), ebb.ErrTooLarge)
	if allocated > ebb.MaxBatchSize/2 {
		t.Errorf("refusing it allocated %d bytes", allocated)
	}
}

func TestWritersWaitUntilAFeedHasMovedItsChangesToDisk(t *testing.T) {
	const budget = 8 << 20
	table := newRig(t, ebb.WithMemtableBudget(budget)).create("t", ebb.CDC(true))
	for i := range 12 {
		table.insert(i, 0, filler("", budget/16))
	}
	if files, err := table.mem.List(rigDir + "/feeds"); len(files) == 0 {
		t.Fatalf("the feed has all its changes in memory: %v", err)
	}
}
