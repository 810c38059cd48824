package faultsim

import (
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// keptFor is how long an instance has a right to the room that it had.
const keptFor = 15 * time.Minute

// debt is room that is owed to an instance, because its task was there and is to be
// followed by another. The checker keeps its own list, and asks for no allocation.
type debt struct {
	work
	until state.Time
}

// followDebts begins one when a task is replaced or crashes, and ends those that no longer hold.
func (s *step) followDebts() {
	for _, w := range s.tasks(func(change state.Change) bool {
		to := change.Task.State
		return change.From.Placed() && !change.From.Stopping() && (to == job.Restarting || to == job.Failed || to == job.Finished)
	}) {
		if s.now.Instance(w.Key()).Task == w.ID {
			w.State = 0
			s.owed = append(s.owed, debt{w, s.now.Now().Add(keptFor)})
		}
	}
	s.owed = slices.DeleteFunc(s.owed, func(d debt) bool { return !s.isStillOwed(d) })
}

func (s *step) isStillOwed(d debt) bool {
	instance, node := s.now.Instance(d.Key()), s.now.Node(d.Node)
	next, _ := s.now.Task(instance.Task)
	if !instance.Open() || s.now.Now() >= d.until || next.ID != d.ID && next.Node != 0 || s.now.Job(d.Job).AwaitsJobs || !isSameNode(s.then.Node(d.Node), node) || !node.Open() {
		return false
	}
	// A reservation comes first, and a task with one goes only there.
	if len(node.Bookings) > 0 || s.now.Config(instance.Config).Reservation != "" {
		return false
	}
	// Nothing bounds such a wait.
	if next.State == job.Throttled && next.Reason != job.ReasonBackOff {
		return false
	}
	// Room that was kept for a rollback, or elsewhere, takes its place.
	step, _ := s.now.Step(d.Key())
	if a, kept := s.now.Allocation(d.Key()); kept && (a.Node != d.Node || a.Config != d.Config && a.Config == step.From) {
		return false
	}
	// Its node may have come back without what it had there.
	wanted, empty := s.after().config(instance.Config), &census{view: s.now, truth: s.truth}
	return accepts(node, wanted) && len(empty.short(node, wanted)) == 0 && wanted.TakesRoomOf(&d.config.Config) && wanted.Queue == d.config.Queue && wanted.Tier == d.config.Tier && wanted.Priority == d.config.Priority &&
		!s.mayBeEvicted(d.work)
}

// checkKeptRoom holds that a task leaves alone the room that is kept for others, or owed to them.
func (s *step) checkKeptRoom(started []work) error {
	for _, w := range started {
		if own, kept := s.then.Allocation(w.Key()); kept && own.Node == w.Node {
			continue
		}
		var owed []work
		for _, d := range s.owed {
			// A gang's members may change places, and like instances do not mind.
			if d.Job != w.Job {
				owed = append(owed, d.work)
			}
		}
		// Room for a task with everyNode is kept out of what will end, which may be what the pass has just started.
		kept := those(s.passEnd().kept, func(other work) bool {
			return !other.config.EveryNode || slices.Contains(s.keptThroughout(), other)
		})
		if name := s.takesFrom(w, kept); name != "" {
			return fmt.Errorf("allocation: it takes %s of %s that are kept for another", name, s.now.NodeName(w.Node))
		}
		if name := s.takesFrom(w, those(owed, func(other work) bool { return !s.willStart(other) })); name != "" {
			return fmt.Errorf("room: it takes %s of %s that an instance had before its restart", name, s.now.NodeName(w.Node))
		}
	}
	return nil
}

// checkReplacementsHaveRoom holds that a task which serves is not stopped for one that could not start.
func (s *step) checkReplacementsHaveRoom() error {
	for _, w := range s.tasks(func(change state.Change) bool { return change.From == job.Running && change.Task.State.Stopping() }) {
		count := s.after()
		if !s.guarded(w, count.policy(w.Job)) || count.has(w.Key(), isRunning) || s.now.Instance(w.Key()).Task != w.ID || s.now.Instance(w.Key()).Config == 0 {
			continue
		}
		// No other node could take one with volumes, and its job has said that it may be down.
		if w.State == job.Draining && count.policy(w.Job).Availability.Bounded() && len(count.config(s.now.Instance(w.Key()).Config).Volumes) > 0 {
			continue
		}
		s.seen["stopped for a replacement"]++
		next := count.work(state.Task{Job: w.Job, Instance: w.Instance, Config: s.now.Instance(w.Key()).Config})
		// Room that is kept for others may yield to it.
		then := count.keeping(nil)
		if !slices.ContainsFunc(slices.Collect(s.now.Nodes()), func(node *state.Node) bool { return then.fits(node, next) }) {
			return fmt.Errorf("replacement: %s is stopped, though no node has room for the next", count.name(w))
		}
		if ceiling := then.ceiling([]work{next}); ceiling != "" {
			return fmt.Errorf("replacement: %s is stopped, though the next would pass %s", count.name(w), ceiling)
		}
		then.active = those(then.active, func(other work) bool { return !stopping(other) })
		if charged(next.config) && then.overQuota(next.config.Role, next.config.demand) != "" {
			return fmt.Errorf("replacement: %s is stopped, though there is no quota for the next", count.name(w))
		}
	}
	return nil
}

// takesFrom returns a resource of its node that a task has only by taking it from others.
func (s *step) takesFrom(w work, others []work) string {
	if !slices.ContainsFunc(others, func(other work) bool { return other.Node == w.Node }) {
		return ""
	}
	s.seen["placed beside kept room"]++
	rest := s.after().without(func(other work) bool { return other.ID == w.ID }).keeping(others)
	return append(rest.short(s.now.Node(w.Node), w.config), "")[0]
}

// keptThroughout returns the allocations that the pass finds and leaves, and does not make anew.
func (s *step) keptThroughout() []work {
	return those(s.passStart().kept, func(w work) bool { return slices.Contains(s.passEnd().kept, w) && !s.willStart(w) })
}

// willStop reports whether a task is stopping by the end of the pass.
func (s *step) willStop(w work) bool {
	task, _ := s.passEnd().view.Task(w.ID)
	return task.State.Stopping()
}

// willStart reports whether the pass gives an instance a task, or room elsewhere.
func (s *step) willStart(w work) bool {
	return slices.ContainsFunc(s.gainers(), func(other work) bool { return other.Key() == w.Key() })
}

// gainers returns the tasks that the pass starts, and those that it finds room for.
func (s *step) gainers() (gainers []work) {
	for _, each := range s.pass {
		gainers = append(gainers, each.tasks(isStart)...)
		if allocate, allocates := each.command.(state.Allocate); allocates {
			for _, a := range allocate.Allocations {
				gainers = append(gainers, each.after().room(a))
			}
		}
	}
	return gainers
}

// mayBeEvicted reports whether the pass serves work that could evict a task. It may
// then take the task's kept room, or send it back in line after counting it as placed.
func (s *step) mayBeEvicted(w work) bool {
	return slices.ContainsFunc(s.gainers(), func(other work) bool {
		if other.Job == w.Job || other.config.Queue == w.config.Queue {
			return other.Job != w.Job && outranks(other.config, w.config)
		}
		return slices.ContainsFunc(other.config.demand.Names(), func(name string) bool { return s.isInside(other, w.config, name) })
	})
}
