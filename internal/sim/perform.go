package sim

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/result"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// perform makes one event happen, and notes it if it is refused.
func (r *run) perform(event workload.Event) {
	note := func(err error) {
		if err != nil {
			refused := result.Refused{T: result.Round(event.At.Seconds()), Line: event.Line, Event: event.Action.String(), Reason: err.Error()}
			r.recorder.summary.Refused = append(r.recorder.summary.Refused, refused)
		}
	}
	switch action := event.Action.(type) {
	case workload.Invalid:
		note(action.Err)
	case workload.NodeChange:
		note(r.cluster.Change(action))
	case workload.Unhealthy:
		note(r.cluster.FailChecks(action))
	case workload.Failover:
		r.cluster.Failover(action)
	case workload.SetClock:
		r.cluster.SetClock(action.Ahead)
	case workload.Snapshot:
		r.cluster.Snapshot()
	case workload.Apply:
		r.cluster.Request(func(e *engine.Engine) { note(r.apply(e, action, nil)) })
	case *workload.Submit:
		r.cluster.Request(func(e *engine.Engine) { note(r.submit(e, action)) })
	default:
		r.cluster.Request(func(e *engine.Engine) { note(Command(e, action)) })
	}
}

// Caller returns who acts for a role in a simulation: a user of its name, who may do everything.
func Caller(role string) access.Caller { return access.Caller{User: role, Admin: true} }

const operator = "operator"

func (r *run) apply(e *engine.Engine, apply workload.Apply, groups []string) error {
	caller := Caller(operator)
	for _, document := range apply.Documents {
		if document.Job != nil {
			caller = Caller(document.Job.Key.Role)
			break
		}
	}
	caller.Groups = groups
	outcomes, err := e.Apply(caller, apply.Documents)
	for _, outcome := range outcomes {
		j := e.State().Job(outcome.Job)
		if j == nil {
			continue
		}
		applied := j.Definition
		if outcome.Update != 0 {
			applied = j.VersionNumbered(j.LastUpdate().To)
		}
		for _, g := range applied.Groups {
			r.behaviours[version{j.ID, g.Config}] = apply.Behaviour
		}
	}
	return err
}

// conduct returns what a task does. One that has an older template under newer
// scheduling attributes does as the template's version did.
func (r *run) conduct(view *state.State, task state.Task) workload.Conduct {
	behaviour, known := r.behaviours[version{task.Job, task.Config}]
	for _, d := range slices.Backward(view.Job(task.Job).Versions) {
		for _, g := range d.Groups {
			if !known && view.Config(g.Config).Digest.Template == view.Config(task.Config).Digest.Template {
				behaviour, known = r.behaviours[version{task.Job, g.Config}]
			}
		}
	}
	return behaviour.Of(task.Instance)
}

func (r *run) submit(e *engine.Engine, submit *workload.Submit) error {
	var groups []string
	if submit.Group != "" {
		groups = []string{submit.Group}
	}
	if err := r.apply(e, submit.Apply(), groups); err != nil || !submit.Offered {
		return err
	}
	// A failure here sticks, and ends the run at the next step.
	if r.cluster.Settle() != nil || e.State().JobByKey(submit.Job).PlacedTasks() > 0 {
		return nil
	}
	r.recorder.summary.Dropped++
	r.recorder.noteIfImpossible(e, e.State().JobByKey(submit.Job))
	return e.Kill(Caller(submit.Job.Role), submit.Job, nil)
}

// Command makes an operator's request about a job or about nodes.
func Command(e *engine.Engine, action workload.Action) error {
	switch command := action.(type) {
	case workload.JobCommand:
		return jobCommand(e, command)
	case workload.NodeCommand:
		return nodeCommand(e, command)
	}
	return fmt.Errorf("%s is no command", action)
}

func jobCommand(e *engine.Engine, c workload.JobCommand) error {
	caller := Caller(c.Job.Role)
	switch c.Verb {
	case workload.Kill:
		return e.Kill(caller, c.Job, c.Instances)
	case workload.Restart:
		if c.All && len(c.Instances) == 0 {
			return e.RestartAll(caller, c.Job)
		}
		return e.Restart(caller, c.Job, c.Instances)
	case workload.Hold:
		return e.Hold(caller, c.Job, c.Instances)
	case workload.Release:
		return e.Release(caller, c.Job, c.Instances)
	case workload.Scale:
		return e.Scale(caller, c.Job, c.To)
	}
	return map[workload.JobVerb]func(access.Caller, job.Key) error{
		workload.RunCron: e.RunCron, workload.Pause: e.PauseUpdate, workload.Resume: e.ResumeUpdate,
		workload.Abort: e.AbortUpdate, workload.RollBack: e.RollBackUpdate, workload.Pulse: e.PulseUpdate,
	}[c.Verb](caller, c.Job)
}

func nodeCommand(e *engine.Engine, c workload.NodeCommand) error {
	if c.Verb != workload.Remove {
		modes := map[workload.NodeVerb]state.Mode{workload.Schedule: state.Scheduled, workload.Cordon: state.Cordoned, workload.Drain: state.Draining, workload.Return: state.InService}
		return e.SetMaintenance(Caller(operator), c.Nodes, modes[c.Verb], c.Timeout, job.Availability{})
	}
	for _, name := range c.Nodes {
		if err := e.RemoveNode(Caller(operator), name); err != nil {
			return err
		}
	}
	return nil
}
