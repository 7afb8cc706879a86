package manifest

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/ebbdb/ebb/schema"
)

// storedEdit is an Edit in the journal, whose records are each a sequence of them in JSON.
type storedEdit struct {
	*Edit
	Change *schemaChange `json:"schema,omitempty"`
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
