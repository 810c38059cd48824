package faultsim

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// plantedBugs has a break for each rule. None needs a switch in the leader: either the
// checker knows a truth that the leader is not told, or a meddler adds to its decisions.
var plantedBugs = []struct {
	name string
	mix  mix
	bug  bug
	// found is what the check that finds it says.
	found string
}{
	// Nodes.
	{"a node is overfilled", competing, hardwareIs(resource.CPUs, -one), "has too few cpus"},
	{"a GPU that is not there is given out", everything, hardwareIs(resource.GPUs, -one), "has too few gpus"},
	{"a task gets too few devices", serving, configIs(func(c *job.Config) {
		c.Resources = c.Resources.Add(resource.Quantities{resource.GPUs: one})
	}), "device:"},
	{"a port is not given out", serving, configIs(func(c *job.Config) { c.Ports = []string{"a"} }), "port:"},
	{"constraints are ignored", serving, constrainedBy(job.Constraint{Attribute: "rack", NotIn: racks[:1]}), "may not run on"},
	{"a limit constraint is ignored", serving, constrainedBy(job.Constraint{Attribute: "node", Limit: 1}), "at its limit for the node"},
	{"a gang starts in part", queueing, policyIs(func(p *job.Policy) { p.Gang = true }), "gang:"},
	{"kept room is given away", competing, meddling(takeKeptRoom), "allocation:"},
	{"an instance loses its room in a restart", corrected(queueing, func(m *mix) { m.kinds, m.largest = []job.Kind{job.Service, job.Batch}, one }), meddling(forgetRoom(true)), "room:"},

	// Bindings.
	{"a fixed port is given to two", binding, configIs(func(c *job.Config) { c.FixedPorts = []job.FixedPort{{Name: "p", Number: 81}} }), "port:"},
	{"volumes overfill a disk", binding, hardwareIs(resource.Disk, -5*gib), "too little disk"},
	{"a task starts on a volume that another has", binding, meddling(loseVolumeUsers), "both run on"},
	{"a node goes without its instance", binding, meddling(func(w *world, _ *engine.Engine) {
		if w.calm {
			w.checker.truth.config = func(c *job.Config) { c.EveryNode = true }
			clear(w.checker.truth.configs)
		}
	}), "every node:"},

	// Reservations and racks.
	{"a gang is spread over racks", booking, configIs(func(c *job.Config) {
		if len(c.Topology.Require) > 0 {
			c.Topology.Require = []string{"node"}
		}
	}), "topology:"},
	{"booked room is not cleared", booking, bug{truth: truth{booking: func(b *state.Booking) { b.Instances *= 2 }}}, "is in the room of"},
	{"a task takes more than is booked", booking, bug{truth: truth{booking: func(b *state.Booking) { b.Instances = 0 }}}, "it takes more"},
	{"a task is evicted early for a reservation", booking, configIs(func(c *job.Config) { c.KillGrace = 0 }), "is evicted"},

	// Limits and holds.
	{"a maximum is ignored", competing, shareIs(func(s *share) { s.most /= 2 }), "past the maximum"},
	{"a role's limit is ignored", competing, bug{truth: truth{role: func(r *state.Role) { r.Limit = resource.Limits{resource.CPUs: 2 * one} }}}, "past the limit of role"},
	{"a leaf that opts out of preemption borrows", serving, leafIs(func(q *queue.Queue) { q.NoPreemption = true }), ", which root"},
	{"guarantees count what cannot be shared", serving, shareIs(func(s *share) { s.guarantee += one }), "can be shared"},
	{"userLimitFactor is ignored", competing, leafIs(func(q *queue.Queue) { q.UserLimitFactor = queue.Whole }), "past the userLimitFactor"},
	{"minUserLimitPercent is ignored", queueing, leafIs(func(q *queue.Queue) { q.MinUserLimitPercent = 25 * queue.Whole }), "past the minUserLimitPercent"},
	{"maxRunningJobs is ignored", queueing, leafIs(func(q *queue.Queue) { q.MaxRunningJobs = 1 }), "past the maxRunningJobs"},
	{"userMaxRunningJobs is ignored", serving, bug{truth: truth{userJobs: func(limit *int) { *limit = 1 }}}, "past the userMaxRunningJobs"},
	{"quota is lowered below use", serving, meddling(func(_ *world, e *engine.Engine) {
		_ = e.Do(state.SetQuota{Role: roles[0], Quota: resource.Limits{resource.CPUs: 1}})
	}), "quota:"},
	{"nothing is held", backfilling, meddling(startAllThatFit), "hold:"},

	// Evictions.
	{"work evicts its equals", queueing, configIs(func(c *job.Config) { c.Tier, c.Priority = job.Preemptible, 0 }), "does not outrank"},
	{"a queue inside its guarantee is evicted", competing, shareIs(func(s *share) { s.guarantee *= 10 }), "borrows nothing"},
	{"a queue above its guarantee evicts", competing, shareIs(func(s *share) { s.guarantee /= 10 }), "above its guarantee"},
	{"minRunTime is ignored", competing, leafIs(func(q *queue.Queue) { q.MinRunTime = time.Hour }), "shields it"},
	{"a new leader forgets who evicted", competing, meddling(forgetRoom(false)), "in vain:"},
	{"evictions never stop", serving, meddling(func(w *world, e *engine.Engine) {
		if running := tasksIn(e, job.Running); w.calm && len(running) > 0 {
			stop(e, running[:1], job.Preempting, job.ReasonRevoked)
		}
	}), "evictions or restarts have not stopped"},

	// Services and edits.
	{"availability is ignored", serving, meddling(func(_ *world, e *engine.Engine) {
		stop(e, tasksIn(e, job.Running), job.Restarting, job.ReasonRestarted)
	}), "down where"},
	{"a drain stops what has nowhere to go", corrected(serving, func(m *mix) { m.nodes = []int{1} }), meddling(func(_ *world, e *engine.Engine) {
		if running := tasksIn(e, job.Running); len(running) > 0 && e.State().Node(running[0].Node).Mode == state.Draining {
			stop(e, running[:1], job.Draining, job.ReasonDrained)
		}
	}), "replacement:"},
	{"the old task stops first", serving, policyIs(func(p *job.Policy) { p.Availability.Surge = 2 }), "leaves a gap"},
	{"surge is ignored", serving, policyIs(func(p *job.Policy) { p.Availability.Surge = min(p.Availability.Surge, 1) }), "surge:"},
	{"an edit restarts what could stay", serving, configIs(func(c *job.Config) { c.Env = nil }), "though it could stay"},
	{"a task takes a new template in place", serving, configIs(func(c *job.Config) { c.Env = c.Annotations }), "stays, though its template"},
	{"an edit does not reach a task", queueing, meddling(undoEdits), "has not taken"},
	{"a time limit is not enforced", serving, configIs(func(c *job.Config) { c.TimeLimit = time.Hour }), "past its time limit"},
	{"a lease is not waited out", serving, meddling(func(w *world, e *engine.Engine) {
		for _, task := range tasksIn(e, job.Running) {
			if e.State().Config(task.Config).AtMostOnce {
				w.change(workload.NodeChange{Verb: workload.Down, Nodes: []string{e.State().NodeName(task.Node)}})
				stop(e, []state.Task{task}, job.Lost, job.ReasonNodeLost)
			}
		}
	}), "at-most-once"},
	{"all unhealthy tasks are killed", serving, meddling(func(_ *world, e *engine.Engine) {
		stop(e, slices.DeleteFunc(tasksIn(e, job.Starting), func(task state.Task) bool { return !task.Unhealthy() }), job.Restarting, job.ReasonUnhealthy)
	}), "health:"},
	{"scaling down takes those that serve", serving, meddling(func(_ *world, e *engine.Engine) { stop(e, tasksIn(e, job.Running), job.Killing, job.ReasonScaledDown) }), "scale:"},

	// Batch work and cron.
	{"a drain evicts batch work", queueing, meddling(func(_ *world, e *engine.Engine) { stop(e, tasksIn(e, job.Running), job.Draining, job.ReasonDrained) }), "drain:"},
	{"a restart repeats what succeeded", queueing, meddling(func(w *world, _ *engine.Engine) {
		key := pick(w.dice, w.jobs...)
		w.request("restart", nil, func(e *engine.Engine) error { return e.RestartAll(sim.Caller(key.Role), key) })
	}), "rerun:"},
	{"a job does not wait for another", queueing, meddling(func(_ *world, e *engine.Engine) { stop(e, tasksIn(e, job.Throttled), job.Pending, job.NoReason) }), "after:"},
	{"a held task starts", sweeping, meddling(func(_ *world, e *engine.Engine) {
		stop(e, slices.DeleteFunc(tasksIn(e, job.Throttled), func(task state.Task) bool { return task.Reason != job.ReasonHeld }), job.Pending, job.NoReason)
	}), "held:"},
	{"a cap is ignored", queueing, policyIs(func(p *job.Policy) { p.MaxRunning = 1 }), "cap:"},
	{"a cap is never refilled", sweeping, policyIs(func(p *job.Policy) { p.MaxRunning *= 2 }), "its task is THROTTLED"},
	{"rerun: false is ignored", competing, policyIs(func(p *job.Policy) { p.NoRerun = true }), "rerun is false:"},
	{"a condition is mistaken", sweeping, policyIs(func(p *job.Policy) {
		if len(p.After) > 0 {
			p.After = []job.Dependency{{Key: p.After[0].Key}}
		}
	}), "is released, though"},
	{"cron goes by a wrong clock", ticking, meddling(func(_ *world, e *engine.Engine) {
		for j := range e.State().Freeze().Jobs() {
			_ = e.Do(state.Fire{Job: j.ID, Due: e.State().Wall(e.Now()).Add(time.Hour), Skip: true})
		}
	}), "before it is due"},
	{"cron stands still", ticking, policyIs(func(p *job.Policy) { p.Cron.Schedule = "*/3 * * * *" }), "has not fired"},
	{"a run that only waits is killed", ticking, meddling(func(_ *world, e *engine.Engine) { stop(e, tasksIn(e, job.Pending), job.Killed, job.ReasonOverlap) }), "has only waited"},

	// Needless waits.
	{"a misplaced task stays", serving, meddling(func(w *world, _ *engine.Engine) {
		if w.calm {
			w.checker.truth.config = constrainedBy(job.Constraint{Attribute: "node", NotIn: []string{"n1"}}).truth.config
			clear(w.checker.truth.configs)
		}
	}), "is not replaced"},
	{"the scheduler overlooks room", competing, hardwareIs(resource.CPUs, 4*one), "though it fits"},
	{"a user is held back below the limit", serving, overLimited(queue.Spec{UserLimitFactor: new(queue.Whole / 50)}), "though it fits"},
	{"a job is held back below the limit", serving, overLimited(queue.Spec{MaxRunningJobs: new(int32(1))}), "though it fits"},
	{"nothing is evicted", competing, bug{options: func(o *engine.Options) { o.Sched.NoPreemption = true }}, "though it may evict"},

	// The log.
	{"a queue's ledger leaks", serving, meddling(func(_ *world, e *engine.Engine) {
		if used := e.State().QueueAccount("root", "").Used; len(used) > 0 {
			used[resource.CPUsAt]++
		}
	}), "recount:"},
	{"the leader changes its state without logging it", serving, meddling(func(w *world, e *engine.Engine) {
		w.checker.copyEvery = 1
		for j := range e.State().Jobs() {
			j.Message = "not in the log"
		}
	}), "follower:"},
	{"a refused request has an effect", serving, meddling(func(w *world, _ *engine.Engine) {
		w.request("half a request", nil, func(e *engine.Engine) error {
			return errors.Join(e.Do(state.SetRole{Name: roles[0]}), refusal.New(refusal.Invalid, "no"))
		})
	}), "still changed the state"},
}

// ticking has only cron jobs.
var ticking = corrected(queueing, func(m *mix) { m.kinds, m.odds.setClock = []job.Kind{job.Cron}, 5 })

func TestPlantedBugsAreFound(t *testing.T) {
	t.Parallel()
	for _, planted := range plantedBugs {
		t.Run(planted.name, func(t *testing.T) {
			t.Parallel()
			const mostSeeds = 100
			var others []error
			for seed := range uint64(mostSeeds) {
				err := quickWorld(seed+1, corrected(planted.mix, func(m *mix) { m.length = 30 }), planted.bug).run()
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

func configIs(correct func(*job.Config)) bug { return bug{truth: truth{config: correct}} }
func policyIs(correct func(*job.Policy)) bug { return bug{truth: truth{policy: correct}} }
func leafIs(correct func(*queue.Queue)) bug  { return bug{truth: truth{queue: correct}} }
func shareIs(correct func(*share)) bug       { return bug{truth: truth{share: correct}} }

func meddling(meddle func(*world, *engine.Engine)) bug { return bug{meddle: meddle} }

func constrainedBy(constraint job.Constraint) bug {
	return configIs(func(c *job.Config) { c.Constraints = append(slices.Clone(c.Constraints), constraint) })
}

// overLimited gives every leaf a limit, which the leader takes for a hundredth of what it is.
func overLimited(leaf queue.Spec) bug {
	planted := leafIs(func(q *queue.Queue) {
		q.UserLimitFactor, q.MaxRunningJobs = 100*q.UserLimitFactor, 100*q.MaxRunningJobs
	})
	named := func(name string) queue.Spec { return corrected(leaf, func(q *queue.Spec) { q.Name = name }) }
	root := queue.Spec{Queues: []queue.Spec{{Name: "team", Queues: []queue.Spec{named("a"), named("b")}}, named("c"), named("d")}}
	planted.meddle = func(w *world, e *engine.Engine) {
		if !w.calm {
			_ = e.Do(state.SetQueues{Config: queue.Config{Root: root}})
		}
	}
	return planted
}

// hardwareIs gives nodes more of a resource than their agents say, or less.
func hardwareIs(name string, more resource.Amount) bug {
	return bug{truth: truth{hardware: func(has *resource.Resources) {
		*has = slices.Clone(*has)
		if at := slices.IndexFunc(*has, func(r resource.Resource) bool { return r.Name == name }); at >= 0 {
			(*has)[at].Scalar += more
		}
	}}}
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

// leadersCensus counts what the leader has decided, whose configurations may never commit.
func leadersCensus(e *engine.Engine) *census {
	return takeCensus(e.State().Freeze(), &truth{configs: map[state.ConfigID]*config{}})
}

// nodeFor returns a node where a task may start by all rules but those of the line.
func nodeFor(count *census, w work) *state.Node {
	for node := range count.view.Nodes() {
		if !count.policy(w.Job).Gang && count.fits(node, w) && count.limited(w) == "" {
			return node
		}
	}
	return nil
}

func start(e *engine.Engine, w work, node *state.Node) {
	_ = e.Do(state.Place{Placements: []state.Placement{{Task: w.ID, Node: node.ID, Epoch: node.Epoch}}})
}

// startAllThatFit is a scheduler without holds. It keeps to the order of arrival.
func startAllThatFit(_ *world, e *engine.Engine) {
	for _, w := range leadersCensus(e).pending {
		if node := nodeFor(leadersCensus(e), w); node != nil {
			start(e, w, node)
		}
	}
}

// takeKeptRoom keeps room for one waiting task, and starts another in it.
func takeKeptRoom(_ *world, e *engine.Engine) {
	count := leadersCensus(e)
	for i := 1; i < len(count.pending); i++ {
		owner, other := count.pending[0], count.pending[i]
		if node := nodeFor(count, other); node != nil {
			_ = e.Do(state.Allocate{Allocations: []state.Allocation{{Instance: owner.Key(), Node: node.ID, Config: owner.Config}}})
			start(e, other, node)
			_ = e.Do(state.Tick{Now: e.Now()}, state.Deallocate{Instances: []state.InstanceKey{owner.Key()}})
			return
		}
	}
}

// forgetRoom gives up the room that instances kept, or else that which they evicted for.
func forgetRoom(kept bool) func(*world, *engine.Engine) {
	return func(_ *world, e *engine.Engine) {
		for _, a := range slices.Collect(e.State().Allocations()) {
			if a.Kept == kept {
				_ = e.Do(state.Deallocate{Instances: []state.InstanceKey{a.Instance}})
			}
		}
	}
}

// undoEdits gives tasks their job's first configuration again.
func undoEdits(_ *world, e *engine.Engine) {
	for _, task := range tasksIn(e, job.Pending) {
		_ = e.Do(state.Reconfigure{Job: task.Job, Instances: job.OneInstance(task.Instance), Config: e.State().Job(task.Job).Versions[0].Config()})
	}
}
