//go:build amd64 || arm64

package prefetch

import "unsafe"

// Near is Range from an offset, which may be negative. It may lead where no pointer is allowed to.
//
//go:noescape
func Near(p unsafe.Pointer, offset, size int)
