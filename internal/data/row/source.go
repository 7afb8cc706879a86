package row

import (
	"bytes"
	"cmp"
)

// Key identifies a partition.
type Key struct {
	Token int64
	Bytes []byte
}

// Compare orders partitions by token, then by their bytes.
func (k Key) Compare(l Key) int {
	if k.Token != l.Token {
		return cmp.Compare(k.Token, l.Token)
	}
	return bytes.Compare(k.Bytes, l.Bytes)
}

// Partition is what a source holds of a partition besides its rows.
type Partition struct {
	Key
	// Head has the partition's deletion and its static cells. It is nil if there are neither.
	Head *Row
}

// Deletion returns the deletion of the whole partition.
func (p *Partition) Deletion() Stamp {
	if p.Head == nil {
		return Stamp{}
	}
	return p.Head.Deletion
}

// Past is a byte that follows whatever can extend a whole clustering value. So prefix+Past sorts
// after every key that starts with prefix, and before every later one.
const Past = 0xFF

// Slice is the half-open interval [Start, End) of clustering keys, read backwards if Reverse.
type Slice struct {
	Start, End []byte
	Reverse    bool
}

// From returns s with another start, or in reverse another end.
func (s Slice) From(key []byte) Slice {
	if s.Reverse {
		s.End = key
	} else {
		s.Start = key
	}
	return s
}

// Origin returns the start of s, or in reverse its end.
func (s *Slice) Origin() []byte {
	if s.Reverse {
		return s.End
	}
	return s.Start
}

// Everything is the slice of all rows. Its End lies beyond Past, where an open range deletion ends.
var Everything = Slice{End: []byte{Past, Past}}

// Rows yields one source's rows of one partition.
type Rows interface {
	// Seek positions the source so that Next returns the first row of s. Next need not stop at the
	// slice's other end: the first row beyond it says which range deletion is in force.
	Seek(s Slice)
	// Next returns the next row, or nil at the partition's end or after a failure.
	// The caller may change the row, which is valid until the next call.
	Next() *Row
	// NextBlock returns the next rows at once if enough of them are plain and within the span, and
	// otherwise nil. The caller may change the block, which is valid until the next call.
	NextBlock(span *Span) *Block
	// Err returns the failure that stopped the source, if any.
	Err() error
}

// Source yields partitions in order. Its Rows are those of the current one.
type Source interface {
	Rows
	// NextPartition returns the next partition, which is valid until the next call, or nil.
	NextPartition() *Partition
}
