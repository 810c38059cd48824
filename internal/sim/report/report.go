// Package report writes a simulation's result as one HTML page. The page needs
// nothing from elsewhere and runs no script, and all text reaches it through
// html/template, so users' text stays text.
package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/result"
)

//go:embed report.html
var pageTemplate string

// maxListed bounds each list on the page.
const maxListed = 500

type page struct {
	Title string
	*result.Summary
	Tiles    []result.Fact
	Legend   []key
	Charts   []chart
	Timeline *timeline
}

// key is one entry of a legend.
type key struct{ Name, Class string }

// Write writes the page for the run of the file called title.
func Write(w io.Writer, title string, r *result.Result) error {
	t, err := template.New("report").Funcs(template.FuncMap{
		"seconds": result.Seconds,
		"number":  result.Number,
		"listed":  func(n int) int { return min(n, maxListed) },
		"more":    func(n int) int { return max(n-maxListed, 0) },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	p := page{Title: title, Summary: &r.Summary, Tiles: tiles(&r.Summary), Timeline: newTimeline(r)}
	if groups := groupQueues(r); r.Span > 0 && len(groups) > 0 {
		for _, group := range groups {
			p.Legend = append(p.Legend, group.key)
		}
		for _, name := range slices.Sorted(maps.Keys(r.Capacity)) {
			p.Charts = append(p.Charts, useChart(r, groups, name))
		}
		waiting := layersOf(groups, func(q result.QueueCurves) result.Curve { return q.Waiting })
		p.Charts = append(p.Charts, stackedChart("Tasks waiting", r.Span, waiting, result.Curve{}, 1))
	}
	if len(r.Waits) > 0 {
		p.Charts = append(p.Charts, waitChart(r.Waits))
	}
	return t.Execute(w, p)
}

func tiles(s *result.Summary) []result.Fact {
	facts := []result.Fact{{Name: "tasks placed", Value: result.Number(s.Tasks.Placed)}}
	if gpus, ok := s.Allocated[resource.GPUs]; ok && s.Dropped > 0 {
		return append(facts,
			result.Fact{Name: "gpus allocated", Value: fmt.Sprintf("%.2f%%", gpus)},
			result.Fact{Name: "dropped", Value: result.Number(s.Dropped)})
	}
	facts = append(facts, result.Fact{Name: "mean wait", Value: result.Seconds(s.Wait.Mean)}, result.Fact{Name: "longest wait", Value: result.Seconds(s.Wait.Max)})
	if s.MeanBoundedSlowdown > 0 {
		facts = append(facts, result.Fact{Name: "mean bounded slowdown", Value: fmt.Sprintf("%.1f", s.MeanBoundedSlowdown)})
	}
	if names := slices.Sorted(maps.Keys(s.Utilisation)); len(names) > 0 {
		busiest := slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(s.Utilisation[a], s.Utilisation[b]) })
		facts = append(facts, result.Fact{Name: "utilisation of " + busiest, Value: fmt.Sprintf("%.1f%%", s.Utilisation[busiest])})
	}
	return append(facts, result.Fact{Name: "preemptions", Value: result.Number(s.Preemptions)})
}

// group is the queues that share a colour.
type group struct {
	key
	queues []result.QueueCurves
}

// colours is how many queues the page can tell apart.
const colours = 7

// groupQueues gives the queues that used most a colour each, and the rest one together.
func groupQueues(r *result.Result) []group {
	var order []int
	for i, curves := range r.Queues {
		if r.Summary.Queues[i].Placed > 0 || slices.ContainsFunc(curves.Waiting.Values, func(v float64) bool { return v > 0 }) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(r.Summary.Queues[b].SharePercent, r.Summary.Queues[a].SharePercent)
	})
	slices.Sort(order[:min(len(order), colours)])
	var groups []group
	for rank, i := range order {
		switch {
		case rank < colours:
			groups = append(groups, group{key: key{strings.TrimPrefix(r.Summary.Queues[i].Path, "root."), fmt.Sprint("q", rank)}})
		case rank == colours:
			groups = append(groups, group{key: key{result.Count(len(order)-colours, "other queue"), "rest"}})
		}
		last := &groups[len(groups)-1]
		last.queues = append(last.queues, r.Queues[i])
	}
	return groups
}

func layersOf(groups []group, curve func(result.QueueCurves) result.Curve) []layer {
	layers := make([]layer, len(groups))
	for i, group := range groups {
		layers[i].key = group.key
		for _, queue := range group.queues {
			layers[i].curves = append(layers[i].curves, curve(queue))
		}
	}
	return layers
}

func useChart(r *result.Result, groups []group, name string) chart {
	title, unit := name+" in use", 1.0
	if resource.IsSize(name) {
		sizes := []string{"MiB", "GiB", "TiB", "PiB"}
		for most := slices.Max(r.Capacity[name].Values); most >= 4096*unit && len(sizes) > 1; {
			unit, sizes = unit*1024, sizes[1:]
		}
		title += ", " + sizes[0]
	}
	return stackedChart(title, r.Span, layersOf(groups, func(q result.QueueCurves) result.Curve { return q.Used[name] }), r.Capacity[name], unit)
}
