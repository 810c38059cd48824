package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/sim/virtual"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

func loadInput(t testing.TB, in Input) *workload.Workload {
	t.Helper()
	load, _, err := Load(in)
	if err != nil {
		t.Fatal(err)
	}
	return load
}

func loadText(t testing.TB, text string) *workload.Workload {
	t.Helper()
	return loadInput(t, Input{File: "-", Stdin: strings.NewReader(text)})
}

// replay runs a workload, and checks the state at the first commits from a given time on.
func replay(t *testing.T, load *workload.Workload, checkFrom time.Duration, checks int) *outcome {
	t.Helper()
	var events bytes.Buffer
	result, err := Run(t.Context(), load, Options{Events: &events, Check: func(c *virtual.Cluster, batch engine.Batch) error {
		if c.Now() < checkFrom || checks == 0 {
			return nil
		}
		checks--
		return errors.Join(c.CheckAtMostOnce(), batch.View.Check())
	}})
	if err != nil {
		t.Fatal(err)
	}
	o := &outcome{summary: result.Summary}
	for line := range bytes.Lines(events.Bytes()) {
		var next transition
		if err := json.Unmarshal(line, &next); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		o.transitions = append(o.transitions, next)
	}
	return o
}

// failures returns the expectations that do not hold.
func (o *outcome) failures(expectations []string) []string {
	var failures []string
	refusals := 0
	for _, expectation := range expectations {
		if strings.HasPrefix(expectation, "refused ") {
			refusals++
		}
		if wrong := o.check(expectation); wrong != "" {
			failures = append(failures, fmt.Sprintf("expected %s; %s", expectation, wrong))
		}
	}
	if len(o.summary.Refused) != refusals {
		failures = append(failures, fmt.Sprintf("expected %d refusals; got %v", refusals, o.summary.Refused))
	}
	return failures
}

func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/scenarios/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml"), func(t *testing.T) {
			t.Parallel()
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var expectations []string
			for line := range strings.Lines(string(content)) {
				if expectation, ok := strings.CutPrefix(strings.TrimSpace(line), "# expect "); ok {
					expectations = append(expectations, expectation)
				}
			}
			if len(expectations) == 0 {
				t.Fatal("the scenario expects nothing")
			}
			load := loadInput(t, Input{File: file})
			plain := replay(t, load, 0, 100)
			if failures := plain.failures(expectations); len(failures) > 0 {
				t.Fatalf("%s\nsee the run with: stint sim internal/sim/%s --events -", strings.Join(failures, "\n"), file)
			}
			if bytes.Contains(content, []byte("\n# survives failovers\n")) {
				checkWithFailovers(t, load, plain, expectations)
			}
		})
	}
}

// checkWithFailovers replaces the leader at each step of a run in turn: before it
// reacts to what happens at that instant, and just after. With no gap between
// the leaders, the outcome must be the same.
func checkWithFailovers(t *testing.T, load *workload.Workload, plain *outcome, expectations []string) {
	var steps []time.Duration
	for _, transition := range plain.transitions {
		steps = append(steps, time.Duration(transition.T*1000)*time.Millisecond)
	}
	for _, event := range load.Events {
		steps = append(steps, event.At)
	}
	slices.Sort(steps)
	steps = slices.Compact(steps)
	const mostSteps = 24
	for _, step := range steps[:min(len(steps), mostSteps)] {
		for _, at := range []time.Duration{step, step + time.Millisecond} {
			changed := *load
			changed.Events = append(slices.Clone(load.Events), workload.Event{At: at, Action: workload.Failover{}})
			changed.Sort()
			if failures := replay(t, &changed, at, 2).failures(expectations); len(failures) > 0 {
				t.Fatalf("with the event {at: %v, failover: 0s} added:\n%s", at, strings.Join(failures, "\n"))
			}
		}
	}
}
