// Package cql runs the Cassandra Query Language on an Ebb database. docs/cql.md describes the language.
//
// Most programs want the database/sql driver, which importing this package registers as "ebb":
//
//	db, err := sql.Open("ebb", "data?keyspace=metrics")
//
// [NewConnector] does the same for a database that is already open.
//
// Shells and servers use a [Session], which takes and gives values in Cassandra's serialized form,
// where nil is null. [AppendText], [ParseText], [AppendJSON], [Marshal] and [Unmarshal] convert those.
package cql
