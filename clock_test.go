package ebb_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/internal/base/clock"
)

const (
	tenYears    = 10 * 365 * 24 * time.Hour
	leapWarning = "the clock has leapt ahead"
)

// leapingRig is a rig on a system clock, which the test can set without time passing.
type leapingRig struct {
	rigTable
	wrongBy time.Duration
}

// newLeapingRig returns a table with a row in a file and one in the log, which both expire in a week.
func newLeapingRig(t *testing.T) *leapingRig {
	r, l := newRig(t), new(leapingRig)
	r.opts = append(r.opts, ebb.WithSystemClock(clock.Source{
		Wall: func() time.Time { return r.now().Add(l.wrongBy) },
		Elapsed: func() clock.Elapsed {
			passed := time.Duration(r.skew.Load())
			return clock.Elapsed{Total: passed, Awake: passed}
		},
	}))
	r.reopen()
	l.rigTable = r.create("t", ebb.PurgeWithin(time.Minute))
	l.insertTTL(1, 0, "in a file", 7*24*time.Hour)
	l.flush()
	l.insertTTL(2, 0, "in the log", 7*24*time.Hour)
	return l
}

func TestClockThatLeapsAndIsPutBackLosesNothing(t *testing.T) {
	for name, meanwhile := range map[string]func(*leapingRig){
		"staying open": func(*leapingRig) {},
		"a purge":      func(r *leapingRig) { r.purge(); r.compact() },
		"a reopen":     func(r *leapingRig) { r.reopen() },
		"a crash":      func(r *leapingRig) { r.crash() },
		"two reopens":  func(r *leapingRig) { r.reopen(); r.pass(time.Minute, time.Minute); r.reopen() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newLeapingRig(t)
			r.wrongBy = tenYears
			r.pass(time.Minute, time.Second)
			requirePrints(t, "1", r.logged.count(leapWarning))
			r.insertTTL(3, 0, "during", time.Hour)
			r.insert(4, 0, "stamped")
			meanwhile(r)
			r.pass(30*time.Minute, time.Minute)
			r.has("1/0=in a file", "2/0=in the log", "3/0=during", "4/0=stamped")

			r.wrongBy = 0
			r.pass(2*time.Hour, 10*time.Minute)
			r.insertAt(4, 0, "by a client", r.now().UnixMicro())
			r.crash()
			r.has("1/0=in a file", "2/0=in the log", "3/0=during", "4/0=by a client")

			r.pass(8*24*time.Hour, 12*time.Hour)
			r.gone("in a file")
			r.gone("in the log")
			requirePrints(t, "0", r.logged.count("the clock is behind"))
		})
	}
}

func TestLeapThatHoldsForAnHourIsFollowed(t *testing.T) {
	r := newLeapingRig(t)
	r.wrongBy = 30 * 24 * time.Hour
	r.insertTTL(3, 0, "during", 2*time.Hour)
	r.pass(59*time.Minute, time.Minute)
	r.has("1/0=in a file", "2/0=in the log", "3/0=during")
	r.pass(2*time.Minute, time.Minute)
	r.has("3/0=during")
	r.gone("in a file")
	r.pass(time.Hour, time.Minute)
	r.has()
}

func TestLeapThatHoldsWhileTheDatabaseIsClosedIsFollowed(t *testing.T) {
	r := newLeapingRig(t)
	r.wrongBy = tenYears
	r.must(r.db.Close())
	r.wait(time.Hour)
	r.open(r.mem)
	r.has()
	r.idle()
	for path := range r.image() {
		requirePrints(t, "false", strings.Contains(path, "CLOCK"))
	}
}

func TestDeletionDuringALeapLeavesByItsDeadline(t *testing.T) {
	r := newLeapingRig(t)
	r.must(r.handle().Alter(t.Context(), ebb.DefaultTTL(time.Hour)))
	r.wrongBy = tenYears
	r.delete(1, 0)
	r.wrongBy = 0
	r.pass(time.Minute, time.Second)
	r.gone("in a file")
}

func TestGivenClockIsTrusted(t *testing.T) {
	table := newRig(t).create("t")
	table.insertTTL(1, 0, "brief", time.Hour)
	table.pass(tenYears, tenYears)
	table.has()
	requirePrints(t, "0", table.logged.count(leapWarning))
}
