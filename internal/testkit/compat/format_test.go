package compat_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/ucs"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/cql"
	"github.com/ebbdb/ebb/schema"
)

// A fixture is a directory with these in it.
const (
	databaseDir = "db"          // as a power cut left it
	changesFile = "changes.bin" // an exported batch, for app.inbox
	readsFile   = "reads.txt"   // what reading the database must give
)

// Every fixture is written from the first of these times, and read at the second.
var (
	writtenAt = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	readAt    = writtenAt.Add(24 * time.Hour)
)

func TestEveryFormatIsStillRead(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/format-*")
	if err != nil || !slices.Contains(fixtures, filepath.FromSlash(currentFixture)) {
		t.Fatalf("found the fixtures %q, without %s: %v", fixtures, currentFixture, err)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) { testFixture(t, fixture, filepath.Join(fixture, readsFile)) })
	}
}

func testFixture(t *testing.T, fixture, reads string) {
	dir, ctx := t.TempDir(), t.Context()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture, databaseDir))))
	changes, err := os.ReadFile(filepath.Join(fixture, changesFile))
	check(t, err)

	var own observer
	step := func(name string, do func(*testing.T, *database), options ...ebb.Option) {
		t.Run(name, func(t *testing.T) {
			d := open(t, dir, readAt, &own, options...)
			check(t, d.Verify(ctx))
			datadriven.RunTest(t, reads, d.read)
			do(t, d)
			check(t, d.Close())
		})
	}
	step("read-only", func(t *testing.T, d *database) {
		if d.Metrics().MemtableBytes == 0 {
			t.Error("nothing was replayed from the commit log")
		}
		if d.table("app.expiring").Metrics().TTLDeletes == 0 {
			t.Error("the count of TTL deletes is lost")
		}
	}, ebb.WithReadOnly())

	step("recovered", func(t *testing.T, d *database) {
		check(t, d.WaitIdle(ctx))
		own.wantLayout(t)
		b := d.NewBatch()
		b.Import(changes)
		d.commit(b)
		d.run("UPDATE app.inbox SET body = 'edited' WHERE id = 1; COMPACT; PURGE")
	})

	step("rewritten", func(t *testing.T, d *database) {
		const want = "id | body | ttl(body)\n1 | edited | null\n3 | exported | 90000\n"
		if got := d.run("SELECT id, body, ttl(body) FROM app.inbox WHERE id IN (1, 2, 3)"); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
}

// database is an open one, with a clock that moves only when it is told to.
type database struct {
	*ebb.DB
	t   *testing.T
	now atomic.Int64 // Unix milliseconds
}

func open(t *testing.T, dir string, now time.Time, own compaction.Strategy, options ...ebb.Option) *database {
	d := &database{t: t}
	d.now.Store(now.UnixMilli())
	db, err := ebb.Open(dir, append(options,
		ebb.WithClock(func() time.Time { return time.UnixMilli(d.now.Load()) }),
		ebb.WithStrategies(map[string]compaction.Strategy{ucs.Class: ucs.Strategy{}, "OwnStrategy": own, "SplitStrategy": splitter{}}),
		ebb.WithCodecs(map[string]compression.Factory{"OwnCompressor": ownCodec}))...)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	d.DB = db
	return d
}

// ownCodec needs the option that its files were written with.
func ownCodec(options map[string]string) (compression.Codec, error) {
	return compression.New(options["like"], nil, nil)
}

// tick comes before each write, whose timestamp is then just the time.
func (d *database) tick() { d.now.Add(1) }

func (d *database) commit(b *ebb.Batch) {
	d.tick()
	check(d.t, b.Commit(d.t.Context()))
}

func (d *database) table(name string) *ebb.Table {
	table, err := d.Table(name)
	check(d.t, err)
	return table
}

// read runs one command of a readsFile. With the argument digest, it gives only a sum of the output.
func (d *database) read(t *testing.T, command *datadriven.TestData) string {
	var out strings.Builder
	switch command.Cmd {
	case "cql":
		out.WriteString(d.runAs(cql.Config{Unmask: !command.HasArg("masked")}, command.Input))
	case "raw":
		for changes, err := range d.table(command.Input).Scan().Raw(t.Context()) {
			check(t, err)
			d.printChanges(&out, changes)
		}
	case "feed":
		for entry, err := range d.table(command.Input).Feed(t.Context(), 0) {
			check(t, err)
			fmt.Fprintf(&out, "entry, truncated %t\n", entry.Truncated)
			d.printChanges(&out, entry.Changes)
		}
	default:
		command.Fatalf(t, "unknown command")
	}
	if command.HasArg("digest") {
		return fmt.Sprintf("%d lines, SHA-256 %x", strings.Count(out.String(), "\n"), sha256.Sum256([]byte(out.String())))
	}
	return out.String()
}

func (d *database) run(script string) string { return d.runAs(cql.Config{Unmask: true}, script) }

// runAs runs statements, and returns the rows that they give.
func (d *database) runAs(config cql.Config, script string) string {
	var out strings.Builder
	session := cql.NewSession(d.DB, config)
	for script += ";"; !cql.IsBlank(script); {
		var statement string
		statement, script, _ = cql.CutStatement(script)
		d.tick()
		result, err := session.Query(d.t.Context(), statement, cql.Params{})
		if err != nil {
			d.t.Fatalf("%s: %v", statement, err)
		}
		printRows(&out, result)
		check(d.t, result.Err())
	}
	return out.String()
}

func printRows(out *strings.Builder, result *cql.Result) {
	columns := result.Columns()
	line := func(field func(int) string) {
		fields := make([]string, len(columns))
		for i := range fields {
			fields[i] = field(i)
		}
		fmt.Fprintln(out, strings.Join(fields, " | "))
	}
	if columns != nil {
		line(func(i int) string { return columns[i].Name })
	}
	for result.Next() {
		line(func(i int) string { return text(&columns[i].Type, result.Row()[i]) })
	}
}

func text(t *schema.Type, value []byte) string {
	switch {
	case value == nil:
		return "null"
	case len(value) == 0:
		return "empty"
	}
	return string(cql.AppendText(nil, t, value))
}

func (d *database) printChanges(out *strings.Builder, changes ebb.Changes) {
	for c, err := range d.Inspect(changes) {
		check(d.t, err)
		fmt.Fprint(out, c.Kind)
		for _, key := range slices.Concat(c.Table.PartitionKey(), c.Table.Clustering()) {
			if value := ebb.Raw(key.Name, key.Type).Bytes(c.Row); value != nil {
				fmt.Fprint(out, " ", text(&key.Type, value))
			}
		}
		switch {
		case c.Kind == ebb.RangeDeleted:
			fmt.Fprintf(out, " from %x %t to %x %t", c.Start.Values, c.Start.Inclusive, c.End.Values, c.End.Inclusive)
		case c.Column != nil && c.Column.Type.Kind == schema.List: // whose keys are opaque
			fmt.Fprintf(out, " %s=%x", c.Column.Name, c.Value)
		case c.Column != nil:
			fmt.Fprintf(out, " %s[%x]=%x", c.Column.Name, c.Key, c.Value)
		}
		fmt.Fprintf(out, " @%d", c.Timestamp)
		if !c.Expiry.IsZero() {
			fmt.Fprintf(out, " ttl %v dead %s", c.TTL, c.Expiry.UTC().Format(time.RFC3339))
		}
		fmt.Fprintln(out)
	}
}

// What OwnStrategy leaves in the manifest.
const (
	ownState = "\x00remembered\xff"
	ownLevel = 3
	ownTag   = "kept"
)

// observer stands for OwnStrategy when a fixture is read. It plans nothing.
type observer struct {
	view atomic.Pointer[compaction.View]
}

func (*observer) Validate(map[string]string) error { return nil }

func (o *observer) Plan(_ context.Context, view compaction.View) (compaction.Answer, error) {
	o.view.Store(&view)
	return compaction.Answer{State: view.State}, nil
}

func (o *observer) wantLayout(t *testing.T) {
	view := o.view.Load()
	if view == nil || string(view.State) != ownState || len(view.SSTables) != 2 {
		t.Fatalf("the strategy was shown %+v, want its state and two files", view)
	}
	for _, f := range view.SSTables {
		if f.Level != ownLevel || f.Tag != ownTag || f.Run != view.SSTables[0].Run {
			t.Errorf("the strategy was shown %+v, want the level, tag and run that it made", f)
		}
	}
}
