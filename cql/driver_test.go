package cql_test

import (
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ebbdb/ebb/cql"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "ebb")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	db, err := sql.Open("ebb", dir+"?keyspace=metrics")
	check(err)
	defer func() { check(db.Close()) }()

	_, err = db.Exec(`
		CREATE KEYSPACE metrics WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
		CREATE TABLE readings (sensor text, at timestamp, temp double, PRIMARY KEY (sensor, at));`)
	check(err)
	_, err = db.Exec("INSERT INTO readings (sensor, at, temp) VALUES (?, ?, ?) USING TTL 3600", "roof", time.Now(), 21.5)
	check(err)

	var temp float64
	check(db.QueryRow("SELECT temp FROM readings WHERE sensor = ? ORDER BY at DESC LIMIT 1", "roof").Scan(&temp))
	fmt.Println(temp)
	// Output: 21.5
}

func (f *fixture) sql() *sql.DB {
	db := sql.OpenDB(cql.NewConnector(f.db, cql.Config{Keyspace: "ks"}))
	f.Cleanup(func() { f.check(db.Close()) })
	return db
}

func TestDriverArguments(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id uuid PRIMARY KEY, name text, tags set<text>, n int)")
	db, id := f.sql(), uuid.New()
	const insert = "INSERT INTO t (id, name, tags, n) VALUES (:id, :name, :tags, :n)"
	_, err := db.Exec(insert, id, "", []string{"b", "a"}, sql.NullInt32{Int32: 5, Valid: true})
	f.check(err)
	_, err = db.Exec(insert, id, cql.Unset{}, cql.Unset{}, nil)
	f.check(err)

	var gotID uuid.UUID
	var name sql.NullString
	var tags []string
	var n *int
	f.check(db.QueryRow("SELECT id, name, tags, n FROM t WHERE id IN :Ids", sql.Named("Ids", []uuid.UUID{id})).Scan(&gotID, &name, &tags, &n))
	if gotID != id || !name.Valid || !slices.Equal(tags, []string{"a", "b"}) || n != nil {
		t.Errorf("got %v, %v, %v, %v", gotID, name, tags, n)
	}
	for _, args := range [][]any{{id}, {id, "", nil, 1, 2}, {id, 1, nil, 1}, {sql.Named("other", 1)}, {sql.Named("id", id), ""}} {
		if _, err := db.Exec(insert, args...); !errors.Is(err, cql.ErrInvalid) {
			t.Errorf("%v: got %v", args, err)
		}
	}
	for _, want := range []int64{1, 0} {
		r, err := db.Exec("DELETE FROM t WHERE id = ? IF EXISTS", id)
		f.check(err)
		if n, err := r.RowsAffected(); n != want || err != nil {
			t.Errorf("%d rows affected, %v; want %d", n, err, want)
		}
	}
	if _, err := db.Begin(); !errors.Is(err, cql.ErrInvalid) {
		t.Errorf("Begin: %v", err)
	}
}

func TestDriverStatementRunsAgainWhileItsRowsAreOpen(t *testing.T) {
	f := newFixture(t, createT, "UPDATE t SET v = 'a' WHERE p = 1 AND c IN (1, 2)", "UPDATE t SET v = 'b' WHERE p = 1 AND c = 3")
	conn, err := f.sql().Conn(t.Context())
	f.check(err)
	st, err := conn.PrepareContext(t.Context(), "SELECT c FROM t WHERE v = ? ALLOW FILTERING")
	f.check(err)
	rows, err := st.Query("a")
	f.check(err)
	var got []int
	for rows.Next() {
		var outer, inner int
		f.check(errors.Join(rows.Scan(&outer), st.QueryRow("b").Scan(&inner)))
		got = append(got, outer, inner)
	}
	if f.check(errors.Join(rows.Err(), st.Close(), conn.Close())); !slices.Equal(got, []int{1, 3, 2, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestDriverOpensAndClosesByPath(t *testing.T) {
	dir := t.TempDir()
	for _, c := range [][3]string{
		{dir, `CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}; USE ks;
			CREATE TABLE t (k text MASKED WITH DEFAULT PRIMARY KEY); INSERT INTO t (k) VALUES ('clear')`, "****"},
		{dir + "?keyspace=ks&unmask=true", "FLUSH", "clear"},
	} {
		db, err := sql.Open("ebb", c[0])
		if err != nil {
			t.Fatal(err)
		}
		var got string
		_, err = db.Exec(c[1])
		if err = errors.Join(err, db.QueryRow("SELECT k FROM t").Scan(&got), db.Close()); err != nil || got != c[2] {
			t.Fatalf("%s: got %q, %v", c[0], got, err)
		}
	}
	for _, name := range []string{"", dir + "?colour=red", dir + "?unmask=perhaps"} {
		if _, err := sql.Open("ebb", name); err == nil {
			t.Errorf("%q opens", name)
		}
	}
}
