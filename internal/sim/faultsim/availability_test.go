package faultsim

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// checkAvailability holds that updates, restarts and drains take a running task
// only while its job can spare it.
func (s *step) checkAvailability() error {
	for _, w := range s.tasks(func(change state.Change) bool { return change.From == job.Running && change.Task.State.Stopping() }) {
		count := s.after()
		policy := count.policy(w.Job)
		if !s.guarded(w, policy) {
			continue
		}
		// An earlier version's task may forbid a second beside it.
		if policy.Availability.Surge > 0 && !w.config.AtMostOnce {
			s.seen["handed over"]++
			if !slices.ContainsFunc(count.placed, func(other work) bool { return other.Key() == w.Key() && other.State == job.Running }) {
				return fmt.Errorf("availability: %s is %s, which leaves a gap though maxDown is 0", count.name(w), w.State)
			}
			continue
		}
		if was, _ := s.then.Task(w.ID); !count.isUp(was) || count.hasTaskUp(w.Key()) {
			continue
		}
		if down, allowed := count.down(w.Job); down > allowed {
			return fmt.Errorf("availability: %s is %s, which leaves %d down where %d may be", count.name(w), w.State, down, allowed)
		}
	}
	return nil
}

// guarded reports whether availability has a say in a task's being stopped.
func (s *step) guarded(w work, policy job.Policy) bool {
	switch {
	case policy.Gang:
		return false
	case w.State == job.Draining:
		n := s.now.Node(w.Node)
		return n.DrainBy == 0 || s.now.Now() < n.DrainBy || n.Mode != state.Draining
	case w.State == job.Restarting:
		// A batch job serves nobody, and is guarded from restarts only if it asks to be.
		return s.after().isService(w) || policy.Availability.Bounded()
	}
	return false
}

func (c *census) isUp(task state.Task) bool {
	return task.State == job.Running && c.view.Now().Sub(task.Changed) >= c.view.Job(task.Job).UpFor()
}

func (c *census) hasTaskUp(key state.InstanceKey) bool {
	return slices.ContainsFunc(c.placed, func(w work) bool { return w.Key() == key && c.isUp(w.Task) })
}

// down returns how many of a job's instances are down, and how many may be.
func (c *census) down(id state.JobID) (down, allowed int) {
	open := 0
	for number, instance := range c.view.Instances(id, 0) {
		if instance.Open() {
			if open++; !c.hasTaskUp(state.KeyOf(id, number)) {
				down++
			}
		}
	}
	switch availability, update := c.policy(id).Availability, c.view.Job(id).ActiveUpdate(); {
	case availability.MaxDown > 0:
		return down, availability.MaxDown
	case availability.MinUpPercent > 0:
		return down, max(open*(10000-availability.MinUpPercent)/10000, 1)
	case update != nil:
		return down, slices.Max(update.Policy.Batch) + update.Steps[state.StepFailed]
	}
	return down, 1
}

// checkSurge holds that no more instances have two tasks than the job allows.
func (s *step) checkSurge() error {
	launch, launches := s.command.(state.Launch)
	if !launches || !launch.Beside {
		return nil
	}
	count, j := s.after(), s.now.Job(launch.Job)
	allowed := count.policy(j.ID).Availability.Surge
	if update := j.ActiveUpdate(); update != nil {
		allowed += update.Steps[state.StepFailed] // Those keep their old tasks.
	}
	if outgoing := those(count.active, func(w work) bool { return w.Job == j.ID && s.now.Instance(w.Key()).Task != w.ID }); len(outgoing) > allowed {
		return fmt.Errorf("surge: %s has %d outgoing tasks, and may have %d", j.Key, len(outgoing), allowed)
	}
	return nil
}
