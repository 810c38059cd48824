package faultsim

import (
	"fmt"
	"slices"
	"time"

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
		if policy.Availability.Surge > 0 && !w.config.AtMostOnce && len(w.config.Volumes) == 0 && (!w.config.EveryNode || len(w.config.FixedPorts) == 0) {
			s.seen["handed over"]++
			if !count.has(w.Key(), isRunning) {
				return fmt.Errorf("availability: %s is %s, which leaves a gap though maxDown is 0", count.name(w), w.State)
			}
			continue
		}
		// A task that is not up yet is free for an update to take. Others wait for those that do not run.
		counts := count.isUp
		if was, _ := s.then.Task(w.ID); !count.isUp(was) {
			if counts = isRunning; w.Reason == job.ReasonUpdated {
				continue
			}
		}
		if down, allowed := count.down(w.Job, counts), count.allowedDown(w.Job); down > allowed && !count.has(w.Key(), counts) {
			return fmt.Errorf("availability: %s is %s, which leaves %d down where %d may be", count.name(w), w.State, down, allowed)
		}
	}
	return nil
}

// guarded reports whether availability has a say in a task's being stopped.
func (s *step) guarded(w work, policy job.Policy) bool {
	switch {
	case policy.Gang, w.Reason == job.ReasonLeader: // neither is of use without the others
		return false
	case w.State == job.Draining:
		return !isForced(s.now, w.Node)
	case w.State == job.Restarting:
		// A batch job serves nobody, and is guarded from restarts only if it asks to be. A rerun stops it all.
		return s.after().isService(w) || policy.Availability.Bounded() && w.Reason != job.ReasonUpdated
	}
	return false
}

func isForced(view *state.State, id state.NodeID) bool {
	node := view.Node(id)
	return node.Mode == state.Draining && node.DrainBy != 0 && node.DrainBy <= view.Now()
}

func isRunning(task state.Task) bool { return task.State == job.Running }

func (c *census) isUp(task state.Task) bool {
	j := c.view.Job(task.Job)
	upFor := c.policy(j.ID).Availability.UpFor
	if upFor == 0 && j.Kind == job.Service {
		if upFor = 10 * time.Second; j.ActiveUpdate() != nil {
			upFor = min(upFor, j.ActiveUpdate().Policy.Watch)
		}
	}
	return isRunning(task) && c.view.Now().Sub(task.Changed) >= upFor
}

// has reports whether an instance has an active task that counts.
func (c *census) has(key state.InstanceKey, counts func(state.Task) bool) bool {
	return slices.ContainsFunc(c.active, func(w work) bool { return w.Key() == key && counts(w.Task) })
}

// down returns how many of a job's instances are still to run, and have no task that counts.
func (c *census) down(id state.JobID, counts func(state.Task) bool) int {
	return c.view.InstancesWhere(id, func(number uint32, instance state.Instance) bool {
		return instance.Open() && !c.has(state.KeyOf(id, number), counts)
	}).Len()
}

func (c *census) allowedDown(id state.JobID) int {
	switch availability, update := c.policy(id).Availability, c.view.Job(id).ActiveUpdate(); {
	case availability.MaxDown > 0:
		return availability.MaxDown
	case availability.MinUpPercent > 0:
		open := c.down(id, func(state.Task) bool { return false })
		return max(open*(10000-availability.MinUpPercent)/10000, 1)
	case update != nil:
		return slices.Max(update.Policy.Batch) + update.Steps[state.StepFailed]
	}
	return 1
}

// checkUnhealthy holds that a service's unhealthy tasks are replaced only a few at a time.
func (s *step) checkUnhealthy() error {
	for _, w := range s.tasks(func(change state.Change) bool {
		return change.Task.State.Stopping() && change.Task.Reason == job.ReasonUnhealthy
	}) {
		count := s.after()
		if !count.isService(w) {
			continue
		}
		s.seen["replaced as unhealthy"]++
		// Instances that find no room hold it up only for a time.
		counts := func(task state.Task) bool { return count.isUp(task) || task.Unhealthy() || task.State == job.Pending }
		replaced := s.now.InstancesWhere(w.Job, func(number uint32, instance state.Instance) bool {
			last, _ := s.now.Task(instance.Task)
			betweenWaits := last.State.Ended() && last.Node == 0
			return instance.Open() && !betweenWaits && !count.has(state.KeyOf(w.Job, number), counts)
		}).Len()
		if allowed := max(count.allowedDown(w.Job), count.policy(w.Job).Availability.Surge); replaced > allowed {
			return fmt.Errorf("health: with %s, %d instances are being replaced where %d may be", count.name(w), replaced, allowed)
		}
	}
	return nil
}

// checkScalingDown holds that a service that is made smaller keeps as many up as it had, or as it now wants.
func (s *step) checkScalingDown() error {
	removed := s.tasks(func(change state.Change) bool {
		return change.From == job.Running && change.Task.Reason == job.ReasonScaledDown
	})
	if len(removed) == 0 || !s.after().isService(removed[0]) {
		return nil
	}
	j := s.now.Job(removed[0].Job)
	up := func(count *census) int {
		return s.now.InstancesWhere(j.ID, func(number uint32, _ state.Instance) bool { return count.has(state.KeyOf(j.ID, number), count.isUp) }).Len()
	}
	wanted := s.now.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool { return instance.Open() }).Within(j.Instances()).Len()
	if left := up(s.after()); left < min(up(s.before()), wanted) {
		return fmt.Errorf("scale: %s is left with %d up of the %d that it wants", j.Key, left, wanted)
	}
	return nil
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
