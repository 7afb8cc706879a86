package memtable

import (
	"math/bits"
	"sync"
)

// spares passes large slices from one memtable to the next. If a steady ingest made garbage of
// them, the collector would let the heap grow to twice the budget.
type spares[T any] struct {
	bySize [bits.UintSize]sync.Pool // of *[]T, whose capacity is at most that power of two
}

// get returns a slice of n elements, which are not zeroed.
func (s *spares[T]) get(n int) []T {
	if spare, ok := s.bySize[bits.Len(uint(n-1))].Get().(*[]T); ok && cap(*spare) >= n {
		return (*spare)[:n]
	}
	return make([]T, n)
}

// put takes back a slice that get returned, if any.
func (s *spares[T]) put(slice []T) {
	if cap(slice) > 0 {
		s.bySize[bits.Len(uint(cap(slice)-1))].Put(&slice)
	}
}
