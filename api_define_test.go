package ebb_test

import (
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

func TestEnsureTableIsRepeatable(t *testing.T) {
	db := apiOpen(t)
	options := []ebb.TableOption{ebb.DefaultTTL(time.Hour), ebb.Grace(0), ebb.PurgeWithin(time.Minute), apiChunks("ZstdCompressor"),
		ebb.Compaction("org.apache.cassandra.db.compaction.LeveledCompactionStrategy", map[string]string{})}
	db.insert(db.plain(options...), apiP.Is(0), apiC.Is(3))
	version := db.Schema().Version
	db.everywhere(func() {
		apiPrints(t, "[3]", apiRead(db, db.plain(options...).Scan(), apiC.Get))
		// It is enough to name the key, and what one uses.
		apiPrints(t, "[3]", apiRead(db, db.create("t", ebb.PartitionBy(apiP), ebb.ClusterBy(apiC), ebb.Columns(apiN)).Scan(), apiC.Get))
		if db.Schema().Version != version {
			t.Error("the schema changed")
		}
	})
}

func TestEnsureTableNamesEachMismatch(t *testing.T) {
	db := apiOpen(t)
	db.plain(ebb.DefaultTTL(time.Minute))
	before := db.Schema()
	_, err := db.EnsureTable(t.Context(), "api.t", ebb.PartitionBy(apiP, apiD), ebb.ClusterBy(apiC.Desc()),
		ebb.Columns(apiS, ebb.Blob("v")), ebb.DefaultTTL(time.Hour), ebb.Grace(0), ebb.Compaction("LeveledCompactionStrategy", nil))
	db.refuses("another definition", err, ebb.ErrInvalid, "api.t",
		"partitioned by (p), not (p, d)", "clustered by (c), not (c DESC)", `no column "d"`, `"s" is static, not regular`, `"v" is text, not blob`,
		"default_time_to_live is 60, not 3600", "gc_grace_seconds is 864000, not 0", "LeveledCompactionStrategy")
	if db.Schema() != before {
		t.Error("the schema changed")
	}
}

func TestAlterChangesATableUnderItsHandles(t *testing.T) {
	db, extra := apiOpen(t), ebb.Double("extra")
	table, b := db.plain(), db.NewBatch()
	b.Insert(table, apiP.Is(0), apiC.Is(0), apiV.Is("old"), apiN.Is(1))
	db.must(b.Commit(t.Context()))
	db.must(table.Flush(t.Context()))
	earlier, err := db.Snapshot()
	db.must(err)
	defer earlier.Close()

	changes := []ebb.TableOption{ebb.Columns(extra), ebb.DefaultTTL(time.Hour), apiChunks("DeflateCompressor"), ebb.Compaction("LeveledCompactionStrategy", nil)}
	db.must(table.Alter(t.Context(), changes...))
	db.must(table.DropColumns(t.Context(), apiV))
	b.Insert(table, apiP.Is(0), apiC.Is(0), apiV.Is("old"), apiN.Is(1))
	db.refuses("a dropped column", b.Commit(t.Context()), ebb.ErrNotFound, `"v"`)
	apiPrints(t, "[old]", apiRead(db, table.Scan().At(earlier), apiV.Get))

	db.must(table.Alter(t.Context(), ebb.Columns(apiV)))
	db.insert(table, apiP.Is(0), apiC.Is(1), apiV.Is("new"), extra.Is(2.5))
	db.everywhere(func() {
		q := db.plain(changes...).Scan()
		apiPrints(t, "[null new] [1 null] [null 2.5] [0s 1h0m0s]", apiRead(db, q, apiShown(apiV)), apiRead(db, q, apiShown(apiN)),
			apiRead(db, q, func(r *ebb.Row) any {
				if x, ok := extra.Lookup(r); ok {
					return x
				}
				return "null"
			}), apiRead(db, q, func(r *ebb.Row) time.Duration { ttl, _ := extra.TTL(r); return ttl }))
	})
}

func TestBadDefinitionsChangeNothing(t *testing.T) {
	db, ctx := apiOpen(t), t.Context()
	table, key := db.plain(), ebb.PartitionBy(apiP)
	before := db.Schema()
	ensure := func(name string, opts ...ebb.TableOption) error {
		_, err := db.EnsureTable(ctx, name, opts...)
		return err
	}
	for name, err := range map[string]error{
		"no keyspace":            ensure("t", key),
		"an empty name":          ensure("new.", key),
		"a path for a name":      ensure("new.../t", key),
		"no key":                 ensure("new.t", ebb.Columns(apiV)),
		"a column twice":         ensure("new.t", key, ebb.Columns(apiP)),
		"an unnamed column":      ensure("new.t", key, ebb.Columns(ebb.Int(""))),
		"a nil column":           ensure("new.t", key, ebb.Columns(nil)),
		"a zero column":          ensure("new.t", key, ebb.Columns(ebb.Column[int]{})),
		"a zero type":            ensure("new.t", key, ebb.Columns(ebb.Raw("x", schema.Type{}))),
		"a duration in the key":  ensure("new.t", key, ebb.ClusterBy(ebb.Duration("x"))),
		"a set in the key":       ensure("new.t", ebb.PartitionBy(ebb.Set("x", ebb.Int))),
		"a static with no rows":  ensure("new.t", key, ebb.Statics(apiS)),
		"a descending value":     ensure("new.t", key, ebb.Columns(apiV.Desc())),
		"an unknown strategy":    ensure("new.t", key, ebb.Compaction("Nonesuch", nil)),
		"an unknown codec":       ensure("new.t", key, apiChunks("Nonesuch")),
		"a negative TTL":         ensure("new.t", key, ebb.DefaultTTL(-1)),
		"no deadline":            ensure("new.t", key, ebb.PurgeWithin(0)),
		"adding to the key":      table.Alter(ctx, ebb.ClusterBy(apiD)),
		"adding what is there":   table.Alter(ctx, ebb.Grace(0), ebb.Columns(apiD, apiV)),
		"dropping the key":       table.DropColumns(ctx, apiV, apiC),
		"dropping what is not":   table.DropColumns(ctx, apiV, apiD),
		"a nil change":           db.Alter(ctx, nil),
		"one bad change of many": db.Alter(ctx, schema.CreateKeyspace{Name: "new"}, schema.DropTable{Keyspace: "new", Name: "t"}),
	} {
		db.refuses(name, err, ebb.ErrInvalid)
	}
	if db.Schema() != before {
		t.Error("the schema changed")
	}
}
