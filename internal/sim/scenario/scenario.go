// Package scenario reads the workloads that people write by hand: nodes, and a
// list of events. A mistake in the file stops the reading, with its line; a
// document that a cluster would refuse becomes an event that is refused.
package scenario

import (
	"fmt"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// Bounds on a scenario, whose parsed form is many times its size.
const (
	MaxFileBytes = 64 << 20
	maxFileItems = 5_000_000
)

type scenario struct {
	kind   string
	start  time.Time
	until  time.Duration
	nodes  []strict.Node
	events []strict.Node
}

func scenarioType() strict.Type[scenario] {
	type s = scenario
	return strict.Object(func() s { return s{start: workload.DefaultStart, until: workload.Never} },
		strict.NewField("kind", strict.Enum("scenario"), func(s *s) *string { return &s.kind }, "It is `kind: scenario`.").Required(),
		strict.NewField("start", strict.Scalar("time", parseStart), func(s *s) *time.Time { return &s.start }, "The date and time at 0s."),
		strict.NewField("until", durationType(), func(s *s) *time.Duration { return &s.until }, "When the run ends."),
		strict.NewField("nodes", strict.List(strict.Raw()), func(s *s) *[]strict.Node { return &s.nodes }, "The machines."),
		strict.NewField("events", strict.List(strict.Raw()), func(s *s) *[]strict.Node { return &s.events }, "What happens."),
	)
}

// Read reads a file that holds one scenario.
func Read(file, text string) (*workload.Workload, error) {
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("%s: a scenario may be %d MiB long; use count and instances in place of repeated lines", file, MaxFileBytes>>20)
	}
	roots, err := strict.ParseWithin(file, text, maxFileItems)
	switch {
	case err != nil:
		return nil, err
	case len(roots) == 0:
		return nil, fmt.Errorf("%s:1: the file is empty; give a scenario, or a trace in SWF, openb or SLS form", file)
	case !isScenario(roots[0]):
		return nil, roots[0].Errorf("this is neither a scenario, which has `kind: scenario`, nor a trace in SWF, openb or SLS form")
	case len(roots) > 1:
		return nil, roots[1].Errorf("a file holds one scenario; put other documents in its events, under `apply`")
	}
	var read scenario
	if err := scenarioType().Decode(roots[0], &read); err != nil {
		return nil, err
	}
	load := workload.New(workload.Scenario)
	load.Start, load.Until = read.start, read.until
	if load.Nodes, err = decodeNodes(read.nodes); err != nil {
		return nil, err
	}
	events := eventType()
	for _, node := range read.events {
		event, err := decodeEvent(events, node)
		if err != nil {
			return nil, err
		}
		load.Events = append(load.Events, event)
	}
	load.Sort()
	return load, nil
}

// isScenario lets a mapping without a kind pass, to be told what it lacks.
func isScenario(root strict.Node) bool {
	kind, stated := root.Get("kind")
	if !stated {
		return root.IsMap()
	}
	text, _ := kind.Text()
	return strict.Nearest(text, []string{"scenario", "service", "batch", "cron", "queues", "quota", "role", "reservation"}) == "scenario"
}

func parseStart(text string) (time.Time, error) {
	start, ok := job.ParseTime(text, time.UTC, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly)
	if !ok {
		return time.Time{}, fmt.Errorf("%.40q is not a date and time; write one such as 2026-01-01T00:00:00Z", text)
	} else if start.Year() < 1971 || start.Year() > 2199 {
		return time.Time{}, fmt.Errorf("%.40s is out of range; give a year from 1971 to 2199", text)
	}
	return start.UTC().Truncate(time.Millisecond), nil
}

func durationType() strict.Type[time.Duration] { return strict.Scalar("duration", parseDuration) }

// parseDuration rounds to the clock's milliseconds.
func parseDuration(text string) (time.Duration, error) {
	d, err := strict.ParseDuration(text)
	if d > workload.MaxTime {
		return 0, fmt.Errorf("%.40q is more than 50 years; shorten it", text)
	}
	return d.Round(time.Millisecond), err
}

// parseOffset reads a duration that may have a sign.
func parseOffset(text string) (time.Duration, error) {
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		d, err := parseDuration(rest)
		return -d, err
	}
	return parseDuration(strings.TrimPrefix(text, "+"))
}

// spansType is durations by instance, each of which may be endless.
func spansType() strict.Type[[]time.Duration] {
	return strict.List(strict.Scalar("duration", func(text string) (time.Duration, error) {
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "never", "forever", "ever":
			return workload.Never, nil
		}
		return parseDuration(text)
	}))
}
