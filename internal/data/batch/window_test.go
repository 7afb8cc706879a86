package batch_test

import (
	"reflect"
	"testing"

	"github.com/ebbdb/ebb/internal/data/batch"
)

func TestAWindowEndsWhenItIsFullOrTheTableChanges(t *testing.T) {
	var b batch.Batch
	for _, table := range []uint32{1, 1, 1, 1, 300, 300, 428, 1} {
		b.Add(&batch.Mutation{Table: table}, &batch.Times{Set: batch.HasTTL, TTL: table})
	}
	var got [][]uint32
	var window [3]batch.Mutation
	for r := b.Reader(); r.More(); {
		var tables []uint32
		for _, m := range r.NextOfTable(window[:]) {
			tables = append(tables, m.Table)
		}
		got = append(got, tables)
	}
	if want := [][]uint32{{1, 1, 1}, {1}, {300, 300}, {428}, {1}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
