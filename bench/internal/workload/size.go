package workload

import (
	"flag"
	"slices"
)

var rowsFlag = flag.Int("rows", 2_000_000, "rows or keys in each data set; unless it is given, each key-value workload has a size of its own")

// Rows returns the flag -rows, for benchmarks outside a [Suite] to scale by.
func Rows() int { return *rowsFlag }

// keysOr returns the flag -rows if it was given, and otherwise a workload's usual size.
func keysOr(usual int) int {
	var given []string
	flag.Visit(func(f *flag.Flag) { given = append(given, f.Name) })
	if slices.Contains(given, "rows") {
		return *rowsFlag
	}
	return usual
}
