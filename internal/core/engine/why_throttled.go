package engine

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// maxThrottledRead bounds the tasks that are read to say why a job's are out of
// line. Those beyond it are taken to be like the last.
const maxThrottledRead = 20_000

// explainThrottles also returns when the first wait that has a time ends, or 0.
func (e *Engine) explainThrottles(j *state.Job) (causes []Cause, until state.Time) {
	total, read := int(j.Tasks[job.Throttled]), 0
	if total == 0 {
		return nil, 0
	}
	counts := map[job.Reason]int{}
	var last, soonest state.Task
	for _, instance := range e.state.Instances(j.ID, 0) {
		if !instance.Open() {
			continue
		}
		task, _ := e.state.Task(instance.Task)
		if task.State != job.Throttled {
			continue
		}
		if task.Reason == job.ReasonBackOff && (until == 0 || instance.NotBefore < until) {
			soonest, until = task, instance.NotBefore
		}
		counts[task.Reason]++
		if last, read = task, read+1; read == min(total, maxThrottledRead) {
			break
		}
	}
	counts[last.Reason] += total - read
	add := func(reason job.Reason, explain func(*state.Job) Cause) {
		if counts[reason] > 0 {
			causes = append(causes, explain(j))
			causes[len(causes)-1].Tasks = counts[reason]
		}
	}
	add(job.ReasonHeld, explainHeld)
	add(job.ReasonDependency, e.explainDependency)
	add(job.ReasonBegin, explainBegin)
	add(job.ReasonBackOff, func(j *state.Job) Cause { return e.explainBackOff(j, soonest, until) })
	add(job.ReasonLeader, e.explainLeader)
	add(job.ReasonMaxRunning, explainCap)
	if counts[job.ReasonBegin] > 0 {
		until = control.BeginsAt(e.state, j)
	}
	return causes, until
}

func explainHeld(j *state.Job) Cause {
	return Cause{Kind: sched.Held, Message: "it is held", Remedy: fmt.Sprintf("let it start with `stint job release %s`", j.Key)}
}

func explainBegin(j *state.Job) Cause {
	return Cause{
		Kind: sched.Begin, Message: fmt.Sprintf("it is to begin at %s", j.Policy.Begin),
		Remedy: fmt.Sprintf("wait, or let it start with `stint job edit %s --begin now`", j.Key),
	}
}

func (e *Engine) explainLeader(j *state.Job) Cause {
	leader, _ := e.state.Leader(j)
	return Cause{Kind: sched.Leader, Message: fmt.Sprintf("instance %d leads, and must start before the others", leader), Remedy: "wait for that"}
}

func explainCap(j *state.Job) Cause {
	return Cause{
		Kind: sched.MaxRunning, Message: fmt.Sprintf("its maxRunning is %d, and %d of its tasks run or are in line", j.Policy.MaxRunning, j.PlacedTasks()+int(j.Tasks[job.Pending])),
		Remedy: fmt.Sprintf("wait for those to end, or raise the cap with `stint job edit %s --max-running N`", j.Key),
	}
}

func (e *Engine) explainDependency(j *state.Job) Cause {
	const mostNamed = 10
	var open []string
	var first job.Key
	for _, d := range j.Policy.After {
		waits := control.Judge(e.state, d, e.Now()).Waits
		if waits == "" {
			continue
		}
		if first = cmp.Or(first, d.Key); d.ByInstance() {
			waits = "succeed in the instance of the same number"
		}
		d.When = job.OnSuccess // which the words say better
		open = append(open, fmt.Sprintf("%s, which must %s first", d, waits))
	}
	if len(open) > mostNamed {
		open = append(open[:mostNamed], fmt.Sprintf("%d more", len(open)-mostNamed))
	}
	if len(open) == 0 {
		return Cause{Kind: sched.Dependency, Message: "the jobs that it comes after are ready", Remedy: "nothing is needed"}
	}
	return Cause{
		Kind: sched.Dependency, Message: "it comes after " + strings.Join(open, ", and "),
		Remedy: fmt.Sprintf("wait, or see what holds that up with `stint why %s`", first),
	}
}

func (e *Engine) explainBackOff(j *state.Job, soonest state.Task, until state.Time) Cause {
	cause := Cause{
		Kind:    sched.BackOff,
		Message: fmt.Sprintf("its tasks keep ending soon after they start, so restarts are delayed; instance %d tries again in %s", soonest.Instance, until.Sub(e.Now()).Round(time.Second)),
		Remedy:  fmt.Sprintf("see what goes wrong with `stint logs %s`; `stint job restart %s` tries again at once", j.Key, j.Key),
	}
	if previous, ok := e.state.Task(soonest.Previous); ok {
		cause.Message += "; the task before it: " + control.DescribeEnd(e.state, previous)
	}
	return cause
}
