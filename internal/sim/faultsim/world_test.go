package faultsim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim"
	"github.com/stint-scheduler/stint/internal/sim/virtual"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// world is one run: a cluster, those who use and break it, and its checks.
type world struct {
	dice
	seed    uint64
	cluster *virtual.Cluster
	checker *checker
	nodes   []string
	jobs    []job.Key
	// specs holds the version of each job that was last applied.
	specs []*job.Spec
	// trouble is how often messages and commits fail, in percent; calm ends all faults.
	trouble int
	calm    bool
	// story is what happened, for whoever reads a failure.
	story []string
	bug   bug
	// end follows the last action.
	end func() error
}

// bug is a defect that a test plants, to show that the checks find it.
type bug struct {
	options func(*engine.Options)
	truth   truth
	// meddle acts as a faulty part of the leader would, after each request and now and then at rest.
	meddle func(*world, *engine.Engine)
}

func newWorld(seed uint64, m mix, planted bug) *world {
	w := &world{dice: dice{rand.New(rand.NewPCG(seed, 0)), m}, seed: seed, checker: newChecker(planted.truth), bug: planted}
	w.trouble, w.end = pick(w.dice, m.trouble...), w.comeToRest
	options := engine.DefaultOptions()
	if options.AssumeSecrets = true; w.chance(20) {
		options.Control.EndedJobs = 2
	}
	if planted.options != nil {
		planted.options(&options)
	}
	w.cluster = virtual.New(virtual.Config{
		Start: workload.DefaultStart, Options: options, Durable: true, Faults: w, Conduct: w.conduct,
		Observe: func(batch engine.Batch) error {
			w.tell(batch)
			return cmp.Or(w.checker.check(batch), w.cluster.CheckAtMostOnce(), w.checkVolumeUsers())
		},
	})
	return w
}

func (w *world) run() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	for range pick(w.dice, w.mix.nodes...) {
		w.addNode()
	}
	w.apply(w.tree(), w.quota(roles[0]), w.quota(roles[1]), w.quota(roles[2]))
	for range w.mix.length {
		if err := w.pass(pick(w.dice, 0, w.between(0, 2*time.Second), w.between(0, time.Minute), w.between(0, time.Minute))); err != nil {
			return err
		}
		w.act()
		w.meddle()
	}
	return w.end()
}

func (w *world) pass(d time.Duration) error { return w.cluster.Advance(w.cluster.Now() + d) }

func (w *world) meddle() {
	if leader := w.cluster.Leader(); leader != nil && w.bug.meddle != nil {
		w.bug.meddle(w, leader)
	}
}

func (w *world) notef(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf("%10.3f  ", w.cluster.Now().Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) tell(batch engine.Batch) {
	for _, change := range batch.Changes {
		task, j := change.Task, batch.View.Job(change.Job)
		switch {
		case j == nil:
		case change.Kind == state.TaskChanged:
			w.checker.seen[task.State.String()]++
			w.checker.seen[task.Reason.String()]++
			w.notef("  %s %s/%d %s %s %s %s", task.ID, j.Key, task.Instance, task.State, batch.View.NodeName(task.Node), task.Reason, batch.View.Detail(task.ID).Message)
		case change.Kind == state.TaskReconfigured:
			w.notef("  %s %s/%d takes the edit", task.ID, j.Key, task.Instance)
		case change.Kind == state.AllocationChanged && w.calm && batch.View.OnEveryNode(j): // it is kept anew for as long as it is needed
		case change.Kind == state.AllocationChanged:
			_, kept := batch.View.Allocation(change.Instance)
			w.notef("  room for %s/%d on %s: kept=%t", j.Key, change.Instance.Number(), batch.View.NodeName(change.Node), kept)
		case change.Kind == state.JobChanged && j.LastUpdate() != nil:
			w.checker.seen[j.LastUpdate().State.String()]++
		}
	}
}

// conduct depends only on the task, so that it is the same whenever its agent hears of it.
func (w *world) conduct(view *state.State, task state.Task) workload.Conduct {
	d := dice{Rand: rand.New(rand.NewPCG(w.seed, uint64(task.ID)))}
	conduct := workload.Conduct{StartsIn: pick(d, 0, 0, 3*time.Second), RunsFor: workload.Never, StopsIn: pick(d, 0, 0, 2*time.Second, 25*time.Second)}
	if w.calm {
		return conduct
	}
	if d.chance(2) {
		conduct.StopsIn = 9 * time.Minute
	}
	switch view.Config(task.Config).Command.Shell {
	case ends:
		conduct.RunsFor = d.between(0, 5*time.Minute)
	case flaky:
		conduct.RunsFor, conduct.Exits = d.between(0, 5*time.Minute), d.IntN(2)
	case crashes:
		conduct.RunsFor, conduct.Exits = time.Second, 1
	case hangs:
		conduct.StartsIn = workload.Never
	}
	return conduct
}

func (w *world) Message() []time.Duration {
	if w.calm || !w.chance(w.trouble) {
		return []time.Duration{0}
	}
	late := w.between(0, 10*time.Second)
	kind := pick(w.dice, "lost message", "late message", "repeated message")
	w.checker.seen[kind]++
	return map[string][]time.Duration{"late message": {late}, "repeated message": {0, late, 10 * late}}[kind]
}

func (w *world) Commit() virtual.Fate {
	if w.calm || w.IntN(500) >= w.trouble {
		return virtual.Fate{}
	}
	lost := w.chance(50)
	kind := map[bool]string{true: "lost commit", false: "unheard commit"}[lost]
	w.checker.seen[kind]++
	fate := virtual.Fate{Lost: lost, Unheard: !lost, Failover: w.failover()}
	w.notef("%s, then failover %v", kind, []time.Duration{fate.Failover.Gap, fate.Failover.ReconnectOver})
	return fate
}

func (w *world) failover() workload.Failover {
	return workload.Failover{Gap: pick(w.dice, 0, time.Second, 5*time.Second, 90*time.Second), ReconnectOver: pick(w.dice, 0, 10*time.Second)}
}

func (w *world) addNode() {
	node := w.node(fmt.Sprint("n", len(w.nodes)+1))
	w.notef("node %s %v %v %s", node.Name, node.Resources, node.Attributes, node.Pool)
	w.nodes = append(w.nodes, node.Name)
	w.cluster.AddNode(node)
}

// request makes a request, which may be refused but must not fail in any other way.
// Unless reruns says that it asks for that, no success may be undone by it.
func (w *world) request(what string, reruns func(*state.State) bool, do func(*engine.Engine) error) {
	w.cluster.Request(func(e *engine.Engine) {
		// Any command lets the controllers catch up. Once they add nothing to it, what changes next is the request's doing.
		for idle := false; !idle; {
			version := e.State().Version()
			if err := e.Do(state.Tick{Now: e.Now()}); err != nil {
				panic(err)
			}
			idle = e.State().Version() == version+1
		}
		before, succeeded := e.State().Version(), successes(e.State())
		if reruns != nil && reruns(e.State()) {
			succeeded = nil
		}
		err := do(e)
		if err == nil {
			w.notef("%s", what)
			w.checker.checkSuccesses(what, succeeded, e.State())
			return
		}
		w.notef("%s: refused: %v", what, err)
		w.checker.checkRefusal(what, err, before, e.State().Version())
	})
}

func (w *world) apply(documents ...document.Document) {
	role, what := "operator", "apply"
	var reruns func(*state.State) bool
	for _, d := range documents {
		if d.Job != nil {
			role = d.Job.Key.Role
			reruns = func(view *state.State) bool { return d.Job.IfStarted == job.Rerun || changesWork(view, d.Job) }
		}
		what += " " + describe(d)
	}
	w.request(what, reruns, func(e *engine.Engine) error {
		_, err := e.Apply(sim.Caller(role), documents)
		return err
	})
}

func (w *world) command(action workload.Action) {
	what := action.String()
	var reruns func(*state.State) bool
	switch c := action.(type) {
	case workload.JobCommand:
		what += fmt.Sprintf(" instances=%v to=%d all=%t", c.Instances, c.To, c.All)
		reruns = func(view *state.State) bool {
			j := view.JobByKey(c.Job)
			return c.Verb == workload.Restart && (c.All || len(c.Instances) > 0 || j != nil && j.Outcome == state.Succeeded)
		}
	case workload.NodeCommand:
		what += fmt.Sprintf(" %v timeout=%v", c.Nodes, c.Timeout)
	}
	w.request(what, reruns, func(e *engine.Engine) error { return sim.Command(e, action) })
}

func (w *world) setClock(ahead time.Duration) {
	w.notef("clock %v ahead", ahead)
	w.cluster.SetClock(ahead)
}

func (w *world) change(change workload.NodeChange) {
	w.notef("%v %v %v", change, change.Resources, change.Attributes)
	if err := w.cluster.Change(change); err != nil {
		panic(err)
	}
}
