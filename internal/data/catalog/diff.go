package catalog

import (
	"maps"
	"slices"

	"github.com/ebbdb/ebb/schema"
)

// Definition is a table, and what its keyspace says of it.
type Definition struct {
	*schema.Table
	Durable bool
}

// Diff returns the tables that are new or different in to, and the ids of those that it lacks.
// Schemas share what a change left alone, so most tables cost one comparison of pointers.
func Diff(from, to *schema.Schema) (changed []Definition, dropped []uint32) {
	fromKeyspaces, toKeyspaces := trimCommon(from.Keyspaces, to.Keyspaces)
	before, after := trimCommon(definitions(fromKeyspaces), definitions(toKeyspaces))
	old := make(map[uint32]Definition, len(before))
	for _, def := range before {
		old[def.ID] = def
	}
	for _, def := range after {
		if old[def.ID] != def {
			changed = append(changed, def)
		}
		delete(old, def.ID)
	}
	return changed, slices.Sorted(maps.Keys(old))
}

func definitions(keyspaces []*schema.Keyspace) (defs []Definition) {
	for _, keyspace := range keyspaces {
		defs = slices.Grow(defs, len(keyspace.Tables))
		for _, t := range keyspace.Tables {
			defs = append(defs, Definition{t, keyspace.DurableWrites})
		}
	}
	return defs
}

// trimCommon returns a and b without the start and the end that they share.
func trimCommon[T comparable](a, b []T) ([]T, []T) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}
