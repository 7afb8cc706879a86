package vet

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ebbdb/ebb/compaction"
)

const (
	maxCutTokens = 1 << 16
	// minBloomChance keeps a filter under 30 bits a key.
	minBloomChance = 1e-6
)

func checkCut(c compaction.Cut, maxTokens int) error {
	switch {
	case c.Bytes != 0 && c.Bytes < compaction.MinCutBytes:
		return fmt.Errorf("the cut at %d bytes is below the least, %d", c.Bytes, compaction.MinCutBytes)
	case c.Window < 0:
		return fmt.Errorf("the cut has a negative window, %d", c.Window)
	case len(c.Tokens) > maxTokens:
		return fmt.Errorf("the cut has %d tokens, and the limit is %d", len(c.Tokens), maxTokens)
	}
	for i := 1; i < len(c.Tokens); i++ {
		if c.Tokens[i] <= c.Tokens[i-1] {
			return errors.New("the cut's tokens do not ascend")
		}
	}
	return nil
}

// countOutputs returns about the most files that c can make of inputs.
func countOutputs(inputs []compaction.SSTable, c compaction.Cut) int64 {
	oldest, newest := int64(math.MaxInt64), int64(math.MinInt64)
	for i := range inputs {
		oldest, newest = min(oldest, inputs[i].MinTimestamp), max(newest, inputs[i].MaxTimestamp)
	}
	windows := int64(compaction.MaxCutFiles)
	if n := c.WindowOf(newest) - c.WindowOf(oldest); n >= 0 && n < windows { // negative on overflow
		windows = n + 1
	}
	lo, hi := compaction.TokenSpan(inputs)
	first, _ := slices.BinarySearch(c.Tokens, lo)
	last, _ := slices.BinarySearch(c.Tokens, hi)
	files := windows * int64(last-first+1)
	if c.Bytes > 0 {
		files += compaction.TotalBytes(inputs) / c.Bytes
	}
	return files
}
