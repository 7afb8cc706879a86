package sstable_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

var rewrite = flag.Bool("rewrite", false, "write the golden file anew")

// The golden files of the two versions have the same rows. That of version 1 is never written again.
const goldenV1, goldenID, goldenNow = 7, 9, 1_800_000_000

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func goldenTable(t *testing.T) *schema.Table {
	column := func(name string, kind schema.Kind, role schema.Role) schema.Column {
		return schema.Column{Name: name, Type: schema.Type{Kind: kind}, Role: role}
	}
	s, err := new(schema.Schema).Apply(schema.Env{}, schema.CreateKeyspace{Name: "k"}, schema.CreateTable{
		Keyspace: "k", Name: "t",
		Columns: []schema.Column{
			column("p", schema.Text, schema.PartitionKey), column("c", schema.Int, schema.Clustering),
			column("temp", schema.Double, schema.Regular), column("note", schema.Text, schema.Regular),
			column("place", schema.Text, schema.Static),
		},
		Options: func(o *schema.Options) error {
			o.Compression = schema.Compression{Class: "NoopCompressor", ChunkKB: 1}
			return nil
		},
	})
	check(t, err)
	return s.Table("k", "t")
}

type partition struct {
	row.Partition
	rows []row.Row
}

// goldenRows has every layout of array, a head, a range deletion and a partition of two chunks.
func goldenRows() []partition {
	key := func(c int) []byte {
		return (&schema.Type{Kind: schema.Int}).AppendOrdered(nil, binary.BigEndian.AppendUint32(nil, uint32(c)), false)
	}
	base := func(c int) row.Base { return row.Base{Timestamp: goldenNow*1e6 + int64(c), Now: goldenNow, TTL: 60} }
	roof, cellar := partition{}, partition{}
	for c := range 50 {
		stamp, temp := base(c).Live(), math.Float64bits(float64(200+c)/10)
		roof.rows = append(roof.rows, row.Row{Key: key(c), Marker: stamp, Cells: []row.Cell{
			{Stamp: stamp, Column: 3, Value: binary.BigEndian.AppendUint64(nil, temp)},
			{Stamp: stamp, Column: 4, Value: fmt.Appendf(nil, "note %d", c)},
		}})
	}
	cellar.Head = &row.Row{Deletion: base(0).Tombstone(), Cells: []row.Cell{{Stamp: base(1).Live(), Column: 5, Value: []byte("below")}}}
	cellar.rows = []row.Row{
		{Key: key(1), After: base(2).Tombstone()},
		{Key: key(2), Before: base(2).Tombstone(), After: base(2).Tombstone(), Marker: base(3).Live()},
		{Key: append(key(3), row.Past), Before: base(2).Tombstone()},
	}
	roof.Key = row.Key{Token: schema.Token([]byte("roof")), Bytes: []byte("roof")}
	cellar.Key = row.Key{Token: schema.Token([]byte("cellar")), Bytes: []byte("cellar")}
	partitions := []partition{roof, cellar}
	slices.SortFunc(partitions, func(a, b partition) int { return a.Compare(b.Key) })
	return partitions
}

func TestWriterProducesTheGoldenFiles(t *testing.T) {
	writeGolden(t, goldenV1, shortcut.Version2) // So the simulation's files of version 1 are true to it.
	writeGolden(t, goldenID, 0)
}

func writeGolden(t *testing.T, id uint64, off shortcut.Set) {
	store := sstable.NewStore(vfs.OS(), t.TempDir(), sstable.StoreOptions{Off: off})
	defer store.Close()
	w, err := store.NewWriter(sstable.WriterOptions{ID: id, Table: goldenTable(t), BloomChance: 0.01, Now: goldenNow})
	check(t, err)
	for _, p := range goldenRows() {
		if w.StartPartition(p.Key); p.Head != nil {
			w.AddHead(p.Head)
		}
		for i := range p.rows {
			w.AddRow(&p.rows[i])
		}
	}
	_, _, err = w.Finish()
	got, readErr := os.ReadFile(store.Path(id))
	check(t, errors.Join(err, readErr))
	golden := filepath.Join("testdata", filepath.Base(store.Path(id)))
	if *rewrite && id != goldenV1 {
		check(t, os.WriteFile(golden, got, 0o644))
	}
	want, err := os.ReadFile(golden)
	if check(t, err); !bytes.Equal(got, want) {
		t.Errorf("the file differs from %s: if that is meant, the format's page and version may need to change too", golden)
	}
}

func TestGoldenFilesReadBackInBothDirections(t *testing.T) {
	readGolden(t, goldenV1)
	readGolden(t, goldenID)
}

func readGolden(t *testing.T, id uint64) {
	store := sstable.NewStore(vfs.OS(), "testdata", sstable.StoreOptions{})
	defer store.Close()
	contents, err := store.Open(id).Contents()
	check(t, err)
	for _, reverse := range []bool{false, true} {
		for _, p := range goldenRows() {
			var it sstable.Iterator
			it.Reset(t.Context(), contents, sstable.Caching{})
			it.Aim(p.Key)
			if head := it.Head(); !contents.MayContain(p.Token) || fmt.Sprint(head) != fmt.Sprint(p.Head) {
				t.Errorf("%s is not in the filter, or has the head %v, not %v", p.Bytes, head, p.Head)
			}
			var got, want []string
			it.Seek(row.Slice{End: row.Everything.End, Reverse: reverse})
			for r := it.Next(); r != nil; r = it.Next() {
				got = append(got, fmt.Sprint(*r))
			}
			for _, r := range p.rows {
				want = append(want, fmt.Sprint(r))
			}
			if reverse {
				slices.Reverse(want)
			}
			if check(t, it.Err()); !slices.Equal(got, want) {
				t.Errorf("%s, reverse %v:\n got %v\nwant %v", p.Bytes, reverse, got, want)
			}
			it.Release()
		}
	}
}

// A large file is packed on a second goroutine, and has many pages of index.
func TestEveryPartitionOfALargeFileIsFound(t *testing.T) {
	store := sstable.NewStore(vfs.OS(), t.TempDir(), sstable.StoreOptions{CacheSize: 1 << 20})
	defer store.Close()
	keys := make([]row.Key, 20_000)
	for i := range keys {
		keys[i].Bytes = fmt.Appendf(nil, "key %d", i)
		keys[i].Token = schema.Token(keys[i].Bytes)
	}
	slices.SortFunc(keys, row.Key.Compare)
	w, err := store.NewWriter(sstable.WriterOptions{ID: 1, Table: goldenTable(t), BloomChance: 0.01, Now: goldenNow})
	check(t, err)
	for _, key := range keys {
		w.StartPartition(key)
		w.AddRow(&row.Row{Key: []byte{1}, Cells: []row.Cell{{Stamp: row.Base{}.Live(), Column: 4, Value: bytes.Repeat(key.Bytes, 5)}}})
	}
	lagging := w.Size()
	stats, size, err := w.Finish()
	check(t, errors.Join(err, store.Verify(t.Context(), 1, size, stats)))
	if lagging < size*7/8 {
		t.Errorf("Size said %d of a file of %d bytes", lagging, size)
	}
	contents, err := store.Open(1).Contents()
	check(t, err)
	var it sstable.Iterator
	defer it.Release()
	for _, key := range keys {
		it.Reset(t.Context(), contents, sstable.Caching{Chunks: true, Index: true})
		contents.Expect(key)
		it.Aim(key)
		it.Seek(row.Everything)
		if r := it.Next(); r == nil || !bytes.Equal(r.Cells[0].Value, bytes.Repeat(key.Bytes, 5)) {
			t.Fatalf("%s reads as %v; error %v", key.Bytes, r, it.Err())
		}
	}
}
