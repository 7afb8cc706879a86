//go:build linux && !race

package pages

import (
	"sync"

	"golang.org/x/sys/unix"
)

// vacant has the regions that hold no memory, by size. None is ever unmapped, so a program that
// keeps lent bytes for too long reads wrong ones, as it would on the heap, and does not crash.
var vacant = struct {
	sync.Mutex
	regions map[int][][]byte
}{regions: map[int][][]byte{}}

// reserve returns size bytes outside the heap, or nil if the system refuses.
func reserve(size int) []byte {
	vacant.Lock()
	defer vacant.Unlock()
	if regions := vacant.regions[size]; len(regions) > 0 {
		vacant.regions[size] = regions[:len(regions)-1]
		return regions[len(regions)-1]
	}
	region, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil
	}
	_ = unix.Madvise(region, unix.MADV_HUGEPAGE) // Small pages will do.
	return region
}

// vacate gives a region's memory back to the system.
func vacate(region []byte) {
	_ = unix.Madvise(region, unix.MADV_DONTNEED) // Locked memory stays, and is reused.
	vacant.Lock()
	defer vacant.Unlock()
	vacant.regions[len(region)] = append(vacant.regions[len(region)], region)
}
