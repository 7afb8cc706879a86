package cql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql"
	"github.com/ebbdb/ebb/cql/internal/memory"
)

// within returns a context whose statement may take that much memory.
func (f *fixture) within(bytes int) context.Context {
	meter := new(memory.Meter)
	meter.Reset(f.Context(), nil, bytes)
	return context.WithValue(f.Context(), memory.Key{}, meter)
}

func repeated(item string, n int) string { return strings.Repeat(item+",", n-1) + item }

// Each statement is small, or fits a few times over, and grows in another stage.
func TestStatementsThatOutgrowTheirMemoryAreRefused(t *testing.T) {
	const limit = 2 << 20
	fields := "f" + strings.ReplaceAll(numbers(1000), ",", " int, f") + " int"
	f := newFixture(t, "CREATE TYPE wide ("+fields+")",
		"CREATE TABLE t (p int, c int, v text, l list<int>, w frozen<list<wide>>, PRIMARY KEY (p, c))",
		"CREATE TABLE n (p int PRIMARY KEY, n counter)",
		"INSERT INTO t (p, c, v) VALUES (0, 0, '"+strings.Repeat("x", 100_000)+"')")
	const row = " WHERE p = 1 AND c = 1"
	for name, text := range map[string]string{
		"tree":       "UPDATE t SET l = [" + repeated("1", 100_000) + "]" + row,
		"cells":      "UPDATE t SET l = [" + repeated("1", 15_000) + "]" + row,
		"fields":     "UPDATE t SET w = [" + repeated("{f1: 1}", 1000) + "]" + row,
		"bound":      "UPDATE t SET w = ?" + row,
		"batch":      "UPDATE t SET v = '" + strings.Repeat("x", 10_000) + "' WHERE c = 1 AND p IN (" + numbers(1000) + ")",
		"counters":   "UPDATE n SET n += 1 WHERE p IN (" + numbers(5000) + ")",
		"hints":      "SELECT " + repeated("(frozen<wide>)null", 100) + " FROM t",
		"copies":     "SELECT [" + repeated("v", 100) + "] FROM t",
		"sums":       "SELECT " + repeated("v + v", 100) + " FROM t",
		"masks":      "SELECT " + repeated("mask_inner(v, 1, 1)", 100) + " FROM t",
		"aggregates": "SELECT " + repeated("max(v)", 100) + " FROM t",
		"types":      "ALTER TABLE t ADD (a frozen<wide>, b frozen<wide>, d frozen<wide>, e frozen<wide>)",
	} {
		var params cql.Params
		if name == "bound" { // Each of these 1,000 empty values stands for 1,000 nulls.
			params.Values = [][]byte{append(ints(1000)[0], make([]byte, 4000)...)}
		}
		_, err := lines(f.session.Query(f.within(limit), text, params))
		if !errors.Is(err, cql.ErrInvalid) || !errors.Is(err, ebb.ErrTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	f.expect("1")(f.query("SELECT count(*) FROM t", cql.Params{}))
	f.expect("0")(f.query("SELECT count(*) FROM n", cql.Params{}))
}

func TestLongResultsStreamInBoundedMemory(t *testing.T) {
	const partitions, rows, size = 100, 4, 100_000
	f := newFixture(t, createT)
	for c := range rows {
		f.must(fmt.Sprintf("UPDATE t SET v = '%s' WHERE c = %d AND p IN (%s)", strings.Repeat("x", size), c, numbers(partitions)))
	}
	in := " FROM t WHERE p IN (" + numbers(partitions) + ")"
	for text, want := range map[string]int{
		"SELECT c, v" + in + " ORDER BY c DESC":                    partitions * rows,
		"SELECT c, v" + in + " ORDER BY c DESC LIMIT 150":          150,
		"SELECT c, max(v)" + in + " GROUP BY p, c ORDER BY c DESC": partitions * rows,
		"SELECT 1, v + v FROM t":                                   partitions * rows,
		"SELECT 1, max(v + v) FROM t GROUP BY p":                   partitions,
	} {
		r, err := f.session.Query(f.within(2<<20), text, cql.Params{})
		f.check(err)
		var keys []string
		for r.Next() {
			keys = append(keys, string(r.Row()[0]))
		}
		if slices.Reverse(keys); r.Err() != nil || len(keys) != want || !slices.IsSorted(keys) {
			t.Errorf("%.20s gives %d rows and %v, want %d in order", text, len(keys), r.Err(), want)
		}
	}
}

// The fixture also reads each result in small pages.
func TestMergedPartitionsAgreeWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, static := range []string{"", "s int STATIC, "} {
		f := newFixture(t, "CREATE TABLE t (p int, a int, b int, v int, "+static+"PRIMARY KEY (p, a, b)) WITH CLUSTERING ORDER BY (a ASC, b ASC)")
		for range 70 {
			f.must(fmt.Sprintf("INSERT INTO t (p, a, b, v) VALUES (%d, %d, %d, %d)", random.IntN(3), random.IntN(6), random.IntN(6), random.IntN(2)))
		}
		for _, c := range [][2]string{
			{"", ""}, {" AND a > 1", ""}, {" AND a IN (1, 3, 4)", ""}, {" AND a = 2", ""}, {" AND a = 2 AND b = 2", ""},
			{" AND (a, b) >= (1, 3)", ""}, {" AND v = 1", ""}, {"", " PER PARTITION LIMIT 11"}, {" AND v = 0", " PER PARTITION LIMIT 3"},
			{" GROUP BY p, a", ""}, {" GROUP BY p, a", " PER PARTITION LIMIT 2"},
		} {
			for order, sign := range map[string]int{" ORDER BY a": 1, " ORDER BY a DESC": -1} {
				read := func(partitions, limit string) []string {
					return f.must("SELECT a, b, p FROM t WHERE p " + partitions + c[0] + order + c[1] + limit + " ALLOW FILTERING")[1:]
				}
				want := slices.Concat(read("= 0", ""), read("= 1", ""), read("= 2", ""))
				slices.SortStableFunc(want, func(x, y string) int { return sign * strings.Compare(x[:5], y[:5]) })
				got, first := read("IN (2, 0, 1, 9)", ""), read("IN (2, 0, 1, 9)", " LIMIT 5")
				if !slices.Equal(got, want) || !slices.Equal(first, want[:min(5, len(want))]) {
					t.Errorf("%q%s gives %q and %q, want %q", c, order, got, first, want)
				}
			}
		}
	}
}

// endsSoon is a context that ends once it has been asked a number of times.
type endsSoon struct {
	context.Context
	asks *int
}

func (c endsSoon) Err() error {
	if *c.asks--; *c.asks < 0 {
		return context.Canceled
	}
	return nil
}

func TestEveryStageObeysItsContext(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (p int PRIMARY KEY, v int, l list<int>)", "CREATE TABLE n (p int PRIMARY KEY, n counter)",
		"INSERT INTO t (p, v) VALUES (-1, -1)")
	many := "(" + numbers(5000) + ")"
	if _, err := f.session.PrepareContext(endsSoon{t.Context(), new(5)}, "SELECT * FROM t WHERE p IN "+many); !errors.Is(err, context.Canceled) {
		t.Errorf("preparing gives %v", err)
	}
	for _, text := range []string{
		"UPDATE t SET v = 1 WHERE p IN " + many,
		"UPDATE t SET l = l - [1] WHERE p IN " + many,
		"UPDATE n SET n += 1 WHERE p IN " + many,
		"UPDATE t SET v = 1 WHERE p = -1 IF v IN " + many,
		"SELECT * FROM t WHERE p IN " + many,
		"SELECT * FROM t WHERE v IN " + many + " ALLOW FILTERING",
	} {
		if _, err := lines(f.session.Execute(endsSoon{t.Context(), new(20)}, f.prepare(text), cql.Params{})); !errors.Is(err, context.Canceled) {
			t.Errorf("%.40s gives %v", text, err)
		}
	}
	f.expect("-1")(f.query("SELECT v FROM t", cql.Params{}))
}

type badValuer struct{}

func (badValuer) Value() (driver.Value, error) { panic("on purpose") }

type badText struct{}

func (badText) MarshalText() ([]byte, error) { panic("on purpose") }

func TestAPanicInACallbackIsAnError(t *testing.T) {
	f := newFixture(t, createT)
	v, err := cql.NewVirtualTable("CREATE TABLE system.bad (k int PRIMARY KEY)", func(context.Context) ([]map[string]any, error) { panic("on purpose") })
	f.check(err)
	db := sql.OpenDB(cql.NewConnector(f.db, cql.Config{Keyspace: "ks", Virtual: []*cql.VirtualTable{v}}))
	defer db.Close()
	const insert = "INSERT INTO t (p, c, v) VALUES (1, 1, ?)"
	_, virtualErr := db.Exec("SELECT * FROM system.bad")
	_, valuerErr := db.Exec(insert, badValuer{})
	_, textErr := db.Exec(insert, badText{})
	for _, err := range []error{virtualErr, valuerErr, textErr} {
		if err == nil || !strings.Contains(err.Error(), "panicked: on purpose") {
			t.Errorf("got %v", err)
		}
	}
	var loop any
	loop = &loop
	if _, err := db.Exec(insert, loop); !errors.Is(err, cql.ErrInvalid) {
		t.Errorf("a pointer to itself gives %v", err)
	}
}
