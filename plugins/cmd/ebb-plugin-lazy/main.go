// Command ebb-plugin-lazy offers lazy levelling: every level collects several
// files before they move on, except the last, which is kept as one.
package main

import (
	"context"
	"fmt"
	"math"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/plugins"
)

func main() {
	plugins.Serve(map[string]compaction.Strategy{"LazyLevelingStrategy": lazy{}})
}

type lazy struct{}

// readFanout returns how many files a level collects, and so how much larger
// each level is than the one before.
func readFanout(options map[string]string) (int, error) {
	r := compaction.NewOptionReader(options)
	fanout := r.Int("fanout", 4, 2, 100)
	return int(fanout), r.Err()
}

func (lazy) Validate(options map[string]string) error {
	_, err := readFanout(options)
	return err
}

func (lazy) Plan(_ context.Context, view compaction.View) (compaction.Answer, error) {
	fanout, err := readFanout(view.Options)
	if err != nil {
		return compaction.Answer{}, err
	}
	last := 1
	for _, f := range view.SSTables {
		last = max(last, f.Level)
	}
	idle := view.Idle()
	if view.Major {
		return merge(idle, last, "major compaction"), nil
	}
	if len(view.Running) > 0 {
		return compaction.Answer{}, nil // One merge at a time keeps this simple.
	}
	levels := make([][]compaction.SSTable, last+1)
	for _, f := range idle {
		levels[f.Level] = append(levels[f.Level], f)
	}

	// Once the last level has outgrown its place, it moves down and leaves
	// room for one more level above it. A move rewrites nothing.
	capacity := float64(view.FlushSize) * math.Pow(float64(fanout), float64(last+1))
	if view.FlushSize > 0 && float64(compaction.TotalBytes(levels[last])) >= capacity {
		answer := merge(levels[last], last+1, "the last level has outgrown its place")
		answer.Plans[0].Move = true
		return answer, nil
	}

	for n, files := range levels[:last] {
		if len(files) < fanout {
			continue
		}
		reason := fmt.Sprintf("level %d has %d files", n, len(files))
		if n+1 == last {
			files = append(files, levels[last]...)
		}
		if compaction.TotalBytes(files) <= view.Room() {
			return merge(files, n+1, reason), nil
		}
	}
	return compaction.Answer{}, nil
}

// merge asks for files to become one file in the given level.
func merge(files []compaction.SSTable, level int, reason string) compaction.Answer {
	if len(files) == 0 {
		return compaction.Answer{}
	}
	plan := compaction.Plan{Inputs: compaction.IDs(files), Level: level, Reason: reason}
	return compaction.Answer{Plans: []compaction.Plan{plan}}
}
