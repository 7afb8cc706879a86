package linearizability

import "github.com/anishathalye/porcupine"

const (
	tables     = 2
	partitions = 2 * tables // partition p is in table p%tables
	rows       = 3          // in each

	// A value is positive, and no two writes have the same.
	absent    = 0
	untouched = -1
)

// contents has a value for each row.
type contents [partitions][rows]int64

func nothing() (c contents) {
	for p := range c {
		for r := range c[p] {
			c[p][r] = untouched
		}
	}
	return c
}

// effect is what one call read, and what it then wrote. Every kind of call is one.
type effect struct {
	call          string
	read, written contents
}

// model is a database that does one thing at a time.
func model(start contents) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return start },
		Step: func(state, input, _ any) (bool, any) {
			c := state.(contents)
			e := input.(effect)
			for p := range c {
				for r := range c[p] {
					if e.read[p][r] != untouched && e.read[p][r] != c[p][r] {
						return false, state
					}
					if e.written[p][r] != untouched {
						c[p][r] = e.written[p][r]
					}
				}
			}
			return true, c
		},
	}
}
