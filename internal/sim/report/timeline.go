package report

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/sim/result"
)

// The layout of the timeline, in the units of its SVG.
const (
	timelineLeft  = 210.0
	timelineRight = 1090.0
	timelineTop   = 22.0
	rowHeight     = 15.0
	labelRunes    = 30
)

// timeline has a row for each instance, with the states of its tasks.
type timeline struct {
	Height float64
	X      []tick
	Rows   []tick
	Shapes []shape
	Legend []key
}

func newTimeline(r *result.Result) *timeline {
	if len(r.Instances) == 0 || r.Span == 0 {
		return nil
	}
	x := scale{r.Span.Seconds(), timelineLeft, timelineRight}
	t := &timeline{Height: timelineTop + rowHeight*float64(len(r.Instances)) + 4, X: timeTicks(x, 12)}
	shown := map[string]bool{}
	for row, instance := range r.Instances {
		top := timelineTop + rowHeight*float64(row)
		name := fmt.Sprintf("%s/%d", instance.Job, instance.Instance)
		t.Rows = append(t.Rows, tick{top + rowHeight/2, shorten(name)})
		// Endings are marks with no length, so they go over the stretches around them.
		var marks []shape
		for i, phase := range instance.Phases {
			until := r.Span
			if i+1 < len(instance.Phases) {
				until = instance.Phases[i+1].From
			}
			left, right, class := x.at(phase.From.Seconds()), x.at(until.Seconds()), classOf(phase)
			switch {
			case phase.State.Ended():
				marks = append(marks, shape{box(left-1.5, top+0.5, left+1.5, top+rowHeight-0.5), class, tip(name, phase)})
			case right > left:
				t.Shapes = append(t.Shapes, shape{box(left, top+3, right, top+rowHeight-3), class, tip(name, phase)})
			default:
				continue
			}
			shown[class] = true
		}
		t.Shapes = append(t.Shapes, marks...)
	}
	for _, class := range []string{"waiting", "starting", "running", "stopping", "partitioned", "finished", "killed", "preempted", "failed", "lost"} {
		if shown[class] {
			t.Legend = append(t.Legend, key{class, class})
		}
	}
	return t
}

func classOf(phase result.Phase) string {
	switch s := phase.State; {
	case s.Waiting():
		return "waiting"
	case s.Stopping():
		return "stopping"
	case s == job.Killed && phase.Reason == job.ReasonPreempted:
		return "preempted"
	}
	return map[job.State]string{
		job.Assigned: "starting", job.Starting: "starting", job.Running: "running", job.Partitioned: "partitioned",
		job.Finished: "finished", job.Failed: "failed", job.Killed: "killed", job.Lost: "lost",
	}[phase.State]
}

func tip(name string, phase result.Phase) string {
	text := fmt.Sprintf("%s: %s at %s", name, phase.State, result.Seconds(phase.From.Seconds()))
	if phase.Node != "" {
		text += " on " + phase.Node
	}
	if phase.Reason != job.NoReason {
		text += " (" + phase.Reason.String() + ")"
	}
	return text
}

func shorten(name string) string {
	if runes := []rune(name); len(runes) > labelRunes {
		return "…" + string(runes[len(runes)-labelRunes+1:])
	}
	return name
}
