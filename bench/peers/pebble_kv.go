package peers

import (
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ebbdb/ebb/bench/internal/workload"
)

func (p *pebbleDB) NewKVSession() workload.KVSession {
	return &pebbleKVSession{db: p, batch: p.NewBatch()}
}

type pebbleKVSession struct {
	db    *pebbleDB
	batch *pebble.Batch
}

func (s *pebbleKVSession) Put(pairs []workload.Pair) error {
	s.batch.Reset()
	for _, p := range pairs {
		if err := s.batch.Set(p.Key, p.Value, nil); err != nil {
			return err
		}
	}
	return s.batch.Commit(s.db.write)
}

func (s *pebbleKVSession) Delete(key []byte) error { return s.db.Delete(key, s.db.write) }

func (s *pebbleKVSession) Get(key []byte, visit func(value []byte)) error {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	visit(value)
	return closer.Close()
}

func (s *pebbleKVSession) Contains(key []byte) (bool, error) { return s.db.contains(key) }

func (s *pebbleKVSession) Seek(from []byte, limit int, visit func(key, value []byte)) error {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	for ok := it.SeekGE(from); ok; ok = limit > 0 && it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return errors.Join(err, it.Close())
		}
		visit(it.Key(), value)
		limit--
	}
	return it.Close()
}

func (s *pebbleKVSession) Scan(visit func(key, value []byte)) error {
	return s.Seek(nil, math.MaxInt, visit)
}
