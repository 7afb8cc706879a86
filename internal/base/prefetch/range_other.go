//go:build !amd64 && !arm64

package prefetch

import "unsafe"

// Around does nothing on this processor.
func Around(unsafe.Pointer, int, int) {}
