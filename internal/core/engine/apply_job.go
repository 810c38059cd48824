package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (p *pipeline) applyJob(caller access.Caller, spec job.Spec) (Outcome, error) {
	s, err := p.resolve(caller, spec)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := s.apply(caller, p)
	if missing := p.missingSecrets(&spec); missing != "" {
		outcome.Warnings = append(outcome.Warnings, missing)
	}
	if unknown := p.onNoNode(s.resourceNames()); len(unknown) > 0 && outcome.Action != Unchanged {
		outcome.Warnings = append(outcome.Warnings,
			fmt.Sprintf("no node has %s, so %s will wait until one does; check the spelling", strings.Join(unknown, " or "), spec.Key))
	}
	return outcome, err
}

func (s *submission) resourceNames() (names []string) {
	for _, g := range s.groups {
		names = append(names, g.config.Resources.Names()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// apply takes a job from whatever it is to what was submitted.
func (s *submission) apply(caller access.Caller, p *pipeline) (Outcome, error) {
	outcome := Outcome{Kind: string(s.spec.Kind), Name: s.spec.Key.String(), Action: Unchanged}
	err := p.admitAfter(s)
	switch j := s.job; {
	case err != nil:
	case j != nil && j.Kind != s.spec.Kind && !j.Ended:
		err = refusal.New(refusal.Conflict, "job %s is a %s job; kill it and let it end before making it a %s job", j.Key, j.Kind, s.spec.Kind).At("kind")
	case s.spec.Kind == job.Batch && s.pruned != nil:
		outcome.Action, outcome.Warnings, err = s.changePruned(p)
	case j != nil && j.Kind == job.Batch && s.spec.Kind == job.Batch && j.Outcome != state.Open:
		outcome.Action, outcome.Warnings, err = s.changeEnded(p)
	case j == nil || j.Outcome != state.Open:
		if j != nil && s.spec.Kind == job.Service {
			p.noteRun(s, false)
		}
		outcome.Action, err = Created, s.start(s.instances())
	case j.Kind == job.Service && s.hasYetToServe() && j.ActiveUpdate() == nil && !s.matches(j.Definition):
		// It has nothing to update. It must start neither on the version that is replaced, nor before the jobs that it comes after.
		outcome.Action, err = Updated, s.start(s.instances())
	case j.Kind == job.Service:
		outcome.Action, err = s.changeService(caller)
	case j.Kind == job.Batch:
		outcome.Action, outcome.Warnings, err = s.changeBatch(p)
	case !s.matches(j.Definition):
		outcome.Action, err = Updated, s.changeCron()
	}
	if err = cmp.Or(err, s.err); err != nil || s.job == nil {
		return outcome, err
	}
	outcome.Job = s.job.ID
	if u := s.state.Job(s.job.ID).ActiveUpdate(); u != nil {
		outcome.Update = u.Number
	}
	return outcome, nil
}

// hasYetToServe reports whether a service waits for other jobs, or must as it gets its first instances.
func (s *submission) hasYetToServe() bool {
	return s.job.AwaitsJobs || s.job.Size() == 0 && s.spec.Instances > 0 && !s.spec.Config.EveryNode && len(s.spec.Policy.After) > 0
}

// start begins a run of some instances. Tasks that they still have are replaced.
func (s *submission) start(instances job.Instances) error {
	if s.spec.Config.EveryNode {
		instances = nil
	}
	if s.spec.Kind == job.Cron {
		if err := s.admitCron(); err != nil {
			return err
		}
		instances = nil
	} else if err := cmp.Or(s.admitQueue(true), s.admitInstances(instances), s.admitNodes(true)); err != nil {
		return err
	}
	existed := s.job != nil
	if existed && s.state.OnEveryNode(s.job) {
		s.remove(s.job.Instances()) // with their bindings
		s.job = s.state.Job(s.job.ID)
	}
	if s.define(); s.err != nil {
		return s.err
	}
	if awaits := s.spec.Kind != job.Cron && len(s.spec.Policy.After) > 0; existed || awaits {
		s.must(state.StartRun{Job: s.job.ID, AwaitsJobs: awaits})
	}
	if s.spec.Hold {
		s.must(state.SetHeld{Job: s.job.ID, Instances: instances, Held: true, Whole: true})
	}
	if existed {
		s.remove(s.surplus())
	}
	var placed, waiting job.Instances
	if j := s.state.Job(s.job.ID); j.ActiveTasks() > 0 {
		for number := range instances.All() {
			task, active := s.state.ActiveTask(state.KeyOf(j.ID, number))
			if waits := task.Reason == job.ReasonDependency && j.AwaitsJobs && task.Config == j.ConfigOf(number); !active || waits {
				continue
			}
			if task.State.Waiting() {
				waiting.Append(number)
			} else {
				placed.Append(number)
			}
		}
	}
	// What a placed task still reports must not count for the new run, so none is left for later.
	first, later := s.atOnce(waiting)
	superseded := placed.With(first)
	s.mustFor(superseded, control.Replace(s.job.ID, superseded, job.ReasonUpdated))
	s.open(instances)
	s.cover()
	s.chargeAhead(later)
	s.mustFor(later, state.MarkRestart{Job: s.job.ID, Instances: later})
	return nil
}

// open sets instances to their groups' configurations, and launches those without a task.
func (s *submission) open(instances job.Instances) {
	if len(instances) == 0 || s.err != nil {
		return
	}
	j := s.state.Job(s.job.ID)
	idle := instances
	if j.Tasks != (state.TaskCounts{}) {
		idle = nil
		for number := range instances.All() {
			if task, _ := s.state.Task(s.state.Instance(state.KeyOf(j.ID, number)).Task); !task.State.Active() && !control.MayStillRun(s.state, task) {
				idle.Append(number)
			}
		}
	}
	for _, g := range j.Groups {
		if members := g.Instances.Within(instances); len(members) > 0 {
			s.must(state.SetInstances{Job: j.ID, Instances: members, Config: g.Config})
		}
	}
	first, later := s.atOnce(idle)
	s.mustFor(first, control.FirstLaunch(j, first))
	s.chargeAhead(later)
}

// surplus returns the instances that the job has and the submission does not.
func (s *submission) surplus() job.Instances {
	return s.state.InstancesWhere(s.job.ID, func(_ uint32, instance state.Instance) bool { return !isAbsent(instance) }).Without(s.instances())
}

func (s *submission) remove(surplus job.Instances) {
	if len(surplus) == 0 {
		return
	}
	first, later := s.atOnce(surplus)
	s.must(state.SetInstances{Job: s.job.ID, Instances: surplus})
	s.mustFor(first, control.Kill(s.job.ID, first, job.ReasonScaledDown, ""))
	// A task that has a node is charged until it has stopped.
	var waiting job.Instances
	for number := range later.All() {
		if task, _ := s.state.ActiveTask(state.KeyOf(s.job.ID, number)); task.State.Waiting() {
			waiting.Append(number)
		}
	}
	s.chargeAhead(waiting)
}

// wanted returns the submitted instances that match.
func (s *submission) wanted(match func(state.Instance) bool) job.Instances {
	var numbers job.Instances
	for number := range s.instances().All() {
		if match(s.state.Instance(state.KeyOf(s.job.ID, number))) {
			numbers.Append(number)
		}
	}
	return numbers
}

func isAbsent(instance state.Instance) bool { return instance.Config == 0 }
