package ebb_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/internal/work/schedule"
	"github.com/ebbdb/ebb/vfs"
)

var followerSeeds = flag.Int("follower-seeds", 20, "how many seeds to simulate a follower with")

var colName, colPosition = ebb.Text("name"), ebb.Bigint("position")

// machine is a database whose disk fails, or loses power, at random operations.
type machine struct {
	*followerSimulation
	*ebb.DB
	driver       schedule.Driver
	sales, other *ebb.Table

	disk, image *vfs.Mem // the image is what a power cut has left
	fuse        int      // operations until the next fault; negative for none
}

// followerSimulation is a source and a follower that has nothing but the source's feed to go by.
type followerSimulation struct {
	t                *testing.T
	random           *rand.Rand
	clock            manualClock
	source, follower machine
}

func (m *machine) hook(op faultfs.Op) error {
	if m.image != nil {
		return faultfs.ErrInjected
	}
	if !op.Kind.Mutates() {
		return nil
	}
	if m.fuse--; m.fuse != 0 {
		return nil
	}
	m.fuse = 1 + m.random.IntN(150)
	switch m.random.IntN(5) {
	case 0:
		return faultfs.Landed(faultfs.ErrInjected)
	case 1:
		return faultfs.Short(faultfs.ErrInjected)
	}
	m.image = m.disk.CrashRandomly(m.random.Uint64())
	return faultfs.ErrInjected
}

// restart opens the database, through any faults on the way.
func (m *machine) restart() {
	for {
		if m.DB != nil {
			m.check(m.Close())
		}
		if m.image != nil {
			m.disk, m.image = m.image, nil
		}
		var err error
		m.driver.FS = faultfs.New(m.disk, m.hook)
		m.DB, err = ebb.Open("db", ebb.WithFS(&m.driver), ebb.WithClock(m.clock.now),
			ebb.WithLogLimit(16<<10), ebb.WithMemtableBudget(256<<10))
		if err == nil {
			m.sales, err = salesTable(m.t.Context(), m.DB, "shop.sales", ebb.CDC(m == &m.source), ebb.PurgeWithin(time.Minute))
		}
		if err == nil {
			m.other, err = m.EnsureTable(m.t.Context(), "local.positions", ebb.PartitionBy(colName), ebb.Columns(colPosition))
		}
		if m.check(err) {
			return
		}
	}
}

// check reports whether there was no error, and allows only those that a fault explains.
func (m *machine) check(err error) bool {
	if err != nil && !errors.Is(err, faultfs.ErrInjected) {
		m.t.Fatal(err)
	}
	return err == nil
}

// survive is like check, and restarts a machine that has lost power, and now and then one that has not.
func (m *machine) survive(err error) bool {
	if m.check(err); m.image == nil && (err == nil || m.random.IntN(2) == 0) {
		return err == nil
	}
	if m.image == nil && m.random.IntN(2) == 0 {
		m.image = m.disk.CrashRandomly(m.random.Uint64())
	}
	m.restart()
	return false
}

func (m *machine) doBackgroundWork() {
	ctx := m.t.Context()
	switch roll := m.random.IntN(20); roll {
	case 0:
		m.survive(m.sales.Flush(ctx))
	case 1:
		m.survive(m.Purge(ctx))
	case 2:
		m.restart()
	default:
		_, err := m.driver.Step(ctx, roll%5%4)
		m.survive(err)
	}
}

func (s *followerSimulation) write() {
	ctx, b := s.t.Context(), s.source.NewBatch()
	if scribble(s.random, b, s.source.sales); s.random.IntN(3) == 0 {
		b.Insert(s.source.other, colName.Is("noise"), colPosition.Is(1))
	}
	commit := b.Commit
	if s.random.IntN(2) == 0 {
		commit = b.CommitNoSync
	}
	s.source.survive(commit(ctx))
}

// position returns how far the follower has got, which it stores with the changes themselves.
func (s *followerSimulation) position() int64 {
	var row ebb.Row
	_, err := s.follower.other.Get(s.t.Context(), &row, colName.Is("sales"))
	noError(s.t, err)
	return colPosition.Get(&row)
}

// follow applies up to n entries, and reports whether nothing went wrong.
func (s *followerSimulation) follow(n int) bool {
	ctx, f, last := s.t.Context(), &s.follower, s.position()
	for entry, err := range s.source.sales.Feed(ctx, last) {
		if !s.source.survive(err) || entry.Truncated && !f.survive(f.sales.Truncate(ctx)) {
			return false
		}
		if entry.Position <= last {
			s.t.Fatalf("position %d follows %d", entry.Position, last)
		}
		b := f.NewBatch()
		b.Insert(f.other, colName.Is("sales"), colPosition.Is(entry.Position))
		b.Import(entry.Changes)
		if !f.survive(b.CommitNoSync(ctx)) {
			return false
		}
		if last, n = entry.Position, n-1; n == 0 {
			break
		}
	}
	return true
}

func (s *followerSimulation) acknowledge() bool {
	position := s.position()
	return s.follower.survive(s.follower.Sync(s.t.Context())) && s.source.survive(s.source.sales.Acknowledge(s.t.Context(), position))
}

// compare lets the follower catch up, and then wants it to equal its source.
func (s *followerSimulation) compare() {
	for caughtUp := false; !caughtUp; {
		caughtUp = s.source.survive(s.source.Sync(s.t.Context())) && s.follow(-1)
	}
	requireSameRows(s.t, dumpSales(s.t, s.follower.sales), dumpSales(s.t, s.source.sales))
}

func (s *followerSimulation) step() {
	s.clock.advance(time.Duration(s.random.IntN(1000)) * time.Millisecond)
	switch roll := s.random.IntN(100); {
	case roll < 55:
		s.write()
	case roll < 72:
		s.source.doBackgroundWork()
	case roll < 79:
		s.follower.doBackgroundWork()
	case roll < 90:
		s.follow(1 + s.random.IntN(8))
	case roll < 96:
		s.acknowledge()
	case roll < 98:
		s.source.survive(s.source.sales.Truncate(s.t.Context()))
	default:
		s.compare()
	}
}

func TestFollowerEqualsItsSourceThroughCrashes(t *testing.T) {
	for seed := range *followerSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &followerSimulation{t: t, random: rand.New(rand.NewPCG(uint64(seed), 7))}
			for _, m := range []*machine{&s.source, &s.follower} {
				*m = machine{followerSimulation: s, disk: vfs.NewMem(), fuse: 1 + s.random.IntN(100)}
				m.restart()
				defer func() { m.check(m.Close()) }()
			}
			for range 500 {
				s.step()
			}
			s.source.fuse, s.follower.fuse = -1, -1
			s.source.restart()
			s.follower.restart()
			s.compare()
			s.acknowledge()
			if names, _ := s.source.disk.List("db/feeds"); len(names) > 0 || s.source.sales.Metrics().FeedBytes != 0 {
				t.Errorf("an empty feed has the files %v and %d bytes", names, s.source.sales.Metrics().FeedBytes)
			}
		})
	}
}
