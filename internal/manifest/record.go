package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ebbdb/ebb/internal/catalog"
	"github.com/ebbdb/ebb/schema"
)

// storedEdit is an Edit in the journal, whose records are each a sequence of them in JSON.
type storedEdit struct {
	*Edit
	Change *schemaChange `json:"schema,omitempty"`
}

// schemaChange is a schema in which the tables that did not change are only ids.
// Writing all of a thousand tables for each one created would be quadratic.
type schemaChange struct {
	Outline schema.Schema   `json:"outline"` // with no tables
	Members [][]uint32      `json:"members"` // the ids of each keyspace's tables
	Changed []*schema.Table `json:"changed,omitempty"`
}

func tablesByID(s *schema.Schema) map[uint32]*schema.Table {
	tables := map[uint32]*schema.Table{}
	for _, keyspace := range s.Keyspaces {
		for _, t := range keyspace.Tables {
			tables[t.ID] = t
		}
	}
	return tables
}

func diffSchema(from, to *schema.Schema) *schemaChange {
	change := &schemaChange{Outline: *to}
	change.Outline.Keyspaces = nil
	changed, _ := catalog.Diff(from, to)
	for _, def := range changed {
		change.Changed = append(change.Changed, def.Table)
	}
	for _, keyspace := range to.Keyspaces {
		ids := make([]uint32, len(keyspace.Tables))
		for i, t := range keyspace.Tables {
			ids[i] = t.ID
		}
		outline := *keyspace
		outline.Tables = nil
		change.Outline.Keyspaces, change.Members = append(change.Outline.Keyspaces, &outline), append(change.Members, ids)
	}
	return change
}

var errMalformedSchema = errors.New("malformed schema")

func (c *schemaChange) applyTo(from *schema.Schema) (*schema.Schema, error) {
	tables := tablesByID(from)
	for _, t := range c.Changed {
		if t == nil {
			return nil, errMalformedSchema
		}
		tables[t.ID] = t
	}
	if len(c.Members) != len(c.Outline.Keyspaces) {
		return nil, errMalformedSchema
	}
	for i, keyspace := range c.Outline.Keyspaces {
		if keyspace == nil || keyspace.Tables != nil {
			return nil, errMalformedSchema
		}
		for _, id := range c.Members[i] {
			if tables[id] == nil {
				return nil, fmt.Errorf("table %d is not defined", id)
			}
			keyspace.Tables = append(keyspace.Tables, tables[id])
			delete(tables, id) // it cannot be a member twice
		}
	}
	return &c.Outline, nil
}

// encode returns e as it is stored after a state that has the schema from.
func encode(e *Edit, from *schema.Schema) ([]byte, error) {
	stored := storedEdit{Edit: e}
	if e.Schema != nil {
		stored.Change = diffSchema(from, e.Schema)
	}
	return json.Marshal(stored)
}

// replay applies the edits of one record.
func (s *State) replay(record []byte) error {
	for decoder := json.NewDecoder(bytes.NewReader(record)); decoder.More(); {
		stored := storedEdit{Edit: &Edit{}}
		err := decoder.Decode(&stored)
		if err == nil && stored.Change != nil {
			stored.Schema, err = stored.Change.applyTo(s.Schema)
		}
		if err != nil {
			return err
		}
		if !s.apply(stored.Edit) {
			return errors.New("an edit names an unknown table")
		}
	}
	return nil
}
