package server

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/big"
	"net"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"gopkg.in/inf.v0"

	"github.com/ebbdb/ebb/cql"
)

var python = flag.String("python", "", "an interpreter that has cassandra-driver, for TestPython")

func TestPython(t *testing.T) {
	if *python == "" {
		t.Skip("needs -python")
	}
	f := start(t)
	script := exec.CommandContext(t.Context(), *python, "testdata/driver.py", fmt.Sprint(f.addr.Port))
	var problems strings.Builder
	script.Stderr = &problems
	restarted, err := script.StdinPipe()
	f.ok(err)
	requests, err := script.StdoutPipe()
	f.ok(err)
	f.ok(script.Start())
	if n, _ := requests.Read(make([]byte, 64)); n > 0 { // the script asks for one restart
		f.stop()
		f.serve()
	}
	f.ok(restarted.Close())
	if err := script.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &problems)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestEveryTypeRoundTrips(t *testing.T) {
	type address struct {
		Street string `cql:"street"`
		Zip    int    `cql:"zip"`
	}
	f := start(t)
	s := f.connect()
	f.ok(s.Query("CREATE TYPE address (street text, zip int)").Exec())
	for i, c := range []struct {
		cqlType string
		value   any
	}{
		{"ascii", "plain"}, {"text", "naïve 潮"}, {"varchar", ""}, {"blob", []byte{0, 0xFF}}, {"boolean", true},
		{"tinyint", int8(-128)}, {"smallint", int16(-300)}, {"int", math.MaxInt32}, {"bigint", int64(math.MinInt64)},
		{"varint", new(big.Int).Lsh(big.NewInt(-3), 100)}, {"decimal", inf.NewDec(-12345, 3)},
		{"float", float32(1.5)}, {"double", math.Pi},
		{"timestamp", time.UnixMilli(1_700_000_000_123).UTC()}, {"date", time.Date(1999, 12, 31, 0, 0, 0, 0, time.UTC)},
		{"time", 13*time.Hour + 1}, {"duration", gocql.Duration{Months: 1, Days: 2, Nanoseconds: 3}},
		{"uuid", gocql.MustRandomUUID()}, {"timeuuid", gocql.TimeUUID()},
		{"inet", net.IP{127, 0, 0, 9}}, {"inet", net.IPv6loopback},
		{"list<int>", []int{3, 1, 3}}, {"set<text>", []string{"a", "b"}}, {"map<text, int>", map[string]int{"a": 1}},
		{"address", address{"High Street", 1}}, {"frozen<address>", address{"Low Street", 2}},
		{"map<int, frozen<list<address>>>", map[int][]address{1: {{"Mill Lane", 3}}}},
		{"list<frozen<tuple<text, int>>>", []address{{"a tuple", 4}}},
	} {
		table := fmt.Sprint("t", i)
		f.ok(s.Query("CREATE TABLE " + table + " (k int PRIMARY KEY, v " + c.cqlType + ")").Exec())
		f.ok(s.Query("INSERT INTO "+table+" (k, v) VALUES (1, ?)", c.value).Exec())
		got := reflect.New(reflect.TypeOf(c.value))
		f.ok(s.Query("SELECT v FROM " + table + " WHERE k = 1").Scan(got.Interface()))
		equal(t, c.cqlType, got.Elem().Interface(), c.value)
	}
}

func ints(f *fixture, q *gocql.Query) (all []int) {
	f.Helper()
	rows := q.Iter()
	for n := 0; rows.Scan(&n); {
		all = append(all, n)
	}
	f.ok(rows.Close())
	return all
}

func TestBatchesAndPaging(t *testing.T) {
	f := start(t)
	f.setUp("CREATE TABLE t (k int, c int, PRIMARY KEY (k, c))", "CREATE TABLE u (k text PRIMARY KEY, c int)")
	s := f.connect()
	f.ok(s.Batch(gocql.LoggedBatch).Exec())

	var want []int
	batch := s.Batch(gocql.UnloggedBatch).Query("INSERT INTO t (k, c) VALUES (1, -1)")
	for c := range 25 {
		batch.Query("INSERT INTO t (k, c) VALUES (1, ?)", c)
		want = append(want, c)
	}
	f.ok(batch.Exec())
	const query = "SELECT c FROM t WHERE k = 1 AND c >= 0"
	for _, size := range []int{0, 1, 5, 7, 25, 26} {
		equal(t, fmt.Sprint("pages of ", size), ints(f, s.Query(query).PageSize(size)), want)
	}

	first := s.Query(query).PageSize(10).PageState(nil).Iter()
	state := first.PageState()
	f.ok(first.Close())
	equal(t, "a page resumed by another client", ints(f, f.connect().Query(query).PageSize(10).PageState(state)), want[10:20])
	for i := range state {
		forged := slices.Clone(state)
		forged[i] ^= 0x41
		equal(t, "a forged paging state", errorCode(s.Query(query).PageState(forged).Exec()), int(cql.ErrInvalid))
	}

	f.ok(s.Query("BEGIN BATCH INSERT INTO t (k, c) VALUES (?, 0); INSERT INTO u (k, c) VALUES (?, 9) APPLY BATCH", 2, "x").Exec())
	equal(t, "a batch over two tables", ints(f, s.Query("SELECT c FROM u")), []int{9})
}

func TestBoundValues(t *testing.T) {
	f := start(t)
	f.setUp("CREATE TABLE t (k int PRIMARY KEY, a int, b int)")
	s := f.connect()
	const insert = "INSERT INTO t (k, a, b) VALUES (1, :a, :b)"
	f.ok(s.Query(insert, 1, 2).WithTimestamp(100).Exec())
	f.ok(s.Query(insert, gocql.UnsetValue, nil).WithTimestamp(200).Exec())
	f.ok(s.Batch(gocql.LoggedBatch).Query(insert, 8, 9).WithTimestamp(50).Exec())
	var b *int
	var a, written int
	f.ok(s.Query("SELECT a, b, writetime(a) FROM t").Scan(&a, &b, &written))
	equal(t, "after unset, null and an old timestamp", []any{a, b == nil, written}, []any{1, true, 100})

	f.ok(s.Query(insert, gocql.NamedValue("b", 4), gocql.NamedValue("a", 3)).CustomPayload(map[string][]byte{"x": {1}}).Exec())
	for _, level := range []gocql.Consistency{gocql.Any, gocql.One, gocql.Two, gocql.Three, gocql.Quorum, gocql.All,
		gocql.LocalQuorum, gocql.EachQuorum, gocql.Serial, gocql.LocalSerial, gocql.LocalOne} {
		equal(t, level.String(), ints(f, s.Query("SELECT a FROM t WHERE k IN ?", []int{1, 2}).Consistency(level)), []int{3})
	}
}

func errorCode(err error) int {
	if e, ok := errors.AsType[gocql.RequestError](err); ok {
		return e.Code()
	}
	return -1
}

func TestErrorCodes(t *testing.T) {
	f := start(t)
	f.setUp("CREATE TABLE t (k int PRIMARY KEY)")
	s := f.connect()
	for text, code := range map[string]int{
		"SELEKT":                0x2000,
		"DROP KEYSPACE system":  0x2100,
		"SELECT * FROM missing": 0x2200,
		"SELECT * FROM t WHERE k = '" + strings.Repeat("é", 70_000) + "'": 0x2200,
		"ALTER TABLE t WITH gc_grace_seconds = -1":                        0x2300,
		createKeyspace: 0x2400,
	} {
		equal(t, fmt.Sprintf("%.40s", text), errorCode(s.Query(text).Exec()), code)
	}
	exists, ok := errors.AsType[*gocql.RequestErrAlreadyExists](s.Query("CREATE TABLE t (k int PRIMARY KEY)").Exec())
	if !ok || exists.Keyspace != "ks" || exists.Table != "t" {
		t.Errorf("got %+v, want that ks.t exists", exists)
	}
}

func TestSchemaMetadata(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.setUp("CREATE TYPE point (x int, y int)",
		`CREATE TABLE t (b text, a int, c timestamp, s int STATIC, p frozen<point>, PRIMARY KEY ((b, a), c))
		WITH CLUSTERING ORDER BY (c DESC)`)
	s := f.connect()
	keyspace, err := s.KeyspaceMetadata("ks")
	f.ok(err)
	equal(t, "strategy", keyspace.StrategyClass, "org.apache.cassandra.locator.SimpleStrategy")
	equal(t, "fields", keyspace.UserTypes["point"].FieldNames, []string{"x", "y"})
	table := keyspace.Tables["t"]
	equal(t, "key", []string{table.PartitionKey[0].Name, table.PartitionKey[1].Name, table.ClusteringColumns[0].Name}, []string{"b", "a", "c"})
	equal(t, "order", table.ClusteringColumns[0].Order, gocql.DESC)
	equal(t, "kind", table.Columns["s"].Kind, gocql.ColumnStatic)

	f.setUp("ALTER TABLE t ADD added text")
	f.eventually("an event refreshed the driver's schema", func() bool {
		keyspace, err := s.KeyspaceMetadata("ks")
		return err == nil && keyspace.Tables["t"].Columns["added"] != nil
	})
}

func TestAlterUnderPreparedStatement(t *testing.T) {
	f := start(t)
	f.setUp("CREATE TABLE t (k int PRIMARY KEY, z int)", "INSERT INTO t (k, z) VALUES (1, 2)")
	clients := []*gocql.Session{f.connect(), f.connect()} // the second is never told to prepare again
	check := func(want map[string]any) {
		t.Helper()
		for _, s := range clients {
			got := map[string]any{}
			f.ok(s.Query("SELECT * FROM t WHERE k = ?", 1).MapScan(got))
			equal(t, "row", got, want)
		}
	}
	check(map[string]any{"k": 1, "z": 2})
	f.setUp("ALTER TABLE t ADD a text", "UPDATE t SET a = 'new' WHERE k = 1")
	check(map[string]any{"k": 1, "a": "new", "z": 2})
	f.setUp("ALTER TABLE t DROP z")
	check(map[string]any{"k": 1, "a": "new"})
	f.setUp("DROP TABLE t")
	equal(t, "a dropped table", errorCode(clients[0].Query("SELECT * FROM t WHERE k = ?", 1).Exec()), int(cql.ErrInvalid))
}

// downSignal is called when the driver marks the node down.
type downSignal func()

func (downSignal) OnHostUp(gocql.HostUpEvent)       {}
func (d downSignal) OnHostDown(gocql.HostDownEvent) { d() }

func TestRestart(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.setUp("CREATE TABLE t (k int PRIMARY KEY, v int)")
	var down atomic.Bool
	cluster := f.cluster()
	cluster.Metadata.HostListener.HostStateChangeListener = downSignal(func() { down.Store(true) })
	s, err := cluster.CreateSession()
	f.ok(err)
	defer s.Close()
	const insert = "INSERT INTO t (k, v) VALUES (?, ?)"
	f.ok(s.Query(insert, 1, 10).Exec())
	f.stop()
	// If the server were back sooner, the driver might mark it down after reconnecting, and would then
	// sleep for ten seconds before it heeds the news that it is up.
	f.eventually("the driver marked the node down", func() bool { return s.Query(insert, 2, 20).Exec() != nil && down.Load() })
	f.serve()
	f.eventually("the driver came back", func() bool { return s.Query(insert, 2, 20).Exec() == nil })
	equal(t, "rows", ints(f, s.Query("SELECT v FROM t WHERE k IN (1, 2)")), []int{10, 20})
}

func TestRacingClients(t *testing.T) {
	const clients, increments = 64, 10
	f := start(t)
	f.setUp("CREATE TABLE locks (k int PRIMARY KEY, owner int)", "CREATE TABLE hits (k int PRIMARY KEY, n counter)")
	var (
		racers  sync.WaitGroup
		winners atomic.Int64
		owners  [clients]int // as each client was told
		gun     = make(chan struct{})
	)
	for i := range clients {
		s := f.connect()
		skewed := time.Now().Add(time.Duration(i-clients/2) * time.Hour).UnixMicro()
		racers.Go(func() {
			<-gun
			found := map[string]any{}
			won, err := s.Query("INSERT INTO locks (k, owner) VALUES (1, ?) IF NOT EXISTS", i).WithTimestamp(skewed).MapScanCAS(found)
			if owners[i], _ = found["owner"].(int); won {
				owners[i] = i
				winners.Add(1)
			}
			for range increments {
				err = errors.Join(err, s.Query("UPDATE hits SET n = n + ? WHERE k = 1", i).WithTimestamp(skewed).Exec())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	close(gun)
	racers.Wait()
	s := f.connect()
	equal(t, "winners", winners.Load(), 1)
	equal(t, "owner", slices.Compact(owners[:]), ints(f, s.Query("SELECT owner FROM locks")))
	equal(t, "sum", ints(f, s.Query("SELECT n FROM hits")), []int{increments * clients * (clients - 1) / 2})
}

func TestConditionalAndCounterBatches(t *testing.T) {
	f := start(t)
	f.setUp("CREATE TABLE t (k int, c int, PRIMARY KEY (k, c))", "CREATE TABLE hits (k int PRIMARY KEY, n counter)")
	s := f.connect()
	for c, want := range []bool{true, false} {
		batch := s.Batch(gocql.LoggedBatch).Query("INSERT INTO t (k, c) VALUES (1, 9) IF NOT EXISTS").Query("INSERT INTO t (k, c) VALUES (1, ?)", c)
		applied, rest, err := batch.MapExecCAS(map[string]any{})
		f.ok(err)
		f.ok(rest.Close())
		equal(t, "applied", applied, want)
	}
	equal(t, "rows", ints(f, s.Query("SELECT c FROM t")), []int{0, 9})

	const add = "UPDATE hits SET n = n + ? WHERE k = 1"
	f.ok(s.Batch(gocql.CounterBatch).Query(add, 2).Query(add, 3).Exec())
	equal(t, "count", ints(f, s.Query("SELECT n FROM hits")), []int{5})
}
