package report

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/sim/result"
)

// The plotting area of a chart, in the units of its SVG.
const (
	chartLeft   = 52.0
	chartRight  = 524.0
	chartTop    = 10.0
	chartBottom = 190.0
)

type chart struct {
	Title  string
	X, Y   []tick
	Shapes []shape
	// Ceiling is the path of the capacity, if there is one.
	Ceiling string
}

type tick struct {
	At    float64
	Label string
}

type shape struct{ Path, Class, Tip string }

// layer is curves that are drawn as their sum.
type layer struct {
	key
	curves []result.Curve
}

// scale maps values from 0 to most onto a stretch of the drawing.
type scale struct{ most, from, to float64 }

func (s scale) at(value float64) float64 {
	return math.Round((s.from+(s.to-s.from)*value/s.most)*10) / 10
}

func stackedChart(title string, span time.Duration, layers []layer, ceiling result.Curve, unit float64) chart {
	var step time.Duration
	var steps int
	for _, l := range layers {
		for _, curve := range l.curves {
			step, steps = max(step, curve.Step), max(steps, len(curve.Values))
		}
	}
	// Each top is the sum of the layers so far.
	tops := [][]float64{make([]float64, steps)}
	for _, l := range layers {
		top := slices.Clone(tops[len(tops)-1])
		for _, curve := range l.curves {
			for i, value := range curve.Values {
				top[i] += value
			}
		}
		tops = append(tops, top)
	}
	most := slices.Max(slices.Concat(tops[len(layers)], ceiling.Values, []float64{0})) / unit
	x := scale{span.Seconds(), chartLeft, chartRight}
	y, yTicks := valueAxis(most)
	outline := func(values []float64) []string {
		var points []string
		for i, value := range values {
			height := y.at(value / unit)
			if i == 0 || height != y.at(values[i-1]/unit) {
				points = append(points, point(x.at((time.Duration(i)*step).Seconds()), height))
			}
			if i == len(values)-1 || height != y.at(values[i+1]/unit) {
				points = append(points, point(x.at(min(time.Duration(i+1)*step, span).Seconds()), height))
			}
		}
		return points
	}
	c := chart{Title: title, X: timeTicks(x, 7), Y: yTicks}
	for i, l := range layers {
		below := outline(tops[i])
		slices.Reverse(below)
		if !slices.Equal(tops[i], tops[i+1]) {
			c.Shapes = append(c.Shapes, shape{"M" + strings.Join(append(outline(tops[i+1]), below...), " ") + "Z", l.Class, l.Name})
		}
	}
	if len(ceiling.Values) > 0 {
		c.Ceiling = "M" + strings.Join(outline(ceiling.Values), " ")
	}
	return c
}

func point(x, y float64) string {
	return strconv.FormatFloat(x, 'f', -1, 64) + "," + strconv.FormatFloat(y, 'f', -1, 64)
}

func box(left, top, right, bottom float64) string {
	return "M" + strings.Join([]string{point(left, top), point(right, top), point(right, bottom), point(left, bottom)}, " ") + "Z"
}

// waitChart counts ascending waits in classes that grow about fivefold.
func waitChart(waits []time.Duration) chart {
	const day = 24 * time.Hour
	bounds := []time.Duration{0, 10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 8 * time.Hour, day, 7 * day}
	var counts []int
	var labels []string
	for _, bound := range bounds {
		n := sort.Search(len(waits), func(i int) bool { return waits[i] > bound })
		counts, labels, waits = append(counts, n), append(labels, "≤ "+result.Seconds(bound.Seconds())), waits[n:]
	}
	counts, labels = append(counts, len(waits)), append(labels, "longer")
	labels[0] = "none"

	x := scale{float64(len(counts)), chartLeft, chartRight}
	y, yTicks := valueAxis(float64(slices.Max(counts)))
	c := chart{Title: "Tasks by how long they waited", Y: yTicks}
	for i, n := range counts {
		c.X = append(c.X, tick{x.at(float64(i) + 0.5), labels[i]})
		if n > 0 {
			bar := box(x.at(float64(i)+0.12), min(y.at(float64(n)), chartBottom-1), x.at(float64(i)+0.88), chartBottom)
			c.Shapes = append(c.Shapes, shape{bar, "rest", fmt.Sprintf("%s: %s", labels[i], result.Count(n, "task"))})
		}
	}
	return c
}

// valueAxis covers 0 to most in at most five round steps.
func valueAxis(most float64) (scale, []tick) {
	if most <= 0 {
		most = 1
	}
	most *= 1 - 1e-9 // a mean of equal values may come out a hair above them
	step := math.Pow(10, math.Floor(math.Log10(most/5)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if 5*step*factor >= most {
			step *= factor
			break
		}
	}
	steps := int(math.Ceil(most / step))
	y := scale{float64(steps) * step, chartBottom, chartTop}
	ticks := make([]tick, steps+1)
	for i := range ticks {
		value := float64(i) * step
		ticks[i] = tick{y.at(value), strconv.FormatFloat(value, 'g', 3, 64)}
		if step >= 1 {
			ticks[i].Label = result.Number(int(math.Round(value)))
		}
	}
	return y, ticks
}

// timeTicks marks round times on a scale of seconds.
func timeTicks(x scale, most float64) []tick {
	const minute, hour, day = 60, 3600, 86400
	step := 0.1
	for _, step = range []float64{
		0.1, 0.5, 1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day, 14 * day, 30 * day, 60 * day, 180 * day, 365 * day, 3650 * day,
	} {
		if x.most/step <= most {
			break
		}
	}
	var ticks []tick
	for i := 0.0; i*step <= x.most; i++ {
		ticks = append(ticks, tick{x.at(i * step), result.Seconds(i * step)})
	}
	return ticks
}
