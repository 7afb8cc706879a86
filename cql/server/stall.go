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

	// These belong to dropStalled.
	seen  uint64
	stuck int // how many looks in a row have found one step under way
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

// look checks whether the same step is still under way. That does not count if the client is known
// to be doing its part.
func (p *progress) look(clientIsActive bool) {
	marks := p.marks.Load()
	if marks%2 == 1 && marks == p.seen && !clientIsActive {
		p.stuck++
	} else {
		p.stuck = 0
	}
	p.seen = marks
}

func (p *progress) stalled() bool { return p.stuck >= 2 }

// backlog is the bytes in the kernel's buffers for a socket.
type backlog struct {
	unsent, unread int
	known          bool
}

// look updates the progress of both directions. A long step alone does not show that the client has
// stalled. The kernel wakes a writer only when much of its buffer is free, which may be megabytes,
// and a busy server may be late to run the goroutine.
func (c *conn) look() {
	now := backlogOf(c.socket)
	taken := c.backlog.unsent - now.unsent
	c.sending.look(now.known && (now.unsent == 0 || taken >= transferStep/2))
	c.receiving.look(now.unread > 0)
	c.backlog = now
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
		var conns []*conn
		for key := range s.conns.Range {
			c := key.(*conn)
			c.look()
			conns = append(conns, c)
		}
		relieve(s.budget.small, conns, func(c *conn) (int64, bool) { return c.small.held.Load(), c.sending.stalled() })
		relieve(s.budget.large, conns, func(c *conn) (int64, bool) { return c.large.held.Load(), c.sending.stalled() })
		relieve(s.budget.frames, conns, func(c *conn) (int64, bool) {
			return c.frames.held.Load(), c.sending.stalled() || c.receiving.stalled()
		})
	}
}

// relieve drops the stalled clients of a starved pool, if they hold most of what is in use. If they
// do not, the pool is waiting for work that is still running, and dropping them would not help.
func relieve(p *pool, conns []*conn, state func(*conn) (held int64, stalled bool)) {
	if !p.starved() {
		return
	}
	var total, stuck int64
	var holders []*conn
	for _, c := range conns {
		held, stalled := state(c)
		total += held
		if stalled && held > 0 {
			stuck += held
			holders = append(holders, c)
		}
	}
	if 2*stuck < total {
		return
	}
	for _, c := range holders {
		c.drop("it has stalled, and others need the memory that it holds")
	}
}
