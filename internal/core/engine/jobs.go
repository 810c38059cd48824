package engine

import (
	"cmp"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// FindJob returns a job, or the refusal of an unknown one.
func FindJob(s *state.State, key job.Key) (*state.Job, error) {
	if j := s.JobByKey(key); j != nil {
		return j, nil
	}
	if pruned := s.Pruned(key); pruned != nil {
		return nil, refusal.New(refusal.NotFound, "job %s", describePruned(s, pruned))
	}
	return nil, refusal.New(refusal.NotFound, "there is no job %s; `stint job list` shows those that exist", key)
}

// onJob runs a request of someone with the right to a job.
func (e *Engine) onJob(caller access.Caller, key job.Key, request func(*state.Job) error) error {
	j, err := FindJob(e.state, key)
	if err != nil {
		return err
	}
	if err := caller.RequireJob(e.state, j); err != nil {
		return err
	}
	return e.conclude(request(j))
}

// chosen returns the instances that a request names, or all if it names none.
func (e *Engine) chosen(j *state.Job, instances job.Instances) (job.Instances, error) {
	if len(instances) == 0 {
		return e.state.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool { return instance.Config != 0 }), nil
	}
	instances, err := job.NewInstances(instances)
	if err != nil {
		return nil, err
	}
	for number := range instances.All() {
		if isAbsent(e.state.Instance(state.KeyOf(j.ID, number))) {
			return nil, refusal.New(refusal.NotFound, "job %s has no instance %d; `stint task list %s` shows those that it has", j.Key, number, j.Key)
		}
	}
	if j.Policy.Gang && instances.Len() < j.Size() {
		return nil, refusal.New(refusal.Conflict, "job %s is a gang, which stops and starts as a whole; name no instances", j.Key)
	}
	return instances, nil
}

// Restart replaces the tasks of instances, or with none of all, as the job's
// availability allows. Instances that failed or were killed run again; those
// that succeeded only if they are named.
func (e *Engine) Restart(caller access.Caller, key job.Key, instances job.Instances) error {
	return e.restart(caller, key, instances, len(instances) > 0)
}

// RestartAll is Restart of every instance, whatever became of it.
func (e *Engine) RestartAll(caller access.Caller, key job.Key) error {
	return e.restart(caller, key, nil, true)
}

func (e *Engine) restart(caller access.Caller, key job.Key, named job.Instances, successes bool) error {
	return e.onJob(caller, key, func(j *state.Job) error {
		instances, err := e.chosen(j, named)
		if err != nil {
			return err
		}
		if len(named) == 0 && j.Outcome != state.Open {
			instances = j.Instances()
		}
		successes = successes || j.Kind != job.Batch || j.Policy.Gang && j.Outcome != state.Open && j.Outcome != state.Succeeded
		var again job.Instances
		for number := range instances.All() {
			instance := e.state.Instance(state.KeyOf(j.ID, number))
			if !instance.Open() && j.ConfigOf(number) != 0 && (successes || instance.Outcome != state.Succeeded) {
				again.Append(number)
			}
		}
		switch {
		case j.Outcome == state.Succeeded && len(again) == 0:
			return refusal.New(refusal.Conflict, "every instance of job %s has succeeded; `stint job restart --all %[1]s` runs them again", key)
		case j.Outcome == state.Open && j.Kind == job.Cron && j.OpenInstances() == 0:
			return refusal.New(refusal.Conflict, "cron job %s has no run to restart; start one with `stint cron run %s`", key, key)
		case j.Outcome == state.Open && (len(again) == 0 || j.Kind == job.Cron):
			e.must(state.MarkRestart{Job: j.ID, Instances: instances})
			return nil
		}
		s, err := e.resubmit(caller, j, j.Definition)
		if err != nil {
			return err
		}
		if j.Outcome != state.Open {
			_, err := e.change(caller, func(p *pipeline) error {
				p.noteRun(s, false)
				return s.start(again)
			})
			return err
		}
		if err := cmp.Or(refuseDuringUpdate(j), s.admitQueue(true), s.admitInstances(again)); err != nil {
			return err
		}
		_, err = e.change(caller, func(p *pipeline) error {
			e.must(state.MarkRestart{Job: j.ID, Instances: instances})
			s.open(again)
			if j.Kind == job.Batch {
				p.noteRun(s, false) // for those that follow it instance by instance
			}
			return nil
		})
		return err
	})
}

// Scale sets the number of a job's instances. The highest go first.
func (e *Engine) Scale(caller access.Caller, key job.Key, instances int) error {
	return e.onJob(caller, key, func(j *state.Job) error {
		if j.Outcome != state.Open {
			return refusal.New(refusal.Conflict, "job %s has ended (%s); apply it again, or use `stint job restart %s`", key, j.Outcome, key)
		}
		if e.state.OnEveryNode(j) {
			return refuseEveryNode(j)
		}
		spec := e.state.Spec(j, j.Definition)
		if spec.Indices != nil {
			return refuseIndices(j)
		}
		switch spec.Instances = instances; len(spec.Groups) {
		case 0:
		case 1:
			spec.Groups[0].Instances = instances
		default:
			return refuseGroups(j)
		}
		if err := cmp.Or(refuseDuringUpdate(j), spec.Validate()); err != nil {
			return err
		}
		s, err := e.resubmitAs(caller, j, j.Definition, spec)
		if err != nil {
			return err
		}
		if j.Kind == job.Service {
			_, err = s.resizeService()
		} else {
			_, err = s.apply(caller, &pipeline{Engine: e})
		}
		return err
	})
}

func refuseGroups(j *state.Job) error {
	return refusal.New(refusal.Conflict, "job %s has %d groups, each with a number of its own; change that in its document, and apply it", j.Key, len(j.Groups))
}

func refuseIndices(j *state.Job) error {
	return refusal.New(refusal.Conflict, "job %s has indices in place of a number of instances; change those in its document, and apply it", j.Key)
}

func requireSchedule(j *state.Job) error {
	if j.Kind != job.Cron || j.Outcome != state.Open || j.Policy.Cron.Schedule == "" {
		return refusal.New(refusal.Conflict, "job %s is not a scheduled cron job; `stint cron list` shows those that are", j.Key)
	}
	return nil
}

// RunCron starts a run of a cron job now, under its overlap policy.
func (e *Engine) RunCron(caller access.Caller, key job.Key) error {
	return e.onJob(caller, key, func(j *state.Job) error {
		if err := requireSchedule(j); err != nil {
			return err
		}
		if reason := control.SkipReason(e.state, j); reason != "" {
			return refusal.New(refusal.Conflict, "job %s cannot run now: %s; try again once that has changed", key, reason)
		}
		e.must(control.Fire(e.state, j, e.Now(), true)...)
		return nil
	})
}
