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
	awake := func() time.Duration { return time.Since(start) }
	return Source{Wall: time.Now, Awake: awake, Elapsed: func() Elapsed {
		elapsed := Elapsed{Awake: awake()}
		elapsed.Total = max(elapsed.Awake, sinceBoot()-startSinceBoot)
		return elapsed
	}}
}
