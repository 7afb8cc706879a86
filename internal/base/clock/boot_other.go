//go:build !linux && !darwin

package clock

import "time"

// sinceBoot has no clock to read here. If Go's monotonic one stops during a suspend, a long suspend
// is taken for a leap.
func sinceBoot() time.Duration { return 0 }
