//go:build amd64 || arm64

package prefetch

import "unsafe"

// Range prefetches the size bytes at p, which may run past the object that p points into.
//
//go:noescape
func Range(p unsafe.Pointer, size int)
