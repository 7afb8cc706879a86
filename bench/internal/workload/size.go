package workload

// Rows returns the flag -rows, for benchmarks outside a [Suite] to scale by.
func Rows() int { return *rowsFlag }
