package faultsim

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Whoever evicts, starts. An eviction is in vain if its evictor
// loses the room without having started. Only a change to the nodes, the
// queues, a role or the evictor's job excuses that; a failover does not.

// eviction is a victim, and the room that was kept with it for those who have yet to start.
type eviction struct {
	victim   work
	evictors []work
	excused  bool
}

func (e *eviction) isFor(key state.InstanceKey) bool {
	return slices.ContainsFunc(e.evictors, func(w work) bool { return w.Key() == key })
}

// followEvictions notes which evictors have started, and what may keep the others from it.
func (s *step) followEvictions() {
	for _, change := range s.changes {
		s.evictions = slices.DeleteFunc(s.evictions, func(e *eviction) bool {
			e.excused = e.excused || s.upsets(change, e.evictors[0].Job)
			return change.Kind == state.TaskChanged && isStart(change) && e.isFor(change.Instance)
		})
	}
}

func (s *step) upsets(change state.Change, evictor state.JobID) bool {
	switch change.Kind {
	case state.NodeChanged:
		return !isSameNode(s.then.Node(change.Node), s.now.Node(change.Node))
	case state.TaskChanged:
		// Its node does not give its room back, or the evictor has left the line, or is
		// a replacement that must now wait, as another task of its job has gone down.
		wentDown := isEviction(change.Task) || change.From == job.Running && !change.Task.State.Stopping()
		return change.Task.Lingering || change.Job == evictor && (change.Task.State == job.Throttled || wentDown && s.after().moves(work{Task: change.Task}))
	case state.JobChanged, state.TaskReconfigured:
		return change.Job == evictor
	case state.InstanceChanged:
		return change.Instance.Job() == evictor && !s.now.Instance(change.Instance).Open()
	}
	return change.Kind == state.QueuesChanged || change.Kind == state.RoleChanged || change.Kind == state.ReservationChanged
}

// isSameNode leaves out the epoch, which rises whenever an agent finds a new leader.
func isSameNode(a, b *state.Node) bool {
	return a != nil && b != nil && a.Open() == b.Open() && a.Mode == b.Mode && a.Counts() == b.Counts() && reflect.DeepEqual(a.Machine, b.Machine) && reflect.DeepEqual(a.Revocable, b.Revocable)
}

// checkEvictors holds that room which was evicted for is kept until it is taken up.
func (c *checker) checkEvictors(count *census) (err error) {
	c.evictions = slices.DeleteFunc(c.evictions, func(e *eviction) bool {
		if slices.ContainsFunc(count.kept, func(w work) bool { return e.isFor(w.Key()) }) {
			return false
		}
		if c.seen["evicted in vain"]++; !e.excused {
			err = fmt.Errorf("in vain: %s was evicted for %s, which is given up though nothing changed", count.name(e.victim), count.name(e.evictors[0]))
		}
		return true
	})
	return err
}

// evicting is a short run in which only arrivals and failovers disturb a small cluster.
var evicting = mix{
	length: 10, nodes: []int{1, 2, 3}, trouble: []int{0}, leaves: leaves[:3], awkward: 10, limited: 15, largest: 6 * one,
	kinds: []job.Kind{job.Service, job.Batch, job.Batch}, odds: odds{submit: 20, failover: 1},
}

func TestEvictionsAreSeldomInVain(t *testing.T) {
	t.Parallel()
	runs := int(seeds(100))
	var evicted int
	var inVain []uint64
	for w := range shortRuns(t, evicting, uint64(runs)) {
		evicted += min(w.checker.seen["preempted"], 1)
		if w.checker.seen["evicted in vain"] > 0 {
			inVain = append(inVain, w.seed)
		}
	}
	t.Logf("of %d runs, %d had an eviction, and %d had one in vain: seeds %v", runs, evicted, len(inVain), inVain)
	if len(inVain) > runs/100 || evicted < runs/4 && *onlySeed == 0 {
		t.Fail()
	}
}
