package csvio

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// A batch is committed at either limit.
const (
	batchRows  = 1000
	batchBytes = 256 << 10
)

// A loader writes rows in batches.
type loader struct {
	db      *ebb.DB
	table   *ebb.Table
	columns []*schema.Column
	handles []ebb.RawColumn
	ttl     *time.Duration
	written *Written

	batch *ebb.Batch
	write func(*ebb.Table, ...ebb.Value) ebb.Write
	// The batch's rows are kept, since a row that it refuses spoils it and it must be built again.
	pending  [][]ebb.Value
	values   []ebb.Value
	arena    []byte
	lastLine int

	// The writes of a batch share a timestamp, so a row that overwrites another needs a new batch.
	keys    map[uint64]struct{}
	keyRole schema.Role // the last role that tells two rows apart
	seed    maphash.Seed
	key     []byte
}

func newLoader(db *ebb.DB, table *ebb.Table, columns []*schema.Column, ttl *time.Duration, written *Written) *loader {
	l := &loader{
		db: db, table: table, columns: columns, ttl: ttl, written: written, batch: db.NewBatch(), arena: []byte{},
		keys: map[uint64]struct{}{}, keyRole: schema.Clustering, seed: maphash.MakeSeed(),
	}
	for _, c := range columns {
		l.handles = append(l.handles, ebb.Raw(c.Name, c.Type))
		if c.Role == schema.Static {
			l.keyRole = schema.PartitionKey
		}
	}
	l.write = l.batch.Insert
	if table.Definition().IsCounter() {
		l.write = l.batch.Update // a row of counters has no marker
	}
	return l
}

// add copies a row into the batch. If it refuses the row, the earlier ones are still there.
func (l *loader) add(ctx context.Context, row [][]byte, line int) error {
	key, size := l.measure(row)
	if _, overwrites := l.keys[key]; overwrites || len(l.pending) == batchRows || len(l.arena)+size > batchBytes {
		if err := l.commit(ctx); err != nil {
			return err
		}
	}
	values := l.keep(row)
	l.insert(values)
	if err := l.batch.Err(); err != nil {
		l.batch.Reset()
		for _, earlier := range l.pending {
			l.insert(earlier)
		}
		return fmt.Errorf("line %d: %w", line, err)
	}
	l.keys[key] = struct{}{}
	l.pending = append(l.pending, values)
	l.lastLine = line
	return nil
}

// measure returns a hash that rows with equal keys share, and the size of the values.
func (l *loader) measure(row [][]byte) (key uint64, size int) {
	l.key = l.key[:0]
	for i, c := range l.columns {
		size += len(row[i])
		if c.Role <= l.keyRole && row[i] != nil {
			l.key = c.Type.AppendOrdered(l.key, row[i], false)
		}
	}
	return maphash.Bytes(l.seed, l.key), size
}

func (l *loader) keep(row [][]byte) []ebb.Value {
	onlyStatics := false
	for i, c := range l.columns {
		onlyStatics = onlyStatics || c.Role == schema.Clustering && row[i] == nil
	}
	first := len(l.values)
	for i, value := range row {
		if value != nil {
			l.arena = append(l.arena, value...)
			l.values = append(l.values, l.handles[i].Is(l.arena[len(l.arena)-len(value):]))
		} else if !onlyStatics || l.columns[i].Role == schema.Static {
			l.values = append(l.values, l.handles[i].Null())
		}
	}
	return slices.Clip(l.values[first:])
}

func (l *loader) insert(values []ebb.Value) {
	write := l.write(l.table, values...)
	if l.ttl != nil {
		write.TTL(*l.ttl)
	}
}

func (l *loader) commit(ctx context.Context) error {
	if err := l.batch.CommitNoSync(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrUnsure, err)
	}
	l.written.Rows.Add(int64(len(l.pending)))
	l.written.Line.Store(int64(l.lastLine))
	l.pending = l.pending[:0]
	l.values = l.values[:0]
	l.arena = l.arena[:0]
	clear(l.keys)
	return nil
}

// finish commits the last batch and makes all durable.
func (l *loader) finish(ctx context.Context) error {
	if err := l.commit(ctx); err != nil {
		return err
	}
	if err := l.db.Sync(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrUnsure, err)
	}
	return nil
}
