package merge

import (
	"math"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
)

// tinyBlock returns partitions of one row, with the tokens 1, 2 and so on.
func tinyBlock(timestamp int64, keys ...string) *row.PartitionBlock {
	b := &row.PartitionBlock{Block: row.Block{Len: len(keys), Marker: true, Nows: make([]int64, len(keys))}}
	for i, key := range keys {
		b.Tokens = append(b.Tokens, int64(1+i))
		b.Partitions.Bytes = append(b.Partitions.Bytes, []byte(key))
		b.Keys.Bytes = append(b.Keys.Bytes, nil)
		b.Timestamps = append(b.Timestamps, timestamp)
	}
	return b
}

func TestMergedBlockStopsBeforeTwoPartitionsWithOneToken(t *testing.T) {
	var m partitionMerger
	m.add(tinyBlock(1, "a", "b", "c"), 0)
	m.add(tinyBlock(2, "a", "other", "c"), 0)
	if b := m.merge(row.MaxBlock, math.MaxInt64); !slices.Equal(b.Tokens, []int64{1}) || b.Timestamps[0] != 2 {
		t.Errorf("got the tokens %v at %v", b.Tokens, b.Timestamps)
	}
}

func TestOnlyBlocksThatAreAlikeAreMerged(t *testing.T) {
	columns := func(id uint32) []row.Vector { return []row.Vector{{Column: id}} }
	p := picker{lanes: []lane{{block: &row.Block{Columns: columns(1)}}}}
	if !p.accepts(&row.Block{Columns: columns(1)}) {
		t.Error("one that is alike is refused")
	}
	for _, b := range []*row.Block{nil, {}, {Columns: columns(2)}, {Columns: columns(1), Marker: true}, {Columns: columns(1), TTL: 1}} {
		if p.accepts(b) {
			t.Errorf("%+v is accepted", b)
		}
	}
}
