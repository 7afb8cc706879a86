package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"
)

// engines are in the order of the columns.
var engines = []string{ebb, pebble, badger, rocksdb}

// A series is one measure of one benchmark, by engine. Less is better in every unit.
type series struct {
	benchmark, unit string
	samples         map[string][]float64
}

// results holds the series and the engines that ran, in the order of the tables.
type results struct {
	engines []string
	series  []series
}

func parse(raw io.Reader, name string) (*results, error) {
	all := &results{}
	reader := benchfmt.NewReader(raw, name)
	var records []*benchfmt.Result
	cores := map[string]bool{}
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			return nil, record
		case *benchfmt.Result:
			_, _, n := splitName(record.Name)
			records = append(records, record.Clone())
			cores[n] = true
		}
	}
	for _, record := range records {
		benchmark, engine, n := splitName(record.Name)
		if len(cores) > 1 {
			benchmark += "/cpu=" + n
		}
		for _, v := range record.Values {
			if v.OrigUnit != "" { // the reader has turned nanoseconds into seconds
				v.Value = v.OrigValue
				v.Unit = v.OrigUnit
			}
			all.add(benchmark, v.Unit, engine, v.Value)
		}
	}
	if len(all.series) == 0 {
		return nil, cmp.Or(reader.Err(), fmt.Errorf("%s has no benchmark results", name))
	}
	all.sort()
	return all, reader.Err()
}

// sort undoes the order in which the results came, which resuming a run changes.
func (r *results) sort() {
	slices.SortStableFunc(r.engines, func(a, b string) int {
		return cmp.Compare(slices.Index(engines, a), slices.Index(engines, b))
	})
	slices.SortStableFunc(r.series, func(a, b series) int {
		return cmp.Or(cmp.Compare(a.place(), b.place()), cmp.Compare(a.benchmark, b.benchmark))
	})
}

// splitName takes apart a name such as Mixed/workload=A/engine=ebb-2.
func splitName(name benchfmt.Name) (benchmark, engine, cores string) {
	base, parts := name.Parts()
	benchmark = string(base)
	engine = ebb
	cores = "1"
	for _, part := range parts {
		if rest, ok := strings.CutPrefix(string(part), "/engine="); ok {
			engine = rest
		} else if rest, ok := strings.CutPrefix(string(part), "-"); ok {
			cores = rest
		} else {
			benchmark += string(part)
		}
	}
	return benchmark, engine, cores
}

func (r *results) add(benchmark, unit, engine string, value float64) {
	if !slices.Contains(r.engines, engine) {
		r.engines = append(r.engines, engine)
	}
	i := slices.IndexFunc(r.series, func(s series) bool { return s.benchmark == benchmark && s.unit == unit })
	if i < 0 {
		i = len(r.series)
		r.series = append(r.series, series{benchmark, unit, map[string][]float64{}})
	}
	r.series[i].samples[engine] = append(r.series[i].samples[engine], value)
}

// find returns a series with no samples if there is none of that name.
func (r *results) find(benchmark, unit string) series {
	for _, s := range r.series {
		if s.benchmark == benchmark && s.unit == unit {
			return s
		}
	}
	return series{}
}

// median is NaN for an engine that did not run.
func (s series) median(engine string) float64 {
	sorted := slices.Sorted(slices.Values(s.samples[engine]))
	if len(sorted) == 0 {
		return math.NaN()
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
