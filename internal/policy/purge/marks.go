// Package purge holds the rules for what may leave the disk and what must, with no I/O.
//
// Both rest on marks. When a flush adds a file, every file that may hold a value which a tombstone
// or an expiring cell in another hides is marked with the earliest moment of that death. Merges
// pass marks on, and a sweep, which checks a file against all others, clears one. So a marked file
// is swept by the deadline, and only a marked file or a memtable can hold a tombstone back.
package purge

import (
	"math"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/store/sstable"
)

// File is what the rules know of an SSTable.
type File struct {
	Stats  sstable.Stats `json:"stats"`
	Hides  Reach         `json:"hides"`
	Hidden Mark          `json:"hidden"`
}

// Reach bounds the mortal stamps that a file has absorbed, superseded ones too: a value that a
// deletion hid must still go after a later write has replaced the deletion.
type Reach struct {
	Timestamp int64 `json:"timestamp"` // the greatest
	Since     int64 `json:"since"`     // the earliest death
}

// NoReach is the Reach of a file that hides nothing.
var NoReach = Reach{Timestamp: math.MinInt64, Since: row.Never}

// ReachOf returns the Reach of the stamps in a summary.
func ReachOf(s row.Summary) Reach { return Reach{Timestamp: s.MaxMortal, Since: s.FirstDeath} }

// Join returns a Reach that covers both.
func (r Reach) Join(s Reach) Reach {
	return Reach{Timestamp: max(r.Timestamp, s.Timestamp), Since: min(r.Since, s.Since)}
}

// Covers reports whether one of r's stamps may hide a value of f, if they share a partition.
func (r Reach) Covers(f *File) bool { return r.Since != row.Never && f.Stats.MinLive <= r.Timestamp }

// Mark says that other files may hide some of a file's values.
type Mark struct {
	By int64 `json:"by"` // no stamp that died earlier hides any
	At int64 `json:"at"` // none has been dead on disk for longer
}

// Unmarked is the Mark of a file of which nothing is hidden.
var Unmarked = Mark{By: row.Never, At: row.Never}

// Join returns a Mark that covers both.
func (m Mark) Join(n Mark) Mark { return Mark{By: min(m.By, n.By), At: min(m.At, n.At)} }

// Meets reports whether the files' token ranges overlap.
func (f *File) Meets(g *File) bool {
	return f.Stats.MinToken <= g.Stats.MaxToken && g.Stats.MinToken <= f.Stats.MaxToken
}

// MayHide reports whether a mortal stamp that f has absorbed may hide a value of g.
func (f *File) MayHide(g *File) bool { return f.Hides.Covers(g) && f.Meets(g) }

// MayBeat reports whether anything in f may win over a value of g.
func (f *File) MayBeat(g *File) bool { return g.Stats.MinLive <= f.Stats.MaxTimestamp && f.Meets(g) }

// MarkBy returns the mark that f puts on values that were written no earlier than arrived.
func (f *File) MarkBy(arrived int64) Mark {
	return Mark{By: f.Hides.Since, At: max(f.Hides.Since, arrived)}
}

// Holder is what decides whether a file or memtable holds a tombstone back.
type Holder struct {
	MinLive    int64 // the least timestamp of its values
	LastExpiry int64 // their latest expiry
	HiddenBy   int64 // the By of its mark
}

// AnyStamp is the HiddenBy of a source whose marks are not yet known.
const AnyStamp int64 = math.MinInt64

// Holder returns f as a Holder.
func (f *File) Holder() Holder {
	return Holder{MinLive: f.Stats.MinLive, LastExpiry: f.Stats.LastExpiry, HiddenBy: f.Hidden.By}
}

// Needs reports whether dropping a stamp with this timestamp and death could bring one of h's
// values back. Values that have all expired cannot come back.
func (h Holder) Needs(timestamp, death, now int64) bool {
	return h.MinLive <= timestamp && h.HiddenBy <= death && now < h.LastExpiry
}
