package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/ebbdb/ebb/compaction/sim"
)

var chartMeasures = []struct {
	name  string
	value func(sim.Sample) float64
}{
	{"write amplification", func(s sim.Sample) float64 { return s.WriteAmplification }},
	{"read amplification", func(s sim.Sample) float64 { return s.ReadAmplification }},
	{"space amplification", func(s sim.Sample) float64 { return float64(s.DiskBytes) / float64(max(s.LiveBytes, 1)) }},
}

// chartSimulations draws a row of panels for each workload, with a line for
// each strategy. The runs of one workload are adjacent.
func chartSimulations(path string, runs []*simulation) error {
	var panels [][]*plot.Plot
	for len(runs) > 0 {
		n := 1
		for n < len(runs) && runs[n].workload.Name == runs[0].workload.Name {
			n++
		}
		row, err := chartRow(runs[:n])
		if err != nil {
			return err
		}
		panels, runs = append(panels, row), runs[n:]
	}

	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	canvas, err := draw.NewFormattedCanvas(15*vg.Inch, vg.Length(len(panels))*3.5*vg.Inch, format)
	if err != nil {
		return fmt.Errorf("chart %s: %w", path, err)
	}
	const gap = vg.Inch / 5
	tiles := draw.Tiles{Rows: len(panels), Cols: len(chartMeasures), PadX: gap, PadY: gap, PadTop: gap, PadRight: gap, PadBottom: gap, PadLeft: gap}
	for i, row := range plot.Align(panels, tiles, draw.New(canvas)) {
		for j, tile := range row {
			panels[i][j].Draw(tile)
		}
	}
	var image bytes.Buffer
	if _, err := canvas.WriteTo(&image); err != nil {
		return err
	}
	return os.WriteFile(path, image.Bytes(), 0o666)
}

func chartRow(runs []*simulation) ([]*plot.Plot, error) {
	var row []*plot.Plot
	for column, measure := range chartMeasures {
		p := plot.New()
		p.Title.Text = runs[0].workload.Name
		p.X.Label.Text = "days"
		p.Y.Label.Text = measure.name
		p.Y.Min = 0
		p.Legend.Top = true
		p.Legend.Left = true
		for i, r := range runs {
			points := make(plotter.XYs, len(r.Samples))
			for j, s := range r.Samples {
				points[j] = plotter.XY{X: s.Elapsed.Hours() / 24, Y: measure.value(s)}
			}
			line, err := plotter.NewLine(points)
			if err != nil {
				return nil, err
			}
			line.Color = plotutil.DarkColors[i%len(plotutil.DarkColors)]
			p.Add(line)
			if column == 0 {
				p.Legend.Add(r.label, line)
			}
		}
		if column == 0 {
			p.Y.Max *= 1.6 // room for the legend
		}
		row = append(row, p)
	}
	return row, nil
}
