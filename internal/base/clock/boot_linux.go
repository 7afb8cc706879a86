package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// sinceBoot reads a clock that, unlike Go's monotonic one, runs while the machine is suspended.
func sinceBoot() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &t) // If it fails, a long suspend is taken for a leap.
	return time.Duration(t.Nano())
}
