package sstable

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// pageEntries is how many chunks one page of the index covers.
const pageEntries = 128

// index lists blocks with the last row of each: chunks in a page, and pages at the top.
type index struct {
	tokens  []int64 // apart from the entries, so that a search touches little memory
	entries []indexEntry

	firstToken, lastToken float64 // guide the search
}

type indexEntry struct {
	extent
	partition, clustering []byte
}

func appendIndexEntry(dst []byte, e indexEntry) []byte {
	dst = binary.AppendUvarint(dst, uint64(e.Offset))
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(e.Size)), uint64(e.Length))
	return wire.AppendBytes(wire.AppendBytes(dst, e.partition), e.clustering)
}

// parseIndex returns the n entries in data, which it keeps, or nil if they are malformed.
func parseIndex(data []byte, n int) *index {
	if n <= 0 || n > len(data) {
		return nil
	}
	x := &index{tokens: make([]int64, n), entries: make([]indexEntry, n)}
	r := wire.NewReader(data)
	for i := range x.entries {
		e := &x.entries[i]
		e.extent = extent{Offset: int64(r.Uvarint()), Size: r.Count(maxBlockSize), Length: r.Count(maxBlockSize)}
		e.partition, e.clustering = r.Bytes(), r.Bytes()
		x.tokens[i] = schema.Token(e.partition)
	}
	if r.Failed() || r.Len() != 0 {
		return nil
	}
	x.firstToken, x.lastToken = float64(x.tokens[0]), float64(x.tokens[n-1])
	return x
}

// search returns the first block whose last row is not before the given one.
func (x *index) search(key row.Key, clustering []byte) int {
	lo, hi := x.bracket(key.Token)
	for lo < hi {
		mid := (lo + hi) / 2
		before := x.tokens[mid] < key.Token
		if x.tokens[mid] == key.Token {
			e := &x.entries[mid]
			before = cmp.Or(bytes.Compare(e.partition, key.Bytes), bytes.Compare(e.clustering, clustering)) < 0
		}
		if before {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// bracket returns a few blocks, such that all before them end with a lesser token and all after
// them with a greater. It widens a guess, which is nearly right where partitions are small.
func (x *index) bracket(token int64) (lo, hi int) {
	lo = interpolate(token, x.firstToken, x.lastToken, len(x.tokens)-1) + 1
	hi = lo
	for step := 1; lo > 0 && x.tokens[lo-1] >= token; step *= 2 {
		lo = max(lo-step, 0)
	}
	for step := 1; hi < len(x.tokens) && x.tokens[hi] <= token; step *= 2 {
		hi = min(hi+step, len(x.tokens))
	}
	return lo, hi
}
