package peers

import (
	"errors"
	"math"

	"github.com/dgraph-io/badger/v4"

	"github.com/ebbdb/ebb/bench/internal/workload"
)

func (b *badgerDB) NewKVSession() workload.KVSession { return badgerKVSession{b} }

type badgerKVSession struct{ db *badgerDB }

func (s badgerKVSession) Put(pairs []workload.Pair) error {
	return s.db.Update(func(txn *badger.Txn) error {
		for _, p := range pairs {
			if err := txn.Set(p.Key, p.Value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s badgerKVSession) Delete(key []byte) error {
	return s.db.Update(func(txn *badger.Txn) error { return txn.Delete(key) })
}

func (s badgerKVSession) Get(key []byte, visit func(value []byte)) error {
	txn := s.db.NewTransaction(false)
	defer txn.Discard()
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return item.Value(func(value []byte) error {
		visit(value)
		return nil
	})
}

func (s badgerKVSession) Contains(key []byte) (found bool, err error) {
	err = s.Get(key, func([]byte) { found = true })
	return found, err
}

func (s badgerKVSession) Seek(from []byte, limit int, visit func(key, value []byte)) error {
	return s.db.iterate(badger.IteratorOptions{}, from, limit, visit)
}

func (s badgerKVSession) Scan(visit func(key, value []byte)) error {
	return s.Seek(nil, math.MaxInt, visit)
}
