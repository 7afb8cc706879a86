package linearizability

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ebbdb/ebb"
)

var (
	colP, colC       = ebb.Int("p"), ebb.Int("c")
	colValue, colPad = ebb.Bigint("value"), ebb.Blob("pad")
	padding          = make([]byte, 200) // fills memtables
)

// client makes random calls, and records them.
type client struct {
	*run
	id      int
	ctx     context.Context
	random  *rand.Rand
	history []porcupine.Operation

	effect effect // of the call under way
	ended  int64  // when it took effect at the latest, or 0 for when it returns
}

var calls = []struct {
	name string
	make func(*client) error
}{
	{"Get", (*client).get},
	{"Partition", (*client).readPartition},
	{"Scan", (*client).scan},
	{"Snapshot", (*client).snapshot},
	{"Batch", (*client).writeBatch},
	{"Delete", (*client).delete},
	{"Modify", (*client).modify},
}

func (c *client) call() error {
	call := calls[c.random.IntN(len(calls))]
	c.effect = effect{call: call.name, read: nothing(), written: nothing()}
	c.ended = 0
	started := c.tick()
	err := call.make(c)
	if c.ended == 0 {
		c.ended = c.tick()
	}
	c.history = append(c.history, porcupine.Operation{ClientId: c.id, Input: c.effect, Call: started, Return: c.ended})
	return err
}

func (c *client) table(p int) *ebb.Table { return c.tables[p%tables] }

func (c *client) partition(p int) ebb.Query { return c.table(p).Partition(colP.Is(int32(p))) }

// read runs a query that covers the given partitions.
func (c *client) read(q ebb.Query, covered ...int) error {
	for _, p := range covered {
		c.effect.read[p] = [rows]int64{}
	}
	for row, err := range q.Rows(c.ctx) {
		if err != nil {
			return err
		}
		if p := colP.Get(row); p < partitions {
			c.effect.read[p][colC.Get(row)] = colValue.Get(row)
		}
	}
	return nil
}

func (c *client) get() error {
	p, r := c.random.IntN(partitions), c.random.IntN(rows)
	var row ebb.Row
	_, err := c.table(p).Get(c.ctx, &row, colP.Is(int32(p)), colC.Is(int32(r)))
	c.effect.read[p][r] = colValue.Get(&row)
	return err
}

func (c *client) readPartition() error {
	p := c.random.IntN(partitions)
	q := c.partition(p)
	if c.random.IntN(3) == 0 {
		q = q.Reverse()
	}
	return c.read(q, p)
}

func (c *client) scan() error {
	t := c.random.IntN(tables)
	return c.read(c.tables[t].Scan(), t, t+tables)
}

// snapshot must read, however much later, what there was when the snapshot was taken.
func (c *client) snapshot() error {
	s, err := c.db.Snapshot()
	if err != nil {
		return err
	}
	defer s.Close()
	c.ended = c.tick()
	if c.fault == ignoredSnapshot {
		s = nil
	}
	for p := range partitions {
		runtime.Gosched()
		err = errors.Join(err, c.read(c.partition(p).At(s), p))
	}
	return err
}

func (c *client) insert(b *ebb.Batch, p int) {
	r, value := c.random.IntN(rows), c.tick()
	b.Insert(c.table(p), colP.Is(int32(p)), colC.Is(int32(r)), colValue.Is(value), colPad.Is(padding))
	c.effect.written[p][r] = value
}

func (c *client) commit(b *ebb.Batch) error {
	if c.random.IntN(2) == 0 {
		return b.CommitNoSync(c.ctx)
	}
	return b.Commit(c.ctx)
}

func (c *client) writeBatch() (err error) {
	b := c.db.NewBatch()
	for _, p := range c.random.Perm(partitions)[:1+c.random.IntN(partitions)] {
		c.insert(b, p)
		if c.fault == tornBatch {
			err = errors.Join(err, c.commit(b))
			runtime.Gosched()
		}
	}
	// A row outside the model that soon expires gives purges more to do.
	other := partitions + c.random.IntN(20)
	b.Insert(c.table(other), colP.Is(int32(other)), colC.Is(0), colPad.Is(padding)).TTL(2 * time.Second)
	return errors.Join(err, c.commit(b))
}

func (c *client) delete() error {
	p, r := c.random.IntN(partitions), c.random.IntN(rows)
	key := []ebb.Value{colP.Is(int32(p))}
	deleted := c.effect.written[p][:]
	switch c.random.IntN(3) {
	case 0:
		key = append(key, colC.Is(int32(r)))
		deleted = deleted[r : r+1]
	case 1:
		key = append(key, colC.AtLeast(int32(r)))
		deleted = deleted[r:]
	}
	for i := range deleted {
		deleted[i] = absent
	}
	b := c.db.NewBatch()
	b.Delete(c.table(p), key...)
	return c.commit(b)
}

func (c *client) modify() error {
	p := c.random.IntN(partitions)
	change := func(s *ebb.Snapshot, b *ebb.Batch) error {
		err := c.read(c.partition(p).At(s), p)
		runtime.Gosched()
		c.insert(b, p)
		return err
	}
	if c.fault == unlockedModify {
		b := c.db.NewBatch()
		return errors.Join(change(nil, b), c.commit(b))
	}
	return c.partition(p).Modify(c.ctx, change)
}
