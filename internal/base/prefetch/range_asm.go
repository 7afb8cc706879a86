//go:build amd64 || arm64

package prefetch

import "unsafe"

// Around is Range, and also prefetches some bytes before p.
//
//go:noescape
func Around(p unsafe.Pointer, before, size int)
