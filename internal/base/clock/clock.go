// Package clock gives the engine a time that never falls, and that does not follow the system's
// clock through a great leap until the leap has held.
package clock

import (
	"sync/atomic"
	"time"
)

// Source is where a Clock gets the time.
type Source struct {
	Wall func() time.Time
	// Elapsed tells how much time has passed since some fixed moment, whatever is done to Wall.
	// If it is nil, Wall is trusted.
	Elapsed func() Elapsed
	// Awake, if it is not nil, reads a monotonic clock in less time than Wall takes.
	Awake func() time.Duration
}

// Clock keeps the latest second that its source has shown, so that what has expired stays expired.
type Clock struct {
	wall   func() time.Time
	latest atomic.Int64
	guard  *guard  // nil if the source is trusted
	recent *recent // nil if the source has no Awake
}

// New returns a Clock that will not report a second before latest.
func New(source Source, latest int64) *Clock {
	c := &Clock{wall: source.Wall}
	c.latest.Store(latest)
	if source.Elapsed != nil {
		c.guard = newGuard(source, latest)
	}
	if source.Awake != nil {
		c.recent = &recent{wall: source.Wall, awake: source.Awake}
	}
	return c
}

// Read returns what the source says, less any leap that is in doubt, and the engine's time in Unix seconds.
func (c *Clock) Read() (wall time.Time, now int64) {
	wall, now, _ = c.ReadLeap()
	return wall, now
}

// Now returns the engine's time in Unix seconds.
func (c *Clock) Now() int64 {
	_, now, _ := c.Timestamp()
	return now
}

// Timestamp is a quicker ReadLeap that gives the source's time in Unix microseconds. It may take a
// millisecond to notice that the source has been set.
func (c *Clock) Timestamp() (micros, now, leap int64) {
	if c.recent != nil {
		nanos, ok := c.recent.unixNano()
		// Only the source itself may raise the engine's time.
		if now := c.latest.Load(); ok && nanos/1e9 <= now {
			return nanos / 1e3, now, 0
		}
	}
	wall, now, leap := c.ReadLeap()
	return wall.UnixMicro(), now, leap
}

// ReadLeap is like Read, and also returns the second that the source has leapt to if that is in doubt, or else 0.
func (c *Clock) ReadLeap() (wall time.Time, now, leap int64) {
	wall = c.wall()
	now = c.latest.Load()
	if wall.Unix() <= now {
		return wall, now, 0 // as it is for all but the first reading of each second
	}
	if c.guard != nil {
		wall, leap = c.guard.read(now)
	}
	return wall, c.Raise(wall.Unix()), leap
}

// Raise lifts the engine's time to at least second, and returns it.
func (c *Clock) Raise(second int64) int64 {
	for {
		latest := c.latest.Load()
		if second <= latest || c.latest.CompareAndSwap(latest, second) {
			return max(latest, second)
		}
	}
}
