package sched

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// TestIndexesAgreeWithAPlainScan changes a cluster at random. After each change
// the mirror must equal a recount of the state, and each search must give what
// looking at every node does. At rest, a pass that looks at all waiting work must find
// nothing to do.
func TestIndexesAgreeWithAPlainScan(t *testing.T) {
	for seed := range uint64(40) {
		w := newWorld(t, seed)
		for step := range 150 {
			w.at = fmt.Sprintf("seed %d, step %d", seed, step)
			w.change()
			w.s.Sync()
			w.check()
			if w.IntN(2) == 0 {
				w.rest()
				w.check()
			}
		}
	}
}

type world struct {
	*rand.Rand
	t  *testing.T
	at string
	w  *state.Writer
	s  *Scheduler
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, w: state.NewWriter(state.New(), 1000)}
	w.s = New(w.w, Options{PassSize: 1 + w.IntN(8)})
	w.setQueues()
	for range 4 {
		w.putNode()
	}
	return w
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) failf(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s: %s", w.at, fmt.Sprintf(format, args...))
}

func (w *world) do(commands ...state.Command) {
	for _, command := range commands {
		if err := w.w.Do(command); err != nil {
			w.failf("%T: %v", command, err)
		}
	}
}

func (w *world) setQueues() {
	spec := func(name string, children ...queue.Spec) queue.Spec {
		return queue.Spec{
			Name: name, Capacity: queue.Weight(queue.Whole * queue.Decimal(1+w.IntN(3))), Max: queue.Percent(queue.Whole * oneOf[queue.Decimal](w, 100, 100, 60)),
			Queues: children, Ordering: new(queue.Ordering(w.IntN(3))), MinUserLimitPercent: new(queue.Whole * oneOf[queue.Decimal](w, 0, 0, 0, 40)),
			MaxRunningJobs: oneOf(w, nil, nil, nil, nil, new(int32(3))),
		}
	}
	w.do(state.SetQueues{Config: queue.Config{Root: queue.Spec{Queues: []queue.Spec{spec("a"), spec("p", spec("b"), spec("c"))}}}})
}

func (w *world) putNode() {
	resources, _ := resource.ParseResources(fmt.Sprintf("cpus:%d;mem:%d;gpus:%d;ports:[1000-1005]%s",
		4+w.IntN(12), 8+w.IntN(24), oneOf(w, 0, 0, 2, 4), oneOf(w, "", "", "", ";cpus(ann):3")), "")
	m := state.Machine{Name: fmt.Sprint("n", w.IntN(10)), Resources: resources, Pool: oneOf(w, "", "", "", "", "", "fast")}
	m.Attributes = oneOf(w, nil, map[string]string{"rack": "a"}, map[string]string{"rack": "b"}, map[string]string{"rack": "a,c"},
		map[string]string{"rack": "c"}, map[string]string{"dedicated": "ann/db"})
	w.do(state.PutNode{Machine: m})
	w.s.SetReachable(w.w.State().NodeByName(m.Name).ID, w.IntN(8) > 0)
}

func (w *world) submit() {
	st := w.w.State()
	spec := job.NewSpec(job.Key{Role: oneOf(w, "ann", "bob"), Env: "dev", Name: fmt.Sprint("j", st.Version())}, oneOf(w, job.Batch, job.Batch, job.Batch, job.Service))
	c := &spec.Config
	c.Queue, c.Pool = oneOf(w, "root.a", "root.p.b", "root.p.c"), oneOf(w, "", "", "", "", "", "fast")
	c.Tier, c.Priority = oneOf(w, job.Preemptible, job.Preemptible, job.Preemptible, job.Production, job.Revocable), w.IntN(2)
	c.TimeLimit, c.Ports = time.Duration(w.IntN(4))*time.Minute, oneOf(w, nil, nil, nil, []string{"a", "b"})
	c.Resources, _ = resource.ParseQuantities(fmt.Sprintf("cpus:%v;mem:%d;gpus:%v", oneOf(w, 0.5, 1, 1.1, 2, 4, 7), 1+w.IntN(6), oneOf(w, 0, 0, 0, 0.3, 0.5, 1, 2)))
	c.Constraints = oneOf(w, nil, nil, nil, nil, []job.Constraint{{Attribute: "rack", In: []string{"a", "b"}}}, []job.Constraint{{Attribute: "rack", NotIn: []string{"c"}}},
		[]job.Constraint{{Attribute: "rack", Limit: 2}}, []job.Constraint{{Attribute: "host", Limit: 1}}, []job.Constraint{{Attribute: "dedicated", In: []string{"ann/db"}}})
	spec.Policy.Gang = w.IntN(5) == 0
	w.do(state.DefineConfig{Role: spec.Key.Role, User: spec.Key.Role, Config: *c})
	config, n := st.Counters().LastConfig, 1+w.IntN(5)
	w.do(state.PutJob{Key: spec.Key, JobKind: spec.Kind, Groups: state.OneGroup(config, n), Policy: spec.Policy})
	id, all := st.Counters().LastJob, job.FirstInstances(n)
	w.do(state.SetInstances{Job: id, Instances: all, Config: config}, state.Launch{Job: id, Instances: all})
}

func (w *world) change() {
	st := w.w.State()
	w.w.SetTime(w.w.Now() + state.Time(w.IntN(20_000)))
	node := 1 + state.NodeID(w.IntN(st.NodeCount()))
	switch roll := w.IntN(40); {
	case roll < 14:
		w.submit()
	case roll < 16:
		w.putNode()
	case roll < 17:
		w.setQueues()
	case roll < 18:
		w.do(state.SetQuota{Role: "bob", Limit: oneOf(w, nil, resource.Limits{"cpus": 9 * resource.One})})
	case roll < 19:
		w.do(state.SetMaintenance{Node: node, Mode: oneOf(w, state.InService, state.Scheduled, state.Draining)})
	case roll < 22:
		w.editTask()
	case roll < 24:
		w.do(state.SetRevocable{Node: node, Revocable: resource.Quantities{"cpus": resource.One * resource.Amount(1+w.IntN(5))}})
	default:
		w.endTasks()
	}
}

// editTask binds, reconfigures or restarts one task, or asks for room for its replacement.
func (w *world) editTask() {
	st := w.w.State()
	tasks := slices.DeleteFunc(slices.Collect(st.Tasks(0)), func(task state.Task) bool { return !task.State.Active() || task.State.Stopping() })
	if len(tasks) == 0 {
		return
	}
	task := oneOf(w, tasks...)
	switch old := st.Config(task.Config); w.IntN(4) {
	case 0:
		w.do(state.Bind{Instance: task.Key(), Node: state.NodeID(w.IntN(st.NodeCount() + 1))})
	case 1:
		edited := old.Config
		edited.Queue, edited.Priority, edited.TimeLimit = oneOf(w, "root.a", "root.p.b"), w.IntN(3), time.Duration(w.IntN(4))*time.Minute
		w.do(state.DefineConfig{Role: old.Role, User: old.User, Config: edited})
		w.do(state.Reconfigure{Job: task.Job, Instances: job.OneInstance(task.Instance), Config: st.Counters().LastConfig})
	case 2:
		w.s.MakeRoom(task.Key(), task.Config)
	default:
		w.do(state.MoveInstances{Job: task.Job, Instances: job.OneInstance(task.Instance), Placed: job.Restarting})
	}
}

func (w *world) endTasks() {
	for _, task := range slices.Collect(w.w.State().Tasks(0)) {
		switch {
		case task.Lingering && w.IntN(2) == 0:
			w.do(state.Release{Tasks: []state.TaskID{task.ID}})
		case task.State.Stopping() && w.IntN(2) == 0:
			w.do(state.Move{Transitions: []state.Transition{{Task: task.ID, To: job.Killed, Linger: w.IntN(10) == 0}}},
				state.Launch{Job: task.Job, Instances: job.OneInstance(task.Instance), KeepPlace: true})
		case task.State.Active() && w.IntN(15) == 0:
			w.do(state.Move{Transitions: []state.Transition{{Task: task.ID, To: job.Killed}}},
				state.CloseInstances{Job: task.Job, Instances: job.OneInstance(task.Instance), Outcome: state.Killed})
		}
	}
}

func (w *world) rest() {
	w.passes(time.Minute)
	placed := w.w.State().TaskCounts()[job.Assigned]
	w.s.cluster.WakeAll()
	if w.passes(0); w.w.State().TaskCounts()[job.Assigned] != placed {
		w.failf("the scheduler rested with work to do")
	}
}

// passes runs until none is due within a time.
func (w *world) passes(within time.Duration) {
	for range 1000 {
		at, due := w.s.NextPass()
		if !due || at > w.w.Now().Add(within) {
			return
		}
		w.w.SetTime(at)
		if err := w.s.Pass(); err != nil {
			w.failf("%v", err)
		}
	}
	w.failf("the scheduler does not rest")
}

func (w *world) check() {
	st := w.w.State()
	if err := w.s.Settle(); err != nil {
		w.failf("%v", err)
	}
	for _, p := range w.s.cluster.Pools {
		p.Reshare()
		for _, leaf := range p.Leaves {
			w.checkAccount(leaf)
			for _, b := range w.s.branch(leaf).buckets {
				w.checkSearch(b)
			}
		}
	}
	for record := range st.Nodes() {
		n, future := w.s.cluster.Node(record.ID), record.Clone()
		for task := range st.NodeTasks(record.ID) {
			if task.State.Stopping() {
				future.Give(st.Config(task.Config), task.GPUs, nil)
			}
		}
		for a := range st.Allocations() {
			if a.Node == n.ID && !w.hasTaskIn(a) {
				future.Take(st.Config(a.Config), a.GPUs, nil)
			} else if a.Node == n.ID {
				o := w.s.cluster.Allocation(a.Instance)
				future.Take(o.Config.Config, o.GPUs, nil)
			}
		}
		if !sameRoom(&n.Free, &record.Room) || !sameRoom(&n.Future, future) {
			w.failf("node %s is mirrored as %+v and %+v, and is %+v", n.Name, n.Free, n.Future, record.Room)
		}
	}
	pending := 0
	for r := range w.s.requests() {
		pending += len(r.tasks) * lists.Count(r.replaces == 0)
	}
	if pending != int(st.TaskCounts()[job.Pending]) {
		w.failf("%d tasks are in requests, and %d pending", pending, st.TaskCounts()[job.Pending])
	}
}

func (w *world) hasTaskIn(a state.Allocation) bool {
	task, _ := w.w.State().ActiveTask(a.Instance)
	return task.State == job.Assigned && task.Node == a.Node
}

func sameRoom(a, b *state.Room) bool {
	return a.Free.Equal(b.Free) && a.RevocableFree.Equal(b.RevocableFree) && slices.Equal(a.Devices, b.Devices)
}

func (w *world) checkAccount(leaf *mirror.Queue) {
	st := w.w.State()
	var future resource.Vector
	add := func(c *state.Config) {
		if c.Queue == leaf.Spec.Path && c.Pool == leaf.Pool.Name {
			future.Add(c.Vector)
		}
	}
	for task := range st.Tasks(0) {
		if task.State == job.Assigned {
			add(st.Config(task.Config))
		}
	}
	for a := range st.Allocations() {
		if w.hasTaskIn(a) {
			add(w.s.cluster.Allocation(a.Instance).Config.Config)
		} else {
			add(st.Config(a.Config))
		}
	}
	if used := st.QueueAccount(leaf.Spec.Path, leaf.Pool.Name).Used; !leaf.Used.Equal(used) || !leaf.Future.Equal(future) {
		w.failf("%s is mirrored as using %v, then %v; it uses %v, then %v", leaf.Spec.Path, leaf.Used, leaf.Future, used, future)
	}
	for _, class := range leaf.Classes {
		for o := class.Youngest; o != nil && o.Older != nil; o = o.Older {
			if o.Older.Placed > o.Placed {
				w.failf("the victims of %s are out of their order of age", leaf.Spec.Path)
			}
		}
	}
}

func (w *world) checkSearch(b *bucket) {
	st, r := w.w.State(), b.first()
	c, a := r.config.Config, w.s.attempt(r, false)
	bound := st.Instance(state.KeyOf(r.job.ID, r.group().Tasks[0].Instance)).Node
	var best *mirror.Node
	var bestRank []float64
	hasRoom := false
	for _, n := range b.shape.Pool.Nodes {
		record := st.Node(n.ID)
		suits := record.Open() && w.s.reachable[n.ID] && meets(record, c) && (bound == 0 || bound == n.ID)
		hasRoom = hasRoom || suits && n.Free.Short(c) < 0 && n.Future.Short(c) < 0 && sharesDevices(n, c)
		if fits := fit.Suits(&a.task, &n.Node).Fits(); fits != (suits && n.Whole.Short(c) < 0 && w.belowLimits(record, r)) {
			w.failf("the fit test says %t of node %s for %+v", fits, n.Name, c)
		}
		if !a.admits(n) {
			continue
		}
		// Among nodes that are disliked alike, any will do.
		if rank := plainRank(&a, n, record); best == nil || slices.Compare(rank, bestRank) < 0 {
			best, bestRank = n, rank
		}
	}
	if got := b.shape.HasRoom(); got != hasRoom {
		w.failf("HasRoom is %t for %+v", got, c)
	}
	if got := a.bestNode(); got != best && (got == nil || best == nil || a.dislike(best) == 0 || a.dislike(got) != a.dislike(best)) {
		w.failf("the index finds %+v, and a scan %+v, for %+v", got, best, c)
	}
}

func sharesDevices(n *mirror.Node, c *state.Config) bool {
	wanted, _ := c.Devices()
	return bits.OnesCount64(n.Free.DevicesFor(c)&n.Future.DevicesFor(c)) >= wanted
}

// plainRank spells out the order in which nodes are preferred.
func plainRank(a *attempt, n *mirror.Node, record *state.Node) []float64 {
	rank := []float64{float64(a.dislike(n)), float64(lists.Count(!slices.Contains(record.Resources.Roles(), a.config.Role)))}
	offer := func(i int) resource.Amount {
		return min(mirror.Most(nil, &n.Free).At(i), mirror.Most(nil, &n.Future).At(i))
	}
	if offer(resource.GPUsAt) > 0 {
		return append(rank, math.MaxInt, n.Pool.Packer.Prices(a.config.Shape.Demand).At(n.Index))
	}
	by := lists.Count(a.config.Tier == job.Revocable) * resource.MemAt
	return append(rank, float64(nodeset.Level(offer(by))))
}

func meets(n *state.Node, c *state.Config) bool {
	if dedicated := n.Attributes["dedicated"]; dedicated != "" && (!c.Dedicated() || !strings.HasPrefix(dedicated, c.Role+"/")) {
		return false
	}
	return !slices.ContainsFunc(c.Constraints, func(constraint job.Constraint) bool {
		values := n.Values(constraint.Attribute)
		among := func(list []string) bool {
			return slices.ContainsFunc(values, func(value string) bool { return slices.Contains(list, value) })
		}
		return len(constraint.In) > 0 && !among(constraint.In) || among(constraint.NotIn) || constraint.Limit > 0 && len(values) == 0
	})
}

func (w *world) belowLimits(n *state.Node, r *request) bool {
	st := w.w.State()
	var on []state.NodeID
	for task := range st.ActiveTasks(r.job.ID) {
		if task.State.Placed() {
			on = append(on, task.Node)
		}
	}
	for a := range st.Allocations() {
		if a.Instance.Job() == r.job.ID && !w.hasTaskIn(a) {
			on = append(on, a.Node)
		}
	}
	for _, constraint := range r.config.Constraints {
		for _, value := range n.Values(constraint.Attribute) {
			tasks := 0
			for _, id := range on {
				tasks += lists.Count(slices.Contains(st.Node(id).Values(constraint.Attribute), value))
			}
			if constraint.Limit > 0 && tasks >= constraint.Limit {
				return false
			}
		}
	}
	return true
}
