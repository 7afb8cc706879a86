// Package lcs is levelled compaction. Flushes land in level 0. In each further
// level the files are of one size and do not overlap, and each level holds
// fanout_size times as much as the one before. A read consults about one file
// per level and little space is wasted, at the price of more rewriting.
//
// A large partition is split between files, and levelled by clustering key.
package lcs

import (
	"context"
	"math"
	"strings"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/stcs"
)

// Class is the name by which a table asks for this strategy.
const Class = "LeveledCompactionStrategy"

// lastLevel has no size limit.
const lastLevel = 8

// Strategy is levelled compaction.
type Strategy struct{}

type config struct {
	common   compaction.CommonOptions
	tiering  stcs.Tiering
	fileSize int64
	fanout   float64
	uplevel  bool
}

func parse(options map[string]string) (config, error) {
	r := compaction.NewOptionReader(options)
	c := config{
		common:   r.CommonOptions(),
		tiering:  stcs.ReadTiering(r),
		fileSize: r.Int("sstable_size_in_mb", 160, 1, math.MaxInt32) << 20,
		fanout:   float64(r.Int("fanout_size", 10, 1, math.MaxInt32)),
		uplevel:  strings.EqualFold(r.String("single_sstable_uplevel", "false"), "true"),
	}
	return c, r.Err()
}

// capacity returns the bytes that a level above 0 may hold.
func (c config) capacity(level int) float64 {
	if level == lastLevel {
		return math.Inf(1)
	}
	return float64(c.fileSize) * math.Pow(c.fanout, float64(level))
}

// merge returns a plan that writes files into a level above 0.
func (c config) merge(files []compaction.SSTable, level int, reason string) compaction.Plan {
	cut := compaction.Cut{Bytes: c.fileSize, SplitPartitions: true}
	return compaction.Plan{Inputs: compaction.IDs(files), Level: level, Cut: cut, Reason: reason}
}

// Validate implements [compaction.Strategy].
func (Strategy) Validate(options map[string]string) error {
	_, err := parse(options)
	return err
}

// Plan implements [compaction.Strategy].
func (Strategy) Plan(_ context.Context, view compaction.View) (compaction.Answer, error) {
	c, err := parse(view.Options)
	if err != nil {
		return compaction.Answer{}, err
	}
	if view.Major {
		return compaction.Answer{Plans: c.major(view.Idle()), Ranks: true}, nil
	}
	t := newTree(c, view)
	if plans := t.plans(view); len(plans) > 0 {
		return compaction.Answer{Plans: plans, Pending: t.pending(), Ranks: true}, nil
	}
	answer := c.common.TombstoneAnswer(view)
	answer.Pending = t.pending()
	answer.Ranks = true
	if !t.askAgain.IsZero() && (answer.AskAgain.IsZero() || t.askAgain.Before(answer.AskAgain)) {
		answer.AskAgain = t.askAgain
	}
	return answer, nil
}

// major merges everything into the first level that can hold it.
func (c config) major(files []compaction.SSTable) []compaction.Plan {
	if len(files) == 0 {
		return nil
	}
	level := 1
	for total := float64(compaction.TotalBytes(files)); total > c.capacity(level); {
		level++
	}
	return []compaction.Plan{c.merge(files, level, "major compaction")}
}
