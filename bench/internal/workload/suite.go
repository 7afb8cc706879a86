package workload

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
)

var rowsFlag = flag.Int("rows", 2_000_000, "rows in each data set")

const (
	batchRows  = 100
	smallCache = 8 << 20
)

// A Suite is the engines to compare. Each of its methods is a benchmark with a
// sub-benchmark per engine, in which an op is one row written or one read.
type Suite []Engine

// loaded holds the directories of the databases that read benchmarks share.
var loaded = map[loadedKey]string{}

type loadedKey struct {
	engine    string
	shape     Shape
	blockSize int
}

// Main runs a test binary's benchmarks and removes the databases they shared.
// Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	for _, dir := range loaded {
		_ = os.RemoveAll(dir)
	}
}

// A trial is one engine's turn at one benchmark.
type trial struct {
	*testing.B
	engine Engine
	data   dataset
	config Config
}

func (s Suite) each(b *testing.B, shape Shape, run func(*trial)) {
	if *rowsFlag < sliceRows {
		b.Fatalf("-rows must be at least %d", sliceRows)
	}
	for _, engine := range s {
		b.Run("engine="+engine.Name, func(b *testing.B) {
			data := newDataset(shape, *rowsFlag)
			// The cache holds the whole table, and memtables if they are charged to it.
			cache := int64(data.rows)*int64(data.rowSize())*2 + 4*MemtableSize
			run(&trial{b, engine, data, Config{Shape: shape, BlockSize: engine.BlockSize, CacheSize: cache}})
		})
	}
}

func (t *trial) check(err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// open opens the database in dir until the trial ends.
func (t *trial) open(dir string) DB {
	t.config.Dir = dir
	db, err := t.engine.Open(t.config)
	t.check(err)
	t.Cleanup(func() { t.check(db.Close()) })
	return db
}

// load returns the directory of a closed database that holds the data set, as
// ingest left it. Only the first trial to need one pays for it.
func (t *trial) load() string {
	key := loadedKey{t.engine.Name, t.config.Shape, t.config.BlockSize}
	if loaded[key] == "" {
		dir, err := os.MkdirTemp("", "ebb-bench-")
		t.check(err)
		config := t.config
		config.Dir = dir
		config.CacheSize = smallCache
		db, err := t.engine.Open(config)
		if err == nil {
			err = errors.Join(t.data.ingest(db, batchRows), db.Close())
		}
		if err != nil {
			t.Fatal(errors.Join(err, os.RemoveAll(dir)))
		}
		loaded[key] = dir
	}
	return loaded[key]
}

// A reader makes point reads and checks them.
type reader struct {
	session Session
	data    dataset
	want    *Row
	matches int
	visit   func(*Row)
}

func (d dataset) newReader(db DB) *reader {
	r := &reader{session: db.NewSession(), data: d, want: &d.newRows(1)[0]}
	r.visit = func(got *Row) {
		if sameRow(got, r.want) {
			r.matches++
		}
	}
	return r
}

func (r *reader) get(i int) error {
	r.data.fill(r.want, i)
	r.matches = 0
	if err := r.session.Get(r.want.Partition, r.want.Time, r.visit); err != nil || r.matches == 1 {
		return err
	}
	return fmt.Errorf("row %d of %s is wrong or missing", i, r.want.Partition)
}

// getRandom reads the nth of a fixed random sequence of rows.
func (r *reader) getRandom(n uint64) error { return r.get(pick(mix(^n), r.data.rows)) }

// spotCheck reads a thousand of the first rows, the last of them included.
func (d dataset) spotCheck(db DB, rows int) error {
	r := d.newReader(db)
	for i := rows - 1; i >= 0; i -= 1 + rows/1000 {
		if err := r.get(i); err != nil {
			return err
		}
	}
	return nil
}
