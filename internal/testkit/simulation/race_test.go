//go:build race

package simulation

// These histories run on one goroutine, so the race detector finds little in them and makes them
// ten times as slow. Flags still override these defaults.
func init() {
	*simRuns = 8
	*denseRuns = 15
	*lifetimeRuns = 150
	*historyLength = 2
}
