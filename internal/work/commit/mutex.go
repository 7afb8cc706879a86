package commit

import (
	"runtime"
	"sync"
)

const (
	spins  = 4000 // about five microseconds' worth
	yields = 8
)

// briefMutex is a mutex that is held for about a microsecond at a time. A sync.Mutex does not spin
// while other goroutines could run, and to park and wake one then costs far more than to wait.
type briefMutex struct{ sync.Mutex }

func (m *briefMutex) Lock() {
	for range yields {
		for range spins {
			if m.TryLock() {
				return
			}
		}
		runtime.Gosched() // the holder may have been preempted
	}
	m.Mutex.Lock()
}
