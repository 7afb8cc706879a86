package ebb_test

import (
	"context"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// refusesWrite requires that a mistake spoils its whole batch, and leaves the batch fit to use.
func refusesWrite(db *memDB, name string, kind error, mistake func(*ebb.Batch)) {
	db.t.Helper()
	table, b := db.table("t"), db.NewBatch()
	logged := db.Metrics().LogBytesWritten
	b.Insert(table, colP.Is(0), colC.Is(0), colV.Is("before"))
	mistake(b)
	b.Insert(table, colP.Is(0), colC.Is(1), colV.Is("after"))
	db.refuses(name, b.Err(), kind)
	db.refuses(name, b.Commit(db.t.Context()), kind)
	db.must(b.Commit(db.t.Context()))
	if m := db.Metrics(); m.LogBytesWritten != logged || len(readRows(db, table.Scan(), colC.Get)) > 0 {
		db.t.Fatalf("%s: something was written", name)
	}
}

func TestMistakenWriteSpoilsItsBatch(t *testing.T) {
	db := openMemDB(t)
	table, foreign := db.plain(), openMemDB(t).plain()
	p, c := colP.Is(0), colC.Is(0)
	for name, values := range map[string][]ebb.Value{
		"no values":          nil,
		"no partition key":   {c, colV.Is("v")},
		"no clustering":      {p, colV.Is("v")},
		"a null key":         {p, colC.Null()},
		"a key twice":        {p, c, colC.Is(1)},
		"a column twice":     {p, c, colV.Is("a"), colV.Is("b")},
		"an unknown column":  {p, c, colD.Is(1)},
		"the wrong type":     {p, c, ebb.Blob("v").Is(nil)},
		"a bound":            {p, colC.Above(0), colV.Is("v")},
		"a bound on a value": {p, c, colV.Above("v")},
		"bad UTF-8":          {p, c, colV.Is("\xff")},
		"a zero value":       {p, c, {}},
		"a zero column":      {p, c, ebb.Column[string]{}.Is("v")},
		"the wrong size":     {p, c, ebb.Raw("n", schema.Type{Kind: schema.Bigint}).Is([]byte{1})},
		"an element of text": {p, c, ebb.Raw("v", schema.Type{Kind: schema.Text}).Put([]byte("k"), []byte("v"))},
	} {
		refusesWrite(db, "inserting "+name, ebb.ErrInvalid, func(b *ebb.Batch) { b.Insert(table, values...) })
		refusesWrite(db, "updating "+name, ebb.ErrInvalid, func(b *ebb.Batch) { b.Update(table, values...) })
	}
	for name, mistake := range map[string]func(*ebb.Batch){
		"a nil table":            func(b *ebb.Batch) { b.Insert(nil, p, c) },
		"a zero table":           func(b *ebb.Batch) { b.Insert(&ebb.Table{}, p, c) },
		"another's table":        func(b *ebb.Batch) { b.Insert(foreign, p, c) },
		"deleting everything":    func(b *ebb.Batch) { b.Delete(table) },
		"deleting by a value":    func(b *ebb.Batch) { b.Delete(table, p, c, colV.Is("v")) },
		"deleting partitions":    func(b *ebb.Batch) { b.Delete(table, colP.Above(0)) },
		"two lower bounds":       func(b *ebb.Batch) { b.Delete(table, p, colC.Above(0), colC.AtLeast(1)) },
		"a column of a range":    func(b *ebb.Batch) { b.Delete(table, p, colC.Above(0), colV.Null()) },
		"a negative TTL":         func(b *ebb.Batch) { b.Insert(table, p, c).TTL(-1) },
		"a long TTL":             func(b *ebb.Batch) { b.Insert(table, p, c).TTL(ebb.MaxTTL + 1) },
		"a far expiry":           func(b *ebb.Batch) { b.Insert(table, p, c).ExpireAt(db.Now().AddDate(21, 0, 0)) },
		"the least timestamp":    func(b *ebb.Batch) { b.Insert(table, p, c).Timestamp(math.MinInt64) },
		"a TTL that comes late":  func(b *ebb.Batch) { w := b.Insert(table, p, c); b.Insert(table, p, c); w.TTL(time.Hour) },
		"changes that are empty": func(b *ebb.Batch) { b.Import(nil) },
	} {
		refusesWrite(db, name, ebb.ErrInvalid, mistake)
	}
}

func TestValueThatItsTypeLacksIsRefused(t *testing.T) {
	db := openMemDB(t)
	table := db.plain()
	ascii, date, id := ebb.ASCII("ascii"), ebb.Date("date"), ebb.TimeUUID("id")
	span, inet, varint, exact := ebb.Duration("span"), ebb.Inet("inet"), ebb.Varint("varint"), ebb.Decimal("exact")
	texts, numbers := ebb.List("texts", ebb.Text), ebb.Set("numbers", ebb.Varint)
	db.must(table.Alter(t.Context(), ebb.Columns(ascii, date, id, span, inet, varint, exact, texts, numbers)))
	for name, value := range map[string]ebb.Value{
		"ASCII":           ascii.Is("é"),
		"a far date":      date.Is(time.Date(9_000_000, 1, 1, 0, 0, 0, 0, time.UTC)),
		"a timeless UUID": id.Is(uuid.Max),
		"mixed signs":     span.Is(ebb.Interval{Months: 1, Days: -1}),
		"no address":      inet.Is(netip.Addr{}),
		"a nil varint":    varint.Is(nil),
		"a nil decimal":   exact.Is(nil),
		"a NaN decimal":   exact.Is(&apd.Decimal{Form: apd.NaN}),
		"a bad element":   texts.Append("fine", "\xff"),
		"a nil element":   numbers.Remove(nil),
	} {
		refusesWrite(db, name, ebb.ErrInvalid, func(b *ebb.Batch) { b.Insert(table, colP.Is(0), colC.Is(0), value) })
	}
}

func TestOversizeKeyOrBatchIsRefused(t *testing.T) {
	db := openMemDB(t)
	table, keyed := db.plain(), db.create("keyed", ebb.PartitionBy(colStatic), ebb.ClusterBy(colV))
	long := strings.Repeat("x", ebb.MaxKeySize+1)
	refusesWrite(db, "an empty key", ebb.ErrInvalid, func(b *ebb.Batch) { b.Insert(keyed, colStatic.Is(""), colV.Is("v")) })
	for _, key := range [][]ebb.Value{{colStatic.Is(long), colV.Is("v")}, {colStatic.Is("s"), colV.Is(long)}} {
		refusesWrite(db, "a long key", ebb.ErrTooLarge, func(b *ebb.Batch) {
			b.Insert(keyed, colStatic.Is("s"), colV.Is("v"))
			b.Insert(keyed, key...)
		})
		db.refuses("reading a long key", queryFailure(db, keyed.Partition(key...)), ebb.ErrTooLarge)
	}
	refusesWrite(db, "a large batch", ebb.ErrTooLarge, func(b *ebb.Batch) {
		for c := range int32(ebb.MaxBatchSize / ebb.MaxKeySize) {
			b.Insert(table, colP.Is(0), colC.Is(c), colV.Is(long))
		}
	})
}

func TestMistakenQueryFailsHoweverItIsRun(t *testing.T) {
	db := openMemDB(t)
	table, other := db.plain(), db.create("other", ebb.PartitionBy(colP))
	p := colP.Is(0)
	db.insert(table, p, colC.Is(0), colV.Is("v"))
	position := db.get(table, p, colC.Is(0)).Position()
	ofOther, err := db.Snapshot(other)
	db.must(err)
	defer ofOther.Close()
	for name, q := range map[string]ebb.Query{
		"a zero query":             {},
		"a nil table":              (*ebb.Table)(nil).Scan(),
		"a zero table":             new(ebb.Table).Partition(p),
		"no key":                   table.Partition(),
		"a zero value":             table.Partition(ebb.Value{}),
		"a null key":               table.Partition(colP.Null()),
		"the wrong type":           table.Partition(ebb.Text("p").Is("0")),
		"a range of partitions":    table.Partition(colP.Above(0)),
		"a filter":                 table.Partition(p, colV.Is("v")),
		"a scan of a partition":    table.Scan(p),
		"a limit of 0":             table.Scan().Limit(0),
		"a negative limit":         table.Scan().PerPartitionLimit(-1),
		"tokens of a partition":    table.Partition(p).Tokens(0, 1),
		"selecting nil":            table.Scan().Select(nil),
		"selecting the unknown":    table.Scan().Select(colD),
		"seeking a bound":          table.Partition(p).Seek(colC.Above(0)),
		"seeking no partition":     table.Scan().Seek(colC.Is(0)),
		"seeking elsewhere":        table.Partition(p).Seek(colP.Is(1)),
		"half a position":          table.Scan().Resume(position[:len(position)/2]),
		"another table's position": other.Scan().Resume(position),
		"another table's snapshot": table.Scan().At(ofOther),
	} {
		_, err := q.First(t.Context(), new(ebb.Row))
		db.refuses("First with "+name, err, ebb.ErrInvalid)
		db.refuses("Rows with "+name, queryFailure(db, q), ebb.ErrInvalid)
		if c := q.Cursor(t.Context()); c.Next() {
			t.Errorf("a cursor with %s has a row", name)
		} else {
			db.refuses("Cursor with "+name, c.Err(), ebb.ErrInvalid)
		}
	}
	_, err = table.Get(t.Context(), new(ebb.Row), p)
	db.refuses("Get with half a key", err, ebb.ErrInvalid)
	_, err = table.Get(t.Context(), nil, p, colC.Is(0))
	db.refuses("Get into nil", err, ebb.ErrInvalid)
	db.refuses("Modify with no function", table.Partition(p).Modify(t.Context(), nil), ebb.ErrInvalid)
	db.refuses("Modify of a scan", table.Scan().Modify(t.Context(), func(*ebb.Snapshot, *ebb.Batch) error { return nil }), ebb.ErrInvalid)
}

func TestReadingTheWrongColumnEndsTheQuery(t *testing.T) {
	db := openMemDB(t)
	table := db.plain()
	db.insert(table, colP.Is(0), colC.Is(0), colN.Is(1))
	db.everywhere(func() {
		for _, wrong := range []ebb.Column[int32]{colD, ebb.Int("n"), {}} {
			var last error
			for row, err := range db.table("t").Scan().Rows(t.Context()) {
				last = err
				requirePrints(t, "0", wrong.Get(row))
			}
			db.refuses("the query", last, ebb.ErrInvalid, wrong.Name())
			row := db.get(db.table("t"), colP.Is(0), colC.Is(0))
			wrong.Get(row)
			db.refuses("the row", row.Err(), ebb.ErrInvalid, wrong.Name())
		}
	})
}

// everyUse returns the outcome of every way to use a table.
func everyUse(ctx context.Context, db *memDB, table *ebb.Table) map[string]error {
	b := db.NewBatch()
	b.Insert(table, colP.Is(0), colC.Is(1))
	_, get := table.Get(ctx, new(ebb.Row), colP.Is(0), colC.Is(0))
	_, snapshot := db.Snapshot(table)
	return map[string]error{
		"Commit": b.Commit(ctx), "Get": get, "Snapshot": snapshot, "Rows": queryFailure(db, table.Scan()),
		"Modify": modifyCount(ctx, table, func(int64) int64 { return 1 }),
		"Alter":  table.Alter(ctx, ebb.Grace(0)), "DropColumns": table.DropColumns(ctx, colV),
		"Flush": table.Flush(ctx), "Compact": table.Compact(ctx), "Purge": table.Purge(ctx),
		"Truncate": table.Truncate(ctx), "Drop": table.Drop(ctx),
	}
}

func TestUseAfterCloseFails(t *testing.T) {
	db, ctx := openMemDB(t), t.Context()
	table := db.plain()
	db.insert(table, colP.Is(0), colC.Is(0), colV.Is("kept"))
	row := db.get(table, colP.Is(0), colC.Is(0))
	closed, err := db.Snapshot()
	db.must(err)
	closed.Close()
	closed.Close()
	db.refuses("a closed snapshot", queryFailure(db, table.Scan().At(closed)), ebb.ErrClosed)
	open, err := db.Snapshot()
	db.must(err)
	defer open.Close()

	db.must(db.Close())
	uses := everyUse(ctx, db, table)
	_, uses["Table"] = db.Table("api.t")
	_, uses["EnsureTable"] = db.EnsureTable(ctx, "api.new", ebb.PartitionBy(colP))
	uses["an open snapshot"] = queryFailure(db, table.Scan().At(open))
	for name, use := range map[string]func(context.Context) error{
		"Sync": db.Sync, "Flush": db.Flush, "Compact": db.Compact, "Purge": db.Purge, "WaitIdle": db.WaitIdle, "Verify": db.Verify,
	} {
		uses["DB."+name] = use(ctx)
	}
	for name, err := range uses {
		db.refuses(name, err, ebb.ErrClosed)
	}
	requirePrints(t, "kept api.t", colV.Get(row), db.Metrics().Tables[0].Name)
	db.open()
	requirePrints(t, "[kept]", readRows(db, db.table("t").Scan(), colV.Get))
}

func TestDroppedTableDoesNotReachItsNamesake(t *testing.T) {
	db := openMemDB(t)
	dropped := db.plain()
	db.must(dropped.Drop(t.Context()))
	db.insert(db.plain(), colP.Is(0), colC.Is(0), colV.Is("kept"))
	for name, err := range everyUse(t.Context(), db, dropped) {
		db.refuses(name, err, ebb.ErrNotFound)
	}
	requirePrints(t, "[kept]", readRows(db, db.table("t").Scan(), colV.Get))
}

func TestBadOptionsOpenNothing(t *testing.T) {
	db := openMemDB(t)
	for name, option := range map[string]ebb.Option{
		"file system": ebb.WithFS(nil), "clock": ebb.WithClock(nil), "logger": ebb.WithLogger(nil),
		"memtable": ebb.WithMemtableBudget(0), "cache": ebb.WithCacheSize(-1), "log": ebb.WithLogLimit(0), "feed": ebb.WithFeedLimit(0),
		"open files": ebb.WithOpenFiles(0), "purge rate": ebb.WithPurgeRate(0), "sync period": ebb.WithSyncPeriod(0),
	} {
		_, err := ebb.Open("other", ebb.WithFS(db.disk), option)
		db.refuses(name, err, ebb.ErrInvalid, name)
	}
	if _, err := db.disk.List("other"); err == nil {
		t.Error("the directory was made")
	}
}
