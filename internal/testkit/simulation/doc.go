// Package simulation is the test that drives a database with random work, crashes and disk faults,
// and holds it to a plain model. A run depends only on its seed.
//
//	go test ./internal/testkit/simulation -sim.time 10m -sim.seed 1000 -timeout 0 -v
package simulation
