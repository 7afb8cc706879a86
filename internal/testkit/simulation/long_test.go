package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/schema"
)

var longRuns = flag.Int("sim.long", 80, "how many histories of long partitions to run")

// TestLongPartitions writes and deletes many rows at a time. That makes the runs of dead rows, the
// deleted ranges and the interleaved blocks that reads skip or merge only when they are long.
func TestLongPartitions(t *testing.T) {
	var total totals
	eachSeed(*longRuns, func(seed uint64) {
		checkSeed(t, seed, 24, func(steps []uint64) string {
			return attempt(seed, &total, func(w *world) {
				if seed%4 == 0 {
					w.off = shortcut.Set(rand.New(rand.NewPCG(seed, 3)).Uint32()) & shortcut.All
				}
				l := newLong(w)
				w.eachStep(steps, l.step)
				l.closeViews()
				w.count()
				w.must(w.db.Close())
			})
		})
	})
	t.Logf("%+v", total)
}

// long is a dense run on partitions of many rows.
type long struct {
	*dense
	verbs []verb
}

func newLong(w *world) long {
	names := strings.Split(pick(w, "v", "v", "vx", "vs"), "")
	d := startDense(w, names, 1000, 1000, pick(w, 0, 0, 0, 8, schema.AllRows))
	d.partitions, d.rows = pick(w, 1, 1, 2), 80
	d.forever = pick(w, 1, 1, 2)
	return long{d, pick(w,
		[]verb{insertRow},
		[]verb{insertRow, insertRow, updateCells},
		[]verb{insertRow, deleteRow},
		[]verb{insertRow, updateCells, deleteCells, deleteRow},
	)}
}

func (l long) step() {
	switch n := l.random.IntN(100); {
	case n < 50:
		l.writeMany()
	case n < 68:
		l.write()
	case n < 76:
		l.deleteRange()
	case n < 82:
		l.merge()
	case n < 90:
		l.holdSnapshot()
	case n < 96:
		l.stepClock()
	case n < 98:
		l.truncate()
	default:
		l.dropColumn()
	}
	l.readSlices(l.view())
	for _, v := range l.views {
		l.readSlices(v)
	}
}

// writeMany writes alike to all or some of the rows in a range.
func (l long) writeMany() {
	e := l.randomEdit()
	if e.verb = pick(l.world, l.verbs...); len(e.columns) == 0 {
		e.columns = []string{"v"}
	}
	first, last := l.random.IntN(l.rows/2), l.rows-l.random.IntN(l.rows/2)
	odds := pick(l.world, 1, 2, 3)
	var edits []edit
	for e.c1 = first; e.c1 < last; e.c1++ {
		if e.c1 == first || l.oneIn(odds) {
			edits = append(edits, e)
		}
	}
	l.commit(edits...)
	l.earliest += l.random.Int64N(4)
}

func (l long) deleteRange() {
	e := l.randomEdit()
	e.verb = pick(l.world, deleteFrom, deleteFrom, deleteUpTo, deleteUpTo, deletePartition)
	l.commit(e)
}

func (l long) truncate() {
	l.logf("truncate")
	l.must(l.handle.Truncate(l.ctx))
	l.model.remove(l.now.Unix(), func(*fact) bool { return true })
}

func (l long) closeViews() {
	for _, v := range l.views {
		v.snapshot.Close()
	}
}

// readSlices reads a few slices in each direction, and the whole table.
func (l long) readSlices(v view) {
	for range 3 {
		p, from := l.random.IntN(l.partitions), pick(l.world, 0, l.random.IntN(l.rows))
		to := pick(l.world, l.rows, from+l.random.IntN(l.rows))
		q := l.handle.Partition(colP.Is(int32(p)), colC1.AtLeast(int64(from)), colC1.AtMost(int64(to)))
		want := where(v.rows, func(r result) bool { return r.p == p && from <= r.c1 && r.c1 <= to })
		how := fmt.Sprintf("partition %d from %d to %d", p, from, to)
		if l.oneIn(2) {
			q, want = q.Reverse(), reversed(want)
			how += " in reverse"
		}
		l.read(how, v, q, pick(l.world, 0, 0, 1, 30), want)
	}
	if l.oneIn(2) {
		l.readScans(v, 50)
	}
}
