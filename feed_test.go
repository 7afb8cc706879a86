package ebb_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

func feedSource(t *testing.T, clock *manualClock, opts ...ebb.Option) *replica {
	n := openReplica(t, vfs.NewMem(), clock, opts...)
	n.alter(ebb.CDC(true))
	return n
}

// feed returns the notes that the feed has after a position, and the position of each entry.
func (n *replica) feed(after int64) (notes []string, positions []int64, err error) {
	for entry, err := range n.sales.Feed(n.t.Context(), after) {
		if err != nil {
			return notes, positions, err
		}
		if positions = append(positions, entry.Position); entry.Truncated {
			notes = append(notes, "truncated")
		}
		for change, err := range n.Inspect(entry.Changes) {
			if noError(n.t, err); change.Kind == ebb.CellWritten {
				notes = append(notes, string(change.Value))
			}
		}
	}
	return notes, positions, nil
}

func (n *replica) wantFeed(after int64, want ...string) (positions []int64) {
	n.t.Helper()
	notes, positions, err := n.feed(after)
	noError(n.t, err)
	requireSameRows(n.t, notes, want)
	return positions
}

func requireFailure(t *testing.T, err error, wants ...error) {
	t.Helper()
	for _, want := range wants {
		if !errors.Is(err, want) {
			t.Fatalf("got the error %v, want %v", err, want)
		}
	}
}

// files returns the contents of the files in a part of the database's directory.
func (n *replica) files(dir string) map[string][]byte {
	files := map[string][]byte{}
	names, _ := n.fs.List(filepath.Join("db", dir)) // it may not exist
	for _, name := range names {
		path := filepath.Join("db", dir, name)
		f, err := n.fs.Open(path)
		noError(n.t, err)
		files[path], err = io.ReadAll(io.NewSectionReader(f, 0, 1<<30))
		noError(n.t, errors.Join(err, f.Close()))
	}
	return files
}

func (n *replica) stores(text string) bool {
	for _, dir := range []string{"feeds", "log"} {
		for _, contents := range n.files(dir) {
			if bytes.Contains(contents, []byte(text)) {
				return true
			}
		}
	}
	return false
}

func TestFeedHasOnlyDurableChangesAndKeepsItsPositions(t *testing.T) {
	n := feedSource(t, &manualClock{})
	n.commit(n.note(1, "moved"))
	noError(t, n.Purge(t.Context()))
	n.commit(n.note(2, "logged"))
	noError(t, n.sales.Truncate(t.Context()))
	n.commit(n.note(3, "after"))
	noError(t, n.note(4, "lost").CommitNoSync(t.Context()))
	before := n.wantFeed(0, "moved", "logged", "truncated", "after")

	n.crash()
	n.commit(n.note(5, "new"))
	n.wantFeed(before[0], "logged", "truncated", "after", "new")
	noError(t, n.sales.Acknowledge(t.Context(), before[2]))
	n.crash()
	n.wantFeed(0, "after", "new")
	n.wantFeed(before[3], "new")
	for _, position := range []int64{before[0], before[3] + 1, 1 << 60} {
		_, _, err := n.feed(position)
		requireFailure(t, err, ebb.ErrFeedGap)
	}
	requireFailure(t, n.sales.Acknowledge(t.Context(), 1<<60), ebb.ErrFeedGap)
	requireFailure(t, n.sales.Acknowledge(t.Context(), -1), ebb.ErrInvalid)
	n.wantFeed(0, "after", "new")
}

func TestFeedOfAReadOnlyDatabase(t *testing.T) {
	clock := &manualClock{}
	n := feedSource(t, clock)
	n.commit(n.note(1, "moved"))
	noError(t, n.Purge(t.Context()))
	n.commit(n.note(2, "logged"))
	reader := openReplica(t, n.fs.(*vfs.Mem).Crash(), clock, ebb.WithReadOnly())
	noError(t, reader.Verify(t.Context()))
	positions := reader.wantFeed(0, "moved", "logged")
	requireFailure(t, reader.sales.Acknowledge(t.Context(), positions[0]), ebb.ErrReadOnly)
}

func TestFollowWaitsForDurableChanges(t *testing.T) {
	for name, end := range map[string]struct {
		do   func(*replica, context.CancelFunc) error
		want error
	}{
		"cancel": {func(_ *replica, cancel context.CancelFunc) error { cancel(); return nil }, context.Canceled},
		"close":  {func(n *replica, _ context.CancelFunc) error { return n.Close() }, ebb.ErrClosed},
		"drop":   {func(n *replica, _ context.CancelFunc) error { return n.sales.Drop(n.t.Context()) }, ebb.ErrNotFound},
		"off":    {func(n *replica, _ context.CancelFunc) error { n.alter(ebb.CDC(false)); return nil }, ebb.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := feedSource(t, &manualClock{})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				results := make(chan error, 10)
				go func() {
					for _, err := range n.sales.Follow(ctx, 0) {
						results <- err
					}
				}()
				want := func(count int) {
					t.Helper()
					if synctest.Wait(); len(results) != count {
						t.Fatalf("the follower has %d entries, want %d", len(results), count)
					}
				}
				want(0)
				n.commit(n.note(1, "one"))
				want(1)
				noError(t, n.note(2, "two").CommitNoSync(ctx))
				want(1)
				noError(t, n.Sync(ctx))
				want(2)
				noError(t, errors.Join(end.do(n, cancel), <-results, <-results))
				requireFailure(t, <-results, end.want)
			})
		})
	}
}

func TestFullFeedHoldsBackOnlyItsTable(t *testing.T) {
	const logLimit = 16 << 10
	n := feedSource(t, &manualClock{}, ebb.WithFeedLimit(100<<10), ebb.WithLogLimit(logLimit))
	other, err := salesTable(t.Context(), n.DB, "shop.other", ebb.CDC(true))
	noError(t, err)
	var notes []string
	for err == nil {
		note := fmt.Sprint(len(notes), strings.Repeat(".", 1000))
		if err = n.note(1, note).Commit(t.Context()); err == nil {
			notes = append(notes, note)
		}
	}
	requireFailure(t, err, ebb.ErrFeedFull)
	if m := n.Metrics(); len(notes) < 90 || m.LogBytes > 2*logLimit || m.Tables[0].FeedBytes < 100<<10 {
		t.Fatalf("after %d writes the log has %d bytes and the feed %d", len(notes), m.LogBytes, m.Tables[0].FeedBytes)
	}
	b := n.NewBatch()
	b.Insert(other, saleKey(1)...)
	n.commit(b)

	n.crash()
	refused := n.note(1, "room")
	requireFailure(t, refused.Commit(t.Context()), ebb.ErrFeedFull)
	n.wantNotes(notes[len(notes)-1])
	noError(t, n.sales.Acknowledge(t.Context(), n.wantFeed(0, notes...)[2]))
	n.commit(refused)
	n.wantFeed(0, append(notes[3:], "room")...)
}

func TestAcknowledgedChangesLeaveTheDisk(t *testing.T) {
	clock := &manualClock{}
	n := feedSource(t, clock)
	n.alter(ebb.PurgeWithin(time.Hour))
	pass := func() { clock.advance(time.Hour); noError(t, n.WaitIdle(t.Context())) }
	secrets := []string{"first secret", "second secret", "third secret", "fourth secret"}
	for _, secret := range secrets {
		n.commit(n.note(1, secret))
	}
	pass()
	positions := n.wantFeed(0, secrets...)
	for i, remove := range []func(){
		pass, func() { noError(t, n.Purge(t.Context())) }, func() { n.crash(); noError(t, n.WaitIdle(t.Context())) }, func() {},
	} {
		if !n.stores(secrets[i]) {
			t.Fatalf("%q is gone before it was acknowledged", secrets[i])
		}
		noError(t, n.sales.Acknowledge(t.Context(), positions[i]))
		if remove(); n.stores(secrets[i]) {
			t.Fatalf("%q is still on the disk", secrets[i])
		}
		n.wantFeed(0, secrets[i+1:]...)
	}
}

func TestFeedTurnedOnAndOff(t *testing.T) {
	n := openReplica(t, vfs.NewMem(), &manualClock{})
	n.commit(n.note(1, "before"))
	_, _, err := n.feed(0)
	requireFailure(t, err, ebb.ErrInvalid)
	n.alter(ebb.CDC(true))
	n.commit(n.note(2, "during"))
	n.crash()
	old := n.wantFeed(0, "during")

	noError(t, n.Purge(t.Context()))
	if n.alter(ebb.CDC(false)); n.stores("during") {
		t.Error("the feed has outlived its option")
	}
	n.commit(n.note(3, "between"))
	n.alter(ebb.CDC(true))
	n.commit(n.note(4, "again"))
	n.crash()
	n.wantFeed(0, "again")
	_, _, err = n.feed(old[0])
	requireFailure(t, err, ebb.ErrFeedGap)

	err = n.Alter(t.Context(), schema.AlterKeyspace{Name: "shop", DurableWrites: new(false)})
	if requireFailure(t, err, ebb.ErrInvalid); !strings.Contains(err.Error(), "durable_writes") {
		t.Errorf("%q gives no reason", err)
	}
	noError(t, errors.Join(n.Purge(t.Context()), n.sales.Drop(t.Context())))
	if n.stores("again") {
		t.Error("the feed has outlived its table")
	}
}

func TestFeedReportsDamageToItsFiles(t *testing.T) {
	for victim := range 6 {
		n := feedSource(t, &manualClock{})
		var paths []string
		for range 3 {
			n.commit(n.note(1, "note"))
			noError(t, n.Purge(t.Context()))
		}
		for _, position := range n.wantFeed(0, "note", "note", "note") {
			paths = append(paths, filepath.Join("db", "feeds", fmt.Sprintf("0000000001-%016x.feed", position)))
		}
		noError(t, n.Close())
		if victim < len(paths) {
			noError(t, n.fs.Remove(paths[victim]))
		} else {
			f, err := n.fs.OpenReadWrite(paths[victim%3])
			noError(t, err)
			_, err = f.WriteAt([]byte("?"), 60)
			noError(t, errors.Join(err, f.Close()))
		}
		n.open()
		noError(t, n.WaitIdle(t.Context()))
		requireFailure(t, n.Verify(t.Context()), ebb.ErrCorrupt)
		notes, _, err := n.feed(0)
		if requireFailure(t, err, ebb.ErrCorrupt); len(notes) != victim%3 {
			t.Errorf("got %d entries before the damage to file %d", len(notes), victim%3)
		}
	}
}

func TestLiveFollowerOfConcurrentWriters(t *testing.T) {
	ctx, clock := t.Context(), &manualClock{}
	source := &replica{t: t, fs: vfs.NewMem(), opts: []ebb.Option{ebb.WithClock(clock.now), ebb.WithLogLimit(32 << 10)}}
	source.open()
	defer source.Close()
	source.alter(ebb.CDC(true))
	const writers, commits = 3, 300
	var working sync.WaitGroup
	defer working.Wait()
	for writer := range uint64(writers) {
		working.Go(func() {
			random, b := rand.New(rand.NewPCG(writer, 5)), source.NewBatch()
			for i := range commits {
				scribble(random, b, source.sales)
				b.Insert(source.sales, saleKey(1)...) // so that none is empty
				var err error
				if i%100 == 50 {
					err = errors.Join(source.sales.Truncate(ctx), source.Verify(ctx))
				}
				if err := errors.Join(err, b.Commit(ctx)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	follower, seen := openReplica(t, vfs.NewMem(), clock), 0
	for entry, err := range source.sales.Follow(ctx, 0) {
		if noError(t, err); entry.Truncated {
			noError(t, follower.sales.Truncate(ctx))
			continue
		}
		if follower.apply(entry.Changes); seen%37 == 0 {
			noError(t, source.sales.Acknowledge(ctx, entry.Position))
		}
		if seen++; seen == writers*commits {
			break
		}
	}
	requireSameRows(t, dumpSales(t, follower.sales), dumpSales(t, source.sales))
}
