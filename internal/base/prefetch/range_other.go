//go:build !amd64 && !arm64

package prefetch

import "unsafe"

// Range does nothing on this processor.
func Range(unsafe.Pointer, int) {}
