package faultsim

import (
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// overstate makes the scheduler believe that nodes have more of a resource.
func overstate(name string) bug {
	return bug{node: func(node *workload.Node) {
		node.Resources = node.Resources.Add(resource.Resources{{Name: name, Scalar: 4 * one}})
	}}
}

func tasksIn(e *engine.Engine, s job.State) (tasks []state.Task) {
	for task := range e.State().Tasks(0) {
		if task.State == s {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// stop moves running tasks as a controller would. The state may refuse, as it may the real ones.
func stop(e *engine.Engine, tasks []state.Task, to job.State, reason job.Reason) {
	for _, task := range tasks {
		_ = e.Do(state.Move{Transitions: []state.Transition{{Task: task.ID, To: to, Reason: reason}}})
	}
}

// placeBlindly puts waiting tasks wherever the state lets it.
func placeBlindly(gangs bool) bug {
	return bug{meddle: func(_ *world, e *engine.Engine) {
		for _, task := range tasksIn(e, job.Pending) {
			for _, node := range slices.Collect(e.State().Nodes()) {
				if e.State().Job(task.Job).Policy.Gang == gangs {
					_ = e.Do(state.Place{Placements: []state.Placement{{Task: task.ID, Node: node.ID, Epoch: node.Epoch}}})
				}
			}
		}
	}}
}

// evictBlindly evicts for a waiting task the running ones that match.
func evictBlindly(match func(victim, evictor *state.Config) bool) bug {
	return bug{meddle: func(_ *world, e *engine.Engine) {
		view := e.State()
		for _, evictor := range tasksIn(e, job.Pending) {
			for _, victim := range tasksIn(e, job.Running) {
				if victim.Job != evictor.Job && match(view.Config(victim.Config), view.Config(evictor.Config)) {
					message := evictedFor + view.Job(evictor.Job).Key.String() + ": it is in the way"
					_ = e.Do(state.Move{Transitions: []state.Transition{{Task: victim.ID, To: job.Preempting, Reason: job.ReasonPreempted, Message: message}}})
					return
				}
			}
		}
	}}
}

var plantedBugs = []struct {
	name string
	bug  bug
	// found is what the check that finds it says.
	found string
}{
	{"a node is overfilled", overstate(resource.CPUs), "has too few cpus"},
	{"a GPU that is not there is given out", overstate(resource.GPUs), "has too few gpus"},
	{"constraints are ignored", placeBlindly(false), "constraint:"},
	{"a gang starts in part", placeBlindly(true), "gang:"},
	{"a queue's ledger leaks", bug{meddle: func(_ *world, e *engine.Engine) {
		if used := e.State().QueueAccount("root", "").Used; len(used) > 0 {
			used[resource.CPUsAt]++
		}
	}}, "recount:"},
	{"the leader changes its state without logging it", bug{meddle: func(w *world, e *engine.Engine) {
		w.checker.copyEvery = 1
		for j := range e.State().Jobs() {
			j.Message = "not in the log"
		}
	}}, "follower:"},
	{"quota is lowered below use", bug{meddle: func(_ *world, e *engine.Engine) {
		if e.State().JobCount() > 10 {
			_ = e.Do(state.SetQuota{Role: roles[0], Quota: resource.Limits{resource.CPUs: 1}})
		}
	}}, "quota:"},
	{"a restart ignores availability", bug{meddle: func(_ *world, e *engine.Engine) {
		stop(e, tasksIn(e, job.Running), job.Restarting, job.ReasonRestarted)
	}}, "availability:"},
	{"a lease is not waited out", bug{meddle: func(w *world, e *engine.Engine) {
		for _, task := range tasksIn(e, job.Running) {
			if e.State().Config(task.Config).AtMostOnce {
				w.change(workload.NodeChange{Verb: workload.Down, Nodes: []string{e.State().NodeName(task.Node)}})
				stop(e, []state.Task{task}, job.Lost, job.ReasonNodeLost)
			}
		}
	}}, "at-most-once"},
	{"evictions never stop", bug{meddle: func(w *world, e *engine.Engine) {
		if running := tasksIn(e, job.Running); w.calm && len(running) > 0 {
			stop(e, running[:1], job.Preempting, job.ReasonRevoked)
		}
	}}, "evictions or restarts have not stopped"},
	{"work evicts its equals", evictBlindly(func(victim, evictor *state.Config) bool { return victim.Queue == evictor.Queue }), "does not outrank"},
	{"a queue inside its guarantee is evicted", evictBlindly(func(victim, evictor *state.Config) bool { return victim.Queue != evictor.Queue }), "borrows nothing"},
	{"the scheduler overlooks room", bug{node: func(node *workload.Node) {
		node.Resources = node.Resources.Sub(resource.Resources{{Name: resource.CPUs, Scalar: one}})
	}}, "though it fits"},
	{"guarantees are not taken back", bug{options: func(o *engine.Options) { o.Sched.NoPreemption = true }}, "inside the guarantee"},
}

func TestPlantedBugsAreFound(t *testing.T) {
	t.Parallel()
	for _, planted := range plantedBugs {
		t.Run(planted.name, func(t *testing.T) {
			t.Parallel()
			const mostSeeds = 60
			var others []error
			for seed := range uint64(mostSeeds) {
				w := quickWorld(seed+1, planted.bug)
				w.actions = 40
				err := w.run()
				if err != nil && strings.Contains(err.Error(), planted.found) {
					t.Logf("seed %d: %v", seed+1, err)
					return
				}
				if err != nil {
					others = append(others, err)
				}
			}
			t.Errorf("%d seeds did not find it; they gave %v", mostSeeds, others)
		})
	}
}
