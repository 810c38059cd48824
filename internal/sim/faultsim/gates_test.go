package faultsim

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// sweeping has jobs that are capped, held, chained and not to be run again, on nodes that come and go.
var sweeping = mix{
	length: 70, nodes: []int{2, 3}, trouble: []int{0, 3}, leaves: leaves[:3], awkward: 10, limited: 10, largest: 2 * one, gated: true,
	kinds: []job.Kind{job.Service, job.Batch, job.Batch, job.Batch, job.Batch, job.Batch, job.Cron},
	odds:  odds{submit: 24, revise: 6, edit: 10, hold: 12, kill: 5, restart: 8, maintain: 5, breakNode: 8, failover: 4},
}

func TestSweepsAndPipelinesKeepTheirRules(t *testing.T) {
	t.Parallel()
	if !soak(t, sweeping.always) {
		runUntilSeen(t, seeds(4), sweeping.quickWorld,
			"held", "max-running", "leader-ended", "not run again", "released by instance", "released by a service", "released by a failure")
	}
}

// gate gives a new job some of what holds work back.
func (d dice) gate(spec *job.Spec, earlier []job.Key) {
	p := &spec.Policy
	if len(earlier) > 0 && d.chance(45) {
		before := job.Dependency{Key: pick(d, earlier[max(len(earlier)-3, 0):]...)}
		before.When = pick(d, job.OnSuccess, job.OnSuccess, job.OnFailure, job.OnEither, job.OnStart, job.OnInstance, job.OnInstance)
		p.After = []job.Dependency{before}
	}
	if spec.Kind == job.Service {
		return
	}
	spec.Hold, p.NoRerun = d.chance(10), d.chance(40)
	if d.recap(spec); len(spec.Groups) > 0 {
		spec.Groups[0].Leads = d.chance(70)
	} else if !p.Gang && d.chance(20) {
		spec.SetIndices(job.Instances{{First: 1, Last: 2}, {First: 5, Last: 5}})
	}
}

func (d dice) recap(spec *job.Spec) {
	if spec.Kind != job.Service && !spec.Policy.Gang {
		spec.Policy.MaxRunning = pick(d, 0, 1, 2, 3)
	}
}

func (w *world) holdOrRelease() {
	if w.chance(30) {
		w.reapply(w.recap)
	} else {
		w.commandJob(pick(w.dice, workload.Hold, workload.Release, workload.Release))
	}
}

// checkGates holds that nothing starts above its cap, while it is held, before its turn, or again when it must not.
func (s *step) checkGates() error {
	for _, w := range s.tasks(isStart) {
		count := s.after()
		running := len(those(count.placed, func(other work) bool { return other.Job == w.Job }))
		switch most := count.policy(w.Job).MaxRunning; {
		case most > 0 && running > most:
			return fmt.Errorf("cap: %s is task %d of a job that may run %d", count.name(w), running, most)
		case count.lacksLeader(s.now.Job(w.Job), w.Task):
			return fmt.Errorf("leads: %s starts before its job's leader", count.name(w))
		case s.now.Instance(w.Key()).Held:
			return fmt.Errorf("held: %s starts", count.name(w))
		case s.now.Job(w.Job).AwaitsJobs:
			return fmt.Errorf("after: %s starts, though its job waits for others", count.name(w))
		}
	}
	for _, w := range s.tasks(func(change state.Change) bool { return change.Task.State.Waiting() }) {
		if err := cmp.Or(s.checkRerun(w), s.checkRelease(w)); err != nil {
			return err
		}
	}
	for _, w := range s.tasks(func(change state.Change) bool { return change.Task.State.Ended() && isTaken(change.Task) }) {
		if s.after().policy(w.Job).NoRerun {
			s.seen["not run again"]++
		}
	}
	if steps, ok := s.command.(state.SetSteps); ok {
		if j := s.then.Job(steps.Job); j.ActiveUpdate().Taken == 0 && !j.ActiveUpdate().State.Backward() {
			if d, waits := s.before().awaited(j, 0); waits {
				return fmt.Errorf("after: the update of %s begins, though it comes after %s", j.Key, d)
			}
		}
	}
	return nil
}

func isTaken(task state.Task) bool {
	return slices.Contains([]job.Reason{job.ReasonPreempted, job.ReasonRevoked, job.ReasonDrained, job.ReasonNodeLost, job.ReasonMissing}, task.Reason) && task.Before != job.Killing
}

// checkRerun is for any waiting task. Its user can ask for a new one with a restart, or with a new run.
func (s *step) checkRerun(w work) error {
	launch, launched := s.command.(state.Launch)
	previous, _ := s.now.Task(w.Previous)
	if launched && launch.Again && s.after().policy(w.Job).NoRerun && isTaken(previous) && !s.then.Instance(w.Key()).Restart && s.now.Job(w.Job).At <= previous.Created {
		return fmt.Errorf("rerun is false: %s follows a task that ended for the reason %s", s.after().name(w), previous.Reason)
	}
	return nil
}

// checkRelease is for any waiting task, and judges one that has ceased to wait for other jobs.
func (s *step) checkRelease(w work) error {
	if was, _ := s.then.Task(w.ID); was.Reason != job.ReasonDependency || w.Reason == job.ReasonHeld {
		return nil
	}
	j := s.now.Job(w.Job)
	for _, d := range s.after().policy(w.Job).After {
		// The job as a whole was released earlier, and what it waited for may have changed since.
		if !d.ByInstance() && slices.ContainsFunc(j.Policy.After, job.Dependency.ByInstance) {
			continue
		}
		if !s.after().isMet(d, w.Instance) {
			return fmt.Errorf("after: %s is released, though it comes after %s", s.after().name(w), d)
		}
		switch before := s.now.JobByKey(d.Key); {
		case before != nil && before.Kind == job.Service:
			s.seen["released by a service"]++
		case d.ByInstance():
			s.seen["released by instance"]++
		case d.When == job.OnFailure:
			s.seen["released by a failure"]++
		}
	}
	return nil
}

// awaited returns a dependency that is not met for an instance.
func (c *census) awaited(j *state.Job, number uint32) (job.Dependency, bool) {
	for _, d := range c.policy(j.ID).After {
		if !c.isMet(d, number) {
			return d, true
		}
	}
	return job.Dependency{}, false
}

func (c *census) isMet(d job.Dependency, number uint32) bool {
	j, pruned := c.view.JobByKey(d.Key), c.view.Pruned(d.Key)
	if j == nil && pruned == nil {
		return false
	} else if j == nil {
		if outcome, _ := pruned.OutcomeOf(number); d.ByInstance() && outcome == state.Succeeded {
			return true
		}
		j = &state.Job{Definition: &state.Definition{}, Kind: job.Batch, Outcome: pruned.Outcome, Ended: true}
	}
	own := those(c.placed, func(w work) bool { return w.Job == j.ID })
	switch counterpart := c.view.Instance(state.KeyOf(j.ID, number)); {
	case d.When == job.OnEither:
		return j.Ended
	case d.When == job.OnFailure:
		return j.Ended && j.Outcome != state.Succeeded
	case d.When == job.OnStart && j.Outcome != state.Open:
		return j.Outcome != state.Cancelled
	case d.When == job.OnStart:
		return j.Outcomes[state.Succeeded]+j.Outcomes[state.Failed] > 0 || slices.ContainsFunc(own, func(w work) bool { return w.State == job.Starting || w.State == job.Running })
	case d.ByInstance() && counterpart.Config != 0 && !j.Policy.Gang:
		return counterpart.Outcome == state.Succeeded
	case d.ByInstance():
		return j.Outcome == state.Succeeded
	case j.Kind == job.Service:
		return j.Outcome == state.Open && j.ActiveUpdate() == nil && j.OpenInstances() > 0 &&
			len(those(own, func(w work) bool { return w.State == job.Running && c.view.Now().Sub(w.Changed) >= j.UpFor() })) >= j.OpenInstances()
	}
	return j.Ended && j.Outcome == state.Succeeded
}

// mayBeThrottled reports whether something still holds a task back once all is at rest.
func (c *census) mayBeThrottled(j *state.Job, task state.Task) bool {
	_, waits := c.awaited(j, task.Instance)
	inLine := len(those(c.active, func(w work) bool { return w.Job == j.ID && w.State != job.Throttled }))
	most := c.policy(j.ID).MaxRunning
	return waits || c.lacksLeader(j, task) || c.view.Instance(task.Key()).Held || most > 0 && inLine >= most
}

// lacksLeader reports whether a task's job has a leader, other than that task, which is yet to start.
func (c *census) lacksLeader(j *state.Job, task state.Task) bool {
	leader, led := c.view.Leader(j)
	return led && task.Instance != leader && c.view.Instance(state.KeyOf(j.ID, leader)).Open() &&
		!slices.ContainsFunc(c.placed, func(w work) bool { return w.Job == j.ID && w.Instance == leader && w.Started })
}

// mayUpdateWait reports whether an update has yet to begin, for the sake of another job.
func (c *census) mayUpdateWait(j *state.Job) bool {
	_, waits := c.awaited(j, 0)
	return waits && j.ActiveUpdate().Taken == 0
}
