package workload

import (
	"bytes"
	"fmt"
	"hash/crc32"
)

// A client is one goroutine's use of a key-value store. It checks all that it reads.
type client struct {
	pairSet
	session KVSession
	changes bool // whether keys may have been written since the fill, in any version and any slot

	batch      []Pair
	key, value []byte // what a read should come to next
	from       []byte
	next       slot
	seen       int
	wrong      bool
	// These are bound once, so that a read allocates nothing.
	visitValue func(value []byte)
	visitPair  func(key, value []byte)
}

func (p *pairSet) newClient(db DB) *client {
	c := &client{pairSet: *p, session: db.NewKVSession(), batch: make([]Pair, 0, batchRows)}
	c.visitValue = c.checkValue
	c.visitPair = c.checkPair
	return c
}

// add puts a pair in the batch.
func (c *client) add(s slot, version byte) {
	c.batch = c.batch[:len(c.batch)+1]
	pair := &c.batch[len(c.batch)-1]
	pair.Key = c.appendKey(pair.Key[:0], s)
	pair.Value = c.appendValue(pair.Value[:0], s, version)
}

func (c *client) commit() error {
	err := c.session.Put(c.batch)
	c.batch = c.batch[:0]
	return err
}

func (c *client) put(s slot, version byte) error {
	c.add(s, version)
	return c.commit()
}

// putAll writes every key once, so many to a commit.
func (c *client) putAll(version, batch int) error {
	for i := range c.keys {
		c.add(c.written(i, version), byte(version))
		if len(c.batch) < batch && i < c.keys-1 {
			continue
		}
		if err := c.commit(); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) delete(s slot) error {
	c.key = c.appendKey(c.key[:0], s)
	return c.session.Delete(c.key)
}

func (c *client) get(s slot) error {
	c.expect(s)
	c.key = c.appendKey(c.key[:0], s)
	if err := c.session.Get(c.key, c.visitValue); err != nil || c.seen == 1 && !c.wrong {
		return err
	}
	return fmt.Errorf("the value of %s is wrong or missing", c.key)
}

// miss looks for a key that must be absent.
func (c *client) miss(s slot) error {
	c.key = c.appendKey(c.key[:0], s)
	if found, err := c.session.Contains(c.key); err != nil || !found {
		return err
	}
	return fmt.Errorf("the absent key %s was found", c.key)
}

// seek reads so many pairs, from a slot's key on.
func (c *client) seek(s slot, limit int) error {
	c.from = c.appendKey(c.from[:0], s)
	return c.read(c.from, s, limit)
}

// read reads so many pairs from a key on, of which the first must be that of the given slot.
func (c *client) read(from []byte, first slot, limit int) error {
	c.expect(first)
	if err := c.session.Seek(from, limit, c.visitPair); err != nil {
		return err
	}
	reachedEnd := c.seen < limit && c.next >= c.end()-1
	if !c.wrong && (c.seen == limit || reachedEnd) {
		return nil
	}
	return fmt.Errorf("a read of %d pairs from %q found %d, and not the right ones", limit, from, c.seen)
}

func (c *client) expect(s slot) {
	c.next = s
	c.seen = 0
	c.wrong = false
}

func (c *client) checkPair(key, value []byte) {
	if c.next%2 == 1 && (!c.changes || !c.isNext(key)) {
		c.next++
	}
	c.wrong = c.wrong || !c.isNext(key)
	c.checkValue(value)
	c.next++
}

func (c *client) isNext(key []byte) bool {
	c.key = c.appendKey(c.key[:0], c.next)
	return bytes.Equal(key, c.key)
}

func (c *client) checkValue(value []byte) {
	version := c.lastVersion()
	if c.changes && len(value) > 0 {
		version = value[0]
	}
	c.value = c.appendValue(c.value[:0], c.next, version)
	c.wrong = c.wrong || !bytes.Equal(value, c.value)
	c.seen++
}

func (c *client) lastVersion() byte { return byte(c.versions - 1) }

// spotCheck reads a thousand keys from all over the store.
func (c *client) spotCheck() error {
	for i := c.keys - 1; i >= 0; i -= 1 + c.keys/1000 {
		if err := c.get(slot(2 * i)); err != nil {
			return err
		}
	}
	return nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint64 {
	return uint64(crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value))
}

// newScan returns a function that reads every pair. Pairs that come in no order are checked by their sum.
func (c *client) newScan(shape Shape) func() error {
	if shape == Ordered {
		return func() error { return c.read(nil, 0, c.keys+1) }
	}
	var want uint64
	for s := slot(0); s < c.end(); s += 2 {
		c.key = c.appendKey(c.key[:0], s)
		c.value = c.appendValue(c.value[:0], s, c.lastVersion())
		want += checksum(c.key, c.value)
	}
	return func() error {
		var got uint64
		if err := c.session.Scan(func(key, value []byte) { got += checksum(key, value) }); err != nil || got == want {
			return err
		}
		return fmt.Errorf("the scan's checksum is %x, not %x", got, want)
	}
}
