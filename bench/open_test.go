package bench_test

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/bench/internal/workload"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

var marker = []byte("<in every row>")

// watchedFS counts the bytes read, and the reads that return a row's marker.
type watchedFS struct {
	vfs.FS
	bytes, markers atomic.Int64
}

type watchedFile struct {
	vfs.File
	fs *watchedFS
}

func (w *watchedFS) Open(name string) (vfs.File, error) {
	f, err := w.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return watchedFile{f, w}, nil
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if f.fs.bytes.Add(int64(n)); bytes.Contains(p[:n], marker) {
		f.fs.markers.Add(1)
	}
	return n, err
}

// BenchmarkOpen closes and opens a database, and requires that this reads no chunk.
func BenchmarkOpen(b *testing.B) {
	s, disk := newStore(b), &watchedFS{FS: vfs.OS()}
	t := s.table("t", uncompacted, ebb.Configure(func(o *schema.Options) { o.Compression.Class = "" }))
	for i := range int64(workload.Rows() / 4) {
		s.batch.Insert(t, partition.Is(i/100), position.Is(i), number.Is(i/100^i), payload.Is(marker))
		s.commit()
	}
	for b.Loop() {
		s.check(s.Close())
		s.open(ebb.WithFS(disk))
	}
	t = s.table("t")
	b.ReportMetric(100*float64(disk.bytes.Load())/float64(b.N)/float64(t.Metrics().Bytes), "%-read")
	byOpen := disk.markers.Load()
	if s.expect(t, 0, 0, true); byOpen > 0 || disk.markers.Load() == 0 {
		b.Fatalf("opening read %d chunks, and a query %d", byOpen, disk.markers.Load()-byOpen)
	}
}
