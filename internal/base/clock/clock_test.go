package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

const day = 24 * time.Hour

// machine is a set of clocks that a test moves, and a Clock on them.
type machine struct {
	*Clock
	t       *testing.T
	elapsed Elapsed
	wrongBy time.Duration
}

var epoch = time.Unix(1_800_000_000, 0)

func boot(t *testing.T, wrongBy time.Duration) *machine {
	m := &machine{t: t, wrongBy: wrongBy}
	m.Clock = New(Source{
		Wall:    func() time.Time { return epoch.Add(m.elapsed.Total + m.wrongBy) },
		Elapsed: func() Elapsed { return m.elapsed },
	}, epoch.Unix())
	return m
}

// run lets time pass, and reads the clock every minute.
func (m *machine) run(d time.Duration) {
	for ; d > 0; d -= time.Minute {
		m.Now()
		m.elapsed.Total += time.Minute
		m.elapsed.Awake += time.Minute
	}
}

// isAhead requires that the engine's time is so far ahead of the true one.
func (m *machine) isAhead(want time.Duration) {
	m.t.Helper()
	if got := time.Unix(m.Now(), 0).Sub(epoch) - m.elapsed.Total; got != want {
		m.t.Fatalf("the engine's time is ahead by %v, want %v", got, want)
	}
}

func TestLeapOfADayIsBelievedAndALongerOneAfterAnHour(t *testing.T) {
	m := boot(t, 0)
	m.wrongBy = day
	m.isAhead(day)

	m = boot(t, 0)
	m.run(50 * time.Minute)
	m.wrongBy = day + time.Second
	m.run(59 * time.Minute)
	m.isAhead(0)
	m.run(time.Minute)
	m.isAhead(day + time.Second)
}

func TestSmallLeapsAddUp(t *testing.T) {
	m := boot(t, 0)
	for range 30 {
		m.wrongBy += 20 * time.Hour
		m.run(time.Minute)
	}
	m.isAhead(20 * time.Hour)
}

func TestSmallLeapsThatEachHoldAreBelieved(t *testing.T) {
	m := boot(t, 0)
	for range 5 {
		m.wrongBy += 20 * time.Hour
		m.isAhead(m.wrongBy)
		m.run(3 * time.Hour)
	}
}

func TestSecondLeapServesItsOwnHour(t *testing.T) {
	m := boot(t, 0)
	m.wrongBy = 2 * day
	m.run(59 * time.Minute)
	m.wrongBy = 1000 * day
	m.run(59 * time.Minute)
	m.isAhead(2 * day)
	m.run(2 * time.Minute)
	m.isAhead(1000 * day)
}

func TestLeapThatComesAndGoesNeverHolds(t *testing.T) {
	m := boot(t, 0)
	for range 5 {
		m.wrongBy = 1000 * day
		m.run(50 * time.Minute)
		m.isAhead(0)
		m.wrongBy = 0
		m.run(2 * time.Minute)
	}
}

func TestSuspendIsNoLeapAndServesNoProbation(t *testing.T) {
	m := boot(t, 0)
	m.elapsed.Total += 3 * day
	m.isAhead(0)
	m.wrongBy = 1000 * day
	m.run(time.Minute)
	m.elapsed.Total += 3 * day
	m.isAhead(0)
}

func TestCorrectingAClockThatWasBehindIsNoLeap(t *testing.T) {
	m := boot(t, -10_000*day)
	m.run(3 * time.Hour)
	m.isAhead(-3 * time.Hour) // it stands still, and does not fall
	m.wrongBy = 0
	m.isAhead(0)
}

func TestSleepOnAFakeClockIsNoLeap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(System(), 0)
		time.Sleep(100 * day)
		if now := c.Now(); now != time.Now().Unix() {
			t.Fatalf("got %d at %v", now, time.Now())
		}
	})
}
