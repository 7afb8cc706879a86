package ebb_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

var (
	colP, colC, colD      = ebb.Int("p"), ebb.Int("c"), ebb.Int("d")
	colV, colStatic, colN = ebb.Text("v"), ebb.Text("s"), ebb.Bigint("n")
)

// memDB is a database in memory, on a clock that moves only when it is told to.
type memDB struct {
	*ebb.DB
	t      *testing.T
	disk   *vfs.Mem
	passed atomic.Int64
}

func openMemDB(t *testing.T) *memDB {
	db := &memDB{t: t, disk: vfs.NewMem()}
	db.open()
	t.Cleanup(func() { _ = db.Close() }) // some tests have closed it
	return db
}

func (db *memDB) open() {
	db.t.Helper()
	var err error
	db.DB, err = ebb.Open("db", ebb.WithFS(db.disk),
		ebb.WithClock(func() time.Time { return time.Unix(1_800_000_000, db.passed.Load()) }))
	db.must(err)
}

func (db *memDB) pass(d time.Duration) { db.passed.Add(int64(d)) }

func (db *memDB) reopen() {
	db.t.Helper()
	db.must(db.Close())
	db.open()
}

// crash reopens the database as a power cut would leave it, so that the log is replayed.
func (db *memDB) crash() {
	db.t.Helper()
	left := db.disk.Crash()
	db.must(db.Close())
	db.disk = left
	db.open()
}

func (db *memDB) must(err error) {
	if err != nil {
		db.t.Helper()
		db.t.Fatal(err)
	}
}

// refuses requires an error of a kind, whose message has all the words.
func (db *memDB) refuses(what string, err, kind error, words ...string) {
	db.t.Helper()
	if !errors.Is(err, kind) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		db.t.Errorf("%s: got %.300v, want %v with %q", what, err, kind, words)
	}
}

func (db *memDB) create(name string, opts ...ebb.TableOption) *ebb.Table {
	db.t.Helper()
	table, err := db.EnsureTable(db.t.Context(), "api."+name, opts...)
	db.must(err)
	return table
}

// plain creates the table "t", with the key (p, c), the static s and the columns v and n.
func (db *memDB) plain(opts ...ebb.TableOption) *ebb.Table {
	db.t.Helper()
	return db.create("t", append(opts, ebb.PartitionBy(colP), ebb.ClusterBy(colC), ebb.Statics(colStatic), ebb.Columns(colV, colN))...)
}

func (db *memDB) table(name string) *ebb.Table {
	db.t.Helper()
	table, err := db.Table("api." + name)
	db.must(err)
	return table
}

func (db *memDB) write(fill func(*ebb.Batch)) {
	db.t.Helper()
	b := db.NewBatch()
	fill(b)
	db.must(b.Commit(db.t.Context()))
}

func (db *memDB) insert(table *ebb.Table, values ...ebb.Value) {
	db.t.Helper()
	db.write(func(b *ebb.Batch) { b.Insert(table, values...) })
}

func (db *memDB) get(table *ebb.Table, key ...ebb.Value) *ebb.Row {
	db.t.Helper()
	row := new(ebb.Row)
	found, err := table.Get(db.t.Context(), row, key...)
	if db.must(err); !found {
		db.t.Fatal("the row is missing")
	}
	return row
}

// everywhere runs check with the data in each place that it passes through. Tables must be looked
// up anew each time.
func (db *memDB) everywhere(check func()) {
	db.t.Helper()
	stage := "as written"
	defer func() {
		if db.t.Failed() {
			db.t.Log("that was", stage)
		}
	}()
	check()
	for _, next := range []struct {
		name string
		move func()
	}{
		{"after a replay of the log", db.crash},
		{"after a flush", func() { db.must(db.Flush(db.t.Context())) }},
		{"after a compaction", func() { db.must(errors.Join(db.Compact(db.t.Context()), db.Verify(db.t.Context()))) }},
		{"after a reopen", db.reopen},
	} {
		if db.t.Failed() {
			return
		}
		stage = next.name
		next.move()
		check()
	}
}

// readRows returns what show makes of each row of a query.
func readRows[T any](db *memDB, q ebb.Query, show func(*ebb.Row) T) (all []T) {
	db.t.Helper()
	for row, err := range q.Rows(db.t.Context()) {
		db.must(err)
		all = append(all, show(row))
	}
	return all
}

// queryFailure returns the error that ends a query.
func queryFailure(db *memDB, q ebb.Query) error {
	for _, err := range q.Rows(db.t.Context()) {
		if err != nil {
			return err
		}
	}
	return nil
}

func requireEqual[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("%s: got %d, want %d; from index %d:\n got %v\nwant %v", what, len(got), len(want), i,
				got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
		}
	}
}

// requirePrints requires that values print as want does.
func requirePrints(t *testing.T, want string, values ...any) {
	t.Helper()
	if got := strings.TrimSuffix(fmt.Sprintln(values...), "\n"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func reversed[T any](s []T) []T {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}

// smallChunks sets the codec, or with "" none, and chunks of 1 KiB.
func smallChunks(class string) ebb.TableOption {
	return ebb.Configure(func(o *schema.Options) { o.Compression = schema.Compression{Class: class, ChunkKB: 1} })
}

// uncompacted leaves a table's files as they were flushed, until a test compacts them.
var uncompacted = ebb.Compaction("SizeTieredCompactionStrategy", map[string]string{"enabled": "false"})

// withEachCodec runs a test without compression and with it.
func withEachCodec(t *testing.T, test func(*memDB, ebb.TableOption)) {
	t.Run("plain", func(t *testing.T) { test(openMemDB(t), smallChunks("")) })
	t.Run("lz4", func(t *testing.T) { test(openMemDB(t), smallChunks("LZ4Compressor")) })
}
