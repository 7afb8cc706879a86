// Package peers runs Ebb's benchmarks on Pebble and Badger as well, each tuned
// as a competent user would. It is a module of its own, so that neither enters
// the build of a program that uses Ebb.
//
// The build tag rocksdb adds RocksDB, which needs cgo and its library.
package peers

import "github.com/ebbdb/ebb/bench/internal/workload"

// All is Ebb and the peers of this build.
var All = workload.Suite{workload.Ebb, Pebble, Badger}
