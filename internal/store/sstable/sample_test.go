package sstable

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

const sampleCache = 1 << 20

var samplePartition = row.Key{Token: schema.Token([]byte("p")), Bytes: []byte("p")}

// sample is a file of one partition, whose reads are counted.
type sample struct {
	*Contents
	t     *testing.T
	reads *atomic.Int64
}

type countingFS struct {
	vfs.FS
	reads *atomic.Int64
}

func (fs countingFS) Open(path string) (vfs.File, error) {
	f, err := fs.FS.Open(path)
	return countingFile{f, fs.reads}, err
}

type countingFile struct {
	vfs.File
	reads *atomic.Int64
}

func (f countingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.reads.Add(1)
	return f.File.ReadAt(p, offset)
}

// writeSample writes rows with values of the given sizes, which compress to half, and verifies the file.
func writeSample(t *testing.T, class string, rows int, size func(i int) int, inBlocks bool) sample {
	s := sample{t: t, reads: new(atomic.Int64)}
	store := NewStore(countingFS{vfs.NewMem(), s.reads}, ".", StoreOptions{CacheSize: sampleCache})
	t.Cleanup(store.Close)
	table := &schema.Table{Options: schema.DefaultOptions(), Columns: []schema.Column{
		{ID: 3, Name: "p", Type: schema.Type{Kind: schema.Blob}},
		{ID: 2, Name: "c", Type: schema.Type{Kind: schema.Blob}, Role: schema.Clustering},
	}}
	table.Options.Compression.Class = class
	w, err := store.NewWriter(WriterOptions{ID: 2, Table: table, BloomChance: 0.01})
	s.must(err)
	w.StartPartition(samplePartition)
	noise := rand.NewChaCha8([32]byte{})
	for first := 0; first < rows; first += row.MaxBlock {
		n := min(rows-first, row.MaxBlock)
		b := row.Block{Len: n, Timestamps: make([]int64, n), Nows: make([]int64, n), Columns: []row.Vector{{Column: 1}}}
		for i := first; i < first+n; i++ {
			value := make([]byte, size(i))
			_, _ = noise.Read(value[:len(value)/2])
			b.Keys.Bytes = append(b.Keys.Bytes, binary.BigEndian.AppendUint64([]byte("a rather long key"), uint64(i)))
			b.Columns[0].Bytes = append(b.Columns[0].Bytes, value)
		}
		if inBlocks {
			w.AddBlock(&b)
			continue
		}
		for i := range n {
			w.AddRow(new(row.BlockRow).Load(&b, i))
		}
	}
	stats, fileSize, err := w.Finish()
	s.must(err)
	s.must(store.Verify(t.Context(), 2, fileSize, stats))
	s.Contents, err = store.Open(2).Contents()
	s.must(err)
	return s
}

func (s sample) must(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}

func (s sample) eachChunk(visit func(at extent, c *chunk)) {
	for n := range s.pages {
		page, err := s.page(n, false)
		s.must(err)
		for _, e := range page.entries() {
			c, err := s.readChunk(e.extent, new(window))
			s.must(err)
			visit(e.extent, c)
		}
	}
}

// scan returns how many rows the file has.
func (s sample) scan(reverse bool, caching Caching) (rows int) {
	var it Iterator
	defer it.Release()
	it.Reset(s.t.Context(), s.Contents, caching)
	it.Aim(samplePartition)
	it.Seek(row.Slice{End: row.Everything.End, Reverse: reverse})
	for it.Next() != nil {
		rows++
	}
	s.must(it.Err())
	return rows
}
