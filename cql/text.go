package cql

import (
	"strings"

	"github.com/ebbdb/ebb/cql/internal/syntax"
)

// Limits on a statement.
const (
	MaxStatementSize = syntax.MaxLength  // bytes
	MaxNesting       = syntax.MaxDepth   // levels of brackets, and operators in a row
	MaxMarkers       = syntax.MaxMarkers // bind markers
)

// Cut splits a script after the semicolon that ends its first statement, minding strings, comments
// and batches. If no statement is complete, found is false and rest is the script. Nothing is
// trimmed, so the caller can count lines.
func Cut(script string) (statement, rest string, found bool) { return syntax.Cut(script) }

// IsBlank reports whether text has nothing to run: only spaces, semicolons and whole comments.
func IsBlank(text string) bool { return syntax.IsBlank(text) }

// ParseTableName reads a name as CQL does, so that Shop."Orders" gives shop and Orders.
// The keyspace is empty if text has none.
func ParseTableName(text string) (keyspace, table string, err error) {
	n, err := syntax.ParseName(text)
	return n.Keyspace, n.Name, classify(err)
}

// Keywords returns the keywords and the names of the built-in types, sorted and in upper case.
func Keywords() []string {
	return strings.Fields(`ADD ALLOW ALTER AND APPLY AS ASC ASCII BATCH BEGIN BIGINT BLOB BOOLEAN BY CAST
		CLUSTERING COMPACT CONTAINS COUNT COUNTER CREATE DATE DECIMAL DEFAULT DELETE DESC DESCRIBE DISTINCT
		DOUBLE DROP DURATION EXISTS FALSE FILTERING FLOAT FLUSH FROM FROZEN GROUP IF IN INET INSERT INT INTO
		KEY KEYSPACE KEYSPACES LIMIT LIST MAP MASKED NOT NULL ORDER PARTITION PER PRIMARY PURGE RENAME SCHEMA
		SELECT SET SMALLINT STATIC STORAGE TABLE TABLES TEXT TIME TIMESTAMP TIMEUUID TINYINT TO TOKEN TRUE
		TRUNCATE TTL TUPLE TYPE TYPES UNLOGGED UPDATE USE USING UUID VALUES VARCHAR VARINT WHERE WITH WRITETIME`)
}
