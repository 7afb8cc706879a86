package clock

import (
	"sync/atomic"
	"time"
)

const (
	// recentFor is how long a reading of the wall clock is carried forward, and so how long it may
	// take to notice that the clock has been set.
	recentFor = time.Millisecond
	// A reading that took longer than this was interrupted, and does not tell when it was made.
	maxReadingTime = time.Microsecond
	// maxSecond keeps nanoseconds since 1970 within an int64.
	maxSecond = 1 << 33
)

// recent tells the wall clock's time from a recent reading and the monotonic clock. That is half
// the work of [time.Now], which reads both.
type recent struct {
	wall   func() time.Time
	awake  func() time.Duration
	offset atomic.Int64 // of the wall clock from the monotonic one
	until  atomic.Int64 // when the offset lapses, by the monotonic clock
}

// unixNano returns the time, or false if the caller must read the wall clock itself.
func (r *recent) unixNano() (int64, bool) {
	awake := r.awake()
	if int64(awake) < r.until.Load() {
		return int64(awake) + r.offset.Load(), true
	}
	wall := r.wall()
	if second := wall.Unix(); second < 0 || second >= maxSecond {
		return 0, false
	}
	if after := r.awake(); after-awake <= maxReadingTime {
		r.offset.Store(wall.UnixNano() - int64(awake+after)/2)
		r.until.Store(int64(awake + recentFor))
	}
	return wall.UnixNano(), true
}
