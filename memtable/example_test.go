package memtable_test

import (
	"context"
	"fmt"

	"github.com/ebbdb/ebb/memtable"
	"github.com/ebbdb/ebb/sstable"
	"github.com/ebbdb/ebb/vfs"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	m := memtable.New()
	defer m.Close()
	check(m.Put([]byte("spring"), []byte("high")))
	check(m.Put([]byte("neap"), []byte("low")))
	check(m.Put([]byte("ebb"), []byte("falling")))
	check(m.Delete([]byte("spring")))

	for e, err := range m.Scan(memtable.Range{Start: []byte("f")}) {
		check(err)
		fmt.Printf("%s %q deleted=%v\n", e.Key, e.Value, e.Deleted)
	}
	// Output:
	// neap "low" deleted=false
	// spring "" deleted=true
}

func Example_flush() {
	m := memtable.New()
	defer m.Close()
	check(m.Put([]byte("neap"), []byte("low")))
	check(m.Delete([]byte("spring")))

	opts := &sstable.Options{FS: vfs.NewMem()}
	w, err := sstable.Create("tides.sst", opts)
	check(err)
	defer w.Close()
	for e, err := range m.Scan(memtable.Range{}) {
		check(err)
		check(w.Add(sstable.Entry{Key: e.Key, Value: e.Value, Timestamp: e.Timestamp, Deleted: e.Deleted}))
	}
	check(w.Finish())

	r, err := sstable.Open(context.Background(), "tides.sst", opts)
	check(err)
	defer r.Close()
	fmt.Println(r.Stats().Entries, "entries,", r.Stats().Deletions, "deleted")
	// Output: 2 entries, 1 deleted
}
