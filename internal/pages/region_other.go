//go:build !linux

package pages

func reserve(int) []byte { return nil }

func vacate([]byte) {}
