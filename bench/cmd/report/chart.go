package main

import (
	"errors"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// chart draws a bar for Ebb's speed in each benchmark, and a line at the better peer's.
func (r *results) chart(path string) error {
	var names []string
	var leads plotter.Values
	var labels plotter.XYLabels
	for _, s := range slices.Backward(r.series) { // the first bar is the lowest
		if lead, ok := s.lead(); ok && s.unit == timeUnit {
			labels.XYs = append(labels.XYs, plotter.XY{X: lead, Y: float64(len(leads))})
			labels.Labels = append(labels.Labels, fmt.Sprintf("%.2f×", lead))
			names = append(names, s.benchmark)
			leads = append(leads, lead)
		}
	}
	if len(leads) == 0 {
		return errors.New("no chart: no benchmark timed both Ebb and a peer")
	}
	bars, barsErr := plotter.NewBarChart(leads, vg.Points(14))
	figures, figuresErr := plotter.NewLabels(labels)
	par, parErr := plotter.NewLine(plotter.XYs{{X: 1, Y: -0.6}, {X: 1, Y: float64(len(leads)) - 0.4}})
	if err := errors.Join(barsErr, figuresErr, parErr); err != nil {
		return err
	}
	bars.Horizontal = true
	bars.Color = color.RGBA{R: 0x2a, G: 0x7f, B: 0xb8, A: 0xff}
	bars.LineStyle.Width = 0
	figures.Offset = vg.Point{X: 4, Y: -3}
	par.Dashes = []vg.Length{3, 3}

	p := plot.New()
	p.Title.Text = "Ebb's speed against the better of Pebble and Badger"
	p.X.Label.Text = "times as fast; the dashed line is a tie"
	p.Add(bars, par, figures)
	p.NominalY(names...)
	p.X.Max *= 1.1              // room for the longest bar's label
	p.Y.Padding = vg.Points(36) // and for the names, where a viewer has only a wider font
	return p.Save(8*vg.Inch, vg.Points(float64(90+22*len(leads))), path)
}
