// Package enginetest tests compaction strategies on the real engine.
package enginetest
