package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/ebbdb/ebb/commitlog"
	"github.com/ebbdb/ebb/memtable"
	"github.com/ebbdb/ebb/sstable"
)

// Store is a durable map that is safe for concurrent use.
//
// A write goes to the log and then to the memtable, and its position in the log is its timestamp.
// So of two versions of a key, wherever they lie, the one with the greater timestamp is the newer.
type Store struct {
	dir       string
	flushSize int64
	log       *commitlog.Log

	mu     sync.RWMutex // Reads and writes share it. A flush holds it alone.
	recent *memtable.Memtable
	files  map[uint64]*sstable.Reader
	lastID uint64
}

// Open opens or creates a store, which flushes its memtable when that has flushSize bytes.
func Open(ctx context.Context, dir string, flushSize int64) (*Store, error) {
	log, err := commitlog.Open(ctx, filepath.Join(dir, "log"), &commitlog.Options{SegmentSize: flushSize})
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, flushSize: flushSize, log: log, recent: memtable.New(), files: map[uint64]*sstable.Reader{}}
	if err := s.recover(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// recover opens the files, and replays the writes that had not reached one.
func (s *Store) recover(ctx context.Context) error {
	if err := s.openFiles(ctx); err != nil {
		return err
	}
	for record, err := range s.log.Replay(ctx, s.flushed()) {
		if err != nil {
			return err
		}
		if err := s.apply(record); err != nil {
			return err
		}
	}
	return nil
}

// Put sets a key's value, and returns once that is durable.
func (s *Store) Put(ctx context.Context, key, value string) error {
	return s.write(ctx, opPut, key, value)
}

// Delete removes a key, and returns once that is durable.
func (s *Store) Delete(ctx context.Context, key string) error {
	return s.write(ctx, opDelete, key, "")
}

// A record of the log is one of these, the key's length in two bytes, the key and the value.
const opPut, opDelete = 'P', 'D'

func (s *Store) write(ctx context.Context, op byte, key, value string) error {
	// What the memtable would refuse must stay out of the log, or no replay could get past it.
	if len(key) > 65535 || len(value) > 32<<20 {
		return fmt.Errorf("%w: the key or the value is too large", memtable.ErrInvalid)
	}
	if err := s.makeRoom(ctx); err != nil {
		return err
	}
	data := binary.BigEndian.AppendUint16([]byte{op}, uint16(len(key)))
	data = append(data, key+value...)

	s.mu.RLock()
	defer s.mu.RUnlock()
	position, err := s.log.Append(data)
	if err != nil {
		return err
	}
	if err := s.log.Sync(ctx); err != nil { // Writers that get here together share one sync.
		return err
	}
	return s.apply(commitlog.Record{Position: position, Data: data})
}

func (s *Store) apply(r commitlog.Record) error {
	keySize := binary.BigEndian.Uint16(r.Data[1:])
	pair := r.Data[3:]
	return s.recent.Apply(memtable.Entry{
		Key: pair[:keySize], Value: pair[keySize:], Timestamp: int64(r.Position), Deleted: r.Data[0] == opDelete,
	})
}

// Get returns a key's value, and whether it has one.
func (s *Store) Get(key string) (value string, found bool, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e, found, err := s.recent.Get([]byte(key)); found || err != nil {
		return string(e.Value), found && !e.Deleted, err
	}
	newest := sstable.Entry{Deleted: true}
	for _, file := range s.files {
		e, found, err := file.Get([]byte(key)) // The bloom filter spares most of these a read.
		if err != nil {
			return "", false, err
		}
		if found && e.Timestamp > newest.Timestamp {
			newest = e
		}
	}
	return string(newest.Value), !newest.Deleted, nil
}

// Close closes the store. It need not flush, since the log has all that the memtable does.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.recent.Close()
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	return errors.Join(err, s.log.Close())
}
