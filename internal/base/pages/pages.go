// Package pages lends large arrays that hold no pointers, and passes each on to its next user.
//
// On Linux the largest lie outside Go's heap. The collector lets the heap grow to twice what is
// live, so memtables in it would cost twice their budget. Out here they can also have huge pages.
// An array that nobody takes again goes back to the system after a few collections.
package pages

import (
	"math/bits"
	"runtime"
	"sync"
	"unsafe"
)

// Huge is the size in bytes from which an array leaves the heap.
const Huge = 2 << 20

// Array is memory that stays valid for as long as the Array is reachable and is not put back.
type Array[T any] struct {
	Items []T
}

// Pool lends arrays of T, which must have no pointers. The zero Pool is ready.
type Pool[T any] struct {
	bySize [bits.UintSize]sync.Pool // of *Array[T], whose capacity is that power of two
}

// Get returns an array of n items, which are not zeroed.
func (p *Pool[T]) Get(n int) *Array[T] {
	class := bits.Len(uint(n - 1))
	a, ok := p.bySize[class].Get().(*Array[T])
	if !ok {
		a = newArray[T](1 << class)
	}
	a.Items = a.Items[:n]
	return a
}

// Put takes back an array that Get returned, unless it is nil.
func (p *Pool[T]) Put(a *Array[T]) {
	if a != nil {
		p.bySize[bits.Len(uint(cap(a.Items)-1))].Put(a)
	}
}

func newArray[T any](n int) *Array[T] {
	if size := n * int(unsafe.Sizeof(*new(T))); size >= Huge {
		if region := reserve(size); region != nil {
			a := &Array[T]{Items: unsafe.Slice((*T)(unsafe.Pointer(&region[0])), n)}
			runtime.AddCleanup(a, vacate, region)
			return a
		}
	}
	return &Array[T]{Items: make([]T, n)}
}
