package ebb

import (
	"bytes"
	"context"
	"math"
	"time"

	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/work/commit"
	"github.com/ebbdb/ebb/schema"
)

// MaxBatchSize is 32 MiB, the most in a batch, counting its keys, its values and a few bytes for each.
const MaxBatchSize = batch.MaxSize

// MaxTTL is the longest time to live: twenty years.
const MaxTTL = schema.MaxTTL * time.Second

// Batch gathers writes to any partitions and tables, and commits them atomically: readers see all
// of them or none, and so does the next [Open] after a crash. They share one timestamp unless given
// their own, so where a batch both writes and deletes something, the delete wins.
//
// A Batch copies what it is given. Its first mistake is reported by Commit, which then writes
// nothing. Reuse one to write without allocating.
type Batch struct {
	encoder cellEncoder
	batch   batch.Batch
	err     error
	writes  int
	modify  *modification // set inside Query.Modify

	// The last write stays here, where its times can still be set.
	pending    [2]batch.Mutation
	parts      int
	times      batch.Times
	body, head []byte
	planned    bool // it is in the batch already, and lacks only its times

	plans [4]plan // by table
}

var errNoBatch = invalid("the batch is nil, or was not made by NewBatch of a database")

// NewBatch returns an empty batch.
func (db *DB) NewBatch() *Batch {
	if db.missing() {
		return new(Batch)
	}
	return &Batch{encoder: cellEncoder{db: db}}
}

type verb uint8

const (
	verbInsert verb = iota
	verbUpdate
	verbDelete
)

// Insert writes a row: its whole key, and any other columns. Those left out keep their values.
// The row then exists, even if all its other columns are null, until it is deleted or expires.
// Static columns alone need only the partition key.
func (b *Batch) Insert(t *Table, values ...Value) Write { return b.write(t, verbInsert, values) }

// Update is like Insert, but a row that only updates have written is gone with its last value.
func (b *Batch) Update(t *Table, values ...Value) Write { return b.write(t, verbUpdate, values) }

// Delete deletes what the values select, as they do for [Table.Partition]: a partition, a range of
// its rows, or one row. With the Null of some columns, or elements to Remove, it deletes only those.
func (b *Batch) Delete(t *Table, values ...Value) Write { return b.write(t, verbDelete, values) }

func (b *Batch) write(t *Table, verb verb, values []Value) Write {
	if b == nil {
		return Write{}
	}
	b.seal()
	if b.writes++; b.err == nil {
		if b.err = b.encode(t, verb, values); b.err != nil {
			b.parts = 0
		}
	}
	return Write{batch: b, number: b.writes}
}

func (b *Batch) encode(t *Table, verb verb, values []Value) error {
	e := &b.encoder
	if t == nil || t.db != e.db || t.db == nil {
		return invalid("the table is nil, or of another database than the batch")
	}
	table := t.tree.Table()
	if b.times.Set, b.times.TTL = 0, uint32(table.Options.DefaultTTL); b.times.TTL > 0 {
		b.times.Set = batch.HasTTL
	}
	p := &b.plans[table.ID%uint32(len(b.plans))]
	if b.planned = b.follow(p, table, verb, values); b.planned {
		e.table = table
		return nil
	}
	err := b.encodeAny(table, verb, values)
	if err == nil {
		p.learn(e, verb, values)
	}
	return err
}

func (b *Batch) encodeAny(table *catalog.Table, verb verb, values []Value) error {
	e := &b.encoder
	if err := e.bind(table, values); err != nil {
		return err
	}
	if err := e.encodePartition(values); err != nil {
		return err
	}
	if err := e.encodePrefix(values); err != nil {
		return err
	}
	if verb == verbDelete && e.others == 0 {
		return b.encodeDeletion(values)
	}
	if err := e.collect(values, verb == verbDelete); err != nil {
		return err
	}
	return b.encodeCells(verb)
}

func (b *Batch) encodeCells(verb verb) error {
	e := &b.encoder
	onlyStatics := len(e.head.Cells) > 0 && len(e.row.Cells) == 0 && e.prefix == 0
	switch {
	case e.bounded():
		return invalid("columns are written one row at a time, not in a range")
	case !e.whole() && !onlyStatics:
		return invalid("the clustering column %q of table %s has no value", e.nextClustering().Name, e.table)
	case verb == verbInsert && !onlyStatics && (!e.table.CompactStorage || e.table.Regulars == 0):
		e.row.Marker = relativeLive
	}
	if len(e.head.Cells) > 0 {
		b.head = row.Append(b.head[:0], &e.head, row.Base{})
		b.stage(batch.Head, nil, b.head)
	}
	if !e.row.Empty() {
		b.body = row.Append(b.body[:0], &e.row, row.Base{})
		b.stage(batch.Row, e.start, b.body)
	}
	return b.check()
}

var encodedDeletion = row.Append(nil, &row.Row{Deletion: relativeTombstone}, row.Base{})

func (b *Batch) encodeDeletion(values []Value) error {
	switch e := &b.encoder; {
	case e.whole():
		b.stage(batch.Row, e.start, encodedDeletion)
	case e.prefix == 0 && !e.bounded():
		b.stage(batch.Head, nil, encodedDeletion)
	default:
		if err := e.slice(values); err != nil || e.emptySlice() {
			return err
		}
		b.stage(batch.Range, e.start, e.end)
	}
	return b.check()
}

func (b *Batch) stage(kind batch.Kind, clustering, body []byte) {
	e, m := &b.encoder, &b.pending[b.parts]
	m.Table, m.Kind, m.Clustering, m.Body = e.table.ID, kind, clustering, body
	m.Partition = row.Key{Token: schema.Token(e.partition), Bytes: e.partition}
	b.parts++
}

// check applies the limits to the pending write.
func (b *Batch) check() error {
	if size := b.Size(); size > MaxBatchSize {
		return tooLarge("the batch", size, MaxBatchSize)
	}
	if m := b.modify; m != nil && (b.encoder.table.ID != m.table || !bytes.Equal(b.encoder.partition, m.partition)) {
		return invalid("a read-modify-write can write only to its own partition")
	}
	return nil
}

// seal moves the pending write into the batch.
func (b *Batch) seal() {
	for i := range b.parts {
		b.batch.Add(&b.pending[i], &b.times)
	}
	if b.planned && b.times.Set != 0 {
		b.batch.SetTimes(&b.times)
	}
	b.parts, b.planned = 0, false
}

// Size returns about how many bytes the batch holds.
func (b *Batch) Size() int {
	if b == nil {
		return 0
	}
	size := len(b.batch.Bytes())
	for i := range b.parts {
		m := &b.pending[i]
		size += len(m.Partition.Bytes) + len(m.Clustering) + len(m.Body)
	}
	return size
}

// Err returns the batch's first mistake, which Commit would report.
func (b *Batch) Err() error {
	if b == nil {
		return errNoBatch
	}
	return b.err
}

// Reset empties the batch and forgets its mistakes.
func (b *Batch) Reset() {
	if b == nil {
		return
	}
	b.batch.Reset()
	b.planned = false
	b.err, b.parts, b.encoder.listCount, b.encoder.listTime = nil, 0, 0, 0
	b.writes++ // no earlier Write applies any more
}

// Commit writes the batch and returns once it is durable, unless the database was opened with
// [WithNoSync]. Concurrent commits share one sync.
//
// The batch is empty after a success or a mistake of its own. After any other error it is kept, so
// that it can be tried again. An error from the disk, or the end of ctx while waiting for it, says
// that the batch may or may not have been kept.
func (b *Batch) Commit(ctx context.Context) error { return b.commitAlone(ctx, true) }

// CommitNoSync is like Commit, but does not wait for the disk. A crash, even of the process alone,
// may lose the latest such commits, but never an earlier one without the later ones.
func (b *Batch) CommitNoSync(ctx context.Context) error { return b.commitAlone(ctx, false) }

func (b *Batch) commitAlone(ctx context.Context, sync bool) error {
	if b == nil || b.encoder.db == nil {
		return errNoBatch
	}
	if b.modify != nil {
		return invalid("the batch of a read-modify-write is committed when its function returns")
	}
	return b.commit(ctx, commit.Options{Sync: sync})
}

func (b *Batch) commit(ctx context.Context, opts commit.Options) error {
	b.seal()
	b.writes++
	db, err := b.encoder.db, b.err
	if err == nil && len(b.batch.Tokens()) > 0 {
		opts.Sync, opts.NotBefore = opts.Sync && !db.opts.noSync, b.encoder.listTime
		if err = db.pipeline.Commit(ctx, &b.batch, opts); err != nil {
			return err
		}
	}
	b.Reset()
	return err
}

// Write is the latest write of a batch. Its methods apply until the batch is used again.
type Write struct {
	batch  *Batch
	number int
}

// set records a field of the write's times, or a mistake, and reports which.
func (w Write) set(field batch.Field, err error) bool {
	b := w.batch
	if b == nil || b.err != nil {
		return false
	}
	if b.err = err; w.number != b.writes {
		b.err = invalid("the TTL or timestamp of a write must be set before the batch is used again")
	}
	b.times.Set |= field
	return b.err == nil
}

// TTL makes the values of the write expire, in place of the table's default. 0 means never.
// Expiry goes by whole seconds of the clock, and ttl is rounded up to them.
func (w Write) TTL(ttl time.Duration) Write {
	if w.set(batch.HasTTL, w.checkTTL(seconds(ttl))) {
		w.batch.times.TTL = uint32(seconds(ttl))
		w.batch.times.Set &^= batch.HasExpiry
	}
	return w
}

// ExpireAt makes the values of the write expire at the start of the second that holds t.
func (w Write) ExpireAt(t time.Time) Write {
	if b := w.batch; b != nil && b.err == nil && w.set(batch.HasExpiry, w.checkTTL(max(t.Unix()-b.encoder.db.clock.Now(), 1))) {
		b.times.Expiry = t.Unix()
	}
	return w
}

func (w Write) checkTTL(ttl int64) error {
	if ttl < 0 || ttl > schema.MaxTTL {
		return invalid("a TTL must be from 0 to %d seconds, not %d", schema.MaxTTL, ttl)
	}
	if b := w.batch; ttl > 0 && b != nil && b.err == nil && b.encoder.db.opts.keyspacesMode && !b.encoder.table.Options.TTLEnabled {
		return invalid("TTL is not enabled for table %s: set default_time_to_live, or "+
			"CUSTOM_PROPERTIES = {'ttl': {'status': 'enabled'}}", b.encoder.table)
	}
	return nil
}

// Timestamp gives the write a timestamp of the caller's, by convention in microseconds since 1970.
// Generated timestamps take no notice of it.
func (w Write) Timestamp(timestamp int64) Write {
	var err error
	if timestamp == math.MinInt64 {
		err = invalid("a timestamp must be above %d", int64(math.MinInt64))
	} else if w.batch != nil && w.batch.modify != nil {
		err = invalid("a read-modify-write picks its own timestamp")
	}
	if w.set(batch.HasTimestamp, err) {
		w.batch.times.Timestamp = timestamp
	}
	return w
}
