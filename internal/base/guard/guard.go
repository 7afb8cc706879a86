// Package guard wraps what a program gives the engine to call: its file system, codecs, clock and
// logger. A panic in one of them is caught at the call, so it unwinds none of the engine's code and
// leaves no lock held. Package advisor does the same for compaction strategies.
package guard

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/ebbdb/ebb/internal/base/fault"
)

// Guard makes the wrappers of one database, and remembers their panics. Its zero value is ready for use.
type Guard struct {
	count atomic.Int64
	last  atomic.Pointer[fault.Panic]
	// The clock and the logger cannot return an error, so theirs is kept until they next work.
	clock, logger atomic.Pointer[fault.Panic]
}

// Panics returns how many calls have panicked, and the last such failure.
func (g *Guard) Panics() (int64, error) { return g.count.Load(), load(&g.last) }

// Err returns the failure of the clock or the logger, if its latest call panicked.
func (g *Guard) Err() error {
	if err := load(&g.clock); err != nil {
		return err
	}
	return load(&g.logger)
}

func load(failure *atomic.Pointer[fault.Panic]) error {
	if p := failure.Load(); p != nil {
		return p
	}
	return nil
}

// catch turns a panic into an error in *err. It works only if it is itself the deferred call.
func (g *Guard) catch(err *error, what string) {
	if value := recover(); value != nil {
		*err = g.record(what, value)
	}
}

func (g *Guard) record(what string, value any) *fault.Panic {
	p := &fault.Panic{What: what, Value: value, Stack: debug.Stack()}
	g.last.Store(p)
	g.count.Add(1)
	return p
}
