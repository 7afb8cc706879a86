package fault

import (
	"fmt"
	"runtime/debug"
)

// Panic is a panic that has been turned into an error.
type Panic struct {
	What  string // who panicked, such as "the codec"
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("%s panicked: %v", p.What, p.Value) }

// Recover turns a panic into a *Panic in *err. It works only if it is itself the deferred call.
func Recover(err *error, what string) {
	if value := recover(); value != nil {
		*err = &Panic{What: what, Value: value, Stack: debug.Stack()}
	}
}
