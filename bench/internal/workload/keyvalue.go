package workload

import "testing"

const (
	largeValueSize = 16 << 10
	largeValueCost = 50 // LargeValues has a key for every so many of the other workloads'.
)

// Ordered fills a key-value store that outgrows the cache, in batches of 100, and reads it.
// Ebb keeps all the keys in one partition.
func (s Suite) Ordered(b *testing.B) { s.newStore(b, Ordered, newPairSet(5*million)).fillAndRead() }

// RewrittenLCS is Ordered with fewer keys, each written five times, and with Ebb under LCS.
func (s Suite) RewrittenLCS(b *testing.B) { s.rewritten(b, "LeveledCompactionStrategy") }

// RewrittenSTCS is RewrittenLCS with Ebb under STCS.
func (s Suite) RewrittenSTCS(b *testing.B) { s.rewritten(b, "SizeTieredCompactionStrategy") }

func (s Suite) rewritten(b *testing.B, strategy string) {
	pairs := newPairSet(million)
	pairs.versions = 5
	store := s.newStore(b, Ordered, pairs)
	store.strategy = strategy
	store.fillAndRead()
}

func (s *store) fillAndRead() {
	s.run("op=fill", (*storeTrial).fill)
	s.run("op=get", (*storeTrial).get)
	s.run("op=absent", (*storeTrial).absent)
	s.run("op=seek", (*storeTrial).seek)
	s.run("op=scan", (*storeTrial).scan)
}

// LargeValues fills an ordered store with values of 16 KiB, and reads them.
func (s Suite) LargeValues(b *testing.B) {
	pairs := newPairSet(million)
	pairs.keys = max(pairs.keys/largeValueCost, 1)
	pairs.valueSize = largeValueSize
	store := s.newStore(b, Ordered, pairs)
	store.run("op=fill", (*storeTrial).fill)
	store.run("op=get", (*storeTrial).get)
}

// Partitioned is a key-value store in which Ebb has a partition for each key.
func (s Suite) Partitioned(b *testing.B) {
	store := s.newStore(b, Partitioned, newPairSet(million))
	store.run("op=fill", (*storeTrial).fill)
	store.run("op=get", (*storeTrial).get)
	store.run("op=scan", (*storeTrial).scan)
}
