package workload

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/compression"
)

func TestRandomTextsAreJSONThatLZ4Halves(t *testing.T) {
	data := newDataset(Random, 1000)
	row := &data.newRows(1)[0]
	var block []byte
	for i := range 40 {
		data.fill(row, i)
		if len(row.Text) != textSize || len(row.Partition) != KeySize || !json.Valid(row.Text) {
			t.Fatalf("row %d is %s: %s", i, row.Partition, row.Text)
		}
		block = append(block, row.Text...)
	}
	lz4, _ := compression.New("LZ4Compressor", nil, nil)
	packed, _ := lz4.Compress(nil, block)
	if ratio := float64(len(block)) / float64(len(packed)); ratio < 1.8 || ratio > 2.2 {
		t.Fatalf("LZ4 shrinks the texts %.2f times", ratio)
	}
}

func TestChecksNoticeEveryColumn(t *testing.T) {
	for shape, changes := range map[Shape][]func(*Row){
		Series: {func(r *Row) { r.Temperature += 0.01 }, func(r *Row) { r.Humidity = 0 }, func(r *Row) { r.Count++ }},
		Random: {func(r *Row) { r.Text[idAt]++ }, func(r *Row) { r.Text[textSize-1]++ }, func(r *Row) { r.Text = nil }},
	} {
		data := newDataset(shape, 1000)
		for i, change := range append(changes, func(r *Row) { r.Time++ }, func(r *Row) { r.Partition[15]++ }) {
			rows := data.newRows(2)
			data.fill(&rows[0], 7)
			data.fill(&rows[1], 7)
			same := sameRow(&rows[0], &rows[1])
			if change(&rows[0]); !same || sameRow(&rows[0], &rows[1]) {
				t.Errorf("shape %d: change %d is not told from none", shape, i)
			}
		}
	}
}

func TestZipfianShares(t *testing.T) {
	indexes := zipfian(100_000, 100_000)
	top := slices.IndexFunc(indexes, func(i int32) bool { return i != indexes[0] })
	if len(indexes) < 99_999 || top < 7500 || top > 8200 { // 1/ζ is 7.8%
		t.Fatalf("the most popular row has %d of %d", top, len(indexes))
	}
}
