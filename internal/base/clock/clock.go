// Package clock gives the engine a time that never falls.
package clock

import (
	"sync/atomic"
	"time"
)

// Clock wraps the user's clock with a high mark, so that what has expired stays expired.
type Clock struct {
	read func() time.Time
	mark atomic.Int64
}

// New returns a Clock that will not report a second before mark.
func New(read func() time.Time, mark int64) *Clock {
	c := &Clock{read: read}
	c.mark.Store(mark)
	return c
}

// Read returns what the user's clock says, and the engine's time in Unix seconds.
func (c *Clock) Read() (wall time.Time, now int64) {
	wall = c.read()
	return wall, c.Raise(wall.Unix())
}

// Now returns the engine's time in Unix seconds.
func (c *Clock) Now() int64 { return c.Raise(c.read().Unix()) }

// Raise lifts the mark to at least second, and returns it.
func (c *Clock) Raise(second int64) int64 {
	for {
		mark := c.mark.Load()
		if second <= mark || c.mark.CompareAndSwap(mark, second) {
			return max(mark, second)
		}
	}
}
