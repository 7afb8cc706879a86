package enginetest

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/vfs"
)

var key, value = ebb.Bigint("key"), ebb.Blob("value")

// A fixture is one table in memory, on a controlled clock.
type fixture struct {
	*testing.T
	fs     *vfs.Mem
	db     *ebb.DB
	table  *ebb.Table
	now    atomic.Int64 // in microseconds
	random *rand.ChaCha8
	rows   int64
}

func newFixture(t *testing.T, strategies map[string]compaction.Strategy, class, options string) *fixture {
	f := &fixture{T: t, fs: vfs.NewMem(), random: rand.NewChaCha8([32]byte{})}
	f.now.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	f.open(strategies)
	t.Cleanup(func() { f.must(f.db.Close()) })
	f.use(class, options)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) open(strategies map[string]compaction.Strategy) {
	var err error
	f.db, err = ebb.Open("db", ebb.WithFS(f.fs), ebb.WithStrategies(strategies),
		ebb.WithClock(func() time.Time { return time.UnixMicro(f.now.Load()) }))
	f.must(err)
	f.table, err = f.db.EnsureTable(f.Context(), "k.t", ebb.PartitionBy(key), ebb.Columns(value))
	f.must(err)
}

// use switches the strategy. Its options are written "key=value key=value".
func (f *fixture) use(class, options string) {
	parsed := map[string]string{}
	for option := range strings.FieldsSeq(options) {
		k, v, _ := strings.Cut(option, "=")
		parsed[k] = v
	}
	f.must(f.table.Alter(f.Context(), ebb.Compaction(class, parsed)))
	f.wait(0)
}

// wait advances the clock and lets background work catch up.
func (f *fixture) wait(d time.Duration) {
	f.now.Add(d.Microseconds())
	f.must(f.db.WaitIdle(f.Context()))
}

// write adds so many new rows of 1 KB at a timestamp.
func (f *fixture) write(rows int, timestamp int64) {
	b, bytes := f.db.NewBatch(), make([]byte, 1000)
	for range rows {
		_, _ = f.random.Read(bytes)
		b.Insert(f.table, key.Is(f.rows), value.Is(bytes)).Timestamp(timestamp)
		f.rows++
	}
	f.must(b.Commit(f.Context()))
}

// flush writes and flushes so many rows, n times.
func (f *fixture) flush(n, rows int) {
	for range n {
		f.write(rows, f.now.Load())
		f.must(f.table.Flush(f.Context()))
		f.wait(0)
	}
}

// files checks that every row can be read, and returns the SSTables.
func (f *fixture) files() []compaction.SSTable {
	f.Helper()
	var rows int64
	for _, err := range f.table.Scan().Rows(f.Context()) {
		f.must(err)
		rows++
	}
	if rows != f.rows {
		f.Errorf("read %d rows of %d", rows, f.rows)
	}
	var files []compaction.SSTable
	for _, file := range f.table.Metrics().Files {
		files = append(files, file.SSTable)
	}
	return files
}
