package read

import (
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/tree"
)

func TestFirstRowsAnswerOnlyReadsThatStartAmongThem(t *testing.T) {
	p := &cachedPartition{rows: []row.Row{{Key: []byte("b")}, {Key: []byte("d")}}}
	for _, c := range []struct {
		start, end    string
		reverse, want bool
	}{
		{"d", "z", false, true},
		{"d\x00", "z", false, false},
		{"a", "d", true, true},
		{"a", "d\x00", true, false},
	} {
		if got := p.answers(&row.Slice{Start: []byte(c.start), End: []byte(c.end), Reverse: c.reverse}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if new(cachedPartition).answers(&row.Everything) {
		t.Error("a partition that was too large to cache answers as if it were empty")
	}
}

func TestListOfEntriesStaysShortAndLosesNone(t *testing.T) {
	c := NewRowCache(400<<10, func(int64) {})
	c.start()
	table, entries := new(tree.Tree), c.entries.Load()
	for token := range int64(10 * minListed) {
		key := rowKey{generation{fileSet: 1, rows: 1}, token}
		entries.Set(key, &cachedPartition{size: 1 << 10})
		c.list(table, key)
	}
	tokens := c.tables[table].tokens
	if len(tokens) > 2*minListed {
		t.Errorf("%d tokens are listed for %d entries", len(tokens), entries.EstimatedSize())
	}
	for key := range entries.Keys() {
		if !slices.Contains(tokens, key.token) {
			t.Fatalf("token %d is cached and not listed", key.token)
		}
	}
	c.releaseOld(table) // which has no version
	if c.Size() != 0 || c.listed != 0 {
		t.Errorf("%d bytes and %d tokens are left", c.Size(), c.listed)
	}
}
