package memtable

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// A node that is replaced keeps its memory, so no order of keys may replace nodes often.
func TestNoOrderOfKeysWastesTheArena(t *testing.T) {
	const rows, maxOverhead = 20_000, 80
	// Each second key belongs in the full leaf that the first has just left.
	swapped := shape{"swapped", func(_ *rand.Rand, i int) []byte { return fmt.Appendf(nil, "%08d", i^1) }}
	for _, shape := range append([]shape{swapped}, shapes...) {
		keys := shape.keys(rand.New(rand.NewPCG(0, 0)), rows)
		m := filled(batchesOf(keys))
		overhead := int(m.Size()) - m.arena.free
		m.Unref()
		for _, key := range keys {
			overhead -= len(key) + len(bodyOf(make([]byte, 100)))
		}
		if overhead > maxOverhead*rows {
			t.Errorf("%s: a row takes %d bytes besides its key and body", shape.name, overhead/rows)
		}
	}
}
