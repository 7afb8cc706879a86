package workload

import (
	"errors"
	"os"
	"testing"
	"time"
)

const (
	storeCache = 256 << 20
	seekPairs  = 10
	warmGets   = 100_000
	warmTime   = 2 * time.Second
)

// A store is a key-value data set in each engine, which the operations of one benchmark share.
type store struct {
	suite    Suite
	b        *testing.B
	pairs    pairSet
	shape    Shape
	strategy string        // Ebb's, if the benchmark chooses it
	warmed   map[string]DB // by engine
}

func (s Suite) newStore(b *testing.B, shape Shape, pairs pairSet) *store {
	if pairs.keys < 1 || pairs.valueSize < 1 {
		b.Fatal("-rows and -value must be at least 1")
	}
	return &store{suite: s, b: b, pairs: pairs, shape: shape, warmed: map[string]DB{}}
}

// A storeTrial is one engine's turn at one operation on a store.
type storeTrial struct {
	turn
	store *store
	pairs pairSet
}

// run gives each engine its turn at an operation.
func (s *store) run(name string, op func(*storeTrial)) {
	s.b.Run(name, func(b *testing.B) {
		s.suite.takeTurns(b, func(t turn) {
			t.config.Shape = s.shape
			t.config.CacheSize = storeCache
			if t.engine.Name == Ebb.Name {
				t.config.Strategy = s.strategy
			}
			op(&storeTrial{t, s, s.pairs})
		})
	})
}

// job writes the data set, so many pairs to a commit.
func (t *storeTrial) job(batch int) fillJob {
	pairs := t.pairs
	size := len(pairs.appendKey(nil, 0)) + pairs.valueSize
	if pairs.keyShape == varyingKeys {
		size = meanVaryingKey + pairs.valueSize
	}
	return fillJob{
		contents: contents{pairs: pairs, batch: batch},
		writes:   pairs.keys * pairs.versions, rows: pairs.keys, rowSize: size,
		write: func(db DB) error {
			c := pairs.newClient(db)
			for version := range pairs.versions {
				if err := c.putAll(version, batch); err != nil {
					return err
				}
			}
			return nil
		},
		verify: func(db DB) error { return pairs.newClient(db).spotCheck() },
	}
}

// reader returns a client of the filled store, which stays open and warm for the benchmark's other reads.
func (t *storeTrial) reader() *client {
	db := t.store.warmed[t.engine.Name]
	if db == nil {
		db = t.openUntilEndOf(t.store.b, t.filled(t.job(batchRows)))
		t.warm(db)
		t.store.warmed[t.engine.Name] = db
	}
	return t.pairs.newClient(db)
}

// onCopies runs work that changes the filled store, on a new copy each time. So every engine does
// the same work, however fast it is.
func (t *storeTrial) onCopies(work func(DB, *meter) error) {
	original := os.DirFS(t.filled(t.job(batchRows)))
	config := t.config
	if t.engine.MemtablesInCache {
		config.CacheSize += 2 * MemtableSize
	}
	var m meter
	for t.Loop() {
		config.Dir = t.TempDir()
		t.check(os.CopyFS(config.Dir, original))
		db, err := t.engine.Open(config)
		t.check(err)
		t.check(errors.Join(work(db, &m), db.Close(), os.RemoveAll(config.Dir)))
	}
	m.report(t.B)
}

// warm fills the cache. A scan alone might bypass it.
func (t *storeTrial) warm(db DB) {
	c := t.pairs.newClient(db)
	t.check(c.session.Scan(func(_, _ []byte) {}))
	start := time.Now()
	for n := 0; n < min(t.pairs.keys, warmGets) && time.Since(start) < warmTime; n++ {
		t.check(c.get(c.random(1<<63 + uint64(n))))
	}
}

func (t *storeTrial) fill() { t.timeFill(t.job(batchRows)) }

func (t *storeTrial) get() { t.readRandom((*client).get) }

func (t *storeTrial) absent() {
	t.readRandom(func(c *client, s slot) error { return c.miss(s + 1) })
}

func (t *storeTrial) seek() {
	t.readRandom(func(c *client, s slot) error { return c.seek(s, seekPairs) })
}

func (t *storeTrial) readRandom(read func(*client, slot) error) {
	c := t.reader()
	// Each run reads other keys, so that none finds those of the last in a cache.
	first := mix(uint64(time.Now().UnixNano()))
	t.ReportAllocs()
	for n := first; t.Loop(); n++ {
		t.check(read(c, c.random(n)))
	}
}

func (t *storeTrial) scan() { t.repeat(t.pairs.keys, t.reader().newScan(t.config.Shape)) }
