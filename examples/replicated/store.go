package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/ebbdb/ebb"
)

var keyColumn, valueColumn = ebb.Text("key"), ebb.Text("value")

// store is Raft's state machine: an Ebb database, whose log entries are exported batches.
//
// Applying changes twice does no harm, so it need not remember how far it has got: after a restart
// Raft gives it the last snapshot and the entries since.
type store struct {
	dir, scratch string

	mu       sync.RWMutex // held exclusively to change what follows
	db       *ebb.DB
	table    *ebb.Table
	failure  error // of an entry that was not applied, after which this replica is wrong
	restores int
}

func openStore(dir string) (*store, error) {
	s := &store{dir: filepath.Join(dir, "data"), scratch: filepath.Join(dir, "scratch")}
	if err := errors.Join(os.RemoveAll(s.scratch), os.MkdirAll(s.scratch, 0o700)); err != nil {
		return nil, err
	}
	return s, s.open()
}

func (s *store) open() error {
	// Raft's log is what makes a write durable, so Ebb need not wait for its own.
	db, err := ebb.Open(s.dir, ebb.WithNoSync())
	if err != nil {
		return err
	}
	table, err := db.EnsureTable(context.Background(), "store.entries", ebb.PartitionBy(keyColumn), ebb.Columns(valueColumn))
	if err != nil {
		return errors.Join(err, db.Close())
	}
	s.db = db
	s.table = table
	return nil
}

func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db.Close()
}

// prepare returns a write, with its timestamp fixed, for every replica to apply.
func (s *store) prepare(key, value string) (ebb.Changes, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.failure != nil {
		return nil, s.failure
	}
	b := s.db.NewBatch()
	b.Insert(s.table, keyColumn.Is(key), valueColumn.Is(value))
	return b.Export()
}

// get returns this replica's value for a key, or "" if it has none.
func (s *store) get(ctx context.Context, key string) (string, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var row ebb.Row
	_, err := s.table.Get(ctx, &row, keyColumn.Is(key))
	return valueColumn.Get(&row), errors.Join(s.failure, err)
}

// Apply implements raft.FSM. Its result is an error, or nil.
func (s *store) Apply(entry *raft.Log) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil {
		b := s.db.NewBatch()
		b.Import(entry.Data)
		s.failure = b.Commit(context.Background())
	}
	return s.failure
}

// Snapshot implements raft.FSM. A backup is mostly hard links, so it holds entries up only briefly.
func (s *store) Snapshot() (raft.FSMSnapshot, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.failure != nil {
		return nil, s.failure
	}
	dir, err := os.MkdirTemp(s.scratch, "backup")
	if err != nil {
		return nil, err
	}
	return backup(dir), s.db.Backup(context.Background(), dir)
}

// Restore implements raft.FSM. It replaces the database with a backup.
func (s *store) Restore(archive io.ReadCloser) error {
	work, err := os.MkdirTemp(s.scratch, "restore")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	incoming := filepath.Join(work, "new")
	if err := extract(archive, incoming); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.db.Close() // nothing in it is wanted any more
	s.failure = errors.Join(os.Rename(s.dir, filepath.Join(work, "old")), os.Rename(incoming, s.dir), s.open())
	s.restores++
	return s.failure
}
