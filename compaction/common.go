package compaction

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	// tombstoneCandidates bounds the files whose overlaps one call examines.
	tombstoneCandidates = 16
	// tombstoneRecheck is how often to look again while data ages towards the threshold.
	tombstoneRecheck = time.Hour
)

// CommonOptions are the options that all of Cassandra's strategies take. They
// govern the rewriting of single files that are rich in dead data.
type CommonOptions struct {
	// TombstoneThreshold is the droppable share above which a file qualifies.
	TombstoneThreshold float64
	// TombstoneInterval is the age past which it does.
	TombstoneInterval time.Duration
	// Unchecked rewrites a file even if others probably keep its tombstones alive.
	Unchecked bool
	// Explicit reports whether the table asked for such rewrites by setting any of these.
	Explicit bool
}

// CommonOptions reads the options that all of Cassandra's strategies take, and
// checks those of them that Ebb only stores.
func (r *OptionReader) CommonOptions() CommonOptions {
	const threshold, interval = "tombstone_threshold", "tombstone_compaction_interval"
	c := CommonOptions{Explicit: r.has(threshold) || r.has(interval)}
	c.TombstoneThreshold = r.Float(threshold, 0.2, 0)
	seconds := r.Int(interval, 86400, 0, math.MaxInt64)
	c.TombstoneInterval = time.Duration(min(seconds, math.MaxInt32)) * time.Second
	c.Unchecked = r.Bool("unchecked_tombstone_compaction", false)
	c.Explicit = c.Explicit || c.Unchecked

	r.Bool("enabled", true)
	r.Bool("log_all", false)
	r.String("only_purge_repaired_tombstones", "")
	const provide = "provide_overlapping_tombstones"
	if text := r.String(provide, "NONE"); !slices.Contains([]string{"NONE", "ROW", "CELL"}, strings.ToUpper(text)) {
		r.Fail(provide, "must be NONE, ROW or CELL, not %q", text)
	}
	return c
}

// TombstoneAnswer is the answer of a strategy with no other work. It rewrites,
// in place, the qualifying file with the most to drop, or says when to look again.
func (c CommonOptions) TombstoneAnswer(view View) Answer {
	var answer Answer
	var candidates []SSTable
	room := view.Room()
	for _, f := range view.SSTables {
		if f.Tombstones > 0 || !f.FirstExpiry.IsZero() {
			answer.AskAgain = view.Now.Add(min(max(c.TombstoneInterval, time.Minute), tombstoneRecheck))
		}
		if f.Droppable > c.TombstoneThreshold && !f.Busy && f.Bytes <= room &&
			view.Now.Sub(f.Created) > c.TombstoneInterval && !view.WasRefused(f.ID) {
			candidates = append(candidates, f)
		}
	}
	slices.SortFunc(candidates, func(a, b SSTable) int {
		return cmp.Or(cmp.Compare(b.Droppable*float64(b.Bytes), a.Droppable*float64(a.Bytes)), cmp.Compare(a.ID, b.ID))
	})
	for _, f := range candidates[:min(len(candidates), tombstoneCandidates)] {
		if c.Unchecked || f.Droppable*unblockedShare(f, view.SSTables) > c.TombstoneThreshold {
			answer.Plans = []Plan{{
				Inputs: []uint64{f.ID}, Level: f.Level, Tag: f.Tag,
				Reason: fmt.Sprintf("%.0f%% of the file is droppable", 100*f.Droppable),
			}}
			break
		}
	}
	return answer
}

// unblockedShare estimates the share of f's token range in which no other file
// holds data old enough for f's tombstones to hide.
func unblockedShare(f SSTable, files []SSTable) float64 {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	for i := range files {
		if g := &files[i]; g.ID != f.ID && g.MinTimestamp <= f.MaxTimestamp && g.Meets(f) {
			lo, hi = min(lo, max(g.MinToken, f.MinToken)), max(hi, min(g.MaxToken, f.MaxToken))
		}
	}
	if lo > hi {
		return 1
	}
	return 1 - (float64(hi)-float64(lo)+1)/(float64(f.MaxToken)-float64(f.MinToken)+1)
}
