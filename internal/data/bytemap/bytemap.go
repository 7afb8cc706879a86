// Package bytemap lays a plain ordered map of byte keys over the engine's partitions and rows,
// for the public packages memtable and sstable. docs/formats/plain.md describes the layout.
//
// The whole map is one partition, whose key is empty, and each of its entries is a row.
package bytemap

import (
	"math"

	"github.com/ebbdb/ebb/internal/base/part"
	"github.com/ebbdb/ebb/internal/data/row"
)

// Limits on an entry, in bytes.
const (
	MaxKeySize   = 65535
	MaxValueSize = 32 << 20
)

// ValueColumn is the id of the column that holds the values.
const ValueColumn = 1

// prefix starts every clustering key. The engine keeps those that start with row.Past for the
// ends of ranges, and a map's own keys may start with any byte.
const prefix = 0x40

// Partition is the map's one partition. The engine never writes an empty partition key.
var Partition = row.Key{Token: math.MinInt64}

// Check returns an error if a key or a value is too large.
func Check(key, value []byte) error {
	if len(key) > MaxKeySize {
		return part.TooLarge("a key", len(key), MaxKeySize)
	}
	if len(value) > MaxValueSize {
		return part.TooLarge("a value", len(value), MaxValueSize)
	}
	return nil
}

// AppendClustering appends the clustering key of the row that holds a key.
func AppendClustering(dst, key []byte) []byte { return append(append(dst, prefix), key...) }

// Key is the inverse of AppendClustering. The result shares its argument's bytes.
func Key(clustering []byte) []byte { return clustering[min(1, len(clustering)):] }

// Slice returns the rows of the keys from start up to end, which is nil for no limit.
func Slice(start, end []byte, reverse bool) row.Slice {
	s := row.Slice{Start: AppendClustering(nil, start), End: row.Everything.End, Reverse: reverse}
	if end != nil {
		s.End = AppendClustering(nil, end)
	}
	return s
}

// Contains reports whether a clustering key lies within a slice.
func Contains(s row.Slice, clustering []byte) bool {
	return string(s.Start) <= string(clustering) && string(clustering) < string(s.End)
}

// Own returns copies of a key and a value, made with one allocation.
func Own(key, value []byte) (ownKey, ownValue []byte) {
	both := make([]byte, len(key)+len(value))
	n := copy(both, key)
	copy(both[n:], value)
	return both[:n:n], both[n:]
}
