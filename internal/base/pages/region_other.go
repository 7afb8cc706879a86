//go:build !linux || race

package pages

// The race detector ignores atomic operations outside the heap, so it would take what they publish
// for a race, and fail the tests of a program that has none.

func reserve(int) []byte { return nil }

func vacate([]byte) {}
