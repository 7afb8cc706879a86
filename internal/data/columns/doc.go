// Package columns turns the values of a program's columns into stored rows and keys, and back.
//
// A [Handle] names a column, and makes each [Value] of it. An [Encoder] takes the values of a write
// and adds them to a batch, in the form that the commit log stores. A [Selection] holds the keys
// that the values of a query give. A [Row] reads a column's value out of a stored row.
//
// The package knows Cassandra's serialized forms and no Go types. Those are the root package's.
package columns
