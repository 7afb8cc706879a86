// Package invariants holds the assertions that cost too much for production. They run only in a
// build with the tag of the same name:
//
//	go test -tags invariants ./...
//
// Put each behind `if invariants.Enabled`, so that the compiler removes it from other builds.
package invariants

import "fmt"

// Violation is the value of the panic that a failed assertion raises.
type Violation string

// Error implements error.
func (v Violation) Error() string { return "an invariant is broken: " + string(v) }

// Check panics if assertions are on and the condition does not hold.
func Check(holds bool, format string, args ...any) {
	if Enabled && !holds {
		panic(Violation(fmt.Sprintf(format, args...)))
	}
}

// Poison overwrites a released buffer if assertions are on, so that a late use of it gives a wrong
// answer every time, and not only once the buffer has been reused.
func Poison(buf []byte) {
	if !Enabled || len(buf) == 0 {
		return
	}
	buf[0] = 0xDB
	for done := 1; done < len(buf); done *= 2 {
		copy(buf[done:], buf[:done])
	}
}
