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
var salesTables = []string{"shop.sales", "shop.other", "scratch.sales"}

const salesSpread = 4

func writeSales(ctx context.Context, db *ebb.DB, writer int, done *atomic.Int32) error {
	for number := int32(1); ; number++ {
		b := db.NewBatch()
		for _, name := range salesTables {
			table, err := db.Table(name)
			if err != nil {
				return err
			}
			for shop := range int32(salesSpread) {
				b.Insert(table, colRegion.Is(fmt.Sprint(writer)), colShop.Is(shop), colDay.Is(number), colItem.Is(""))
			}
		}
		if err := b.CommitNoSync(ctx); err != nil {
			return err
		}
		done.Store(number)
	}
}

// requireWholeBatches wants all of a writer's batches up to some number, at least least, and nothing of the others.
func requireWholeBatches(t *testing.T, db *ebb.DB, writer int, least int32) {
	counts := map[int32]bool{}
	for _, name := range salesTables {
		table, err := db.Table(name)
		noError(t, err)
		for shop := range int32(salesSpread) {
			var count int32
			for row, err := range table.Partition(colRegion.Is(fmt.Sprint(writer)), colShop.Is(shop)).Rows(t.Context()) {
				if noError(t, err); colDay.Get(row) != count+1 {
					t.Fatalf("batch %d follows %d in %s", colDay.Get(row), count, name)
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
	noError(t, err)
	defer db.Close()
	noError(t, db.Alter(t.Context(), schema.CreateKeyspace{Name: "scratch", DurableWrites: new(false)}))
	for _, name := range salesTables {
		_, err := salesTable(t.Context(), db, name)
		noError(t, err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	var done [2]atomic.Int32
	defer writers.Wait()
	defer stop()
	for i := range done {
		writers.Go(func() {
			if err := writeSales(ctx, db, i, &done[i]); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
	}
	before := map[string][]int32{}
	for i := 0; i < 4 || db.Metrics().Tables[0].Compactions == 0 && i < 20; i++ {
		dir := filepath.Join(root, fmt.Sprint(i))
		before[dir] = []int32{done[0].Load(), done[1].Load()}
		noError(t, errors.Join(db.Backup(ctx, dir), db.Flush(ctx)))
	}
	stop()
	writers.Wait()
	noError(t, db.Compact(t.Context()))

	for dir, numbers := range before {
		backup, err := ebb.Open(dir, ebb.WithReadOnly())
		noError(t, err)
		noError(t, errors.Join(backup.Verify(t.Context()), backup.Close()))
		backup, err = ebb.Open(dir)
		noError(t, err)
		for writer, least := range numbers {
			requireWholeBatches(t, backup, writer, least)
		}
		noError(t, backup.Close())
	}
}

// filledReplica returns a node with data in files and in memory, whose disk has a hook.
func filledReplica(t *testing.T, clock *manualClock) (*replica, *vfs.Mem, *faultfs.FS) {
	random, disk := rand.New(rand.NewPCG(3, 4)), vfs.NewMem()
	faulty := faultfs.New(disk, nil)
	n := openReplica(t, faulty, clock)
	n.alter(ebb.CDC(true))
	for i := range 60 {
		b := n.NewBatch()
		scribble(random, b, n.sales)
		if noError(t, b.CommitNoSync(t.Context())); i%25 == 24 {
			noError(t, n.Flush(t.Context()))
		}
		clock.advance(time.Second)
	}
	return n, disk, faulty
}

// restoreBackup returns what the backup in a directory holds.
func restoreBackup(t *testing.T, disk *vfs.Mem, clock *manualClock, opts ...ebb.Option) ([]string, error) {
	db, err := ebb.Open("backup", append(opts, ebb.WithFS(disk), ebb.WithClock(clock.now))...)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	table, err := db.Table("shop.sales")
	if err != nil {
		return nil, err
	}
	return dumpSales(t, table), nil
}

func TestBackupIsWholeOrDoesNotOpen(t *testing.T) {
	for _, links := range []bool{true, false} {
		clock := &manualClock{}
		n, disk, faulty := filledReplica(t, clock)
		want := dumpSales(t, n.sales)
		wholeOrNothing := func(image *vfs.Mem) {
			if got, err := restoreBackup(t, image, clock); err == nil {
				requireSameRows(t, got, want)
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
				requireFailure(t, err, faultfs.ErrInjected)
				_, err = restoreBackup(t, disk.Crash(), clock, ebb.WithReadOnly())
				requireFailure(t, err, fs.ErrNotExist)
				continue
			}
			got, err := restoreBackup(t, disk.Crash(), clock)
			noError(t, err)
			if requireSameRows(t, got, want); (copies == 0) != links {
				t.Errorf("with links %t, %d files were copied", links, copies)
			}
			noError(t, disk.Rename("backup", fmt.Sprint("kept", victim)))
		}
		requireSameRows(t, dumpSales(t, n.sales), want)
	}
}

func TestBackupNeedsAPlaceOfItsOwn(t *testing.T) {
	clock := &manualClock{}
	n, disk, _ := filledReplica(t, clock)
	for _, dir := range []string{"", "db", "db/feeds", "db/tables/inner"} {
		requireFailure(t, n.Backup(t.Context(), dir), ebb.ErrInvalid)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	requireFailure(t, n.Backup(cancelled, "backup"), context.Canceled)
	_, err := disk.List("backup")
	requireFailure(t, err, fs.ErrNotExist)

	noError(t, n.Sync(t.Context()))
	image := disk.Crash()
	reader := openReplica(t, image, clock, ebb.WithReadOnly())
	noError(t, errors.Join(image.MkdirAll("backup"), reader.Backup(t.Context(), "backup")))
	requireFailure(t, reader.Backup(t.Context(), "backup"), fs.ErrExist)
	got, err := restoreBackup(t, image, clock)
	noError(t, err)
	requireSameRows(t, got, dumpSales(t, n.sales))
}
