package sstable

import (
	"bytes"
	"encoding/json"

	"github.com/ebbdb/ebb/internal/data/bytemap"
	store "github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/schema"
)

// Stats describe a file. They are recorded when it is written, so they cost no scan.
type Stats struct {
	// Size is the file's size in bytes.
	Size int64
	// Entries counts the entries, but not the ends of range deletions. Deletions counts those of
	// them that have Deleted set, and Expiring the others that have a TTL.
	Entries, Deletions, Expiring int64
	// MinKey and MaxKey are the least and the greatest Key, over all partitions.
	MinKey, MaxKey []byte
	// MinTimestamp and MaxTimestamp bound the timestamps, inclusively. With no entries both are 0.
	MinTimestamp, MaxTimestamp int64

	// Table is the definition that one of the engine's files was written with, and nil for a plain
	// file. It must not be changed.
	Table *schema.Table
	// Partitions counts the partitions in one of the engine's files, and MinToken and MaxToken
	// bound their tokens, inclusively. All are 0 for a plain file.
	Partitions, MinToken, MaxToken int64

	// Details is all that the file records about its entries, as a JSON object for people to read.
	// Its fields may change in any release. It is nil, and the numbers above are 0, if damage that
	// SkipDamage let pass has destroyed the record.
	Details json.RawMessage
}

// setCounts fills in what the engine's statistics say.
func (s *Stats) setCounts(from *store.Stats, plain bool) {
	s.Entries = from.Stamps
	s.Deletions = from.Tombstones
	s.Expiring = from.Expiring
	if s.Entries > 0 {
		s.MinTimestamp = from.MinTimestamp
		s.MaxTimestamp = from.MaxTimestamp
	}
	if !plain {
		s.Partitions = from.Partitions
		s.MinToken = from.MinToken
		s.MaxToken = from.MaxToken
	}
	s.Details, _ = json.Marshal(from) // It has only integers.
}

// setBounds fills in the size and the range of keys.
func (s *Stats) setBounds(from *store.Contents, plain bool) {
	s.Size = from.Size()
	s.MinKey, s.MaxKey = from.Bounds()
	if plain {
		s.MinKey = bytemap.Key(s.MinKey)
		s.MaxKey = bytemap.Key(s.MaxKey)
	}
}

// Stats returns the file's statistics, also after Close.
func (r *Reader) Stats() Stats {
	if r == nil {
		return Stats{}
	}
	s := r.stats
	s.MinKey = bytes.Clone(s.MinKey)
	s.MaxKey = bytes.Clone(s.MaxKey)
	s.Details = bytes.Clone(s.Details)
	return s
}
