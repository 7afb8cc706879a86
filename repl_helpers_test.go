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
	replRegion, replShop = ebb.Text("region"), ebb.Int("shop")
	replDay, replItem    = ebb.Int("day"), ebb.Text("item")
	replOwner, replNote  = ebb.Text("owner"), ebb.Text("note")
	replSteps            = ebb.List("steps", ebb.Int)
	replTags             = ebb.Set("tags", ebb.Text)
	replPrices           = ebb.Map("prices", ebb.Text, ebb.Int)
)

// replClock is a clock that moves only when told.
type replClock struct{ passed atomic.Int64 }

func (c *replClock) now() time.Time          { return time.Unix(1_800_000_000, c.passed.Load()) }
func (c *replClock) advance(d time.Duration) { c.passed.Add(int64(d)) }

// replNode is a database in memory with that table.
type replNode struct {
	*ebb.DB
	t     *testing.T
	fs    vfs.FS
	opts  []ebb.Option
	sales *ebb.Table

	manual bool // it has no background goroutines
}

func replMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func replTable(ctx context.Context, db *ebb.DB, name string, opts ...ebb.TableOption) (*ebb.Table, error) {
	return db.EnsureTable(ctx, name, append(opts,
		ebb.PartitionBy(replRegion, replShop), ebb.ClusterBy(replDay, replItem.Desc()),
		ebb.Statics(replOwner), ebb.Columns(replNote, replSteps, replTags, replPrices))...)
}

func replOpen(t *testing.T, fs vfs.FS, clock *replClock, opts ...ebb.Option) *replNode {
	t.Helper()
	n := &replNode{t: t, fs: fs, opts: append(opts, ebb.WithClock(clock.now)), manual: true}
	n.open()
	t.Cleanup(func() { _ = n.Close() }) // the test may have closed it
	return n
}

func (n *replNode) open() {
	n.t.Helper()
	var err error
	fs := n.fs
	if n.manual {
		fs = &schedule.Driver{FS: fs}
	}
	n.DB, err = ebb.Open("db", append(slices.Clip(n.opts), ebb.WithFS(fs))...)
	replMust(n.t, err)
	n.sales, err = replTable(n.t.Context(), n.DB, "shop.sales")
	replMust(n.t, err)
}

// crash reopens the node after a power cut.
func (n *replNode) crash() {
	n.t.Helper()
	image := n.fs.(*vfs.Mem).Crash()
	replMust(n.t, n.Close())
	n.fs = image
	n.open()
}

func (n *replNode) alter(opts ...ebb.TableOption) {
	n.t.Helper()
	replMust(n.t, n.sales.Alter(n.t.Context(), opts...))
}

// replKey returns the key of a row of one partition, and then more values.
func replKey(day int32, more ...ebb.Value) []ebb.Value {
	return append([]ebb.Value{replRegion.Is("north"), replShop.Is(1), replDay.Is(day), replItem.Is("tea")}, more...)
}

// note returns a batch that writes a note.
func (n *replNode) note(day int32, note string) *ebb.Batch {
	b := n.NewBatch()
	b.Insert(n.sales, replKey(day, replNote.Is(note))...)
	return b
}

func (n *replNode) commit(b *ebb.Batch) {
	n.t.Helper()
	replMust(n.t, b.Commit(n.t.Context()))
}

func (n *replNode) export(b *ebb.Batch) ebb.Changes {
	n.t.Helper()
	changes, err := b.Export()
	replMust(n.t, err)
	return changes
}

func (n *replNode) apply(changes ebb.Changes) {
	n.t.Helper()
	b := n.NewBatch()
	b.Import(changes)
	n.commit(b)
}

// send gives another node a raw scan.
func (n *replNode) send(q ebb.Query, to *replNode) {
	n.t.Helper()
	for changes, err := range q.Raw(n.t.Context()) {
		replMust(n.t, err)
		to.apply(changes)
	}
}

func (n *replNode) wantNotes(want ...string) {
	n.t.Helper()
	var got []string
	for row, err := range n.sales.Scan().Rows(n.t.Context()) {
		replMust(n.t, err)
		got = append(got, replNote.Get(row))
	}
	replSame(n.t, got, want)
}

// replDump returns all that reads can tell of a table.
func replDump(t *testing.T, table *ebb.Table) (rows []string) {
	t.Helper()
	for row, err := range table.Scan().Rows(t.Context()) {
		replMust(t, err)
		text := fmt.Sprint(replRegion.Get(row), replShop.Get(row), replDay.Get(row), replItem.Get(row),
			replSteps.Elements(row), replTags.Elements(row), replPrices.Elements(row))
		for _, column := range []ebb.Column[string]{replOwner, replNote} {
			written, _ := column.WriteTime(row)
			ttl, _ := column.TTL(row)
			text += fmt.Sprint(" ", column.Get(row), "@", written, "/", ttl)
		}
		rows = append(rows, text)
	}
	return rows
}

func replSame(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// replScribble adds a few random writes and deletions, of every kind, to a batch.
func replScribble(random *rand.Rand, b *ebb.Batch, table *ebb.Table) {
	word := func() string { return string(rune('a' + random.IntN(4))) }
	for range 1 + random.IntN(3) {
		key := []ebb.Value{replRegion.Is(word()), replShop.Is(random.Int32N(2)), replDay.Is(random.Int32N(6)), replItem.Is(word())}
		number := random.Int32()
		values := []ebb.Value{
			replNote.Is(fmt.Sprint(number)), replOwner.Is(fmt.Sprint(number)), replNote.Null(), replOwner.Null(),
			replSteps.Append(number, 2), replSteps.Prepend(number), replSteps.Is([]int32{number}), replSteps.Null(),
			replTags.Add(word(), word()), replTags.Remove(word()), replTags.Is([]string{word()}),
			replPrices.Put(word(), number), replPrices.Remove(word()),
		}
		ranges := [][]ebb.Value{
			{}, key[2:3], {replDay.Above(random.Int32N(6))}, {replDay.AtLeast(random.Int32N(6)), replDay.Below(random.Int32N(6))},
			{replDay.AtMost(random.Int32N(3))}, {key[2], replItem.Above(word())}, {key[2], replItem.AtMost(word())}, key[2:], key[2:],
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
