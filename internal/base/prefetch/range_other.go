//go:build !amd64 && !arm64

package prefetch

import "unsafe"

// Near does nothing on this processor.
func Near(unsafe.Pointer, int, int) {}
