package workload

import (
	"flag"
	"slices"
)

const (
	million  = 1_000_000
	fullRows = 3 * million
)

var (
	rowsFlag = flag.Int("rows", 2*million, "rows or keys in each data set; unless it is given, each key-value workload has a size of its own")
	fullFlag = flag.Bool("full", false, "give the series and the random data the 3M rows of the published figures, unless -rows is given")
)

// Rows returns the flag -rows, for benchmarks outside a [Suite] to scale by.
func Rows() int { return *rowsFlag }

// rowsOr returns the flag -rows if it was given, and otherwise a workload's usual size.
func rowsOr(usual int) int {
	var given []string
	flag.Visit(func(f *flag.Flag) { given = append(given, f.Name) })
	if slices.Contains(given, "rows") {
		return *rowsFlag
	}
	return usual
}

// tableRows is the size of the Series and the Random data.
func tableRows() int {
	if *fullFlag {
		return rowsOr(fullRows)
	}
	return *rowsFlag
}
