package memtable

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/row"
)

func keyOf(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func partitionOf(n int) row.Key { return row.Key{Token: int64(n) * 0x9E3779B1, Bytes: keyOf(n)} }

func deleteRange(m *Memtable, partition, from, to int, timestamp int64, seq uint64) {
	m.Apply(&batch.Mutation{
		Partition: partitionOf(partition), Kind: batch.Range, Clustering: keyOf(from), Body: keyOf(to),
		Base: row.Base{Timestamp: timestamp, Now: 1},
	}, seq)
}

const keys = 40

// deletedAt returns the timestamp of the deletion in force at each key of partition 0, or 0.
func deletedAt(m *Memtable, seq uint64, reverse bool) (timestamps [keys]int64) {
	var it Iterator
	it.Reset(m, seq)
	it.Find(partitionOf(0))
	slice := row.Everything
	slice.Reverse = reverse
	it.Seek(slice)
	for r := it.Next(); r != nil; r = it.Next() {
		edge := int(binary.BigEndian.Uint32(r.Key))
		for key := range timestamps {
			if reverse && key < edge {
				timestamps[key] = r.Before.Timestamp
			} else if !reverse && key >= edge {
				timestamps[key] = r.After.Timestamp
			}
		}
	}
	return timestamps
}

func TestEverySnapshotSeesTheStrongestOfItsRangeDeletions(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := New()
		history := [][keys]int64{{}}
		for seq := uint64(1); seq <= 20; seq++ {
			want := history[seq-1]
			for range 1 + random.IntN(1+int(seed%7)) {
				from := random.IntN(keys)
				to := min(from+1+random.IntN(8), keys)
				timestamp := 1 + random.Int64N(6)
				deleteRange(m, 0, from, to, timestamp, seq)
				for key := from; key < to; key++ {
					want[key] = max(want[key], timestamp)
				}
				if got := deletedAt(m, seq-1, false); got != history[seq-1] {
					t.Fatalf("seed %d: a part of commit %d shows before it is published", seed, seq)
				}
			}
			history = append(history, want)
		}
		for seq, want := range history {
			if got := deletedAt(m, uint64(seq), seq%2 == 0); got != want {
				t.Fatalf("seed %d, commit %d:\n got %v\nwant %v", seed, seq, got, want)
			}
		}
	}
}

func TestNewestKeepsRowsAndRangesApart(t *testing.T) {
	m := New()
	write := func(kind batch.Kind, timestamp int64) {
		m.Apply(&batch.Mutation{Partition: partitionOf(0), Kind: kind, Body: bodyOf(nil), Base: row.Base{Timestamp: timestamp}}, 1)
	}
	write(batch.Head, 9)
	deleteRange(m, 0, 1, 2, 7, 1)
	write(batch.Row, 5)
	write(batch.Row, 4)
	deleteRange(m, 0, 1, 2, 6, 1)
	if rows, ranges := m.Newest(); rows != 5 || ranges != 7 || m.Summary().MaxTimestamp != 9 {
		t.Errorf("got %d for rows, %d for ranges and %d for all", rows, ranges, m.Summary().MaxTimestamp)
	}
}

func TestRangeDeletionsOfOneCommitTakeLinearMemory(t *testing.T) {
	const n = 1<<16 - 1
	for _, c := range []struct{ perPartition, most int64 }{{n, 48}, {1, 120}, {2, 160}} {
		m := New()
		for i := range n {
			deleteRange(m, i/int(c.perPartition), 2*i, 2*i+1, 1, 1)
		}
		if each := m.Size() / n; each > c.most {
			t.Errorf("with %d in a partition, each takes %d bytes", c.perPartition, each)
		}
	}
}
