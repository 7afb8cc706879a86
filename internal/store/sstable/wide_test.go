package sstable_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

const splitID = 8

var splitKey = row.Key{Token: schema.Token([]byte("p")), Bytes: []byte("p")}

// splitRows returns a head and rows, of which the head and the rows 5 and 6 have several pieces.
// Row 5 starts as plainly as those before it, and row 6 lies in a range deletion.
func splitRows() []row.Row {
	stamp := row.Base{Timestamp: 9}.Live()
	deletion := row.Base{Timestamp: 1, Now: goldenNow}.Tombstone()
	rows := make([]row.Row, 9)
	for i := range rows {
		r := &rows[i]
		r.Cells = []row.Cell{{Stamp: stamp, Column: 3, Value: []byte("x")}, {Stamp: stamp, Column: 4, Value: []byte("y")}}
		if i > 0 {
			r.Key, r.Marker = []byte{byte(i)}, stamp
		}
		for path := 0; path < 5 && (i == 0 || i == 5 || i == 6); path++ {
			r.Cells = append(r.Cells, row.Cell{Stamp: stamp, Column: 5, Path: []byte{byte(path)}, Value: fmt.Appendf(nil, "v%d.%d", i, path)})
		}
	}
	rows[6].After, rows[7].Before = deletion, deletion
	return rows
}

func writeSplit(t *testing.T, dir string) (*sstable.Store, sstable.Stats, int64) {
	store := sstable.NewStore(vfs.OS(), dir, sstable.StoreOptions{})
	t.Cleanup(store.Close)
	w, err := store.NewWriter(sstable.WriterOptions{ID: splitID, Table: goldenTable(t), Now: goldenNow})
	check(t, err)
	w.StartPartition(splitKey)
	for i, r := range splitRows() {
		for piece, err := range r.Pieces(row.Limits{PieceCells: 2, PieceBytes: 100}) {
			check(t, err)
			if i == 0 {
				w.AddHead(piece)
			} else {
				w.AddRow(piece)
			}
		}
	}
	stats, size, err := w.Finish()
	check(t, err)
	return store, stats, size
}

func textOf(r *row.Row) (string, error) {
	text := fmt.Sprintf("%x %v %v %v", r.Key, r.Marker, r.Before, r.After)
	err := r.EachCell(func(c *row.Cell) { text += fmt.Sprint(*c) })
	return text, err
}

func TestFileWithSplitRowsIsTheGoldenOneOfVersion2(t *testing.T) {
	store, stats, size := writeSplit(t, t.TempDir())
	check(t, store.Verify(t.Context(), splitID, size, stats))
	if stats.Rows != 8 || stats.Heads != 1 {
		t.Errorf("pieces were counted as rows: %+v", stats)
	}
	got, err := os.ReadFile(store.Path(splitID))
	check(t, err)
	const golden = "testdata/00000008.sst"
	if *rewrite {
		check(t, os.WriteFile(golden, got, 0o666))
	}
	want, err := os.ReadFile(golden)
	check(t, err)
	if !bytes.Equal(got, want) || binary.LittleEndian.Uint32(got[len(got)-12:]) != 2 {
		t.Error("the file differs from", golden)
	}
}

func TestSplitRowIsOneRowFromAnyStartInBothDirections(t *testing.T) {
	for _, off := range []shortcut.Set{0, shortcut.WholeRows} {
		store := sstable.NewStore(vfs.OS(), "testdata", sstable.StoreOptions{Off: off})
		defer store.Close()
		contents, err := store.Open(splitID).Contents()
		check(t, err)
		for from := 1; from <= 9; from++ {
			checkSplitRead(t, contents, row.Slice{Start: []byte{byte(from)}, End: row.Everything.End}, splitRows()[from:])
			before := splitRows()[1:from]
			slices.Reverse(before)
			checkSplitRead(t, contents, row.Slice{End: []byte{byte(from)}, Reverse: true}, before)
		}
	}
}

func checkSplitRead(t *testing.T, contents *sstable.Contents, slice row.Slice, want []row.Row) {
	t.Helper()
	var it sstable.Iterator
	it.Reset(t.Context(), contents, sstable.Caching{})
	defer it.Release()
	it.SeekPartition(splitKey)
	head := it.NextPartition().Head
	it.Seek(slice)
	same := func(got, want *row.Row) {
		t.Helper()
		gotText, err := textOf(got)
		check(t, err)
		if wantText, _ := textOf(want); gotText != wantText {
			t.Fatalf("%+v:\ngot  %s\nwant %s", slice, gotText, wantText)
		}
	}
	for len(want) > 0 {
		if b := it.NextBlock(&row.Span{Slice: slice, Max: row.MaxBlock}); b != nil {
			for i := range b.Len {
				same(new(row.BlockRow).Load(b, i), &want[i])
			}
			want = want[b.Len:]
			continue
		}
		same(it.Next(), &want[0])
		want = want[1:]
	}
	same(head, &splitRows()[0])
	if it.Next() != nil || it.NextPartition() != nil || it.Err() != nil {
		t.Fatalf("%+v does not end: %v", slice, it.Err())
	}
}

func TestDamagedPieceFailsItsRowAndCostsASalvageOnlyItself(t *testing.T) {
	for _, lost := range []string{"v0.2", "v5.0", "v5.2", "v6.2"} {
		store, _, _ := writeSplit(t, t.TempDir())
		data, err := os.ReadFile(store.Path(splitID))
		check(t, err)
		data[bytes.Index(data, []byte(lost))]++
		check(t, os.WriteFile(store.Path(splitID), data, 0o666))

		contents, err := store.Open(splitID).Contents()
		check(t, err)
		var it sstable.Iterator
		it.Reset(t.Context(), contents, sstable.Caching{})
		it.Aim(splitKey)
		r := it.Head()
		if lost[1] != '0' {
			it.Seek(row.Slice{Start: []byte{lost[1] - '0'}})
			r = it.Next()
		}
		if _, err := textOf(r); !errors.Is(err, fault.ErrCorrupt) {
			t.Errorf("a read without %s gives %v", lost, err)
		}
		it.Release()

		damaged, err := store.OpenDamaged(t.Context(), store.Path(splitID), nil)
		check(t, err)
		w, err := store.NewWriter(sstable.WriterOptions{ID: 1, Table: goldenTable(t)})
		check(t, err)
		w.StartPartition(splitKey)
		gaps := 0
		check(t, damaged.Walk(t.Context(), func(e sstable.Entry) error {
			if e.IsHead {
				w.AddHead(e.Row)
			} else {
				w.AddRow(e.Row)
			}
			return nil
		}, func(sstable.Gap) error { gaps++; return nil }))
		damaged.Close()
		stats, size, err := w.Finish()
		check(t, err)
		check(t, store.Verify(t.Context(), 1, size, stats))
		if gaps != 1 || stats.Rows < 8 {
			t.Errorf("without %s there are %d gaps and %d rows", lost, gaps, stats.Rows)
		}
	}
}

func TestPassingTheHiddenCellsOfASplitRowStopsWithTheContext(t *testing.T) {
	store, _, _ := writeSplit(t, t.TempDir())
	contents, err := store.Open(splitID).Contents()
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var it sstable.Iterator
	it.Reset(ctx, contents, sstable.Caching{})
	defer it.Release()
	it.Aim(splitKey)
	it.Seek(row.Slice{Start: []byte{5}, End: row.Everything.End})
	r := it.Next()
	r.Cover(row.Base{Timestamp: 10, Now: goldenNow}.Tombstone())

	cancel()
	err = r.EachCell(func(c *row.Cell) { t.Errorf("the deleted row has %v", c) })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the row ends with %v", err)
	}
}

func liveHeapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCrowdedIteratorsHoldNoLargeValueWhileTheyWait(t *testing.T) {
	const size = 5 << 20
	cells := func(n int) []row.Cell {
		return []row.Cell{{Stamp: row.Base{Timestamp: 9}.Live(), Column: 3, Value: make([]byte, n)}}
	}
	addRows := func(w *sstable.Writer, sizes ...int) {
		for i, n := range sizes {
			w.AddRow(&row.Row{Key: []byte{byte(i)}, Cells: cells(n)})
		}
	}
	for name, fill := range map[string]func(*sstable.Writer){
		"a large row":           func(w *sstable.Writer) { addRows(w, size) },
		"a small row before it": func(w *sstable.Writer) { addRows(w, 1, size) },
		"a large static value": func(w *sstable.Writer) {
			w.AddHead(&row.Row{Cells: cells(size)})
			addRows(w, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := sstable.NewStore(vfs.OS(), t.TempDir(), sstable.StoreOptions{})
			defer store.Close()
			w, err := store.NewWriter(sstable.WriterOptions{ID: 1, Table: goldenTable(t)})
			check(t, err)
			w.StartPartition(splitKey)
			fill(w)
			_, _, err = w.Finish()
			check(t, err)
			contents, err := store.Open(1).Contents()
			check(t, err)

			before := liveHeapBytes()
			var scanning, reading, aimed sstable.Iterator
			for _, it := range []*sstable.Iterator{&scanning, &reading, &aimed} {
				it.Reset(t.Context(), contents, sstable.Caching{Crowded: true})
				defer it.Release()
			}
			scanning.SeekPartition(splitKey)
			head := scanning.NextPartition().Head
			aimed.Aim(splitKey)
			aimed.Head()
			reading.Aim(splitKey)
			reading.Seek(row.Everything)
			r := reading.Next()
			if held := liveHeapBytes() - before; held > size/2 {
				t.Errorf("the iterators hold %d bytes", held)
			}

			read := 0
			count := func(c *row.Cell) { read += len(c.Value) }
			if head != nil {
				check(t, head.EachCell(count))
			}
			for ; r != nil; r = reading.Next() {
				check(t, r.EachCell(count))
			}
			if read < size {
				t.Errorf("the values have %d bytes", read)
			}
		})
	}
}
