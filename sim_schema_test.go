package ebb_test

import (
	"slices"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// change makes a change that is safe to repeat, as often as faults make necessary.
func (w *simWorld) change(model func(tables []simTable), real func() error) {
	w.pending = model
	for err := real(); err != nil; err = real() {
		w.recover(err)
	}
	model(w.tables)
	w.pending = nil
}

func (w *simWorld) createLedger() {
	w.must(w.db.Alter(w.ctx, schema.CreateKeyspace{Name: "unlogged", DurableWrites: new(false)}))
	_, err := w.db.EnsureTable(w.ctx, "logged.ledger", ebb.PartitionBy(simP), ebb.Columns(simLast))
	w.must(err)
}

func (w *simWorld) ledger(db *ebb.DB) int {
	var row ebb.Row
	_, err := w.table(db, "logged.ledger").Get(w.ctx, &row, simP.Is(0))
	w.must(err)
	return int(simLast.Get(&row))
}

// settings returns random options, and what they mean to the model.
func (w *simWorld) settings() (ebb.TableOption, func(*simTable)) {
	o := schema.DefaultOptions()
	o.DefaultTTL, o.GCGrace = simPick[int64](w, 0, 0, 5, 20), simPick[int64](w, 0, 3, 15, 60)
	o.BloomFPChance, o.Caching.Keys = simPick(w, 0.001, 0.3, 1), !w.oneIn(4)
	o.Caching.RowsPerPartition = simPick(w, 0, 0, 3, schema.AllRows)
	o.Compression = schema.Compression{ChunkKB: simPick(w, 1, 1, 4)}
	if !w.plain {
		o.Compression.Class = simPick(w, "LZ4Compressor", "SnappyCompressor", "ZstdCompressor", "DeflateCompressor", "NoopCompressor")
	}
	o.Compaction = schema.Compaction{Class: simPick(w, w.classes...), Options: map[string]string{}}
	if o.Compaction.Class == "TimeWindowCompactionStrategy" {
		o.Compaction.Options["compaction_window_unit"] = "MINUTES"
	}
	if w.oneIn(5) {
		o.Compaction.Options["enabled"] = "false"
	}
	w.logf("  default TTL %d, grace %d, %v, %v, %v", o.DefaultTTL, o.GCGrace, o.Compaction, o.Compression, o.Caching)
	option := ebb.Configure(func(to *schema.Options) {
		to.DefaultTTL, to.GCGrace, to.BloomFPChance = o.DefaultTTL, o.GCGrace, o.BloomFPChance
		to.Caching, to.Compression, to.Compaction = o.Caching, o.Compression, o.Compaction
	})
	return option, func(t *simTable) { t.defaultTTL, t.leastGrace = o.DefaultTTL, min(t.leastGrace, o.GCGrace) }
}

func (w *simWorld) create(i int) {
	t := w.tables[i]
	w.logf("create %s, descending %v, purge within %d", t.name, t.desc, t.within)
	clustering := []ebb.AnyColumn{simC1, simC2}
	if t.desc[0] {
		clustering[0] = simC1.Desc()
	}
	if t.desc[1] {
		clustering[1] = simC2.Desc()
	}
	settings, apply := w.settings()
	options := []ebb.TableOption{
		ebb.PartitionBy(simP), ebb.ClusterBy(clustering...), ebb.Columns(simTexts["v"], simTexts["w"], simTexts["x"]),
		ebb.PurgeWithin(time.Duration(t.within) * time.Second), settings,
	}
	if t.name != "logged.b" {
		options = append(options, ebb.Statics(simTexts["s"]), ebb.Columns(simM))
	}
	w.change(func(tables []simTable) {
		tables[i].exists, tables[i].hasX, tables[i].leastGrace = true, true, simNever
		apply(&tables[i])
	}, func() error {
		_, err := w.db.EnsureTable(w.ctx, t.name, options...)
		return err
	})
}

func (w *simWorld) alter() {
	i := w.random.IntN(len(w.tables))
	t := w.tables[i]
	if !t.exists {
		w.create(i)
		return
	}
	def, now := w.table(w.db, t.name).Definition(), w.now.Unix()
	alter := func(change schema.Change) func() error { return func() error { return w.db.Alter(w.ctx, change) } }
	all := func(*simFact) bool { return true }
	switch n := w.random.IntN(8); {
	case n < 3:
		w.logf("alter %s", t.name)
		settings, apply := w.settings()
		w.change(func(tables []simTable) { apply(&tables[i]) }, func() error { return w.table(w.db, t.name).Alter(w.ctx, settings) })
	case n < 6 && t.hasX:
		w.logf("drop column x of %s", t.name)
		w.change(func(tables []simTable) {
			tables[i].hasX = false
			tables[i].remove(now, func(f *simFact) bool { return f.column == "x" })
		}, alter(schema.DropColumns{Keyspace: def.Keyspace, Table: def.Name, Columns: []string{"x"}, IfColumnExists: true}))
	case n < 6:
		w.logf("add column x to %s", t.name)
		x := schema.Column{Name: "x", Type: schema.Type{Kind: schema.Text}, Role: schema.Regular}
		w.change(func(tables []simTable) { tables[i].hasX = true },
			alter(schema.AddColumns{Keyspace: def.Keyspace, Table: def.Name, Columns: []schema.Column{x}, IfNotExists: true}))
	case n < 7:
		w.logf("truncate %s", t.name)
		w.change(func(tables []simTable) { tables[i].remove(now, all) }, func() error { return w.table(w.db, t.name).Truncate(w.ctx) })
	default:
		w.logf("drop %s", t.name)
		w.change(func(tables []simTable) {
			tables[i].exists = false
			tables[i].remove(now, all)
		}, alter(schema.DropTable{Keyspace: def.Keyspace, Name: def.Name, IfExists: true}))
	}
}

// outcomes returns the states that the schema may be in.
func (w *simWorld) outcomes() [][]simTable {
	if w.pending == nil {
		return [][]simTable{w.tables}
	}
	changed := slices.Clone(w.tables)
	w.pending(changed)
	return [][]simTable{w.tables, changed}
}
