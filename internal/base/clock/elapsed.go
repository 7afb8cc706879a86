package clock

import "time"

// Elapsed is the time that has passed since some fixed moment.
type Elapsed struct {
	Total time.Duration
	Awake time.Duration // without the time for which the machine was suspended
}

// System returns the system's wall clock, with the monotonic clocks that check it.
func System() Source {
	start := time.Now()
	startSinceBoot := sinceBoot()
	return Source{Wall: time.Now, Elapsed: func() Elapsed {
		awake := time.Since(start)
		return Elapsed{Total: max(awake, sinceBoot()-startSinceBoot), Awake: awake}
	}}
}
