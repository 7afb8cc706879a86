package commit

import (
	"testing"

	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/row"
)

func batchOf(tokens ...int64) *batch.Batch {
	b := new(batch.Batch)
	for _, token := range tokens {
		b.Add(&batch.Mutation{Table: 1, Partition: row.Key{Token: token, Bytes: []byte("key")}}, &batch.Times{})
	}
	return b
}

func (t *lockTable) ask(id lockID) *Lock {
	l := &Lock{id: id}
	t.request(l)
	return l
}

func (t *lockTable) holds(l *Lock) bool { return t.queues[l.id].holder == l }

func partition(token int64) lockID { return lockID{table: 1, token: token} }

func TestWaitingBatchHoldsBackOnlyLaterLocksOnWhatItWrites(t *testing.T) {
	locks := lockTable{queues: map[lockID]lockQueue{}}
	first := locks.ask(partition(1))
	earlier := locks.ask(partition(1))
	r := locks.reserve(batchOf(2, 1))
	later := locks.ask(partition(2))
	truncate := locks.ask(lockID{table: 1, wholeTable: true})
	unrelated := locks.ask(partition(3))

	locks.release(first)
	if !locks.holds(earlier) || !locks.holds(unrelated) || locks.holds(later) || locks.holds(truncate) {
		t.Fatal("the locks were not granted in turn")
	}
	locks.release(earlier)
	if locks.blocker(batchOf(2, 1), nil) != nil {
		t.Fatal("the batch is still blocked")
	}
	locks.cancel(r)
	if !locks.holds(later) || locks.blocker(batchOf(9), nil) != truncate {
		t.Fatal("those behind the batch did not get their locks")
	}
	for _, l := range []*Lock{later, truncate, unrelated, first} {
		locks.release(l)
	}
	if len(locks.queues) > 0 {
		t.Fatalf("%d queues are left", len(locks.queues))
	}
}

func TestLockGrantedAsItsWaiterGivesUpIsPassedOn(t *testing.T) {
	locks := lockTable{queues: map[lockID]lockQueue{}}
	first := locks.ask(partition(1))
	givesUp := locks.ask(partition(1))
	last := locks.ask(partition(1))
	locks.release(first)
	locks.release(givesUp)
	locks.release(first) // as Modify does after its commit has
	if !locks.holds(last) {
		t.Fatal("the lock was lost")
	}
}
