package sstable

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// strictFS fails to close a file that has writes which it has not synced itself.
type strictFS struct{ *vfs.Mem }

type strictFile struct {
	vfs.File
	dirty bool
}

func (s strictFS) Create(name string) (vfs.File, error) {
	f, err := s.Mem.Create(name)
	return &strictFile{File: f}, err
}

func (s strictFS) OpenReadWrite(name string) (vfs.File, error) {
	f, err := s.Mem.OpenReadWrite(name)
	return &strictFile{File: f}, err
}

func (f *strictFile) WriteAt(p []byte, offset int64) (int, error) {
	f.dirty = true
	return f.File.WriteAt(p, offset)
}

func (f *strictFile) Sync() error {
	f.dirty = false
	return f.File.Sync()
}

func (f *strictFile) Close() error {
	if f.dirty {
		return errors.Join(errors.New("closed with unsynced writes"), f.File.Close())
	}
	return f.File.Close()
}

func TestEachWriteIsSyncedThroughItsOwnDescriptorWithinTheBudget(t *testing.T) {
	const budget = 4
	mem := vfs.NewMem()
	store := NewStore(strictFS{mem}, ".", StoreOptions{OpenFiles: budget})
	defer store.Close()
	writers := make([]*Writer, 2*budget)
	for i := range writers {
		var err error
		if writers[i], err = store.NewWriter(WriterOptions{ID: uint64(i + 1), Table: &schema.Table{}}); err != nil {
			t.Fatal(err)
		}
		writers[i].StartPartition(row.Key{Bytes: []byte("p")})
	}
	value := make([]byte, writeSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	for key := range byte(4) {
		for _, w := range writers {
			w.AddRow(&row.Row{Key: []byte{key}, Cells: []row.Cell{{Stamp: row.Base{}.Live(), Column: 1, Value: value}}})
		}
	}
	if open := mem.OpenFiles(); open != budget/2 {
		t.Errorf("%d files are kept open", open)
	}
	writers[0].Abandon()
	for _, w := range writers[1:] {
		if _, _, err := w.Finish(); err != nil {
			t.Error(err)
		}
	}
	if open := mem.OpenFiles(); open != 0 {
		t.Errorf("%d files are left open", open)
	}
}

type panickingCodec struct{ compression.Codec }

func (panickingCodec) Compress(_, _ []byte) ([]byte, error) { panic("boom") }

func TestPanicWhilePackingFailsTheFile(t *testing.T) {
	w, add := startShrunk(t, 1000)
	for i := range 300 {
		if i == 200 { // by now chunks are packed on another goroutine
			w.codec = panickingCodec{}
		}
		add(1 << 10)
	}
	if _, _, err := w.Finish(); err == nil {
		t.Error("the file was finished")
	}
}
