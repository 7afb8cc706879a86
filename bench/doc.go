// Package bench holds Ebb's benchmarks. The module in peers runs the same workloads beside Pebble
// and Badger. docs/benchmarks.md has the method and the figures.
package bench
