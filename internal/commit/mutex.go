package commit

import "sync"

// spins is about five microseconds' worth of tries.
const spins = 4000

// briefMutex is a mutex that is held for about a microsecond at a time. A sync.Mutex does not spin
// while other goroutines could run, and to park and wake one then costs far more than to wait.
type briefMutex struct{ sync.Mutex }

func (m *briefMutex) Lock() {
	for range spins {
		if m.TryLock() {
			return
		}
	}
	m.Mutex.Lock()
}
