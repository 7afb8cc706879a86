//go:build unix && !linux

package osfile

import "golang.org/x/sys/unix"

// blockSize returns the unit of the counts of blocks.
func blockSize(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }
