package faultsim

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// unknown is when a task without a time limit ends, and never when a service does.
	unknown state.Time = math.MaxInt64 - 1
	never   state.Time = math.MaxInt64
)

// backfilling has little else than one line, so that holds are judged often.
var backfilling = corrected(queueing, func(m *mix) { m.length, m.limited, m.odds = 25, 0, odds{submit: 30, kill: 10, failover: 1} })

func TestBackfillDelaysNoHold(t *testing.T) {
	t.Parallel()
	judged := 0
	for w := range shortRuns(t, backfilling, seeds(40)) {
		judged += w.checker.seen["went ahead of a hold"]
	}
	if judged < 15 && *onlySeed == 0 {
		t.Errorf("only %d tasks were seen to go ahead of a hold", judged)
	}
}

// checkHold holds that work which goes ahead of the first in its leaf's line does
// not delay it. Holds are not in the state, so it judges only where the manual leaves
// no choice: the first could start here sooner than anywhere else, and now cannot.
func (s *step) checkHold(started []work) error {
	count, ahead := s.before(), started[0]
	if !slices.ContainsFunc(count.pending, func(w work) bool {
		return w.config.Queue == ahead.config.Queue && w.Job != ahead.Job && count.isAhead(w, ahead)
	}) {
		return nil
	}
	first, found := count.firstInLine(ahead.config)
	if !found || s.now.ReservationCount() > 0 || ahead.config.EveryNode || first.Job == ahead.Job || slices.ContainsFunc(started, s.hadRoom) || !s.holdsANode(first) {
		return nil
	}
	// Held room is lent to batch work that can be evicted from it.
	mayBeLent := func(w work) bool {
		return w.config.Queue == first.config.Queue && outranks(first.config, w.config) && !count.isService(w) && w.config.Tier != job.Production && !count.policy(w.Job).NoRerun
	}
	if mayBeLent(ahead) {
		return nil
	}
	// Estimates may put a hold off, within bounds that scenarios check.
	if slices.ContainsFunc(slices.Concat(count.placed, started), count.mayBeEstimated) {
		return nil
	}
	could := never
	for _, w := range started {
		if node := count.view.Node(w.Node); count.isPlainChoice(node, first) {
			could = min(could, s.crowded().startOn(node, first, count.latestEnd))
		}
	}
	if could == never {
		return nil
	}
	s.seen["went ahead of a hold"]++
	// Where the start is unknown, no time limit is short enough. What was lent does not make it so,
	// nor does room that is kept for a task with a limit.
	wasLent := func(w work) bool { return mayBeLent(w) && w.PlacedAt >= first.Since }
	mayBeKnown := slices.ContainsFunc(count.placed, wasLent) || slices.ContainsFunc(count.kept, func(w work) bool { return w.config.TimeLimit > 0 })
	end := func(w work) state.Time {
		if could == unknown && !mayBeKnown && slices.ContainsFunc(started, func(own work) bool { return own.ID == w.ID }) {
			return never
		}
		if wasLent(w) {
			return count.view.Now()
		}
		return count.soonestEnd(w)
	}
	for node := range count.view.Nodes() {
		if s.after().startOn(node, first, end) <= could {
			return nil
		}
	}
	return fmt.Errorf("hold: it delays %s, which is first in line in %s", count.name(first), first.config.Queue)
}

func (c *census) mayBeEstimated(w work) bool {
	_, learned := c.view.Record("runs", w.config.User)
	return learned && !c.isService(w) && c.queue(w.config.Queue).Ordering != queue.OrderFIFO
}

// holdsANode reports whether the first in line waits for nothing but room on one node.
func (s *step) holdsANode(first work) bool {
	return first.ID != 0 && !s.before().policy(first.Job).Gang && !hasLimit(first.config) && !s.mayBeEvicted(first) &&
		s.crowded().limited(first) == "" && s.passStart().limited(first) == "" &&
		!slices.ContainsFunc(slices.Concat(s.passStart().kept, s.passEnd().kept), func(w work) bool { return w.Job == first.Job })
}

func (s *step) hadRoom(w work) bool {
	return s.passStart().hasRoomKept(w.Key()) || s.before().hasRoomKept(w.Key())
}

// crowded returns the census before the step, with all room taken that is kept at any time in the pass.
// What a task has taken up counts once, as that task.
func (s *step) crowded() *census {
	count := s.before()
	return count.with(count.kept...).with(those(s.passStart().kept, func(w work) bool {
		return !slices.Contains(count.kept, w) && !count.has(w.Key(), func(task state.Task) bool { return task.State == job.Assigned && task.Node == w.Node })
	})...)
}

// isPlainChoice reports whether nothing speaks against holding a node: its
// maintenance, tasks that may never leave it, or the holds of other leaves.
func (c *census) isPlainChoice(node *state.Node, first work) bool {
	return node.Mode == state.InService && !slices.ContainsFunc(c.lingering, func(w work) bool { return w.Node == node.ID }) &&
		!slices.ContainsFunc(c.waiting(), func(w work) bool { return w.config.Queue != first.config.Queue && c.couldEverStartOn(node, w) })
}

// firstInLine returns the task that is plainly ahead of all others that wait in a
// leaf, leaving out those that no node could ever take.
func (c *census) firstInLine(in *config) (work, bool) {
	nodes, possible := slices.Collect(c.view.Nodes()), map[*config]bool{}
	line := those(c.waiting(), func(w work) bool {
		// Volumes bind each instance to a node of its own.
		if _, known := possible[w.config]; (!known || len(w.config.Volumes) > 0) && w.config.Queue == in.Queue && w.config.Pool == in.Pool {
			possible[w.config] = hasLimit(w.config) || w.ID == 0 || slices.ContainsFunc(nodes, func(node *state.Node) bool { return c.couldEverStartOn(node, w) })
		}
		return possible[w.config]
	})
	for _, first := range line {
		if !slices.ContainsFunc(line, func(w work) bool { return (w.Job != first.Job || w.config != first.config) && !c.isAhead(first, w) }) {
			return first, true
		}
	}
	return work{}, false
}

// isAhead is false also where the order rests on a deferral or on users' past use.
func (c *census) isAhead(a, b work) bool {
	if a.config.EveryNode || b.config.EveryNode {
		return !b.config.EveryNode
	}
	if a.config.Priority != b.config.Priority {
		return a.config.Priority > b.config.Priority
	}
	switch c.queue(a.config.Queue).Ordering {
	case queue.OrderFIFO:
		return a.Since < b.Since
	case queue.OrderFair:
		return a.Since < b.Since && a.config.User == b.config.User
	}
	return a.Since < b.Since && c.isService(a)
}

func (c *census) isService(w work) bool { return c.view.Job(w.Job).Kind == job.Service }

// couldEverStartOn reports whether a task fits beside a node's services.
func (c *census) couldEverStartOn(node *state.Node, w work) bool {
	lasting := c.without(func(other work) bool { return c.soonestEnd(other) != never || other.Key() == w.Key() })
	lasting.lingering = nil
	return lasting.fits(node, w)
}

// startOn returns when a node will have room for a task, if the others end as given.
func (c *census) startOn(node *state.Node, w work, end func(work) state.Time) state.Time {
	times := []state.Time{c.view.Now()}
	for _, other := range c.on(node.ID) {
		times = append(times, max(end(other), c.view.Now()))
	}
	slices.Sort(times)
	for _, at := range slices.Compact(times) {
		then := c.without(func(other work) bool { return end(other) <= at })
		if then.lingering = nil; at == never || then.fits(node, w) {
			return at
		}
	}
	return never
}

// soonestEnd and latestEnd bound when a scheduler may expect a task's room back.
func (c *census) soonestEnd(w work) state.Time {
	switch {
	case stopping(w) || w.Lingering:
		return c.view.Now()
	case w.config.TimeLimit > 0:
		return w.PlacedAt.Add(w.config.TimeLimit)
	case c.isService(w):
		return never
	}
	return unknown
}

func (c *census) latestEnd(w work) state.Time {
	switch end := c.soonestEnd(w); {
	case w.ID == 0: // kept room
		return never
	case end >= unknown:
		return end
	case stopping(w):
		return end.Add(w.config.KillGrace)
	case w.Started:
		return max(w.StartedAt.Add(w.config.TimeLimit), c.view.Now()).Add(w.config.KillGrace)
	}
	return c.view.Now().Add(w.config.TimeLimit + w.config.KillGrace)
}
