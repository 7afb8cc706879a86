package server

import (
	"context"
	"sync/atomic"
	"time"
)

// transferStep is how many bytes a client has to move at a time to show that it has not stalled.
const transferStep = 64 << 10

// progress shows whether one direction of a connection has stalled.
type progress struct {
	// marks rises at the start and at the end of each step, so it is odd during one.
	marks atomic.Uint64
	seen  uint64 // by the previous call of stalled
}

// transfer moves b in steps, with a function that reads or writes all that it is given.
func (p *progress) transfer(b []byte, move func([]byte) (int, error)) error {
	for len(b) > 0 {
		p.marks.Add(1)
		n, err := move(b[:min(len(b), transferStep)])
		p.marks.Add(1)
		if err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}

// stalled reports whether one step has been under way since the previous call.
func (p *progress) stalled() bool {
	marks := p.marks.Load()
	stalled := marks%2 == 1 && marks == p.seen
	p.seen = marks
	return stalled
}

// dropStalled drops the clients that have stalled whenever others get no memory, until ctx ends.
// Without such a shortage a client may stall for limits.stall.
func (s *server) dropStalled(ctx context.Context) {
	tick := time.NewTicker(s.limits.patience)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		noFrames := s.budget.frames.starved()
		noSmall := s.budget.small.starved()
		noLarge := s.budget.large.starved()
		for key := range s.conns.Range {
			c := key.(*conn)
			if c.sending.stalled() && (noFrames || noSmall || noLarge) {
				c.drop("it does not read its replies, and others need their memory")
			}
			if c.receiving.stalled() && noFrames {
				c.drop("it stalled while sending, and others need the memory")
			}
		}
	}
}
