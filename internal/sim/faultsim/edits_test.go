package faultsim

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// checkEdits holds that a task takes an edit in place if it can stay, and only then.
func (s *step) checkEdits() error {
	for _, change := range s.changes {
		if change.Kind != state.TaskReconfigured || !change.Task.State.Placed() {
			continue
		}
		s.seen["edited in place"]++
		was, _ := s.then.Task(change.Task.ID)
		if why := s.before().mustMove(s.before().work(was), s.after().config(change.Task.Config)); why != "" {
			return fmt.Errorf("edit: %s stays, though %s", s.after().name(s.after().work(change.Task)), why)
		}
	}
	for _, w := range s.replacedForAnEdit() {
		count, to := s.before(), s.after().config(s.now.Instance(w.Key()).Config)
		others := count.without(func(other work) bool { return other.ID == w.ID })
		if count.mustMove(w, to) == "" && others.crowded(s.now.Node(w.Node), work{w.Task, to}) == "" {
			return fmt.Errorf("edit: %s is replaced, though it could stay", count.name(w))
		}
	}
	return nil
}

// replacedForAnEdit returns the tasks that an update stops or starts a successor for.
func (s *step) replacedForAnEdit() (replaced []work) {
	for _, w := range s.tasks(func(change state.Change) bool {
		return change.From == 0 || change.Task.State == job.Restarting && change.Task.Reason == job.ReasonUpdated
	}) {
		instance := s.then.Instance(w.Key())
		old, _ := s.then.Task(instance.Task)
		// Where an instance has two tasks, one must go.
		if _, two := s.then.OutgoingTask(instance); !two && old.State.Placed() && !old.State.Stopping() && old.Config != instance.Config && !instance.Restart &&
			s.then.Node(old.Node).Mode != state.Draining {
			replaced = append(replaced, s.before().work(old))
		}
	}
	return replaced
}

// mustMove says why a placed task cannot take a configuration where it is.
func (c *census) mustMove(w work, to *config) string {
	from := w.config
	switch {
	case !reflect.DeepEqual(from.Template, to.Template):
		return "its template differs"
	case (from.Tier == job.Revocable) != (to.Tier == job.Revocable):
		return "it enters or leaves the tier revocable"
	case !accepts(c.view.Node(w.Node), to):
		return "its node does not accept it"
	}
	for q := c.queue(to.Queue); !under(q, from); q = q.Parent {
		for _, name := range to.demand.Names() {
			if c.queueUse(q, to.Pool, name)+to.demand[name] > c.share(q, to.Pool, name).most {
				return "it takes " + q.Path + " past its maximum"
			}
		}
	}
	return ""
}

// checkEditsTookEffect holds that a batch or cron task has its group's newest
// priority, time limit and annotations, if nothing else sets the two apart.
// One that its node did not accept when the edit came runs on as it is, whatever the node becomes.
func (c *checker) checkEditsTookEffect(count *census) error {
	for _, w := range count.active {
		j, own := count.view.Job(w.Job), w.config
		at := slices.IndexFunc(j.Groups, func(g state.Group) bool { return g.Instances.Contains(w.Instance) })
		if j.Kind == job.Service || stopping(w) || at < 0 {
			continue
		}
		newest := count.config(j.Groups[at].Config)
		if w.Node != 0 && !accepts(count.view.Node(w.Node), newest) {
			c.missedEdit[w.ID] = j.Groups[at].Config
		}
		if own.Group != newest.Group || own.Queue != newest.Queue || own.Pool != newest.Pool || own.Tier != newest.Tier ||
			!reflect.DeepEqual(own.Constraints, newest.Constraints) || c.missedEdit[w.ID] == j.Groups[at].Config {
			continue
		}
		if own.Priority != newest.Priority || own.TimeLimit != newest.TimeLimit || !maps.Equal(own.Annotations, newest.Annotations) {
			return fmt.Errorf("edit: %s has not taken its job's new attributes", count.name(w))
		}
	}
	return nil
}
