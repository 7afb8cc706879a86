package guard

import (
	"sync/atomic"
	"time"
)

// Clock returns a clock that stands still, at the last second that read gave, while read panics.
// It returns nil for nil.
func (g *Guard) Clock(read func() time.Time) func() time.Time {
	if read == nil {
		return nil
	}
	var second atomic.Int64
	return func() (now time.Time) {
		defer func() {
			if value := recover(); value != nil {
				g.clock.Store(g.record("the clock", value))
				now = time.Unix(second.Load(), 0)
			}
		}()
		now = read()
		// Every commit comes here, so shared memory is written only when it has to change.
		if now.Unix() != second.Load() {
			second.Store(now.Unix())
		}
		if g.clock.Load() != nil {
			g.clock.Store(nil)
		}
		return now
	}
}
