package ebb_test

import (
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

func TestEnsureTableIsRepeatable(t *testing.T) {
	db := openMemDB(t)
	options := []ebb.TableOption{ebb.DefaultTTL(time.Hour), ebb.Grace(0), ebb.PurgeWithin(time.Minute), smallChunks("ZstdCompressor"),
		ebb.Compaction("org.apache.cassandra.db.compaction.LeveledCompactionStrategy", map[string]string{})}
	db.insert(db.plain(options...), colP.Is(0), colC.Is(3))
	version := db.Schema().Version
	db.everywhere(func() {
		requirePrints(t, "[3]", readRows(db, db.plain(options...).Scan(), colC.Get))
		// It is enough to name the key, and what one uses.
		requirePrints(t, "[3]", readRows(db, db.create("t", ebb.PartitionBy(colP), ebb.ClusterBy(colC), ebb.Columns(colN)).Scan(), colC.Get))
		if db.Schema().Version != version {
			t.Error("the schema changed")
		}
	})
}

func TestEnsureTableNamesEachMismatch(t *testing.T) {
	db := openMemDB(t)
	db.plain(ebb.DefaultTTL(time.Minute))
	before := db.Schema()
	_, err := db.EnsureTable(t.Context(), "api.t", ebb.PartitionBy(colP, colD), ebb.ClusterBy(colC.Desc()),
		ebb.Columns(colStatic, ebb.Blob("v")), ebb.DefaultTTL(time.Hour), ebb.Grace(0), ebb.Compaction("LeveledCompactionStrategy", nil))
	db.refuses("another definition", err, ebb.ErrInvalid, "api.t",
		"partitioned by (p), not (p, d)", "clustered by (c), not (c DESC)", `no column "d"`, `"s" is static, not regular`, `"v" is text, not blob`,
		"default_time_to_live is 60, not 3600", "gc_grace_seconds is 864000, not 0", "LeveledCompactionStrategy")
	if db.Schema() != before {
		t.Error("the schema changed")
	}
}

func TestAlterChangesATableUnderItsHandles(t *testing.T) {
	db, extra := openMemDB(t), ebb.Double("extra")
	table, b := db.plain(), db.NewBatch()
	b.Insert(table, colP.Is(0), colC.Is(0), colV.Is("old"), colN.Is(1))
	db.must(b.Commit(t.Context()))
	db.must(table.Flush(t.Context()))
	earlier, err := db.Snapshot()
	db.must(err)
	defer earlier.Close()

	changes := []ebb.TableOption{ebb.Columns(extra), ebb.DefaultTTL(time.Hour), smallChunks("DeflateCompressor"), ebb.Compaction("LeveledCompactionStrategy", nil)}
	db.must(table.Alter(t.Context(), changes...))
	db.must(table.DropColumns(t.Context(), colV))
	b.Insert(table, colP.Is(0), colC.Is(0), colV.Is("old"), colN.Is(1))
	db.refuses("a dropped column", b.Commit(t.Context()), ebb.ErrNotFound, `"v"`)
	requirePrints(t, "[old]", readRows(db, table.Scan().At(earlier), colV.Get))

	db.must(table.Alter(t.Context(), ebb.Columns(colV)))
	db.insert(table, colP.Is(0), colC.Is(1), colV.Is("new"), extra.Is(2.5))
	db.everywhere(func() {
		q := db.plain(changes...).Scan()
		requirePrints(t, "[null new] [1 null] [null 2.5] [0s 1h0m0s]", readRows(db, q, showColumn(colV)), readRows(db, q, showColumn(colN)),
			readRows(db, q, func(r *ebb.Row) any {
				if x, ok := extra.Lookup(r); ok {
					return x
				}
				return "null"
			}), readRows(db, q, func(r *ebb.Row) time.Duration { ttl, _ := extra.TTL(r); return ttl }))
	})
}

func TestBadDefinitionsChangeNothing(t *testing.T) {
	db, ctx := openMemDB(t), t.Context()
	table, key := db.plain(), ebb.PartitionBy(colP)
	before := db.Schema()
	ensure := func(name string, opts ...ebb.TableOption) error {
		_, err := db.EnsureTable(ctx, name, opts...)
		return err
	}
	for name, err := range map[string]error{
		"no keyspace":            ensure("t", key),
		"an empty name":          ensure("new.", key),
		"a path for a name":      ensure("new.../t", key),
		"no key":                 ensure("new.t", ebb.Columns(colV)),
		"a column twice":         ensure("new.t", key, ebb.Columns(colP)),
		"an unnamed column":      ensure("new.t", key, ebb.Columns(ebb.Int(""))),
		"a nil column":           ensure("new.t", key, ebb.Columns(nil)),
		"a zero column":          ensure("new.t", key, ebb.Columns(ebb.Column[int]{})),
		"a zero type":            ensure("new.t", key, ebb.Columns(ebb.Raw("x", schema.Type{}))),
		"a duration in the key":  ensure("new.t", key, ebb.ClusterBy(ebb.Duration("x"))),
		"a set in the key":       ensure("new.t", ebb.PartitionBy(ebb.Set("x", ebb.Int))),
		"a static with no rows":  ensure("new.t", key, ebb.Statics(colStatic)),
		"a descending value":     ensure("new.t", key, ebb.Columns(colV.Desc())),
		"an unknown strategy":    ensure("new.t", key, ebb.Compaction("Nonesuch", nil)),
		"an unknown codec":       ensure("new.t", key, smallChunks("Nonesuch")),
		"a negative TTL":         ensure("new.t", key, ebb.DefaultTTL(-1)),
		"no deadline":            ensure("new.t", key, ebb.PurgeWithin(0)),
		"adding to the key":      table.Alter(ctx, ebb.ClusterBy(colD)),
		"adding what is there":   table.Alter(ctx, ebb.Grace(0), ebb.Columns(colD, colV)),
		"dropping the key":       table.DropColumns(ctx, colV, colC),
		"dropping what is not":   table.DropColumns(ctx, colV, colD),
		"a nil change":           db.Alter(ctx, nil),
		"one bad change of many": db.Alter(ctx, schema.CreateKeyspace{Name: "new"}, schema.DropTable{Keyspace: "new", Name: "t"}),
	} {
		db.refuses(name, err, ebb.ErrInvalid)
	}
	if db.Schema() != before {
		t.Error("the schema changed")
	}
}
