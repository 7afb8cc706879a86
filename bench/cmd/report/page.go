package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
)

// The tables lie between these lines of a page, and the rest of it is left alone.
const tablesStart, tablesEnd = "<!-- The report command writes from here. -->\n", "<!-- It stops here. -->\n"

// aims are the targets: how many times faster than the better peer Ebb should be in each benchmark.
var aims = map[string]float64{
	"SeriesIngest": 5, "SeriesIngestSingle": 5, "RandomIngest": 3, "RandomIngestSingle": 3, "Durable1": 1.2, "Durable64": 1.4,
	"PointHit": 2, "PointHitCold": 2, "PointMiss": 2, "Newest100": 2, "Oldest100": 2, "Scan": 1.5, "Mixed": 2,
}

// costUnits are the measures of a batched ingest that the second table has.
var costUnits = []string{"table-B/row", "written/stored", "compactions", "peak-MiB", "mallocs/op"}

// writePage puts the tables in the page at path, which it creates if need be.
func (r *results) writePage(path string) error {
	page, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before, rest, _ := strings.Cut(string(page), tablesStart)
	_, after, ended := strings.Cut(rest, tablesEnd)
	if len(page) > 0 && !ended {
		return fmt.Errorf("%s exists, and has no place for the tables: they go between %q and %q", path, tablesStart, tablesEnd)
	}
	return os.WriteFile(path, []byte(before+tablesStart+"\n"+r.times()+"\n\n"+r.costs()+"\n\n"+tablesEnd+after), 0o666)
}

func (r *results) times() string {
	t := table.NewWriter()
	t.AppendHeader(append(r.row("Nanoseconds", title), "Lead", "Aim"))
	for _, s := range r.series {
		benchmark, _, _ := strings.Cut(s.benchmark, "/")
		switch s.unit {
		case timeUnit:
			t.AppendRow(append(r.row(s.benchmark, s.figure), s.judge(aims[benchmark])...))
		case "p99-ns":
			t.AppendRow(append(r.row(s.benchmark+", p99", s.figure), s.judge(1)...))
		}
	}
	return t.RenderMarkdown()
}

func (r *results) costs() string {
	t := table.NewWriter()
	t.AppendHeader(r.row("Space and memory", title))
	for _, s := range r.series {
		if strings.HasSuffix(s.benchmark, "Ingest") && slices.Contains(costUnits, s.unit) {
			t.AppendRow(r.row(s.benchmark+", "+s.unit, s.figure))
		}
	}
	return t.RenderMarkdown()
}

// row returns a name, and a cell for each engine.
func (r *results) row(name string, cell func(engine string) string) table.Row {
	row := table.Row{name}
	for _, engine := range r.engines {
		row = append(row, cell(engine))
	}
	return row
}

func title(engine string) string { return strings.ToUpper(engine[:1]) + engine[1:] }

func (s series) figure(engine string) string {
	x := s.median(engine)
	switch {
	case math.IsNaN(x):
		return ""
	case x >= 100:
		return strconv.FormatFloat(x, 'f', 0, 64)
	default:
		return strconv.FormatFloat(x, 'g', 3, 64)
	}
}

// judge returns the cells for Ebb's lead, and for the aim if it is not 0.
func (s series) judge(aim float64) table.Row {
	lead, ok := s.lead()
	shown := fmt.Sprintf("%.2f", lead)
	switch {
	case !ok:
		return table.Row{"", ""}
	case aim == 0:
		return table.Row{shown, ""}
	case lead < aim:
		return table.Row{shown, fmt.Sprint(aim, ", missed")}
	default:
		return table.Row{shown, fmt.Sprint(aim)}
	}
}
