package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// Each batch of the load writes its number to several partitions of all these tables.
var replLoaded = []string{"shop.sales", "shop.other", "scratch.sales"}

const replSpread = 4

func replLoad(ctx context.Context, db *ebb.DB, writer int, done *atomic.Int32) error {
	for number := int32(1); ; number++ {
		b := db.NewBatch()
		for _, name := range replLoaded {
			table, err := db.Table(name)
			if err != nil {
				return err
			}
			for shop := range int32(replSpread) {
				b.Insert(table, replRegion.Is(fmt.Sprint(writer)), replShop.Is(shop), replDay.Is(number), replItem.Is(""))
			}
		}
		if err := b.CommitNoSync(ctx); err != nil {
			return err
		}
		done.Store(number)
	}
}

// replWhole wants all of a writer's batches up to some number, at least least, and nothing of the others.
func replWhole(t *testing.T, db *ebb.DB, writer int, least int32) {
	counts := map[int32]bool{}
	for _, name := range replLoaded {
		table, err := db.Table(name)
		replMust(t, err)
		for shop := range int32(replSpread) {
			var count int32
			for row, err := range table.Partition(replRegion.Is(fmt.Sprint(writer)), replShop.Is(shop)).Rows(t.Context()) {
				if replMust(t, err); replDay.Get(row) != count+1 {
					t.Fatalf("batch %d follows %d in %s", replDay.Get(row), count, name)
				}
				count++
			}
			if counts[count] = true; count < least || len(counts) > 1 {
				t.Fatalf("the partitions have %v batches, want one number from %d", counts, least)
			}
		}
	}
}

func TestBackupsUnderLoadHoldNoHalfBatch(t *testing.T) {
	root := t.TempDir()
	db, err := ebb.Open(filepath.Join(root, "db"), ebb.WithMemtableBudget(512<<10))
	replMust(t, err)
	defer db.Close()
	replMust(t, db.Alter(t.Context(), schema.CreateKeyspace{Name: "scratch", DurableWrites: new(false)}))
	for _, name := range replLoaded {
		_, err := replTable(t.Context(), db, name)
		replMust(t, err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	var done [2]atomic.Int32
	defer writers.Wait()
	defer stop()
	for i := range done {
		writers.Go(func() {
			if err := replLoad(ctx, db, i, &done[i]); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
	}
	before := map[string][]int32{}
	for i := 0; i < 4 || db.Metrics().Tables[0].Compactions == 0 && i < 20; i++ {
		dir := filepath.Join(root, fmt.Sprint(i))
		before[dir] = []int32{done[0].Load(), done[1].Load()}
		replMust(t, errors.Join(db.Backup(ctx, dir), db.Flush(ctx)))
	}
	stop()
	writers.Wait()
	replMust(t, db.Compact(t.Context()))

	for dir, numbers := range before {
		backup, err := ebb.Open(dir, ebb.WithReadOnly())
		replMust(t, err)
		replMust(t, errors.Join(backup.Verify(t.Context()), backup.Close()))
		backup, err = ebb.Open(dir)
		replMust(t, err)
		for writer, least := range numbers {
			replWhole(t, backup, writer, least)
		}
		replMust(t, backup.Close())
	}
}

// replFilled returns a node with data in files and in memory, whose disk has a hook.
func replFilled(t *testing.T, clock *replClock) (*replNode, *vfs.Mem, *faultfs.FS) {
	random, disk := rand.New(rand.NewPCG(3, 4)), vfs.NewMem()
	faulty := faultfs.New(disk, nil)
	n := replOpen(t, faulty, clock)
	n.alter(ebb.CDC(true))
	for i := range 60 {
		b := n.NewBatch()
		replScribble(random, b, n.sales)
		if replMust(t, b.CommitNoSync(t.Context())); i%25 == 24 {
			replMust(t, n.Flush(t.Context()))
		}
		clock.advance(time.Second)
	}
	return n, disk, faulty
}

// replRestore returns what the backup in a directory holds.
func replRestore(t *testing.T, disk *vfs.Mem, clock *replClock, opts ...ebb.Option) ([]string, error) {
	db, err := ebb.Open("backup", append(opts, ebb.WithFS(disk), ebb.WithClock(clock.now))...)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	table, err := db.Table("shop.sales")
	if err != nil {
		return nil, err
	}
	return replDump(t, table), nil
}

func TestBackupIsWholeOrDoesNotOpen(t *testing.T) {
	for _, links := range []bool{true, false} {
		clock := &replClock{}
		n, disk, faulty := replFilled(t, clock)
		want := replDump(t, n.sales)
		wholeOrNothing := func(image *vfs.Mem) {
			if got, err := replRestore(t, image, clock); err == nil {
				replSame(t, got, want)
			}
		}
		for victim, failed := 1, true; failed; victim++ {
			count, copies := 0, 0
			faulty.SetHook(func(op faultfs.Op) error {
				if op.Kind == faultfs.Create && strings.HasSuffix(op.Path, ".sst") {
					copies++
				}
				switch count++; {
				case op.Kind == faultfs.Link && !links:
					return faultfs.Landed(faultfs.ErrInjected)
				case count != victim || op.Kind == faultfs.Link || op.Kind == faultfs.Close:
					return nil
				}
				wholeOrNothing(disk.CrashRandomly(uint64(victim)))
				return faultfs.ErrInjected
			})
			err := n.Backup(t.Context(), "backup")
			faulty.SetHook(nil)
			if failed = count >= victim; err != nil {
				replFails(t, err, faultfs.ErrInjected)
				_, err = replRestore(t, disk.Crash(), clock, ebb.WithReadOnly())
				replFails(t, err, fs.ErrNotExist)
				continue
			}
			got, err := replRestore(t, disk.Crash(), clock)
			replMust(t, err)
			if replSame(t, got, want); (copies == 0) != links {
				t.Errorf("with links %t, %d files were copied", links, copies)
			}
			replMust(t, disk.Rename("backup", fmt.Sprint("kept", victim)))
		}
		replSame(t, replDump(t, n.sales), want)
	}
}

func TestBackupNeedsAPlaceOfItsOwn(t *testing.T) {
	clock := &replClock{}
	n, disk, _ := replFilled(t, clock)
	for _, dir := range []string{"", "db", "db/feeds", "db/tables/inner"} {
		replFails(t, n.Backup(t.Context(), dir), ebb.ErrInvalid)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	replFails(t, n.Backup(cancelled, "backup"), context.Canceled)
	_, err := disk.List("backup")
	replFails(t, err, fs.ErrNotExist)

	replMust(t, n.Sync(t.Context()))
	image := disk.Crash()
	reader := replOpen(t, image, clock, ebb.WithReadOnly())
	replMust(t, errors.Join(image.MkdirAll("backup"), reader.Backup(t.Context(), "backup")))
	replFails(t, reader.Backup(t.Context(), "backup"), fs.ErrExist)
	got, err := replRestore(t, image, clock)
	replMust(t, err)
	replSame(t, got, replDump(t, n.sales))
}
