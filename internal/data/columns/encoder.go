package columns

import (
	"bytes"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// Verb says what a write does with its values.
type Verb uint8

// The verbs.
const (
	Insert Verb = iota
	Update
	Delete
)

// Clock orders the elements of lists.
type Clock interface {
	// NextTimestamp returns a timestamp above all that have been generated.
	NextTimestamp() int64
}

// Encoder turns writes into the mutations of a batch. It copies what it is given.
type Encoder struct {
	// Times are those of the last write, and may be changed until the Encoder is next used.
	Times batch.Times

	cells     cellEncoder
	batch     batch.Batch
	templates [4]template // by table

	// The last write waits here for its times: in mutations, or else in the batch, if it had a template.
	pending    [2]batch.Mutation
	parts      int
	templated  bool
	body, head []byte

	onlyTable     uint32
	onlyPartition []byte // nil unless the writes are confined to it
}

// SetClock must come before the first write.
func (e *Encoder) SetClock(clock Clock) { e.cells.clock = clock }

// Confine makes e refuse writes to any partition but one.
func (e *Encoder) Confine(table uint32, partition []byte) {
	e.onlyTable = table
	e.onlyPartition = partition
}

// Table returns the table of the last write.
func (e *Encoder) Table() *catalog.Table { return e.cells.table }

// Write encodes one write. After an error, e must be reset before its batch is of use.
func (e *Encoder) Write(table *catalog.Table, verb Verb, values []Value) error {
	e.seal()
	e.Times.Set = 0
	e.Times.TTL = uint32(table.Options.DefaultTTL)
	if e.Times.TTL > 0 {
		e.Times.Set = batch.HasTTL
	}
	t := &e.templates[table.ID%uint32(len(e.templates))]
	e.templated = e.applyTemplate(t, table, verb, values)
	if e.templated {
		e.cells.table = table
		return nil
	}
	err := e.encode(table, verb, values)
	if err == nil {
		t.learn(&e.cells, verb, values)
	} else {
		e.parts = 0
	}
	e.cells.shrink()
	return err
}

// encode is the general way, for any write.
func (e *Encoder) encode(table *catalog.Table, verb Verb, values []Value) error {
	c := &e.cells
	if err := c.bind(table, values); err != nil {
		return err
	}
	if err := c.encodePartition(values); err != nil {
		return err
	}
	if err := c.encodePrefix(values); err != nil {
		return err
	}
	if verb == Delete && c.others == 0 {
		return e.encodeDeletion(values)
	}
	if err := c.collect(values, verb == Delete); err != nil {
		return err
	}
	return e.encodeCells(verb)
}

func (e *Encoder) encodeCells(verb Verb) error {
	c := &e.cells
	onlyStatics := len(c.head.Cells) > 0 && len(c.row.Cells) == 0 && c.prefix == 0
	switch {
	case c.bounded():
		return fault.Invalid("columns are written one row at a time, not in a range")
	case !c.whole() && !onlyStatics:
		return fault.Invalid("the clustering column %q of table %s has no value", c.nextClustering().Name, c.table)
	case verb == Insert && !onlyStatics && (!c.table.CompactStorage || c.table.Regulars == 0):
		c.row.Marker = relativeLive
	}
	if len(c.head.Cells) > 0 {
		e.head = row.Append(e.head[:0], &c.head, row.Base{})
		e.stage(batch.Head, nil, e.head)
	}
	if !c.row.Empty() {
		e.body = row.Append(e.body[:0], &c.row, row.Base{})
		e.stage(batch.Row, c.start, e.body)
	}
	return e.check()
}

var encodedDeletion = row.Append(nil, &row.Row{Deletion: relativeTombstone}, row.Base{})

func (e *Encoder) encodeDeletion(values []Value) error {
	c := &e.cells
	switch {
	case c.whole():
		e.stage(batch.Row, c.start, encodedDeletion)
	case c.prefix == 0 && !c.bounded():
		e.stage(batch.Head, nil, encodedDeletion)
	default:
		if err := c.slice(values); err != nil || c.emptySlice() {
			return err
		}
		e.stage(batch.Range, c.start, c.end)
	}
	return e.check()
}

// stage adds a mutation to the pending write.
func (e *Encoder) stage(kind batch.Kind, clustering, body []byte) {
	m := &e.pending[e.parts]
	m.Table = e.cells.table.ID
	m.Kind = kind
	m.Partition = row.Key{Token: schema.Token(e.cells.partition), Bytes: e.cells.partition}
	m.Clustering = clustering
	m.Body = body
	e.parts++
}

// check applies the limits to the pending write.
func (e *Encoder) check() error {
	if size := e.Size(); size > batch.MaxSize {
		return fault.TooLarge("the batch", size, batch.MaxSize)
	}
	if e.onlyPartition != nil && (e.cells.table.ID != e.onlyTable || !bytes.Equal(e.cells.partition, e.onlyPartition)) {
		return fault.Invalid("a read-modify-write can write only to its own partition")
	}
	return nil
}

// seal moves the pending write into the batch, with its times.
func (e *Encoder) seal() {
	if e.parts > 0 || e.templated && e.Times.Set != 0 {
		e.addPending()
	}
	e.templated = false
}

// maxKept is the most scratch memory that is worth keeping for the next write.
const maxKept = 1 << 20

func (e *Encoder) addPending() {
	if e.templated {
		e.batch.SetTimes(&e.Times)
		return
	}
	for i := range e.parts {
		e.batch.Add(&e.pending[i], &e.Times)
	}
	e.parts = 0
	if cap(e.body)+cap(e.head) > maxKept {
		e.body, e.head = nil, nil
		clear(e.pending[:])
	}
}

// Batch returns the batch, with all the writes so far.
func (e *Encoder) Batch() *batch.Batch {
	e.seal()
	return &e.batch
}

// Size returns about how many bytes the batch holds.
func (e *Encoder) Size() int {
	size := len(e.batch.Bytes())
	for i := range e.parts {
		m := &e.pending[i]
		size += len(m.Partition.Bytes) + len(m.Clustering) + len(m.Body)
	}
	return size
}

// NotBefore returns the least timestamp that the batch may be given.
func (e *Encoder) NotBefore() int64 { return e.cells.listTime }

// StampAbove puts the batch's timestamp, and the elements that it adds to lists, after a timestamp.
func (e *Encoder) StampAbove(timestamp int64) {
	e.cells.countElement()
	e.cells.listTime = max(e.cells.listTime, timestamp+1)
}

// Reset empties the batch, and keeps its storage.
func (e *Encoder) Reset() {
	e.batch.Reset()
	e.parts = 0
	e.templated = false
	e.cells.listCount = 0
	e.cells.listTime = 0
}
