package faultsim

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Whoever evicts, starts. An eviction is in vain if its victim has gone and its
// evictor has neither started nor has room kept. Only a change to the nodes, the
// queues, a role or the evictor's job excuses that; a failover does not.

// eviction is a victim whose evictor's job still waits.
type eviction struct {
	victim  work
	evictor state.JobID
	// instances are those that room was kept for with it.
	instances        []state.InstanceKey
	decided, excused bool
}

func (e *eviction) isFor(w work) bool {
	return w.Job == e.evictor && (e.instances == nil || slices.Contains(e.instances, w.Key()))
}

// allocated returns the instances of a job that the step keeps room for.
func (s *step) allocated(id state.JobID) (instances []state.InstanceKey) {
	for _, change := range s.changes {
		if change.Kind == state.AllocationChanged && change.Job == id && s.after().hasRoomKept(change.Instance) {
			instances = append(instances, change.Instance)
		}
	}
	return instances
}

func (c *checker) hasEvicted(id state.JobID) bool {
	return slices.ContainsFunc(c.evictions, func(e *eviction) bool { return e.evictor == id })
}

// followEvictions notes which evictors have started, and what may keep the others from it.
func (s *step) followEvictions() {
	for _, e := range s.evictions {
		for _, change := range s.changes {
			switch change.Kind {
			case state.TaskChanged:
				e.decided = e.decided || change.From == job.Pending && change.Task.State == job.Assigned && e.isFor(work{Task: change.Task})
			case state.NodeChanged:
				e.excused = e.excused || !isSameNode(s.then.Node(change.Node), s.now.Node(change.Node))
			case state.QueuesChanged, state.RoleChanged:
				e.excused = true
			case state.JobChanged, state.TaskReconfigured:
				e.excused = e.excused || change.Job == e.evictor
			case state.InstanceChanged:
				e.excused = e.excused || change.Instance.Job() == e.evictor
			}
		}
	}
}

// isSameNode leaves out the epoch, which rises whenever an agent finds a new leader.
func isSameNode(a, b *state.Node) bool {
	return a != nil && b != nil && a.Open() == b.Open() && a.Counts() == b.Counts() && reflect.DeepEqual(a.Machine, b.Machine) && reflect.DeepEqual(a.Revocable, b.Revocable)
}

// checkEvictors is for a cluster that has done all that it will at this instant.
func (c *checker) checkEvictors(count *census) (err error) {
	for _, e := range c.evictions {
		if e.decided || slices.ContainsFunc(count.kept, e.isFor) || slices.ContainsFunc(count.on(e.victim.Node), func(w work) bool { return stopping(w) || w.Lingering }) {
			continue
		}
		e.decided = true
		c.seen["evicted in vain"]++
		if !e.excused && c.evictorsMustStart {
			err = fmt.Errorf("in vain: %s was evicted for %s, which did not start, though nothing changed", count.name(e.victim), count.view.Job(e.evictor).Key)
		}
	}
	c.evictions = slices.DeleteFunc(c.evictions, func(e *eviction) bool {
		return e.decided && !slices.ContainsFunc(count.pending, func(w work) bool { return w.Job == e.evictor })
	})
	return err
}

// evicting is a short run in which only arrivals and failovers disturb a small cluster.
var evicting = mix{
	length: 10, nodes: []int{1, 2, 3}, trouble: []int{0}, leaves: leaves[:3], awkward: 10, limited: 15, largest: 6 * one,
	kinds: []job.Kind{job.Service, job.Batch, job.Batch}, odds: odds{submit: 20, failover: 1},
}

var countVain = flag.Bool("vain", false, "count the runs that have an eviction in vain")

func TestEvictionsAreSeldomInVain(t *testing.T) {
	if !*countVain {
		t.Skip("run it with -vain")
	}
	t.Parallel()
	const runs, mostInVain = 500, 5
	var evicted int
	var inVain []uint64
	for seed := uint64(1); seed <= runs; seed++ {
		if *onlySeed != 0 && seed != *onlySeed {
			continue
		}
		w := quickWorld(seed, evicting, bug{})
		w.end = func() error {
			w.calm = true
			return w.pass(3 * time.Minute)
		}
		runWorld(t, w)
		evicted += min(w.checker.seen["preempted"], 1)
		if w.checker.seen["evicted in vain"] > 0 {
			inVain = append(inVain, seed)
		}
	}
	t.Logf("of %d runs, %d had an eviction, and %d had one in vain: seeds %v", runs, evicted, len(inVain), inVain)
	if len(inVain) > mostInVain || evicted < runs/4 && *onlySeed == 0 {
		t.Fail()
	}
}
