//go:build unix

package plugins_test

import (
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/plugins"
	"github.com/ebbdb/ebb/vfs"
)

func TestTableOutlivesItsPlugin(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, strategies := t.Context(), load(t, directory(t, "ebb-plugin-probe"), plugins.WithTimeout(patience)).Strategies()
			var elapsed atomic.Int64
			db, err := ebb.Open("db", ebb.WithFS(vfs.NewMem()), ebb.WithStrategies(strategies),
				ebb.WithClock(func() time.Time { return time.Unix(2e9+elapsed.Load(), 0) }))
			must(t, err)
			defer func() { must(t, db.Close()) }()
			id := ebb.Int("id")
			table, err := db.EnsureTable(ctx, "k.t", ebb.PartitionBy(id), ebb.Compaction("Probe", nil))
			must(t, err)
			var rows int32
			flush := func() {
				b := db.NewBatch()
				b.Insert(table, id.Is(rows))
				rows++
				must(t, b.Commit(ctx))
				must(t, table.Flush(ctx))
				must(t, db.WaitIdle(ctx))
			}
			flush()

			pid, err := do(t, strategies["Probe"], "")
			must(t, err)
			must(t, syscall.Kill(pid, signal))
			eventually(t, "the failure is noticed", func() bool { flush(); return table.Metrics().StrategyError != nil })
			for range 4 {
				flush()
			}
			if m := table.Metrics(); m.StrategyFailures != 1 || m.Compactions != 1 || alive(pid) {
				t.Errorf("%d failures and %d compactions; the child is alive: %v", m.StrategyFailures, m.Compactions, alive(pid))
			}

			elapsed.Add(1)
			flush()
			must(t, table.Metrics().StrategyError)
			for _, err := range table.Scan().Rows(ctx) {
				must(t, err)
				rows--
			}
			if rows != 0 {
				t.Errorf("%d rows are missing", rows)
			}
		})
	}
}
