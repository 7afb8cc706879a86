package row

import (
	"cmp"
	"math"
)

// Never is the time of what does not happen. Times are Unix seconds.
const Never int64 = math.MaxInt64

// Kind says what a Stamp stamps.
type Kind uint8

// The kinds of stamp.
const (
	None      Kind = iota // nothing
	Live                  // a value or a row marker, which may have an expiry
	Expired               // what remains of one once a rewrite has seen it expire
	Tombstone             // a deletion
)

// Stamp holds the times of a cell, a row marker or a deletion. The zero Stamp is an absent one.
type Stamp struct {
	Timestamp int64  // decides who wins
	Expiry    int64  // the second from which it is dead: Never, the write plus TTL, or the deletion
	TTL       uint32 // 0 unless it expires
	Kind      Kind
}

// LiveAt reports whether s stamps something that a read at now can see.
func (s Stamp) LiveAt(now int64) bool { return s.Kind == Live && now < s.Expiry }

// Mortal reports whether s is a deletion or will act as one.
func (s Stamp) Mortal() bool { return s.Kind != None && s.Expiry != Never }

// Written returns the second in which a mortal stamp was written.
func (s Stamp) Written() int64 { return s.Expiry - int64(s.TTL) }

// Hides reports whether the deletion s hides something in its scope that is stamped t.
// A deletion that is stronger than s stays, so that no tombstone ends before its own grace.
func (s Stamp) Hides(t Stamp) bool {
	if s.Kind == None || t.Kind == None {
		return false
	}
	return t.Timestamp < s.Timestamp ||
		t.Timestamp == s.Timestamp && (t.Kind != Tombstone || t.Expiry <= s.Expiry)
}

// Compare is the one rule by which two versions of something reconcile: the greater wins.
// It looks at no clock, so the result cannot depend on when a merge ran.
func (s Stamp) Compare(t Stamp) int {
	switch {
	case s.Kind == None || t.Kind == None:
		return cmp.Compare(s.Kind, t.Kind)
	case s.Timestamp != t.Timestamp:
		return cmp.Compare(s.Timestamp, t.Timestamp)
	}
	return cmp.Or(
		cmp.Compare(s.rank(), t.rank()),
		cmp.Compare(s.Expiry, t.Expiry),
		cmp.Compare(t.TTL, s.TTL), // the shorter was written later
		cmp.Compare(s.Kind, t.Kind),
	)
}

func (s Stamp) rank() int {
	switch {
	case s.Kind == Tombstone:
		return 2
	case s.Expiry != Never:
		return 1
	}
	return 0
}

// Max returns the winner of s and t.
func Max(s, t Stamp) Stamp {
	if t.Kind != None && s.Compare(t) < 0 {
		return t
	}
	return s
}

// Base is the moment of a write. Encoded stamps are relative to one.
type Base struct {
	Timestamp int64
	Now       int64
	TTL       uint32
}

// Live returns the stamp of a value written at b.
func (b Base) Live() Stamp {
	if b.TTL == 0 {
		return Stamp{Timestamp: b.Timestamp, Expiry: Never, Kind: Live}
	}
	return Stamp{Timestamp: b.Timestamp, Expiry: b.Now + int64(b.TTL), TTL: b.TTL, Kind: Live}
}

// Tombstone returns the stamp of a deletion written at b.
func (b Base) Tombstone() Stamp {
	return Stamp{Timestamp: b.Timestamp, Expiry: b.Now, Kind: Tombstone}
}
