package clock

import (
	"testing"
	"time"
)

// steadyMachine has a monotonic clock too, and counts the readings of its wall clock.
type steadyMachine struct {
	*Clock
	awake, setBy, readingTime time.Duration
	readings                  int
}

func bootSteady() *steadyMachine {
	m := &steadyMachine{}
	m.Clock = New(Source{Wall: m.readWall, Awake: func() time.Duration { return m.awake }}, epoch.Unix())
	return m
}

func (m *steadyMachine) readWall() time.Time {
	m.readings++
	wall := epoch.Add(m.awake + m.setBy)
	m.awake += m.readingTime
	return wall
}

// isRight requires that Timestamp tells the wall clock's time.
func (m *steadyMachine) isRight(t *testing.T) {
	t.Helper()
	want := epoch.Add(m.awake + m.setBy)
	if micros, now, _ := m.Timestamp(); micros != want.UnixMicro() || now < want.Unix() {
		t.Fatalf("the time is %d in second %d, want %d", micros, now, want.UnixMicro())
	}
}

func TestTimestampsFollowAClockThatIsSeldomRead(t *testing.T) {
	m := bootSteady()
	for m.awake < 3*time.Second {
		m.isRight(t)
		m.awake += 37 * time.Microsecond
	}
	if m.readings > 3000 {
		t.Errorf("the wall clock was read %d times in 3,000 ms", m.readings)
	}
}

func TestASetClockIsNoticedInAMillisecond(t *testing.T) {
	const century = 100 * 365 * day
	m := bootSteady()
	for _, setBy := range []time.Duration{0, -time.Hour, time.Hour, -century, 2*century + century/2, 0} {
		m.setBy = setBy
		m.awake += time.Millisecond
		m.isRight(t)
		m.awake += time.Microsecond
		m.isRight(t)
	}
}

func TestAnInterruptedReadingIsNotCarriedForward(t *testing.T) {
	m := bootSteady()
	m.readingTime = 100 * time.Microsecond
	m.isRight(t)
	m.readingTime = 0
	m.isRight(t)
}
