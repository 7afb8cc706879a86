package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"golang.org/x/sync/errgroup"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/lcs"
	"github.com/ebbdb/ebb/compaction/sim"
	"github.com/ebbdb/ebb/compaction/stcs"
	"github.com/ebbdb/ebb/compaction/twcs"
	"github.com/ebbdb/ebb/compaction/ucs"
	"github.com/ebbdb/ebb/internal/policy/advisor"
)

type simulateCommand struct {
	Strategy []string `short:"s" sep:"none" placeholder:"CLASS[:KEY=VALUE]..." help:"A strategy to run, with its options: a class, or stcs, lcs, twcs or ucs. Repeat it to compare several. The default is all of them, plugins included."`
	pluginFlags
	workloadFlags
	Format string `enum:"table,json" default:"table" help:"Print a table or json."`
	Chart  string `placeholder:"FILE" help:"Also chart the runs over time, as .png, .svg or .pdf."`
}

// A simulation is one strategy under one workload.
type simulation struct {
	label    string
	strategy compaction.Strategy
	options  map[string]string
	workload sim.Workload
	sim.Result
}

func (c *simulateCommand) Run(ctx context.Context) error {
	custom, stop, err := c.loadPlugins(ctx)
	if err != nil {
		return err
	}
	defer stop()
	runs, err := c.simulations(custom)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, r := range runs {
		group.Go(func() (err error) {
			if r.Result, err = sim.Run(ctx, r.strategy, r.options, r.workload); err != nil {
				return fmt.Errorf("%s: %w", r.label, err)
			}
			if r.Refusals > 0 {
				fmt.Fprintf(os.Stderr, "%s, %s: %d plans were refused; the last: %v\n", r.label, r.workload.Name, r.Refusals, r.LastRefusal)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	if c.Format == "json" {
		err = printSimulationsJSON(runs)
	} else {
		err = printSimulations(runs)
	}
	if err != nil || c.Chart == "" {
		return err
	}
	return chartSimulations(c.Chart, runs)
}

// simulations pairs each workload with each strategy.
func (c *simulateCommand) simulations(custom map[string]compaction.Strategy) ([]*simulation, error) {
	known := map[string]compaction.Strategy{
		stcs.Class: stcs.Strategy{}, lcs.Class: lcs.Strategy{}, twcs.Class: twcs.Strategy{}, ucs.Class: ucs.Strategy{},
	}
	for class, strategy := range custom {
		known[advisor.ShortName(class)] = strategy
	}
	specs := c.Strategy
	if len(specs) == 0 {
		specs = slices.Sorted(maps.Keys(known))
	}
	var runs []*simulation
	for _, w := range c.workloads() {
		for _, spec := range specs {
			strategy, options, err := parseStrategy(spec, known)
			if err != nil {
				return nil, err
			}
			runs = append(runs, &simulation{label: spec, strategy: strategy, options: options, workload: w})
		}
	}
	return runs, nil
}

var strategyAliases = map[string]string{"stcs": stcs.Class, "lcs": lcs.Class, "twcs": twcs.Class, "ucs": ucs.Class}

// parseStrategy reads CLASS[:KEY=VALUE]...
func parseStrategy(spec string, known map[string]compaction.Strategy) (compaction.Strategy, map[string]string, error) {
	parts := strings.Split(spec, ":")
	class := advisor.ShortName(parts[0])
	if known[class] == nil {
		class = strategyAliases[strings.ToLower(class)]
	}
	if known[class] == nil {
		return nil, nil, fmt.Errorf("unknown strategy %q (there are %q)", parts[0], slices.Sorted(maps.Keys(known)))
	}
	options := map[string]string{}
	for _, option := range parts[1:] {
		key, value, ok := strings.Cut(option, "=")
		if !ok {
			return nil, nil, fmt.Errorf("strategy %q: want KEY=VALUE, not %q", parts[0], option)
		}
		options[key] = value
	}
	return known[class], options, nil
}

func printSimulations(runs []*simulation) error {
	t := table.NewWriter()
	t.SetStyle(table.StyleLight)
	t.AppendHeader(table.Row{"workload", "strategy", "write amp", "read amp", "peak space amp", "files", "merges"})
	for i, r := range runs {
		if i > 0 && r.workload.Name != runs[i-1].workload.Name {
			t.AppendSeparator()
		}
		t.AppendRow(table.Row{
			r.workload.Name, r.label, fmt.Sprintf("%9.2f", r.WriteAmplification), fmt.Sprintf("%8.2f", r.ReadAmplification),
			fmt.Sprintf("%14.2f", r.SpaceAmplification), len(r.SSTables), r.Merges,
		})
	}
	_, err := fmt.Println(t.Render())
	return err
}

// printSimulationsJSON prints one object per run and line.
func printSimulationsJSON(runs []*simulation) error {
	out := json.NewEncoder(os.Stdout)
	for _, r := range runs {
		if err := out.Encode(struct {
			Workload string  `json:"workload"`
			Strategy string  `json:"strategy"`
			Write    float64 `json:"write_amplification"`
			Read     float64 `json:"read_amplification"`
			Space    float64 `json:"space_amplification"`
			Files    int     `json:"files"`
			Merges   int     `json:"merges"`
			Refusals int     `json:"refusals"`
		}{
			r.workload.Name, r.label, r.WriteAmplification, r.ReadAmplification, r.SpaceAmplification,
			len(r.SSTables), r.Merges, r.Refusals,
		}); err != nil {
			return err
		}
	}
	return nil
}
