package ebb_test

import (
	"errors"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/vfs"
)

func TestCursorPullsRowsAndEnds(t *testing.T) {
	now := time.Unix(1_700_000_000, 0)
	db, err := ebb.Open("db", ebb.WithFS(vfs.NewMem()), ebb.WithClock(func() time.Time { return now }))
	if err != nil {
		t.Fatal(err)
	}
	key := ebb.Text("key")
	table, err := db.EnsureTable(t.Context(), "ks.t", ebb.PartitionBy(key))
	b := db.NewBatch()
	b.Insert(table, key.Is("only"))
	if err := errors.Join(err, b.Commit(t.Context())); err != nil || !db.Now().Equal(now) {
		t.Fatal(db.Now(), err)
	}
	c := table.Scan().Cursor(t.Context())
	if !c.Next() || key.Get(c.Row()) != "only" || c.Next() || c.Next() || c.Row() != nil || c.Err() != nil {
		t.Errorf("the cursor does not give one row: %v", c.Err())
	}
	c.Close()
	if c = table.Partition().Cursor(t.Context()); c.Next() || !errors.Is(c.Err(), ebb.ErrInvalid) {
		t.Errorf("a query without a key: %v", c.Err())
	}
	if err := db.Close(); err != nil {
		t.Error(err)
	}
}
