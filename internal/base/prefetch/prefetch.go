// Package prefetch asks the processor to start loading memory that will soon be read.
//
// Memtables and the chunk cache are far larger than the processor's caches, so reading them is
// mostly waiting for one miss after another. Asking ahead makes the waits overlap. It is only a
// hint: no address is wrong, and no result depends on it.
package prefetch

import "unsafe"

// Range prefetches the size bytes at p, which may run past the object that p points into.
func Range(p unsafe.Pointer, size int) { Near(p, 0, size) }

// Around is Range, and also prefetches some bytes before p.
func Around(p unsafe.Pointer, before, size int) { Near(p, -before, before+size) }

// Object prefetches *p.
func Object[T any](p *T) { Range(unsafe.Pointer(p), int(unsafe.Sizeof(*p))) }

// Part prefetches size bytes of b, if it has the first of them.
func Part(b []byte, from, size int) {
	if uint(from) < uint(len(b)) {
		Range(unsafe.Pointer(&b[from]), size)
	}
}
