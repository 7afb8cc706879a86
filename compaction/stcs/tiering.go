package stcs

import (
	"cmp"
	"math"
	"slices"

	"github.com/ebbdb/ebb/compaction"
)

// Tiering groups files by size. Other strategies use it within a level or window.
type Tiering struct {
	// MinThreshold and MaxThreshold are the fewest and most files in a merge.
	MinThreshold, MaxThreshold int
	// A file joins a tier if its size lies between these multiples of the average.
	BucketLow, BucketHigh float64
	// MinSize is the size in bytes below which all files share a tier.
	MinSize int64
}

// ReadTiering reads min_threshold, max_threshold, bucket_low, bucket_high and
// min_sstable_size.
func ReadTiering(r *compaction.OptionReader) Tiering {
	t := Tiering{
		MinThreshold: int(r.Int("min_threshold", 4, 2, math.MaxInt32)),
		MaxThreshold: int(r.Int("max_threshold", 32, 2, math.MaxInt32)),
		BucketLow:    r.Float("bucket_low", 0.5, math.Inf(-1)),
		BucketHigh:   r.Float("bucket_high", 1.5, math.Inf(-1)),
		MinSize:      r.Int("min_sstable_size", 50<<20, 0, math.MaxInt64),
	}
	if t.MinThreshold > t.MaxThreshold {
		r.Fail("min_threshold", "(%d) must not exceed max_threshold (%d)", t.MinThreshold, t.MaxThreshold)
	}
	if t.BucketHigh <= t.BucketLow {
		r.Fail("bucket_high", "(%g) must exceed bucket_low (%g)", t.BucketHigh, t.BucketLow)
	}
	return t
}

// Pick returns the groups of files that are due for a merge, none larger than
// room bytes. The smallest come first, since they remove the most files for
// the work. It reorders files, and the groups are slices of it.
func (t Tiering) Pick(files []compaction.SSTable, room int64) [][]compaction.SSTable {
	slices.SortFunc(files, func(a, b compaction.SSTable) int {
		return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.ID, b.ID))
	})
	var groups [][]compaction.SSTable
	for len(files) > 0 {
		n := t.tierLength(files)
		for tier := files[:n]; len(tier) >= t.MinThreshold; {
			group := t.Trim(tier, room)
			if len(group) < 2 {
				break
			}
			groups = append(groups, group)
			tier = tier[len(group):]
		}
		files = files[n:]
	}
	return groups
}

// Trim returns as many of the first files as one merge may take: at most
// MaxThreshold of them, and room bytes.
func (t Tiering) Trim(files []compaction.SSTable, room int64) []compaction.SSTable {
	n := 0
	for n < min(len(files), t.MaxThreshold) && files[n].Bytes <= room {
		room -= files[n].Bytes
		n++
	}
	return files[:n:n]
}

// tierLength returns how many of files, which ascend in size, share the first one's tier.
func (t Tiering) tierLength(files []compaction.SSTable) int {
	total := float64(files[0].Bytes)
	for n := 1; n < len(files); n++ {
		size := float64(files[n].Bytes)
		average := total / float64(n)
		similar := average*t.BucketLow < size && size < average*t.BucketHigh
		if !similar && files[n].Bytes >= t.MinSize {
			return n
		}
		total += size
	}
	return len(files)
}
