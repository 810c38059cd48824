package faultsim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// comeToRest ends the faults and all that would go on for ever, and checks the
// cluster twice: as it stands, and with only services left running. A hold never
// waits on a service, so by then no hold excuses anything.
func (w *world) comeToRest() error {
	w.calm = true
	w.notef("calm")
	w.change(workload.NodeChange{Verb: workload.Up, Nodes: w.nodes})
	w.setClock(0)
	// Past the longest failover, the due time of each schedule that follows it, and its commit.
	if err := cmp.Or(w.pass(15*time.Minute), w.cluster.Settle(), w.checkCronGoesOn()); err != nil {
		return err
	}
	for j := range w.cluster.View().Jobs() {
		if j.Kind == job.Cron && !j.Ended {
			w.command(workload.JobCommand{Verb: workload.Kill, Job: j.Key})
		}
	}
	// Only one that was booked by a wrong clock could outlast the rest.
	for r := range w.cluster.View().ReservationsAfter("") {
		w.unbook(r.Spec.Name)
	}
	if err := w.rest(); err != nil {
		return err
	}
	for again := true; again; {
		again = false
		for j := range w.cluster.View().Jobs() {
			if j.Kind != job.Service && j.PlacedTasks() > 0 {
				w.command(workload.JobCommand{Verb: workload.Kill, Job: j.Key})
				again = true
			}
		}
		if err := w.pass(2 * time.Minute); err != nil {
			return err
		}
	}
	return w.rest()
}

// rest waits for an hour in which no task changes, and checks the cluster then.
func (w *world) rest() error {
	const quiet, mostHours = time.Hour, 200
	for hours, changes := 0, -1; changes != len(w.story); hours++ {
		if hours == mostHours {
			return errors.New("at rest: tasks keep changing, so evictions or restarts have not stopped")
		}
		changes = len(w.story)
		for j := range w.cluster.View().Jobs() {
			switch u := j.ActiveUpdate(); {
			case u != nil && u.State == u.State.Paused():
				w.command(workload.JobCommand{Verb: workload.Resume, Job: j.Key})
			case u != nil && u.State == u.State.AwaitingPulse():
				w.command(workload.JobCommand{Verb: workload.Abort, Job: j.Key})
			}
		}
		w.meddle()
		if err := cmp.Or(w.pass(quiet), w.cluster.Settle()); err != nil {
			return err
		}
	}
	count := takeCensus(w.cluster.View(), w.checker.truth)
	if err := cmp.Or(w.checkProcesses(count), checkJobsAtRest(count), checkGuarantees(count), w.checkWaiting(count), checkMoves(count), w.checkCover(count)); err != nil {
		return fmt.Errorf("at rest: %w", err)
	}
	return nil
}

// checkProcesses holds that what runs is what the leader believes.
func (w *world) checkProcesses(count *census) error {
	alive := map[state.TaskID]bool{}
	for _, id := range w.cluster.Running() {
		if task, _ := count.view.Task(id); task.State != job.Running {
			return fmt.Errorf("%s is %s, and its process still runs", id, task.State)
		}
		alive[id] = true
	}
	for _, task := range slices.Concat(count.placed, count.lingering) {
		if !alive[task.ID] {
			return fmt.Errorf("%s is %s and holds a node, with no process there", task.ID, task.State)
		}
		if limit := task.config.TimeLimit; limit > 0 && w.cluster.Time().Sub(task.StartedAt) > limit {
			return fmt.Errorf("%s has run past its time limit", count.name(task))
		}
	}
	for node := range count.view.Nodes() {
		if node.Mode == state.Draining && (node.DrainBy != 0 || len(count.on(node.ID)) == 0) || node.Status == state.NodeSilent || node.Mode == state.Drained && len(count.on(node.ID)) > 0 {
			return fmt.Errorf("node %s is %s and %s, with %d tasks", node.Name, node.Status, node.Mode, len(count.on(node.ID)))
		}
	}
	return nil
}

// lacksQuota reports whether an instance's next task would take its role past its
// quota. An aborted update, or a batch job that was changed as it ran, can leave it
// at a size that nothing was kept for. A like-for-like replacement has no such excuse,
// unless it is of a gang, whose members give their quota back as they succeed and may have to run again.
func lacksQuota(count *census, instance state.Instance) bool {
	last, _ := count.view.Task(instance.Task)
	if last.Config == instance.Config && last.Reason != job.ReasonUpdated && instance.Node == 0 && !count.policy(last.Job).Gang {
		return false
	}
	next := count.config(instance.Config)
	// The checker keeps no count of what volumes are charged.
	return charged(next) && (count.overQuota(next.Role, next.demand) != "" || len(next.Volumes) > 0)
}

func checkJobsAtRest(count *census) error {
	view := count.view
	// Room is kept for a task with everyNode until the batch work on its node has ended.
	if kept := those(count.kept, func(w work) bool {
		return !w.config.EveryNode || !slices.ContainsFunc(count.on(w.Node), func(other work) bool { return !count.isService(other) })
	}); len(kept) > 0 {
		return fmt.Errorf("%s is still kept", count.name(kept[0]))
	}
	for j := range view.Jobs() {
		if u := j.ActiveUpdate(); u != nil && !count.mayUpdateWait(j) {
			return fmt.Errorf("the update of %s is still %s: %s", j.Key, u.State, u.Message)
		}
		if !j.Ended && j.Kind != job.Service && j.OpenInstances() == 0 {
			return fmt.Errorf("%s has nothing left to run, and has not ended", j.Key)
		}
		for number, instance := range view.Instances(j.ID, 0) {
			task, active := view.ActiveTask(state.KeyOf(j.ID, number))
			if _, two := view.OutgoingTask(instance); two && isRunning(task) {
				return fmt.Errorf("instance %d of %s still has its outgoing task", number, j.Key)
			}
			wanted := instance.Open() && !j.Ended && (active || !lacksQuota(count, instance))
			if active != wanted || task.State == job.Throttled && !count.mayBeThrottled(j, task) {
				return fmt.Errorf("instance %d of %s is %+v, and its task is %s", number, j.Key, instance, task.State)
			}
		}
	}
	return nil
}
