package batch

import "encoding/binary"

// More reports whether Next has a mutation to give.
func (r *Reader) More() bool { return len(r.tokens) > 0 }

// NextOfTable reads into window as many of the next mutations as fit and belong to one table, and
// returns them. There must be at least one.
func (r *Reader) NextOfTable(window []Mutation) []Mutation {
	r.Next(&window[0])
	n := 1
	for n < len(window) && r.More() && r.nextTable() == window[0].Table {
		r.Next(&window[n])
		n++
	}
	return window[:n]
}

func (r *Reader) nextTable() uint32 {
	table, _ := binary.Uvarint(r.in.Rest()[1:])
	return uint32(table)
}
