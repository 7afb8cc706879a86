//go:build !linux

package osfile

import "os"

// syncData is a full sync here. On macOS that includes the drive's cache.
func syncData(f *os.File) error { return f.Sync() }

// preallocate reserves nothing here, which File.Preallocate allows.
func preallocate(*os.File, int64) error { return nil }
