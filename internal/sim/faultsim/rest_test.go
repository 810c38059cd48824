package faultsim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/job"
	"github.com/stint-scheduler/stint/internal/queue"
	"github.com/stint-scheduler/stint/internal/sim/workload"
	"github.com/stint-scheduler/stint/internal/state"
)

// comeToRest ends the faults and all that would go on for ever, and checks the
// cluster twice: as it stands, and with only services left running. A hold never
// waits on a service, so by then no hold excuses anything.
func (w *world) comeToRest() error {
	w.calm = true
	w.notef("calm")
	w.change(workload.NodeChange{Verb: workload.Up, Nodes: w.nodes})
	if err := w.pass(2 * time.Minute); err != nil {
		return err
	}
	for j := range w.cluster.View().Jobs() {
		if j.Kind == job.Cron && !j.Ended {
			w.command(workload.JobCommand{Verb: workload.Kill, Job: j.Key})
		}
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
	count := takeCensus(w.cluster.View(), w.checker.hardware)
	if err := cmp.Or(w.checkProcesses(count), checkJobsAtRest(count.view), w.checkWaiting(count)); err != nil {
		return fmt.Errorf("at rest: %w", err)
	}
	return nil
}

// checkProcesses holds that what runs is what the leader believes.
func (w *world) checkProcesses(count *census) error {
	alive := map[state.TaskID]bool{}
	for task := range w.cluster.Processes() {
		if now, _ := count.view.Task(task.ID); now.State != job.Running {
			return fmt.Errorf("%s is %s, and its process still runs", task.ID, now.State)
		}
		alive[task.ID] = true
	}
	for task := range count.view.Tasks(0) {
		if task.HoldsNode() && !alive[task.ID] {
			return fmt.Errorf("%s is %s and holds a node, with no process there", task.ID, task.State)
		}
	}
	for node := range count.view.Nodes() {
		if node.Mode == state.Draining || node.Status == state.NodeSilent || node.Mode == state.Drained && len(count.onNode[node.ID]) > 0 {
			return fmt.Errorf("node %s is %s and %s, with %d tasks", node.Name, node.Status, node.Mode, len(count.onNode[node.ID]))
		}
	}
	return nil
}

func checkJobsAtRest(view *state.State) error {
	for j := range view.Jobs() {
		if u := j.ActiveUpdate(); u != nil {
			return fmt.Errorf("the update of %s is still %s: %s", j.Key, u.State, u.Message)
		}
		if !j.Ended && j.Kind != job.Service && j.ActiveTasks() == 0 {
			return fmt.Errorf("%s has no task, and has not ended", j.Key)
		}
		for number, instance := range view.Instances(j.ID, 0) {
			task, active := view.ActiveTask(state.KeyOf(j.ID, number))
			if wanted := instance.Open() && !j.Ended; active != wanted || task.State == job.Throttled && !j.AwaitsJobs {
				return fmt.Errorf("instance %d of %s is %+v, and its task is %s", number, j.Key, instance, task.State)
			}
		}
	}
	return nil
}

// checkWaiting holds that each waiting task has a reason to. It judges single
// tasks, and leaves out those that a limit on users or jobs may be holding back.
func (w *world) checkWaiting(count *census) error {
	view := count.view
	for _, task := range count.active {
		j, config := view.Job(task.Job), view.Config(task.Config)
		if task.State != job.Pending || j.Policy.Gang || count.ceiling(config, 1) != "" || mayBeLimited(count, j, config) {
			continue
		}
		w.seen["judged at rest"]++
		for node := range view.Nodes() {
			if count.fits(node, task, count.onNode[node.ID]) && !mayBeHeld(count, task, node) {
				return fmt.Errorf("%s of %s waits, though it fits on %s", task.ID, j.Key, node.Name)
			}
			if victims := reclaimable(count, task, node); len(victims) > 0 && !mayBeHeld(count, task, node) {
				return fmt.Errorf("%s of %s waits inside the guarantee of %s, though evicting %v from %s would start it", task.ID, j.Key, config.Queue, victims, node.Name)
			}
		}
	}
	return nil
}

func mayBeLimited(count *census, j *state.Job, config *state.Config) bool {
	tree := count.view.Queues()
	leaf := tree.Get(config.Queue)
	if leaf.HasUserLimit() || leaf.NoPreemption && !inside(count, leaf, config) {
		return true
	}
	runningJobs := func(match func(*state.Config) bool) int {
		jobs := map[state.JobID]bool{}
		for _, task := range count.placed {
			if task.Job != j.ID && match(count.view.Config(count.view.Job(task.Job).Config)) {
				jobs[task.Job] = true
			}
		}
		return len(jobs)
	}
	return runningJobs(func(other *state.Config) bool { return under(leaf, other) }) >= leaf.MaxRunningJobs ||
		runningJobs(func(other *state.Config) bool { return other.User == config.User }) >= tree.UserMaxRunningJobs(config.User)
}

// mayBeHeld reports whether a hold could be keeping a task off a node. That takes
// other waiting work, and a task that can end for it to wait on: on this node, on
// any for a gang, or under a maximum or limit that the other work is up against.
func mayBeHeld(count *census, task state.Task, node *state.Node) bool {
	view := count.view
	canEnd := func(t state.Task) bool { return view.Job(t.Job).Kind != job.Service }
	return slices.ContainsFunc(count.active, func(other state.Task) bool {
		if other.State != job.Pending || other.Config == task.Config && other.Job == task.Job {
			return false
		}
		config := view.Config(other.Config)
		if view.Job(other.Job).Policy.Gang || count.ceiling(config, 2) != "" || mayBeLimited(count, view.Job(other.Job), config) {
			return slices.ContainsFunc(count.placed, canEnd)
		}
		// Its headroom is kept too while it waits for a node.
		return slices.ContainsFunc(count.onNode[node.ID], canEnd) || sharesCeiling(count, task, other) && slices.ContainsFunc(count.placed, canEnd)
	})
}

// sharesCeiling reports whether a maximum or limit has no room for both tasks.
func sharesCeiling(count *census, task, other state.Task) bool {
	both := *count
	both.placed = append(slices.Clone(count.placed), other)
	return both.ceiling(count.view.Config(task.Config), 1) != ""
}

// inside reports whether a queue has room in its guarantee for all that a task asks.
func inside(count *census, q *queue.Queue, config *state.Config) bool {
	for name, amount := range count.demand(config) {
		if guarantee, _ := count.share(q, config.Pool, name); count.queueUse(q, config.Pool, name)+amount > guarantee {
			return false
		}
	}
	return true
}

// reclaimable returns victims that the rules plainly allow and that would let a
// task start on a node: it is inside its guarantee at every level, and their
// queues stay at or above theirs in each resource that it is short of.
func reclaimable(count *census, task state.Task, node *state.Node) (victims []state.TaskID) {
	view := count.view
	config := view.Config(task.Config)
	for q := view.Queues().Get(config.Queue); q.Parent != nil; q = q.Parent {
		if !inside(count, q, config) || config.Tier == job.Revocable {
			return nil
		}
	}
	var short []string
	for name, amount := range count.demand(config) {
		if amount > node.Available(config, view.Names().Index(name)) {
			short = append(short, name)
		}
	}
	after, remaining := *count, slices.Clone(count.onNode[node.ID])
	for _, victim := range count.onNode[node.ID] {
		isVictim := func(t state.Task) bool { return t.ID == victim.ID }
		trial := after
		trial.placed = slices.DeleteFunc(slices.Clone(after.placed), isVictim)
		if len(short) == 0 || view.Job(victim.Job).Policy.Gang || !staysAbove(&trial, view.Config(victim.Config), config, short) {
			continue
		}
		after, remaining, victims = trial, slices.DeleteFunc(remaining, isVictim), append(victims, victim.ID)
		if after.fits(node, task, remaining) {
			return victims
		}
	}
	return nil
}

func staysAbove(without *census, victim, claimant *state.Config, short []string) bool {
	leaf := without.view.Queues().Get(victim.Queue)
	if leaf.NoPreemption || under(leaf, claimant) {
		return false
	}
	for q := leaf; !under(q, claimant); q = q.Parent {
		for _, name := range short {
			if guarantee, _ := without.share(q, claimant.Pool, name); without.queueUse(q, claimant.Pool, name) < guarantee || without.demand(victim)[name] == 0 {
				return false
			}
		}
	}
	return true
}
