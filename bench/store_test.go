package bench_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
)

var (
	partition, position = ebb.Bigint("partition"), ebb.Bigint("position")
	number, payload     = ebb.Bigint("number"), ebb.Blob("payload")

	uncompacted = ebb.Compaction("SizeTieredCompactionStrategy", map[string]string{"enabled": "false"})
)

// A store is a database for the benchmarks that only Ebb runs. Its clock moves only when told to,
// and its commits do not wait for the disk.
type store struct {
	*ebb.DB
	b      *testing.B
	dir    string
	opts   []ebb.Option
	passed atomic.Int64
	batch  *ebb.Batch
	row    ebb.Row
}

func newStore(b *testing.B, opts ...ebb.Option) *store {
	s := &store{b: b, dir: b.TempDir(), opts: opts}
	s.open(opts...)
	b.Cleanup(func() { _ = s.Close() }) // it may be closed already
	return s
}

func (s *store) open(opts ...ebb.Option) {
	clock := func() time.Time { return time.Unix(1_800_000_000, s.passed.Load()) }
	db, err := ebb.Open(s.dir, append(opts, ebb.WithNoSync(), ebb.WithClock(clock))...)
	s.check(err)
	s.DB, s.batch = db, db.NewBatch()
}

func (s *store) pass(d time.Duration) { s.passed.Add(int64(d)) }

func (s *store) check(err error) {
	if err != nil {
		s.b.Helper()
		s.b.Fatal(err)
	}
}

func (s *store) table(name string, opts ...ebb.TableOption) *ebb.Table {
	t, err := s.EnsureTable(s.b.Context(), "bench."+name,
		append(opts, ebb.PartitionBy(partition), ebb.ClusterBy(position), ebb.Columns(number, payload))...)
	s.check(err)
	return t
}

func (s *store) commit() { s.check(s.batch.Commit(s.b.Context())) }

// put commits a row whose number follows from its key.
func (s *store) put(t *ebb.Table, p, c int64) {
	s.batch.Insert(t, partition.Is(p), position.Is(c), number.Is(p^c))
	s.commit()
}

// expect requires that a row such as put writes is there, or is not.
func (s *store) expect(t *ebb.Table, p, c int64, want bool) {
	found, err := t.Get(s.b.Context(), &s.row, partition.Is(p), position.Is(c))
	if err != nil || found != want || found && number.Get(&s.row) != p^c {
		s.b.Fatalf("row (%d, %d) is wrong: found %v, error %v", p, c, found, err)
	}
}

func (s *store) count(q ebb.Query) (rows int64) {
	for _, err := range q.Rows(s.b.Context()) {
		s.check(err)
		rows++
	}
	return rows
}
