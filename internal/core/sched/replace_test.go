package sched_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// replacer asks a scheduler of its own for room, as the controllers do.
type replacer struct {
	*cluster
	w   *state.Writer
	s   *sched.Scheduler
	key state.InstanceKey
}

func (c *cluster) replacer(name string) *replacer {
	w := state.NewWriter(c.State().Freeze(), c.Now())
	r := &replacer{c, w, sched.New(w, sched.Options{}), state.KeyOf(c.State().JobByKey(key(name)).ID, 0)}
	for n := range w.State().Nodes() {
		r.s.SetReachable(n.ID, true)
	}
	return r
}

func (r *replacer) sized(resources string, constraints ...job.Constraint) state.ConfigID {
	old := r.w.State().Config(r.w.State().Instance(r.key).Config)
	next := old.Config
	next.Resources, next.Constraints = must(resource.ParseQuantities(resources)), constraints
	r.ok(r.w.Do(state.DefineConfig{Role: old.Role, User: old.User, Config: next}))
	id := r.w.State().Counters().LastConfig
	r.ok(r.w.Do(state.SetInstances{Job: r.key.Job(), Instances: job.OneInstance(0), Config: id}))
	return id
}

// room returns the node on which the replacement has room, or "".
func (r *replacer) room(next state.ConfigID) string {
	r.s.MakeRoom(r.key, next)
	r.ok(r.s.Pass())
	for task := range r.w.State().Freeze().Tasks(0) {
		if task.State == job.Preempting {
			if r.s.MakeRoom(r.key, next) {
				r.Error("the old task may stop while a victim still has the room")
			}
			r.ok(r.w.Do(state.Move{Transitions: []state.Transition{{Task: task.ID, To: job.Killed}}}))
		}
	}
	if !r.s.MakeRoom(r.key, next) {
		return ""
	}
	a, _ := r.w.State().Allocation(r.key)
	return r.w.State().NodeName(a.Node)
}

func TestAReplacementFindsRoomBeforeTheOldTaskStops(t *testing.T) {
	for resources, want := range map[string]struct {
		node    string
		victims int32
	}{"cpus:2": {"n1", 0}, "cpus:3": {"n2", 0}, "cpus:4": {"n1", 1}, "cpus:5": {"", 0}} {
		c := newCluster(t)
		c.node("n1", "cpus:4")
		c.submit("web", 1, "cpus:2", service, priority(1))
		c.submit("low", 1, "cpus:2")
		c.node("n2", "cpus:3")
		r := c.replacer("web")
		if node, counts := r.room(r.sized(resources)), r.w.State().TaskCounts(); node != want.node || counts[job.Killed] != want.victims {
			t.Errorf("%s has room on %q after %d evictions, want %+v", resources, node, counts[job.Killed], want)
		}
		if why := r.s.WhyNoRoom(r.key); want.node == "" != strings.Contains(why, "the largest has 4 cpus") {
			t.Errorf("%s has no room because %q", resources, why)
		}
		r.s.CancelRoom(r.key)
		if r.ok(r.s.Pass()); r.s.WhyNoRoom(r.key) != "" {
			t.Errorf("%s still waits", resources)
		}
		if a, kept := r.w.State().Allocation(r.key); kept {
			t.Errorf("%s still has %+v", resources, a)
		}
	}
}

func TestAReplacementHoldsRoomAgainstABacklog(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:4")
	c.submit("web", 1, "cpus:2", service)
	c.submit("bob/backlog", 9, "cpus:1")
	r := c.replacer("web")
	next := r.sized("cpus:4")
	for _, task := range c.tasks("bob/backlog", running) {
		if node := r.room(next); node != "" {
			t.Fatalf("it has room on %s too soon", node)
		}
		r.ok(r.w.Do(state.Move{Transitions: []state.Transition{{Task: task.ID, To: job.Finished}}}))
		r.ok(r.w.Do(state.CloseInstances{Job: task.Job, Instances: job.OneInstance(task.Instance), Outcome: state.Succeeded}))
	}
	if node := r.room(next); node != "n1" {
		t.Errorf("it has room on %q", node)
	}
}

// Instances 0 and 2 are on n1, and 1 and 3 on n2. Of these 2 and 3 are surplus.
func TestOnlyTheSurplusThatIsInTheWayMustGo(t *testing.T) {
	perHost := []job.Constraint{{Attribute: "host", Limit: 1}}
	for name, test := range map[string]struct {
		resources   string
		constraints []job.Constraint
		want        []state.TaskID
	}{
		"no larger": {"cpus:2", nil, nil}, "larger": {"cpus:4", nil, []state.TaskID{3}},
		"too large": {"cpus:5", nil, nil}, "a new limit": {"cpus:2", perHost, []state.TaskID{3}},
	} {
		c := newCluster(t)
		c.nodes(2, "cpus:4")
		c.submit("web", 4, "cpus:2", service)
		r := c.replacer("web")
		next := r.sized(test.resources, test.constraints...)
		got := must(r.s.InTheWay(r.key, next, func(key state.InstanceKey) bool { return key.Number() >= 2 }))
		r.ok(r.s.Settle())
		if _, allocated := r.w.State().Allocation(r.key); !slices.Equal(got, test.want) || allocated != (got != nil) {
			t.Errorf("%s: %v must go, want %v and their room", name, got, test.want)
		}
	}
}
