package sstable

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
)

type countingCodec struct {
	compression.Codec
	chunks atomic.Int64
}

func (c *countingCodec) Compress(dst, src []byte) ([]byte, error) {
	c.chunks.Add(1)
	return c.Codec.Compress(dst, src)
}

// rewrite copies the file through change. It returns the new rows, and how many chunks were compressed.
func (s sample) rewrite(id uint64, class string, change func(i int, r *row.Row)) (rows []string, compressed int64) {
	table, err := s.Table()
	s.must(err)
	table.Options.Compression.Class = class
	var it Iterator
	defer it.Release()
	store := s.reader.store
	w, err := store.NewWriter(WriterOptions{ID: id, Table: table, Now: int64(id), Inputs: []*Iterator{new(Iterator), &it}})
	s.must(err)
	codec := &countingCodec{Codec: w.codec}
	w.codec = codec
	w.StartPartition(samplePartition)
	each := func(file *Contents, visit func(i int, r *row.Row)) {
		it.Reset(s.t.Context(), file, Caching{})
		it.Aim(samplePartition)
		it.Seek(row.Everything)
		for i, r := 0, it.Next(); r != nil; i, r = i+1, it.Next() {
			visit(i, r)
		}
		s.must(it.Err())
	}
	each(s.Contents, func(i int, r *row.Row) {
		change(i, r)
		w.AddRow(r)
	})
	_, _, err = w.Finish()
	s.must(err)
	written, err := store.Open(id).Contents()
	s.must(err)
	each(written, func(_ int, r *row.Row) { rows = append(rows, fmt.Sprint(*r)) })
	return rows, codec.chunks.Load()
}

func TestMergeCompressesOnlyTheLargeRowsThatChange(t *testing.T) {
	const rows = 30
	f := writeSample(t, "LZ4Compressor", rows, func(int) int { return 20 << 10 }, false)
	change := func(i int, r *row.Row) {
		switch i {
		case 7:
			r.Cells[0].Value = bytes.ToUpper(r.Cells[0].Value)
		case 11:
			r.Cells[0].Timestamp++
		}
	}
	got, compressed := f.rewrite(10, "LZ4Compressor", change)
	if compressed != 2 {
		t.Errorf("%d chunks were compressed, for two rows that changed", compressed)
	}
	recoded, compressed := f.rewrite(12, "SnappyCompressor", change)
	if compressed != rows {
		t.Errorf("another codec compressed %d chunks of %d", compressed, rows)
	}
	f.reader.store.off = shortcut.CopyLarge
	want, compressed := f.rewrite(14, "LZ4Compressor", change)
	if compressed != rows || fmt.Sprint(got) != fmt.Sprint(want) || fmt.Sprint(recoded) != fmt.Sprint(want) {
		t.Errorf("the rows differ from those of a merge that compressed %d chunks", compressed)
	}
}

func TestCodecInPlaceOfABuiltInOneSeesEveryChunkOfAMerge(t *testing.T) {
	const rows = 10
	f := writeSample(t, "LZ4Compressor", rows, func(int) int { return 100 << 10 }, false)
	f.reader.store.codecs = map[string]compression.Factory{
		"org.apache.cassandra.io.compress.LZ4Compressor": func(options map[string]string) (compression.Codec, error) {
			return compression.New("LZ4Compressor", options, nil)
		},
	}
	if _, compressed := f.rewrite(10, "LZ4Compressor", func(int, *row.Row) {}); compressed != rows {
		t.Errorf("it compressed %d chunks of %d", compressed, rows)
	}
}
