package commit

import (
	"context"
	"slices"
	"time"

	"github.com/ebbdb/ebb/internal/data/batch"
)

// firstPatience is how long a batch waits for one lock before it lets others have the rest.
const firstPatience = 250 * time.Millisecond

// reservation is the place in line of a batch that has found one of its partitions locked.
//
// A batch takes no locks. It needs a moment at which none of its partitions is locked, and to be sure
// of one, it keeps those who come after it from locking any of them.
//
// That alone could deadlock, since the holder that the batch waits for may itself be asking for a
// second lock. So when one holder outlasts the batch's patience, the batch reserves only that lock
// until it is released. Its patience then doubles, so that slow holders cannot starve it either.
type reservation struct {
	turn     uint64
	tables   []uint32
	tokens   []int64 // sorted
	only     *Lock   // the holder that has outlasted its patience, if any
	patience time.Duration
}

// covers may also be true of a partition that has the token of one of the batch's in another of its
// tables, which only makes a lock wait a little.
func (r *reservation) covers(id lockID) bool {
	if r.only != nil {
		return id == r.only.id
	}
	_, found := slices.BinarySearch(r.tokens, id.token)
	return (found || id.wholeTable) && slices.Contains(r.tables, id.table)
}

// reserved reports whether a batch that came before l needs what l would lock.
func (t *lockTable) reserved(l *Lock) bool {
	for _, r := range t.reservations {
		if r.turn > l.turn {
			break
		}
		if r.covers(l.id) {
			return true
		}
	}
	return false
}

// reserve puts b in line.
func (t *lockTable) reserve(b *batch.Batch) *reservation {
	r := &reservation{turn: t.nextTurn(), tables: b.Tables(), tokens: slices.Clone(b.Tokens()), patience: firstPatience}
	slices.Sort(r.tokens)
	t.reservations = append(t.reservations, r)
	return r
}

// cancel takes a batch out of line.
func (t *lockTable) cancel(r *reservation) {
	t.reservations = without(t.reservations, r)
	t.advanceAll()
}

func (t *lockTable) advanceAll() {
	for id, q := range t.queues {
		if q.holder == nil {
			t.advance(id, q)
		}
	}
}

// awaitRelease waits until holder is released. It is called with the mutex held, and lets go of it meanwhile.
func (p *Pipeline) awaitRelease(ctx context.Context, r *reservation, holder *Lock) error {
	if holder.released == nil {
		holder.released = make(chan struct{})
	}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		r.only = nil
	}()
	timer := time.NewTimer(r.patience)
	defer timer.Stop()
	for {
		select {
		case <-holder.released:
			return nil
		case <-ctx.Done():
			return errWaiting(ctx)
		case <-timer.C:
			r.patience *= 2
			p.Exclusive(func() {
				r.only = holder
				p.locks.advanceAll()
			})
		}
	}
}

// without removes an item that the list has once.
func without[T comparable](list []T, item T) []T {
	i := slices.Index(list, item)
	return slices.Delete(list, i, i+1)
}
