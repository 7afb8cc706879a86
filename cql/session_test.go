package cql_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

const createT = "CREATE TABLE t (p int, c int, v text, PRIMARY KEY (p, c))"

func ints(ns ...int) (values [][]byte) {
	for _, n := range ns {
		v, _ := cql.Marshal(of(schema.Int), n)
		values = append(values, v)
	}
	return values
}

func (f *fixture) prepare(text string) *cql.Statement {
	f.Helper()
	st, err := f.session.Prepare(text)
	f.check(err)
	return st
}

// expect checks the rows of a result, joined by semicolons.
func (f *fixture) expect(want string) func(*cql.Result, error) {
	return func(r *cql.Result, err error) {
		f.Helper()
		got, err := lines(r, err)
		if rows := strings.Join(got[min(1, len(got)):], "; "); err != nil || rows != want {
			f.Fatalf("got %q, %v; want %q", rows, err, want)
		}
	}
}

func (f *fixture) refused(code cql.Code) func(*cql.Result, error) {
	return func(r *cql.Result, err error) {
		f.Helper()
		if _, err = lines(r, err); !errors.Is(err, code) {
			f.Fatalf("got %v, want %v", err, code)
		}
	}
}

func (f *fixture) query(text string, params cql.Params) (*cql.Result, error) {
	return f.session.Query(f.Context(), text, params)
}

func TestNullUnsetAndEmptyValues(t *testing.T) {
	f := newFixture(t, createT+" WITH default_time_to_live = 100")
	const update = "UPDATE t USING TTL ? SET v = ? WHERE p = 1 AND c = ?"
	for _, c := range []struct {
		ttl, v []byte
		unset  []bool
		want   string
	}{
		{ints(5)[0], []byte("a"), nil, "a | 5"},
		{nil, nil, []bool{true, true}, "a | 5"},
		{nil, []byte("b"), []bool{true}, "b | 100"},
		{nil, []byte{}, nil, " | null"},
		{nil, nil, nil, ""},
	} {
		f.expect("")(f.query(update, cql.Params{Values: [][]byte{c.ttl, c.v, ints(1)[0]}, Unset: c.unset}))
		f.expect(c.want)(f.query("SELECT v, ttl(v) FROM t LIMIT ?", cql.Params{Values: ints(0), Unset: []bool{true}}))
	}
	invalid := f.refused(cql.ErrInvalid)
	invalid(f.query(update, cql.Params{Values: ints(1, 1, 1), Unset: []bool{false, false, true}}))
	invalid(f.query(update, cql.Params{Values: [][]byte{nil, {0xFF}, ints(1)[0]}}))
	invalid(f.query(update, cql.Params{Values: [][]byte{nil, nil, {1}}}))
	invalid(f.query(update, cql.Params{Values: ints(1, 1)}))
	invalid(f.query("INSERT INTO t (p, c) VALUES (1, 1) USING TIMESTAMP ?", cql.Params{Values: [][]byte{nil}}))
}

func TestNamedValuesAndClientTimestamps(t *testing.T) {
	f := newFixture(t, createT, "CREATE TABLE n (p int PRIMARY KEY, n counter)")
	params := cql.Params{Names: []string{"v", "k"}, Values: [][]byte{[]byte("a"), ints(3)[0]}, Timestamp: 7, HasTimestamp: true}
	f.expect("")(f.query("INSERT INTO t (p, c, v) VALUES (:k, :k, ?) USING TTL :absent", params))
	f.expect("3 | 3 | 7")(f.query("SELECT p, c, writetime(v) FROM t", cql.Params{}))
	f.expect("")(f.query("INSERT INTO t (p, c, v) VALUES (:k, :k, :v) USING TIMESTAMP 9", params))
	f.expect("9")(f.query("SELECT writetime(v) FROM t", cql.Params{}))
	f.refused(cql.ErrInvalid)(f.query("SELECT * FROM t WHERE p = :k", params))

	// A client whose clock is behind still changes counters and conditional rows.
	behind := cql.Params{Timestamp: 1, HasTimestamp: true}
	f.expect("true")(f.query("UPDATE t SET v = 'b' WHERE p = 3 AND c = 3 IF v = 'a'", behind))
	f.expect("b")(f.query("SELECT v FROM t", behind))
	f.must("UPDATE n SET n += 1 WHERE p = 1")
	f.expect("")(f.query("DELETE FROM n WHERE p = 1", behind))
	f.expect("")(f.query("SELECT * FROM n", behind))
}

func TestStatementsFollowTheSchemaAndTheSession(t *testing.T) {
	f := newFixture(t, createT, "INSERT INTO t (p, c, v) VALUES (1, 2, 'secret')")
	st, unmasked := f.prepare("SELECT * FROM t"), cql.NewSession(f.db, cql.Config{Unmask: true})
	f.expect("1 | 2 | secret")(f.session.Execute(t.Context(), st, cql.Params{}))
	f.must("ALTER TABLE t ADD w int")
	f.must("ALTER TABLE t ALTER v MASKED WITH DEFAULT")
	f.expect("1 | 2 | secret | null")(unmasked.Execute(t.Context(), st, cql.Params{}))
	f.expect("1 | 2 | **** | null")(f.session.Execute(t.Context(), st, cql.Params{}))

	filter, err := unmasked.Prepare("SELECT p FROM ks.t WHERE v = 'secret' ALLOW FILTERING")
	f.check(err)
	f.refused(cql.ErrUnauthorized)(f.session.Execute(t.Context(), filter, cql.Params{}))
	f.must("DROP TABLE t")
	f.refused(cql.ErrInvalid)(f.session.Execute(t.Context(), st, cql.Params{}))
	f.must(createT)
	f.expect("")(f.session.Execute(t.Context(), st, cql.Params{}))
}

func TestResultKindsAndErrorDetails(t *testing.T) {
	f := newFixture(t)
	for _, c := range [][2]string{
		{createT, "5 {CREATED TABLE ks t} "},
		{"CREATE TABLE IF NOT EXISTS t (p int PRIMARY KEY)", "1 {   } "},
		{"CREATE TYPE u (a int)", "5 {CREATED TYPE ks u} "},
		{"ALTER KEYSPACE ks WITH durable_writes = false", "5 {UPDATED KEYSPACE ks } "},
		{"TRUNCATE t", "1 {   } "},
		{"USE KS", "3 {   } ks"},
		{"DROP TYPE u", "5 {DROPPED TYPE ks u} "},
	} {
		r, err := f.query(c[0], cql.Params{})
		f.check(err)
		if got := fmt.Sprintf("%d %v %s", r.Kind(), r.SchemaChange(), r.Keyspace()); got != c[1] {
			t.Errorf("%s gives %q", c[0], got)
		}
	}
	_, err := f.query(createT, cql.Params{})
	if e, _ := errors.AsType[*cql.Error](err); e == nil || e.Code != cql.ErrAlreadyExists || e.Keyspace != "ks" || e.Table != "t" {
		t.Errorf("got %#v", err)
	}
	_, err = f.query("SELECT *\n FROM 'é' t", cql.Params{})
	if e, _ := errors.AsType[*cql.Error](err); e == nil || e.Code != cql.ErrSyntax || e.Line != 2 || e.Column != 7 {
		t.Errorf("got %#v", err)
	}
	f.refused(cql.ErrInvalid)(cql.NewSession(f.db, cql.Config{}).Query(t.Context(), "SELECT * FROM t", cql.Params{}))
}

func TestBatchOfPreparedStatements(t *testing.T) {
	f := newFixture(t, createT)
	insert := f.prepare("INSERT INTO t (p, c) VALUES (?, ?)")
	entry := func(st *cql.Statement, values ...int) cql.BatchEntry {
		return cql.BatchEntry{Statement: st, Params: cql.Params{Values: ints(values...)}}
	}
	batch := func(kind cql.BatchKind, entries ...cql.BatchEntry) (*cql.Result, error) {
		return f.session.Batch(t.Context(), kind, entries)
	}
	f.expect("")(batch(cql.CounterBatch))
	f.expect("")(batch(cql.LoggedBatch, entry(insert, 1, 1), entry(insert, 2, 1)))
	f.expect("false | 1 | 1 | null")(batch(cql.LoggedBatch, entry(insert, 1, 2), entry(f.prepare(insert.Text()+" IF NOT EXISTS"), 1, 1)))
	f.refused(cql.ErrInvalid)(batch(cql.UnloggedBatch, entry(insert, 3, 1), entry(insert, 3)))
	f.refused(cql.ErrInvalid)(batch(cql.UnloggedBatch, entry(insert, 3, 1), entry(f.prepare("TRUNCATE t"))))
	f.refused(cql.ErrInvalid)(batch(cql.CounterBatch, entry(insert, 3, 1)))
	f.expect("1 | 1; 2 | 1")(f.query("SELECT p, c FROM t", cql.Params{}))
}

func TestPagingStateIsUntrusted(t *testing.T) {
	f := newFixture(t, createT, "UPDATE t SET v = 'a' WHERE p IN (1, 2) AND c IN (1, 2)")
	const text = "SELECT c FROM t WHERE p = ?"
	r, err := f.query(text, cql.Params{Values: ints(1), PageSize: 1})
	f.expect("1")(r, err)
	state, invalid := r.PagingState(), f.refused(cql.ErrInvalid)
	f.expect("2")(f.query(text, cql.Params{Values: ints(1), PagingState: state}))
	invalid(f.query(text, cql.Params{Values: ints(2), PagingState: state}))
	invalid(f.query(text+" LIMIT 5", cql.Params{Values: ints(1), PagingState: state}))
	for i := range state {
		damaged := slices.Clone(state)
		damaged[i] ^= 1
		invalid(f.query(text, cql.Params{Values: ints(1), PagingState: damaged}))
		invalid(f.query(text, cql.Params{Values: ints(1), PagingState: state[i:][:1]}))
	}
}

func TestResultsReadOneSnapshotAndCanBeCancelled(t *testing.T) {
	f := newFixture(t, createT, "UPDATE t SET v = 'old' WHERE p IN (1, 2) AND c = 1")
	r, err := f.query("SELECT v FROM t WHERE p IN (1, 2)", cql.Params{})
	f.must("UPDATE t SET v = 'new' WHERE p IN (1, 2) AND c = 1")
	f.expect("old; old")(r, err)

	f.must("UPDATE t SET v = 'a' WHERE p = 1 AND c IN (" + numbers(5000) + ")")
	ctx, cancel := context.WithCancel(t.Context())
	r, err = f.session.Query(ctx, "SELECT count(*) FROM t", cql.Params{})
	cancel()
	if _, err := lines(r, err); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func numbers(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint(i)
	}
	return strings.Join(list, ",")
}

func TestKeysAreLimited(t *testing.T) {
	f := newFixture(t, createT)
	in := func(n int) string { return fmt.Sprintf(" FROM t WHERE p IN (%[1]s) AND c IN (%[1]s) ", numbers(n)) }
	invalid := f.refused(cql.ErrInvalid)
	invalid(f.query("SELECT *"+in(257), cql.Params{}))
	invalid(f.query("BEGIN BATCH DELETE"+in(200)+"DELETE"+in(200)+"APPLY BATCH", cql.Params{}))
	f.must("CREATE TABLE k (k text PRIMARY KEY)")
	invalid(f.query("INSERT INTO k (k) VALUES (?)", cql.Params{Values: [][]byte{make([]byte, 65_536)}}))
	invalid(f.query("INSERT INTO k (k) VALUES ('')", cql.Params{}))
}

func TestRacingClients(t *testing.T) {
	f := newFixture(t, createT, "CREATE TABLE n (p int PRIMARY KEY, n counter)")
	insert, add := f.prepare("INSERT INTO t (p, c) VALUES (1, 1) IF NOT EXISTS"), f.prepare("UPDATE n SET n += 2 WHERE p IN (1, 2)")
	var winners atomic.Int32
	var clients sync.WaitGroup
	for range 64 {
		clients.Go(func() {
			rows, insertErr := lines(f.session.Execute(t.Context(), insert, cql.Params{}))
			_, addErr := f.session.Execute(t.Context(), add, cql.Params{})
			if err := errors.Join(insertErr, addErr); err != nil {
				t.Error(err)
			} else if rows[1] == "true" {
				winners.Add(1)
			}
		})
	}
	if clients.Wait(); winners.Load() != 1 {
		t.Errorf("%d winners", winners.Load())
	}
	f.expect("128; 128")(f.query("SELECT n FROM n", cql.Params{}))
}

func TestKeyspacesModeNeedsTTLEnabled(t *testing.T) {
	db, err := ebb.Open("db", ebb.WithFS(vfs.NewMem()), ebb.WithKeyspacesMode())
	f := &fixture{TB: t, db: db, session: cql.NewSession(db, cql.Config{Keyspace: "ks"})}
	f.check(err)
	defer func() { f.check(db.Close()) }()
	f.check(db.Alter(t.Context(), schema.CreateKeyspace{Name: "ks"}))
	f.must(createT)
	const insert = "INSERT INTO t (p, c) VALUES (1, 1) USING TTL 5"
	f.refused(cql.ErrInvalid)(f.query(insert, cql.Params{}))
	f.must("ALTER TABLE t WITH CUSTOM_PROPERTIES = {'ttl': {'status': 'enabled'}}")
	f.must(insert)
}

func TestVirtualTables(t *testing.T) {
	f := newFixture(t)
	v, err := cql.NewVirtualTable("CREATE TABLE system.things (k text, c int, tags set<text>, PRIMARY KEY (k, c))",
		func(context.Context) ([]map[string]any, error) {
			return []map[string]any{{"k": "b", "c": 1}, {"k": "a", "c": 2, "tags": []string{"y", "x"}}, {"k": "a", "c": 1}}, nil
		})
	f.check(err)
	plain := f.session
	f.session = cql.NewSession(f.db, cql.Config{Virtual: []*cql.VirtualTable{v}})
	f.must("USE system")
	for text, want := range map[string]string{
		"SELECT * FROM things":                               "a | 1 | null; a | 2 | {'x', 'y'}; b | 1 | null",
		"SELECT k FROM things WHERE c = 1":                   "a; b",
		"SELECT c FROM things WHERE k = 'a' ORDER BY c DESC": "2; 1",
		"SELECT k, count(*) FROM things GROUP BY k":          "a | 2; b | 1",
	} {
		if got := strings.Join(f.must(text)[1:], "; "); got != want {
			t.Errorf("%s gives %s", text, got)
		}
	}
	f.refused(cql.ErrUnauthorized)(f.query("DELETE FROM things WHERE k = 'a'", cql.Params{}))
	f.refused(cql.ErrUnauthorized)(f.query("DROP TABLE things", cql.Params{}))
	f.refused(cql.ErrInvalid)(plain.Execute(t.Context(), f.prepare("SELECT * FROM things"), cql.Params{}))
}

// TestTupleRangesAgreeWithAModel covers every mix of clustering orders, in SELECT and in DELETE.
func TestTupleRangesAgreeWithAModel(t *testing.T) {
	f := newFixture(t)
	for mix := range 8 {
		order := func(bit int) string { return []string{"ASC", "DESC"}[mix>>bit&1] }
		f.must(fmt.Sprintf("CREATE TABLE t%d (p int, a int, b int, c int, v int, PRIMARY KEY (p, a, b, c)) "+
			"WITH CLUSTERING ORDER BY (a %s, b %s, c %s)", mix, order(0), order(1), order(2)))
	}
	partition := 0
	rapid.Check(t, func(t *rapid.T) {
		partition++
		from := fmt.Sprintf(" t%d ", rapid.IntRange(0, 7).Draw(t, "mix"))
		all := fmt.Sprintf("WHERE p = %d", partition)
		f.must("UPDATE" + from + "SET v = 0 " + all + " AND a IN (0,1,2) AND b IN (0,1,2) AND c IN (0,1,2)")
		before := f.must("SELECT a, b, c FROM" + from + all)[1:]
		where, want := all, slices.Clone(before)
		for i, side := range []string{"<", ">"} {
			bound := rapid.SliceOfN(rapid.SampledFrom([]string{"0", "1", "2"}), 0, 3).Draw(t, side)
			equal := rapid.SampledFrom([]string{"", "="}).Draw(t, "equal")
			if len(bound) > 0 {
				where += fmt.Sprintf(" AND (%s) %s%s (%s)", "a,b,c"[:2*len(bound)-1], side, equal, strings.Join(bound, ","))
				want = slices.DeleteFunc(want, func(row string) bool {
					c := slices.Compare(strings.Split(row, " | ")[:len(bound)], bound)
					return c != 2*i-1 && (c != 0 || equal == "")
				})
			}
		}
		got := f.must("SELECT a, b, c FROM" + from + where)[1:]
		f.must("DELETE FROM" + from + where)
		if left := f.must("SELECT a, b, c FROM" + from + all)[1:]; !slices.Equal(got, want) || !slices.Equal(left, novel(before, want)) {
			t.Fatalf("%s selects %q and leaves %q; want %q", where, got, left, want)
		}
	})
}
