package sstable

import (
	"errors"
	"slices"
	stdstrings "strings"
	"testing"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// A writer that goes wrong leaves every checksum valid.
func TestVerifyFindsTheMistakesOfAWriter(t *testing.T) {
	keys := []row.Key{{Bytes: []byte("a")}, {Bytes: []byte("b")}, {Bytes: []byte("c")}}
	for i := range keys {
		keys[i].Token = schema.Token(keys[i].Bytes)
	}
	slices.SortFunc(keys, row.Key.Compare)
	base := row.Base{Timestamp: 1}
	add := func(w *Writer, key string) { w.AddRow(&row.Row{Key: []byte(key), Marker: base.Live()}) }
	table := &schema.Table{
		Columns: []schema.Column{
			{ID: 1, Name: "p", Type: schema.Type{Kind: schema.Text}},
			{ID: 2, Name: "c", Type: schema.Type{Kind: schema.Text}, Role: schema.Clustering},
		},
		Options: schema.DefaultOptions(),
	}
	for name, test := range map[string]struct {
		mistake func(*Writer)
		want    string
	}{
		"none":       {func(w *Writer) { w.cutChunk(true); w.unstarted = true; add(w, "z") }, ""},
		"row order":  {func(w *Writer) { add(w, "a") }, "out of order"},
		"row twice":  {func(w *Writer) { add(w, "m") }, "out of order"},
		"late head":  {func(w *Writer) { w.AddHead(&row.Row{Deletion: base.Tombstone()}) }, "out of order"},
		"partitions": {func(w *Writer) { w.StartPartition(keys[0]); add(w, "a") }, "out of order"},
		"open range": {func(w *Writer) { w.AddRow(&row.Row{Key: []byte("z"), After: base.Tombstone()}) }, "does not end"},
		"range end":  {func(w *Writer) { w.AddRow(&row.Row{Key: []byte("z"), Before: base.Tombstone()}) }, "range deletion"},
		"flags":      {func(w *Writer) { w.cutChunk(false); w.unstarted = true; add(w, "z") }, "spans two chunks"},
		"filter":     {func(w *Writer) { w.tokens.pages[0][0]++ }, "bloom filter"},
		"statistics": {func(w *Writer) { w.tally.Tombstones++ }, "statistics"},
		"bounds":     {func(w *Writer) { w.tally.minKey = []byte("n") }, "statistics"},
		"gap":        {func(w *Writer) { w.out = append(w.out, 0) }, "gap"},
		"row filter": {func(w *Writer) { w.cutChunk(false); w.index.hashes[0]++; w.StartPartition(keys[2]); add(w, "a") }, "row filter lacks"},
		"filtered range": {func(w *Writer) {
			w.AddRow(&row.Row{Key: []byte("y"), After: base.Tombstone()})
			w.AddRow(&row.Row{Key: []byte("z"), Before: base.Tombstone()})
			w.chunk.hasRanges = false
		}, "hides a range deletion"},
		"index": {func(w *Writer) {
			w.cutChunk(false)
			w.index.page[len(w.index.page)-1]++
			w.StartPartition(keys[2])
			add(w, "a")
		}, "the index"},
	} {
		t.Run(name, func(t *testing.T) {
			store := NewStore(vfs.NewMem(), ".", StoreOptions{})
			defer store.Close()
			w, err := store.NewWriter(WriterOptions{ID: 1, Table: table, BloomChance: 0.001})
			if err != nil {
				t.Fatal(err)
			}
			w.StartPartition(keys[1])
			add(w, "m")
			test.mistake(w)
			stats, size, err := w.Finish()
			if err != nil {
				t.Fatal(err)
			}
			err = store.Verify(t.Context(), 1, size, stats)
			if test.want == "" && err == nil {
				stats.Rows++
				test.want, err = "manifest", store.Verify(t.Context(), 1, size, stats)
			} else if test.want == "" {
				t.Fatal(err)
			}
			if !errors.Is(err, fault.ErrCorrupt) || !stdstrings.Contains(err.Error(), test.want) {
				t.Fatalf("got %v, want %q", err, test.want)
			}
		})
	}
}
