package sstable_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ebbdb/ebb/sstable"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "sstable-")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "tides.sst")

	w, err := sstable.Create(path, &sstable.Options{Codec: "ZstdCompressor"})
	check(err)
	defer w.Close()
	check(w.Add(sstable.Entry{Key: []byte("ebb"), Value: []byte("falling")}))
	check(w.Add(sstable.Entry{Key: []byte("flood"), Value: []byte("rising")}))
	check(w.Add(sstable.Entry{Key: []byte("slack"), Deleted: true}))
	check(w.Finish())

	r, err := sstable.Open(ctx, path, nil)
	check(err)
	defer r.Close()
	e, found, err := r.Get([]byte("ebb"))
	check(err)
	fmt.Printf("%s %v\n", e.Value, found)
	for e, err := range r.Scan(ctx, sstable.Range{Start: []byte("f")}) {
		check(err)
		fmt.Printf("%s %q deleted=%v\n", e.Key, e.Value, e.Deleted)
	}
	// Output:
	// falling true
	// flood "rising" deleted=false
	// slack "" deleted=true
}
