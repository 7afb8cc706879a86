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

func replSource(t *testing.T, clock *replClock, opts ...ebb.Option) *replNode {
	n := replOpen(t, vfs.NewMem(), clock, opts...)
	n.alter(ebb.CDC(true))
	return n
}

// feed returns the notes that the feed has after a position, and the position of each entry.
func (n *replNode) feed(after int64) (notes []string, positions []int64, err error) {
	for entry, err := range n.sales.Feed(n.t.Context(), after) {
		if err != nil {
			return notes, positions, err
		}
		if positions = append(positions, entry.Position); entry.Truncated {
			notes = append(notes, "truncated")
		}
		for change, err := range n.Inspect(entry.Changes) {
			if replMust(n.t, err); change.Kind == ebb.CellWritten {
				notes = append(notes, string(change.Value))
			}
		}
	}
	return notes, positions, nil
}

func (n *replNode) wantFeed(after int64, want ...string) (positions []int64) {
	n.t.Helper()
	notes, positions, err := n.feed(after)
	replMust(n.t, err)
	replSame(n.t, notes, want)
	return positions
}

func replFails(t *testing.T, err error, wants ...error) {
	t.Helper()
	for _, want := range wants {
		if !errors.Is(err, want) {
			t.Fatalf("got the error %v, want %v", err, want)
		}
	}
}

// files returns the contents of the files in a part of the database's directory.
func (n *replNode) files(dir string) map[string][]byte {
	files := map[string][]byte{}
	names, _ := n.fs.List(filepath.Join("db", dir)) // it may not exist
	for _, name := range names {
		path := filepath.Join("db", dir, name)
		f, err := n.fs.Open(path)
		replMust(n.t, err)
		files[path], err = io.ReadAll(io.NewSectionReader(f, 0, 1<<30))
		replMust(n.t, errors.Join(err, f.Close()))
	}
	return files
}

func (n *replNode) stores(text string) bool {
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
	n := replSource(t, &replClock{})
	n.commit(n.note(1, "moved"))
	replMust(t, n.Purge(t.Context()))
	n.commit(n.note(2, "logged"))
	replMust(t, n.sales.Truncate(t.Context()))
	n.commit(n.note(3, "after"))
	replMust(t, n.note(4, "lost").CommitNoSync(t.Context()))
	before := n.wantFeed(0, "moved", "logged", "truncated", "after")

	n.crash()
	n.commit(n.note(5, "new"))
	n.wantFeed(before[0], "logged", "truncated", "after", "new")
	replMust(t, n.sales.Acknowledge(t.Context(), before[2]))
	n.crash()
	n.wantFeed(0, "after", "new")
	n.wantFeed(before[3], "new")
	for _, position := range []int64{before[0], before[3] + 1, 1 << 60} {
		_, _, err := n.feed(position)
		replFails(t, err, ebb.ErrFeedGap)
	}
	replFails(t, n.sales.Acknowledge(t.Context(), 1<<60), ebb.ErrFeedGap)
	replFails(t, n.sales.Acknowledge(t.Context(), -1), ebb.ErrInvalid)
	n.wantFeed(0, "after", "new")
}

func TestFeedOfAReadOnlyDatabase(t *testing.T) {
	clock := &replClock{}
	n := replSource(t, clock)
	n.commit(n.note(1, "moved"))
	replMust(t, n.Purge(t.Context()))
	n.commit(n.note(2, "logged"))
	reader := replOpen(t, n.fs.(*vfs.Mem).Crash(), clock, ebb.WithReadOnly())
	replMust(t, reader.Verify(t.Context()))
	positions := reader.wantFeed(0, "moved", "logged")
	replFails(t, reader.sales.Acknowledge(t.Context(), positions[0]), ebb.ErrReadOnly)
}

func TestFollowWaitsForDurableChanges(t *testing.T) {
	for name, end := range map[string]struct {
		do   func(*replNode, context.CancelFunc) error
		want error
	}{
		"cancel": {func(_ *replNode, cancel context.CancelFunc) error { cancel(); return nil }, context.Canceled},
		"close":  {func(n *replNode, _ context.CancelFunc) error { return n.Close() }, ebb.ErrClosed},
		"drop":   {func(n *replNode, _ context.CancelFunc) error { return n.sales.Drop(n.t.Context()) }, ebb.ErrNotFound},
		"off":    {func(n *replNode, _ context.CancelFunc) error { n.alter(ebb.CDC(false)); return nil }, ebb.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := replSource(t, &replClock{})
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
				replMust(t, n.note(2, "two").CommitNoSync(ctx))
				want(1)
				replMust(t, n.Sync(ctx))
				want(2)
				replMust(t, errors.Join(end.do(n, cancel), <-results, <-results))
				replFails(t, <-results, end.want)
			})
		})
	}
}

func TestFullFeedHoldsBackOnlyItsTable(t *testing.T) {
	const logLimit = 16 << 10
	n := replSource(t, &replClock{}, ebb.WithFeedLimit(100<<10), ebb.WithLogLimit(logLimit))
	other, err := replTable(t.Context(), n.DB, "shop.other", ebb.CDC(true))
	replMust(t, err)
	var notes []string
	for err == nil {
		note := fmt.Sprint(len(notes), strings.Repeat(".", 1000))
		if err = n.note(1, note).Commit(t.Context()); err == nil {
			notes = append(notes, note)
		}
	}
	replFails(t, err, ebb.ErrFeedFull)
	if m := n.Metrics(); len(notes) < 90 || m.LogBytes > 2*logLimit || m.Tables[0].FeedBytes < 100<<10 {
		t.Fatalf("after %d writes the log has %d bytes and the feed %d", len(notes), m.LogBytes, m.Tables[0].FeedBytes)
	}
	b := n.NewBatch()
	b.Insert(other, replKey(1)...)
	n.commit(b)

	n.crash()
	refused := n.note(1, "room")
	replFails(t, refused.Commit(t.Context()), ebb.ErrFeedFull)
	n.wantNotes(notes[len(notes)-1])
	replMust(t, n.sales.Acknowledge(t.Context(), n.wantFeed(0, notes...)[2]))
	n.commit(refused)
	n.wantFeed(0, append(notes[3:], "room")...)
}

func TestAcknowledgedChangesLeaveTheDisk(t *testing.T) {
	clock := &replClock{}
	n := replSource(t, clock)
	n.alter(ebb.PurgeWithin(time.Hour))
	pass := func() { clock.advance(time.Hour); replMust(t, n.WaitIdle(t.Context())) }
	secrets := []string{"first secret", "second secret", "third secret", "fourth secret"}
	for _, secret := range secrets {
		n.commit(n.note(1, secret))
	}
	pass()
	positions := n.wantFeed(0, secrets...)
	for i, remove := range []func(){
		pass, func() { replMust(t, n.Purge(t.Context())) }, func() { n.crash(); replMust(t, n.WaitIdle(t.Context())) }, func() {},
	} {
		if !n.stores(secrets[i]) {
			t.Fatalf("%q is gone before it was acknowledged", secrets[i])
		}
		replMust(t, n.sales.Acknowledge(t.Context(), positions[i]))
		if remove(); n.stores(secrets[i]) {
			t.Fatalf("%q is still on the disk", secrets[i])
		}
		n.wantFeed(0, secrets[i+1:]...)
	}
}

func TestFeedTurnedOnAndOff(t *testing.T) {
	n := replOpen(t, vfs.NewMem(), &replClock{})
	n.commit(n.note(1, "before"))
	_, _, err := n.feed(0)
	replFails(t, err, ebb.ErrInvalid)
	n.alter(ebb.CDC(true))
	n.commit(n.note(2, "during"))
	n.crash()
	old := n.wantFeed(0, "during")

	replMust(t, n.Purge(t.Context()))
	if n.alter(ebb.CDC(false)); n.stores("during") {
		t.Error("the feed has outlived its option")
	}
	n.commit(n.note(3, "between"))
	n.alter(ebb.CDC(true))
	n.commit(n.note(4, "again"))
	n.crash()
	n.wantFeed(0, "again")
	_, _, err = n.feed(old[0])
	replFails(t, err, ebb.ErrFeedGap)

	err = n.Alter(t.Context(), schema.AlterKeyspace{Name: "shop", DurableWrites: new(false)})
	if replFails(t, err, ebb.ErrInvalid); !strings.Contains(err.Error(), "durable_writes") {
		t.Errorf("%q gives no reason", err)
	}
	replMust(t, errors.Join(n.Purge(t.Context()), n.sales.Drop(t.Context())))
	if n.stores("again") {
		t.Error("the feed has outlived its table")
	}
}

func TestFeedReportsDamageToItsFiles(t *testing.T) {
	for victim := range 6 {
		n := replSource(t, &replClock{})
		var paths []string
		for range 3 {
			n.commit(n.note(1, "note"))
			replMust(t, n.Purge(t.Context()))
		}
		for _, position := range n.wantFeed(0, "note", "note", "note") {
			paths = append(paths, filepath.Join("db", "feeds", fmt.Sprintf("0000000001-%016x.feed", position)))
		}
		replMust(t, n.Close())
		if victim < len(paths) {
			replMust(t, n.fs.Remove(paths[victim]))
		} else {
			f, err := n.fs.OpenReadWrite(paths[victim%3])
			replMust(t, err)
			_, err = f.WriteAt([]byte("?"), 60)
			replMust(t, errors.Join(err, f.Close()))
		}
		n.open()
		replMust(t, n.WaitIdle(t.Context()))
		replFails(t, n.Verify(t.Context()), ebb.ErrCorrupt)
		notes, _, err := n.feed(0)
		if replFails(t, err, ebb.ErrCorrupt); len(notes) != victim%3 {
			t.Errorf("got %d entries before the damage to file %d", len(notes), victim%3)
		}
	}
}

func TestLiveFollowerOfConcurrentWriters(t *testing.T) {
	ctx, clock := t.Context(), &replClock{}
	source := &replNode{t: t, fs: vfs.NewMem(), opts: []ebb.Option{ebb.WithClock(clock.now), ebb.WithLogLimit(32 << 10)}}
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
				replScribble(random, b, source.sales)
				b.Insert(source.sales, replKey(1)...) // so that none is empty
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
	follower, seen := replOpen(t, vfs.NewMem(), clock), 0
	for entry, err := range source.sales.Follow(ctx, 0) {
		if replMust(t, err); entry.Truncated {
			replMust(t, follower.sales.Truncate(ctx))
			continue
		}
		if follower.apply(entry.Changes); seen%37 == 0 {
			replMust(t, source.sales.Acknowledge(ctx, entry.Position))
		}
		if seen++; seen == writers*commits {
			break
		}
	}
	replSame(t, replDump(t, follower.sales), replDump(t, source.sales))
}
