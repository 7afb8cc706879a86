package workload

import (
	"context"

	"github.com/ebbdb/ebb"
)

const bucket = "default"

var bucketColumn, keyColumn, valueColumn = ebb.Text("bucket"), ebb.Blob("key"), ebb.Blob("value")

func (db *ebbDB) NewKVSession() KVSession { return &ebbKVSession{ebbDB: db, batch: db.NewBatch()} }

type ebbKVSession struct {
	*ebbDB
	batch *ebb.Batch
	found ebb.Row
}

func (s *ebbKVSession) Put(pairs []Pair) error {
	for _, p := range pairs {
		if s.shape == Ordered {
			s.batch.Insert(s.table, bucketColumn.Is(bucket), keyColumn.Is(p.Key), valueColumn.Is(p.Value))
		} else {
			s.batch.Insert(s.table, keyColumn.Is(p.Key), valueColumn.Is(p.Value))
		}
	}
	return s.batch.Commit(context.Background())
}

func (s *ebbKVSession) Delete(key []byte) error {
	if s.shape == Ordered {
		s.batch.Delete(s.table, bucketColumn.Is(bucket), keyColumn.Is(key))
	} else {
		s.batch.Delete(s.table, keyColumn.Is(key))
	}
	return s.batch.Commit(context.Background())
}

func (s *ebbKVSession) Contains(key []byte) (bool, error) {
	if s.shape == Ordered {
		return s.table.Get(context.Background(), &s.found, bucketColumn.Is(bucket), keyColumn.Is(key))
	}
	return s.table.Get(context.Background(), &s.found, keyColumn.Is(key))
}

func (s *ebbKVSession) Get(key []byte, visit func(value []byte)) error {
	found, err := s.Contains(key)
	if found {
		visit(valueColumn.Bytes(&s.found))
	}
	return err
}

func (s *ebbKVSession) Seek(from []byte, limit int, visit func(key, value []byte)) error {
	if from == nil {
		return visitPairs(s.table.Partition(bucketColumn.Is(bucket)).Limit(limit), visit)
	}
	return visitPairs(s.table.Partition(bucketColumn.Is(bucket), keyColumn.AtLeast(from)).Limit(limit), visit)
}

func (s *ebbKVSession) Scan(visit func(key, value []byte)) error {
	return visitPairs(s.table.Scan(), visit)
}

func visitPairs(q ebb.Query, visit func(key, value []byte)) error {
	for r, err := range q.Rows(context.Background()) {
		if err != nil {
			return err
		}
		visit(keyColumn.Bytes(r), valueColumn.Bytes(r))
	}
	return nil
}
