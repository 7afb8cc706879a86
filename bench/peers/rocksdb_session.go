//go:build rocksdb

package peers

/*
#include <stdbool.h>
#include <rocksdb/c.h>

typedef struct {
	const char *key, *value; // key is null past the end
	size_t key_size, value_size;
} pair;

static pair current(rocksdb_iterator_t *it) {
	pair p = {0};
	if (rocksdb_iter_valid(it)) {
		p.key = rocksdb_iter_key(it, &p.key_size);
		p.value = rocksdb_iter_value(it, &p.value_size);
	}
	return p;
}

// start and step cross from Go once for each pair, and not four times.
static pair start(rocksdb_iterator_t *it, const char *key, size_t size, bool reverse) {
	(reverse ? rocksdb_iter_seek_for_prev : rocksdb_iter_seek)(it, key, size);
	return current(it);
}

static pair step(rocksdb_iterator_t *it, bool reverse) {
	(reverse ? rocksdb_iter_prev : rocksdb_iter_next)(it);
	return current(it);
}
*/
import "C"

import (
	"bytes"
	"math"
	"runtime"
	"unsafe"

	"github.com/ebbdb/ebb/bench/internal/workload"
)

func cData(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

func cSize(b []byte) C.size_t { return C.size_t(len(b)) }

func borrow(data *C.char, size C.size_t) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(data)), size)
}

func (r *rocksDB) NewKVSession() workload.KVSession { return r.newKVSession() }

func (r *rocksDB) newKVSession() *rocksKVSession {
	s := &rocksKVSession{rocksDB: r, batch: C.rocksdb_writebatch_create(), out: new(rocksOutputs)}
	runtime.AddCleanup(s, func(b *C.rocksdb_writebatch_t) { C.rocksdb_writebatch_destroy(b) }, s.batch)
	return s
}

type rocksKVSession struct {
	*rocksDB
	batch *C.rocksdb_writebatch_t
	out   *rocksOutputs
}

// rocksOutputs is where calls leave results. Local variables would escape to the heap each time.
type rocksOutputs struct {
	message *C.char
	size    C.size_t
}

func (s *rocksKVSession) takeError() error {
	err := rocksError(s.out.message)
	s.out.message = nil
	return err
}

func (s *rocksKVSession) add(key, value []byte) {
	C.rocksdb_writebatch_put(s.batch, cData(key), cSize(key), cData(value), cSize(value))
}

func (s *rocksKVSession) commit() error {
	C.rocksdb_write(s.db, s.write, s.batch, &s.out.message)
	C.rocksdb_writebatch_clear(s.batch)
	return s.takeError()
}

func (s *rocksKVSession) Put(pairs []workload.Pair) error {
	for _, p := range pairs {
		s.add(p.Key, p.Value)
	}
	return s.commit()
}

func (s *rocksKVSession) Delete(key []byte) error {
	C.rocksdb_delete(s.db, s.write, cData(key), cSize(key), &s.out.message)
	return s.takeError()
}

func (s *rocksKVSession) Get(key []byte, visit func(value []byte)) error {
	pinned := C.rocksdb_get_pinned(s.db, s.read, cData(key), cSize(key), &s.out.message)
	if pinned != nil {
		value := C.rocksdb_pinnableslice_value(pinned, &s.out.size)
		visit(borrow(value, s.out.size))
		C.rocksdb_pinnableslice_destroy(pinned)
	}
	return s.takeError()
}

func (s *rocksKVSession) Contains(key []byte) (found bool, err error) {
	err = s.Get(key, func([]byte) { found = true })
	return found, err
}

func (s *rocksKVSession) Seek(from []byte, limit int, visit func(key, value []byte)) error {
	return s.iterate(from, false, limit, visit)
}

func (s *rocksKVSession) Scan(visit func(key, value []byte)) error {
	return s.Seek(nil, math.MaxInt, visit)
}

func (s *rocksKVSession) iterate(from []byte, reverse C.bool, limit int, visit func(key, value []byte)) error {
	it := C.rocksdb_create_iterator(s.db, s.read)
	defer C.rocksdb_iter_destroy(it)
	for p := C.start(it, cData(from), cSize(from), reverse); p.key != nil; p = C.step(it, reverse) {
		visit(borrow(p.key, p.key_size), borrow(p.value, p.value_size))
		limit--
		if limit == 0 {
			break
		}
	}
	C.rocksdb_iter_get_error(it, &s.out.message)
	return s.takeError()
}

func (r *rocksDB) NewSession() workload.Session {
	return &rocksSession{kv: r.newKVSession(), codec: codec{shape: r.shape}}
}

type rocksSession struct {
	codec
	kv         *rocksKVSession
	key, value []byte
}

func (s *rocksSession) Write(rows []workload.Row) error {
	for i := range rows {
		r := &rows[i]
		s.key = appendKey(s.key[:0], r.Partition, r.Time)
		s.value = s.appendValue(s.value[:0], r)
		s.kv.add(s.key, s.value)
	}
	return s.kv.commit()
}

func (s *rocksSession) Get(partition []byte, time int64, visit func(*workload.Row)) error {
	s.key = appendKey(s.key[:0], partition, time)
	return s.kv.Get(s.key, func(value []byte) { visit(s.decode(s.key, value)) })
}

func (s *rocksSession) Contains(partition []byte, time int64) (bool, error) {
	s.key = appendKey(s.key[:0], partition, time)
	return s.kv.Contains(s.key)
}

func (s *rocksSession) Newest(partition []byte, limit int, visit func(*workload.Row)) error {
	return s.iterate(partition, partition, false, limit, visit)
}

func (s *rocksSession) Oldest(partition []byte, limit int, visit func(*workload.Row)) error {
	s.key = appendPartitionEnd(s.key[:0], partition)
	return s.iterate(partition, s.key, true, limit, visit)
}

func (s *rocksSession) Scan(visit func(*workload.Row)) error {
	return s.iterate(nil, nil, false, math.MaxInt, visit)
}

func (s *rocksSession) iterate(prefix, from []byte, reverse C.bool, limit int, visit func(*workload.Row)) error {
	return s.kv.iterate(from, reverse, limit, func(key, value []byte) {
		if bytes.HasPrefix(key, prefix) {
			visit(s.decode(key, value))
		}
	})
}
