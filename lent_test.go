package ebb_test

import (
	"fmt"
	"testing"

	"github.com/ebbdb/ebb"
)

func TestAppendingToLentBytesLeavesTheQueryAlone(t *testing.T) {
	db := openMemDB(t)
	table := db.create("t", ebb.PartitionBy(colBucket), ebb.ClusterBy(colKey), ebb.Columns(colValue))
	bucket := colBucket.Is([]byte("b"))
	var want []string
	for i := range 3 {
		key := fmt.Append(nil, i)
		db.insert(table, bucket, colKey.Is(key), colValue.Is([]byte("v")))
		want = append(want, fmt.Sprintf("b/ %d/ v/", i))
	}
	show := func(r *ebb.Row) string {
		path := append(colBucket.Bytes(r), '/')
		_ = append(colBucket.Bytes(r), "/\x00\x00\x00\x00\x00\x00"...)
		return fmt.Sprintf("%s %s %s", path, append(colKey.Bytes(r), '/'), append(colValue.Bytes(r), '/'))
	}
	db.everywhere(func() {
		table := db.table("t")
		for _, q := range []ebb.Query{table.Scan(), table.Partition(bucket, colKey.Below([]byte("9")))} {
			requireEqual(t, "the rows", readRows(db, q, show), want)
		}
	})
}
