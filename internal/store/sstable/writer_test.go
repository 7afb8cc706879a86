package sstable

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// shaper makes keys and blocks whose sizes lie on both sides of a chunk's limits.
type shaper struct{ *rand.Rand }

func (s shaper) size() int { return s.IntN(1 << s.IntN(14)) }

func (s shaper) partitions() []row.Key {
	keys := make([]row.Key, 20)
	for i := range keys {
		key := append(make([]byte, s.size()), byte(i))
		keys[i] = row.Key{Token: schema.Token(key), Bytes: key}
	}
	slices.SortFunc(keys, row.Key.Compare)
	return keys
}

// block returns rows from a given number on, whose times of writing fall, stand or rise.
func (s shaper) block(first int) *row.Block {
	b := &row.Block{Len: 1 + s.IntN(24), TTL: uint32(s.IntN(2) * 1000), Columns: []row.Vector{{Column: 1 + s.Uint32N(3)}}}
	slope, keySize, valueSize := s.Int64N(7)-3, s.size()/8, s.size()
	for i := range b.Len {
		b.Keys.Bytes = append(b.Keys.Bytes, append(binary.BigEndian.AppendUint32(nil, uint32(first+i)), make([]byte, s.IntN(1+keySize))...))
		b.Columns[0].Bytes = append(b.Columns[0].Bytes, bytes.Repeat([]byte{byte(i)}, s.IntN(1+valueSize)))
		b.Timestamps = append(b.Timestamps, int64(i)*slope)
		b.Nows = append(b.Nows, 5000+int64(i)*slope)
	}
	return b
}

func describe(r *row.Row) string {
	cell := &r.Cells[0]
	return fmt.Sprint(schema.Token(r.Key), cell.Column, cell.Stamp, schema.Token(cell.Value))
}

func TestBlocksOfAnyShapeReadBack(t *testing.T) {
	for seed := range uint64(60) {
		s := shaper{rand.New(rand.NewPCG(seed, 0))}
		f := sample{t: t}
		store := NewStore(vfs.NewMem(), ".", StoreOptions{})
		t.Cleanup(store.Close)
		table := &schema.Table{Options: schema.DefaultOptions(), Columns: []schema.Column{
			{ID: 5, Name: "p", Type: schema.Type{Kind: schema.Blob}},
			{ID: 4, Name: "c", Type: schema.Type{Kind: schema.Blob}, Role: schema.Clustering},
		}}
		table.Options.Compression.Class = []string{"", "LZ4Compressor", "SnappyCompressor", "ZstdCompressor"}[seed%4]
		table.Options.Compression.ChunkKB = []int{1, 4, 16, 64, 65536}[seed%5]
		w, err := store.NewWriter(WriterOptions{ID: 2, Table: table, BloomChance: 0.01})
		f.must(err)
		keys := s.partitions()
		want := make([][]string, len(keys))
		for p, key := range keys {
			w.StartPartition(key)
			for range 1 + s.IntN(3) {
				b := s.block(len(want[p]))
				for i := range b.Len {
					want[p] = append(want[p], describe(new(row.BlockRow).Load(b, i)))
				}
				w.AddBlock(b)
			}
		}
		stats, size, err := w.Finish()
		f.must(err)
		f.must(store.Verify(t.Context(), 2, size, stats))
		f.Contents, err = store.Open(2).Contents()
		f.must(err)
		for p, key := range keys {
			if !slices.Equal(f.readBackwards(key), want[p]) {
				t.Fatalf("seed %d: partition %d has other rows", seed, p)
			}
		}
	}
}

// readBackwards reads a partition in reverse, and returns its rows in order.
func (s sample) readBackwards(key row.Key) (rows []string) {
	var it Iterator
	defer it.Release()
	it.Reset(s.t.Context(), s.Contents, Caching{})
	it.Aim(key)
	it.Seek(row.Slice{End: row.Everything.End, Reverse: true})
	for r := it.Next(); r != nil; r = it.Next() {
		rows = append(rows, describe(r))
	}
	s.must(it.Err())
	slices.Reverse(rows)
	return rows
}
