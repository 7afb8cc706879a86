// Package prefetch asks the processor to start loading memory that will soon be read.
//
// Memtables and the chunk cache are far larger than the processor's caches, so reading them is
// mostly waiting for one miss after another. Asking ahead makes the waits overlap. It is only a
// hint: no address is wrong, and no result depends on it.
package prefetch

import "unsafe"

// Object prefetches *p.
func Object[T any](p *T) { Range(unsafe.Pointer(p), int(unsafe.Sizeof(*p))) }

// Bytes prefetches b.
func Bytes(b []byte) { Range(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }
