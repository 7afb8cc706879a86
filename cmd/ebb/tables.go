package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql"
)

// findTable returns the table that a TABLE argument names, exactly or else as CQL would read it.
func findTable(db *ebb.DB, name string) (*ebb.Table, error) {
	table, err := db.Table(name)
	if keyspace, bare, cqlErr := cql.ParseTableName(name); errors.Is(err, ebb.ErrNotFound) && cqlErr == nil {
		table, err = db.Table(keyspace + "." + bare)
	}
	if err == nil {
		return table, nil
	}
	const most = 10
	switch names := tableNames(db); {
	case len(names) == 0:
		return nil, fmt.Errorf("%w; the database has no tables, and ebb shell creates them", err)
	case len(names) > most:
		return nil, fmt.Errorf("%w; the database has %s and %d more", err, strings.Join(names[:most], ", "), len(names)-most)
	default:
		return nil, fmt.Errorf("%w; the database has %s", err, strings.Join(names, ", "))
	}
}

func tableNames(db *ebb.DB) (names []string) {
	for _, keyspace := range db.Schema().Keyspaces {
		for _, table := range keyspace.Tables {
			names = append(names, table.String())
		}
	}
	return names
}
