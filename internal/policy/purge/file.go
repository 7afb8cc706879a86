// Package purge holds the rules for what may leave the disk and what must, with no I/O.
//
// Both rest on flags. When a flush adds a file, every file that may hold a value which a tombstone
// or an expiring cell in another hides is flagged with the earliest moment of that death. Merges
// pass flags on, and a cross-check, which checks a file against all others, clears one. So a flagged file
// is cross-checked by the deadline, and only a flagged file or a memtable can hold a tombstone back.
package purge

import (
	"math"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/store/sstable"
)

// File is what the rules know of an SSTable.
type File struct {
	Stats  sstable.Stats `json:"stats"`
	Hides  Deletions     `json:"hides"`
	Hidden Flag          `json:"hidden"`
}

// Deletions bounds the mortal stamps that a file has absorbed, superseded ones too: a value that a
// deletion hid must still go after a later write has replaced the deletion.
type Deletions struct {
	Timestamp int64 `json:"timestamp"` // the greatest
	Since     int64 `json:"since"`     // the earliest death
}

// NoDeletions is the Deletions of a file that hides nothing.
var NoDeletions = Deletions{Timestamp: math.MinInt64, Since: row.Never}

// DeletionsOf returns the Deletions of the stamps in a summary.
func DeletionsOf(s row.Summary) Deletions {
	return Deletions{Timestamp: s.MaxMortal, Since: s.FirstDeath}
}

// Join returns a Deletions that covers both.
func (r Deletions) Join(s Deletions) Deletions {
	return Deletions{Timestamp: max(r.Timestamp, s.Timestamp), Since: min(r.Since, s.Since)}
}

// Covers reports whether one of r's stamps may hide a value of f, if they share a partition.
func (r Deletions) Covers(f *File) bool {
	return r.Since != row.Never && f.Stats.MinLive <= r.Timestamp
}

// Flag says that other files may hide some of a file's values.
type Flag struct {
	By int64 `json:"by"` // no stamp that died earlier hides any
	At int64 `json:"at"` // none has been dead on disk for longer
}

// Unflagged is the Flag of a file of which nothing is hidden.
var Unflagged = Flag{By: row.Never, At: row.Never}

// Join returns a Flag that covers both.
func (m Flag) Join(n Flag) Flag { return Flag{By: min(m.By, n.By), At: min(m.At, n.At)} }

// Meets reports whether the files' token ranges overlap.
func (f *File) Meets(g *File) bool {
	return f.Stats.MinToken <= g.Stats.MaxToken && g.Stats.MinToken <= f.Stats.MaxToken
}

// MayHide reports whether a mortal stamp that f has absorbed may hide a value of g.
func (f *File) MayHide(g *File) bool { return f.Hides.Covers(g) && f.Meets(g) }

// MayBeat reports whether anything in f may win over a value of g.
func (f *File) MayBeat(g *File) bool { return g.Stats.MinLive <= f.Stats.MaxTimestamp && f.Meets(g) }

// FlagBy returns the flag that f puts on values that were written no earlier than arrived.
func (f *File) FlagBy(arrived int64) Flag {
	return Flag{By: f.Hides.Since, At: max(f.Hides.Since, arrived)}
}

// Blocker is what decides whether a file or memtable holds a tombstone back.
type Blocker struct {
	MinLive    int64 // the least timestamp of its values
	LastExpiry int64 // their latest expiry
	HiddenBy   int64 // the By of its flag
}

// AnyStamp is the HiddenBy of a source whose flags are not yet known.
const AnyStamp int64 = math.MinInt64

// Blocker returns f as a Blocker.
func (f *File) Blocker() Blocker {
	return Blocker{MinLive: f.Stats.MinLive, LastExpiry: f.Stats.LastExpiry, HiddenBy: f.Hidden.By}
}

// Needs reports whether dropping a stamp with this timestamp and death could bring one of h's
// values back. Values that have all expired cannot come back.
func (h Blocker) Needs(timestamp, death, now int64) bool {
	return h.MinLive <= timestamp && h.HiddenBy <= death && now < h.LastExpiry
}
