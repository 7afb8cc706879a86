package ebb_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/internal/work/schedule"
	"github.com/ebbdb/ebb/vfs"
)

// The columns of the table that the tests of replication share.
var (
	colRegion, colShop = ebb.Text("region"), ebb.Int("shop")
	colDay, colItem    = ebb.Int("day"), ebb.Text("item")
	colOwner, colNote  = ebb.Text("owner"), ebb.Text("note")
	colSteps           = ebb.List("steps", ebb.Int)
	colTags            = ebb.Set("tags", ebb.Text)
	colPrices          = ebb.Map("prices", ebb.Text, ebb.Int)
)

// manualClock is a clock that moves only when told.
type manualClock struct{ passed atomic.Int64 }

func (c *manualClock) now() time.Time          { return time.Unix(1_800_000_000, c.passed.Load()) }
func (c *manualClock) advance(d time.Duration) { c.passed.Add(int64(d)) }

// replica is a database in memory with that table.
type replica struct {
	*ebb.DB
	t     *testing.T
	fs    vfs.FS
	opts  []ebb.Option
	sales *ebb.Table

	manual bool // it has no background goroutines
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func salesTable(ctx context.Context, db *ebb.DB, name string, opts ...ebb.TableOption) (*ebb.Table, error) {
	return db.EnsureTable(ctx, name, append(opts,
		ebb.PartitionBy(colRegion, colShop), ebb.ClusterBy(colDay, colItem.Desc()),
		ebb.Statics(colOwner), ebb.Columns(colNote, colSteps, colTags, colPrices))...)
}

func openReplica(t *testing.T, fs vfs.FS, clock *manualClock, opts ...ebb.Option) *replica {
	t.Helper()
	n := &replica{t: t, fs: fs, opts: append(opts, ebb.WithClock(clock.now)), manual: true}
	n.open()
	t.Cleanup(func() { _ = n.Close() }) // the test may have closed it
	return n
}

func (n *replica) open() {
	n.t.Helper()
	var err error
	fs := n.fs
	if n.manual {
		fs = &schedule.Driver{FS: fs}
	}
	n.DB, err = ebb.Open("db", append(slices.Clip(n.opts), ebb.WithFS(fs))...)
	noError(n.t, err)
	n.sales, err = salesTable(n.t.Context(), n.DB, "shop.sales")
	noError(n.t, err)
}

// crash reopens the node after a power cut.
func (n *replica) crash() {
	n.t.Helper()
	image := n.fs.(*vfs.Mem).Crash()
	noError(n.t, n.Close())
	n.fs = image
	n.open()
}

func (n *replica) alter(opts ...ebb.TableOption) {
	n.t.Helper()
	noError(n.t, n.sales.Alter(n.t.Context(), opts...))
}

// saleKey returns the key of a row of one partition, and then more values.
func saleKey(day int32, more ...ebb.Value) []ebb.Value {
	return append([]ebb.Value{colRegion.Is("north"), colShop.Is(1), colDay.Is(day), colItem.Is("tea")}, more...)
}

// note returns a batch that writes a note.
func (n *replica) note(day int32, note string) *ebb.Batch {
	b := n.NewBatch()
	b.Insert(n.sales, saleKey(day, colNote.Is(note))...)
	return b
}

func (n *replica) commit(b *ebb.Batch) {
	n.t.Helper()
	noError(n.t, b.Commit(n.t.Context()))
}

func (n *replica) export(b *ebb.Batch) ebb.Changes {
	n.t.Helper()
	changes, err := b.Export()
	noError(n.t, err)
	return changes
}

func (n *replica) apply(changes ebb.Changes) {
	n.t.Helper()
	b := n.NewBatch()
	b.Import(changes)
	n.commit(b)
}

// send gives another node a raw scan.
func (n *replica) send(q ebb.Query, to *replica) {
	n.t.Helper()
	for changes, err := range q.Raw(n.t.Context()) {
		noError(n.t, err)
		to.apply(changes)
	}
}

func (n *replica) wantNotes(want ...string) {
	n.t.Helper()
	var got []string
	for row, err := range n.sales.Scan().Rows(n.t.Context()) {
		noError(n.t, err)
		got = append(got, colNote.Get(row))
	}
	requireSameRows(n.t, got, want)
}

// dumpSales returns all that reads can tell of a table.
func dumpSales(t *testing.T, table *ebb.Table) (rows []string) {
	t.Helper()
	for row, err := range table.Scan().Rows(t.Context()) {
		noError(t, err)
		text := fmt.Sprint(colRegion.Get(row), colShop.Get(row), colDay.Get(row), colItem.Get(row),
			colSteps.Elements(row), colTags.Elements(row), colPrices.Elements(row))
		for _, column := range []ebb.Column[string]{colOwner, colNote} {
			written, _ := column.WriteTime(row)
			ttl, _ := column.TTL(row)
			text += fmt.Sprint(" ", column.Get(row), "@", written, "/", ttl)
		}
		rows = append(rows, text)
	}
	return rows
}

func requireSameRows(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// scribble adds a few random writes and deletions, of every kind, to a batch.
func scribble(random *rand.Rand, b *ebb.Batch, table *ebb.Table) {
	word := func() string { return string(rune('a' + random.IntN(4))) }
	for range 1 + random.IntN(3) {
		key := []ebb.Value{colRegion.Is(word()), colShop.Is(random.Int32N(2)), colDay.Is(random.Int32N(6)), colItem.Is(word())}
		number := random.Int32()
		values := []ebb.Value{
			colNote.Is(fmt.Sprint(number)), colOwner.Is(fmt.Sprint(number)), colNote.Null(), colOwner.Null(),
			colSteps.Append(number, 2), colSteps.Prepend(number), colSteps.Is([]int32{number}), colSteps.Null(),
			colTags.Add(word(), word()), colTags.Remove(word()), colTags.Is([]string{word()}),
			colPrices.Put(word(), number), colPrices.Remove(word()),
		}
		ranges := [][]ebb.Value{
			{}, key[2:3], {colDay.Above(random.Int32N(6))}, {colDay.AtLeast(random.Int32N(6)), colDay.Below(random.Int32N(6))},
			{colDay.AtMost(random.Int32N(3))}, {key[2], colItem.Above(word())}, {key[2], colItem.AtMost(word())}, key[2:], key[2:],
		}
		switch value, roll := values[random.IntN(len(values))], random.IntN(10); {
		case roll == 0:
			b.Delete(table, slices.Concat(key[:2], ranges[random.IntN(len(ranges))])...)
		case roll < 4:
			b.Insert(table, append(key, value)...).TTL(time.Duration(1+random.IntN(200)) * time.Second)
		case roll < 7:
			b.Insert(table, append(key, value)...)
		default:
			b.Update(table, append(key, value)...)
		}
	}
}
