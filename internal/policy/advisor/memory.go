package advisor

import (
	"encoding/json"
)

// memory is what an advisor has the manifest keep for it.
type memory struct {
	// Class owns the rest.
	Class string `json:"class"`
	// State is the strategy's own.
	State []byte `json:"state,omitempty"`
	// StandInFrom, unless zero, is the first run flushed since the strategy
	// failed. It is kept so that short sessions without a plugin still compact.
	StandInFrom uint64 `json:"stand_in_from,omitempty"`
}

// recall decodes what was kept for class. Another class's memory is dropped.
func recall(kept []byte, class string) memory {
	var m memory
	if json.Unmarshal(kept, &m) != nil || m.Class != class {
		return memory{Class: class}
	}
	return m
}

// encode returns nil if there is nothing to keep.
func (m memory) encode() []byte {
	if len(m.State) == 0 && m.StandInFrom == 0 {
		return nil
	}
	kept, _ := json.Marshal(m) // cannot fail for these types
	return kept
}
