package ebb_test

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/vfs"
)

var (
	kills     = flag.Int("kills", 6, "how many times to kill a process that is writing")
	victimDir = flag.String("kills.victim", "", "be that process, in this directory")
)

// Each of the victim's batches adds its writer's next row to two tables, and deletes an old one.
const victimWriters, victimWindow = 4, 100

func victimRig(t *testing.T, dir string, opts ...ebb.Option) (a, b rigTable) {
	t.Chdir(dir)
	r := startRig(t, time.Now, append(opts, ebb.WithFS(vfs.OS()), ebb.WithMemtableBudget(256<<10), ebb.WithLogLimit(256<<10)))
	return rigTable{r, "ks.a"}, rigTable{r, "ks.b"}
}

// lastRow returns a writer's last row, which just its window of earlier ones must precede.
func (t rigTable) lastRow(writer int) int {
	var rows []int
	for row, err := range t.handle().Partition(colP.Is(int32(writer))).Rows(t.Context()) {
		t.must(err)
		rows = append(rows, int(colC.Get(row)))
	}
	last := slices.Max(append(rows, 0))
	if len(rows) != min(last, victimWindow) || last > 0 && rows[0] != last-len(rows)+1 {
		t.Fatalf("writer %d has the rows %d in %s", writer, rows, t.name)
	}
	return last
}

// beVictim writes until the process is killed, and prints each row that is acknowledged.
func beVictim(t *testing.T) {
	a, b := victimRig(t, *victimDir)
	failed := make(chan error)
	for w := range victimWriters {
		go func() {
			for n := a.lastRow(w) + 1; ; n++ {
				batch := a.db.NewBatch()
				for _, table := range []*ebb.Table{a.handle(), b.handle()} {
					batch.Insert(table, rigRow(w, n, filler("v", 1000))...)
					batch.Delete(table, rigRow(w, n-victimWindow, "")[:2]...)
				}
				if err := batch.Commit(t.Context()); err != nil {
					failed <- err
					return
				}
				fmt.Println(w, n)
			}
		}()
	}
	t.Fatal(<-failed)
}

// killVictim starts a victim, and kills it once it has written for a while, or else while it recovers.
func killVictim(t *testing.T, dir string, whileWriting bool, acknowledged *[victimWriters]int) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	victim := exec.CommandContext(t.Context(), program, "-test.run=^"+t.Name()+"$", "-kills.victim="+dir)
	victim.Stderr = os.Stderr
	out, err := victim.StdoutPipe()
	if err == nil {
		err = victim.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	killWithin := func(d time.Duration) { time.AfterFunc(rand.N(d), func() { _ = victim.Process.Kill() }) }
	if !whileWriting {
		killWithin(40 * time.Millisecond)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); whileWriting = false {
		var w, n int
		if _, err := fmt.Sscan(lines.Text(), &w, &n); err != nil {
			t.Errorf("the victim said: %s", lines.Text())
			continue
		}
		if acknowledged[w] = n; whileWriting {
			if _, err := ebb.Open(rigDir); !errors.Is(err, ebb.ErrLocked) || !strings.Contains(err.Error(), "in use by another process") {
				t.Errorf("a second process got %v", err)
			}
			killWithin(200 * time.Millisecond)
		}
	}
	if err := victim.Wait(); err == nil || t.Failed() {
		t.Fatalf("the victim ended with %v", err)
	}
}

func TestKilledProcessKeepsEveryAcknowledgedRow(t *testing.T) {
	if *victimDir != "" {
		beVictim(t)
	}
	dir := t.TempDir()
	a, b := victimRig(t, dir)
	a.create("a", ebb.Compaction("SizeTieredCompactionStrategy", nil), ebb.Grace(0), ebb.PurgeWithin(time.Second))
	b.create("b", ebb.Compaction("LeveledCompactionStrategy", nil), ebb.Grace(0))
	var acknowledged [victimWriters]int
	for kill := range *kills {
		a.must(a.db.Close())
		killVictim(t, dir, kill%4 != 3, &acknowledged)
		a.open(a.mem, ebb.WithReadOnly()) // which leaves recovery to the next victim
		a.must(a.db.Verify(t.Context()))
		for w, n := range acknowledged {
			if inA, inB := a.lastRow(w), b.lastRow(w); inA != inB || inA < n {
				t.Fatalf("kill %d: row %d of writer %d was acknowledged, and the tables end at %d and %d", kill, n, w, inA, inB)
			}
		}
	}
	a.reopen()
	t.Logf("%d kills, with %d batches acknowledged by the writers", *kills, acknowledged)
}
