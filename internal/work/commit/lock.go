package commit

import (
	"context"
	"fmt"
	"math"

	"github.com/ebbdb/ebb/internal/data/batch"
)

// partitionID names a partition, or in the rarest case two, which only makes one wait for the other.
type partitionID struct {
	table uint32
	token int64
}

// Lock keeps all other writers out of a partition while its holder reads and then writes it.
type Lock struct {
	// Seen is the greatest timestamp that the holder has read. Its commit is stamped above.
	Seen int64
	// Stamped is the timestamp of the holder's commit, or 0 before it.
	Stamped int64

	id       partitionID
	released chan struct{}
}

// Lock waits for a partition. Every earlier write to it is then visible.
func (p *Pipeline) Lock(ctx context.Context, table uint32, token int64) (*Lock, error) {
	l := &Lock{Seen: math.MinInt64, id: partitionID{table, token}, released: make(chan struct{})}
	for {
		p.mu.Lock()
		other := p.locks[l.id]
		if other == nil {
			p.locks[l.id] = l
		}
		p.mu.Unlock()
		if other == nil {
			return l, nil
		}
		if err := other.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// Unlock releases l unless a commit already has.
func (p *Pipeline) Unlock(l *Lock) { p.Exclusive(func() { p.unlock(l) }) }

func (p *Pipeline) unlock(l *Lock) {
	if l != nil && p.locks[l.id] == l {
		delete(p.locks, l.id)
		close(l.released)
	}
}

func (l *Lock) wait(ctx context.Context) error {
	select {
	case <-l.released:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for a read-modify-write of the partition, or a truncate: %w", ctx.Err())
	}
}

// above lifts a generated timestamp over what the holder of l, if any, has read.
func (l *Lock) above(timestamp int64) int64 {
	if l == nil {
		return timestamp
	}
	return max(timestamp, min(l.Seen, math.MaxInt64-1)+1)
}

// blockingLock returns a lock other than held on one of b's partitions, or nil.
func (p *Pipeline) blockingLock(b *batch.Batch, held *Lock) *Lock {
	if len(p.locks) == 0 {
		return nil
	}
	var m batch.Mutation
	for r := b.Reader(); r.Next(&m); {
		if l := p.locks[partitionID{m.Table, m.Partition.Token}]; l != nil && l != held {
			return l
		}
	}
	return nil
}
