//go:build rocksdb

package peers

/*
#cgo LDFLAGS: -lrocksdb
#include <stdlib.h>
#include <rocksdb/c.h>
*/
import "C"

import (
	"errors"
	"time"
	"unsafe"

	"github.com/ebbdb/ebb/bench/internal/workload"
)

// RocksDB runs through cgo, which costs it a few crossings for each operation, so its figures are for orientation.
func init() {
	All = append(All, workload.Engine{Name: "rocksdb", BlockSize: 4 << 10, Open: openRocksDB})
}

type rocksDB struct {
	db    *C.rocksdb_t
	read  *C.rocksdb_readoptions_t
	write *C.rocksdb_writeoptions_t
	shape workload.Shape
}

func openRocksDB(config workload.Config) (workload.DB, error) {
	cache := C.rocksdb_cache_create_lru(C.size_t(config.CacheSize))
	defer C.rocksdb_cache_destroy(cache)
	table := C.rocksdb_block_based_options_create()
	defer C.rocksdb_block_based_options_destroy(table)
	C.rocksdb_block_based_options_set_block_cache(table, cache)
	C.rocksdb_block_based_options_set_block_size(table, C.size_t(config.BlockSize))
	C.rocksdb_block_based_options_set_filter_policy(table, C.rocksdb_filterpolicy_create_bloom_full(10))

	opts := C.rocksdb_options_create()
	defer C.rocksdb_options_destroy(opts)
	C.rocksdb_options_set_block_based_table_factory(opts, table)
	C.rocksdb_options_set_create_if_missing(opts, 1)
	C.rocksdb_options_set_write_buffer_size(opts, workload.MemtableSize)
	C.rocksdb_options_set_compression(opts, C.rocksdb_lz4_compression)
	C.rocksdb_options_set_level_compaction_dynamic_level_bytes(opts, 1)
	C.rocksdb_options_set_max_background_jobs(opts, 3)

	dir := C.CString(config.Dir)
	defer C.free(unsafe.Pointer(dir))
	var message *C.char
	r := &rocksDB{db: C.rocksdb_open(opts, dir, &message), shape: config.Shape}
	if err := rocksError(message); err != nil {
		return nil, err
	}
	r.read = C.rocksdb_readoptions_create()
	r.write = C.rocksdb_writeoptions_create()
	if config.Durable {
		C.rocksdb_writeoptions_set_sync(r.write, 1)
	}
	return r, nil
}

// rocksError frees the message that a failed call left.
func rocksError(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.rocksdb_free(unsafe.Pointer(message))
	return errors.New(C.GoString(message))
}

func (r *rocksDB) Settle() error {
	opts := C.rocksdb_flushoptions_create()
	defer C.rocksdb_flushoptions_destroy(opts)
	var message *C.char
	C.rocksdb_flush(r.db, opts, &message)
	if err := rocksError(message); err != nil {
		return err
	}
	for r.property("compaction-pending")+r.property("num-running-compactions") > 0 {
		if r.property("background-errors") > 0 {
			return errors.New("a compaction of RocksDB failed")
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

func (r *rocksDB) property(name string) int64 {
	full := C.CString("rocksdb." + name)
	defer C.free(unsafe.Pointer(full))
	var value C.uint64_t
	C.rocksdb_property_int(r.db, full, &value)
	return int64(value)
}

func (r *rocksDB) Stats() workload.Stats {
	return workload.Stats{TableBytes: r.property("live-sst-files-size"), Compactions: workload.Uncounted}
}

func (r *rocksDB) Close() error {
	C.rocksdb_close(r.db)
	C.rocksdb_readoptions_destroy(r.read)
	C.rocksdb_writeoptions_destroy(r.write)
	return nil
}
