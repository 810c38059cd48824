package sched

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// survey is how each node of a pool stands towards a request.
type survey struct {
	*attempt
	counts []NodeCount
	// Each of these counts the nodes that pass one more test than the one before.
	present, matching, large, open, belowLimit int
	// onEmpty, unheld and admitted count tasks that would fit: on idle nodes, if
	// there were no holds, and as things are.
	onEmpty, unheld, admitted int
	// largest is the most that a matching node has. Free and total add up those
	// that are open and below limits, and widest is the most that one has free.
	largest, free, total, widest resource.Vector
	hold                         *hold
	// rules are the nodes that pass each rule, with the words for failing it.
	rules []rule
}

type rule struct {
	passing nodeset.Set
	failure string
}

func (a *attempt) survey() *survey {
	v := &survey{attempt: a}
	sh := a.variant.shape
	for _, constraint := range sh.config.Constraints {
		passing := nodeset.First(len(sh.pool.nodes))
		sh.pool.constrain(&passing, constraint)
		v.rules = append(v.rules, rule{passing, describeFailure(constraint)})
	}
	v.rules = append(v.rules, rule{sh.filter.undedicated(), "dedicated to other work"})
	var empty, unheld, admitted []slot
	for n := range sh.pool.each(sh.pool.present) {
		large := v.large
		reason := v.judge(n)
		if v.large > large {
			empty = append(empty, slot{node: n, tasks: copies(&n.empty, sh.config)})
		}
		if reason == hasRoom || reason == isHeld {
			unheld = append(unheld, slot{node: n, tasks: copies(&n.free, sh.config)})
			admitted = append(admitted, slot{node: n, tasks: v.copiesBesideHolds(n) * count(reason == hasRoom)})
		}
		at := slices.IndexFunc(v.counts, func(c NodeCount) bool { return c.Reason == reason })
		if at < 0 {
			at, v.counts = len(v.counts), append(v.counts, NodeCount{Reason: reason})
		}
		v.counts[at].Count++
	}
	v.onEmpty, v.unheld, v.admitted = a.request.tally(empty), a.request.tally(unheld), a.request.tally(admitted)
	slices.SortStableFunc(v.counts, func(a, b NodeCount) int { return b.Count - a.Count })
	return v
}

func describeFailure(c job.Constraint) string {
	var failures []string
	if len(c.In) > 0 {
		failures = append(failures, fmt.Sprintf("%s is not %s", c.Attribute, strings.Join(c.In, " or ")))
	} else if c.Limit > 0 {
		failures = append(failures, "no attribute "+c.Attribute)
	}
	if len(c.NotIn) > 0 {
		failures = append(failures, fmt.Sprintf("%s is %s", c.Attribute, strings.Join(c.NotIn, " or ")))
	}
	return strings.Join(failures, ", or ")
}

const (
	hasRoom = "has room"
	isHeld  = "held for other work"
)

// judge returns the first thing that keeps the request off a node.
func (v *survey) judge(n *node) string {
	c, names := v.variant.config, v.s.state.Names()
	v.present++
	for _, rule := range v.rules {
		if !rule.passing.Has(n.index) {
			return rule.failure
		}
	}
	v.matching++
	for i := range c.Vector {
		v.largest.Set(i, max(v.largest.At(i), n.empty.Available(c, i)))
	}
	if short := n.empty.Short(c); short >= 0 {
		return "too small in " + v.resourceOn(n, short)
	}
	if v.large++; !n.open {
		return v.whyClosed(n)
	}
	v.open++
	for _, limit := range v.variant.limits {
		if v.request.job.atLimit(n.pool, limit).Has(n.index) {
			return fmt.Sprintf("at the limit of %d for each %s", limit.Limit, limit.Attribute)
		}
	}
	v.belowLimit++
	for i := range c.Vector {
		free := max(n.free.Available(c, i), 0)
		v.free.Set(i, v.free.At(i)+free)
		v.total.Set(i, v.total.At(i)+n.empty.Available(c, i))
		v.widest.Set(i, max(v.widest.At(i), free))
	}
	if short := n.free.Short(c); short == resource.GPUsAt && n.free.Available(c, short) >= c.Vector[short] {
		return "free " + names[short] + " are split over devices"
	} else if short >= 0 {
		return "short of " + v.resourceOn(n, short)
	}
	if !n.fits(c) {
		return "kept for work that preempted"
	}
	if _, ok := v.admits(n); !ok {
		// A hold may need the one device that is free now, and leave others free by its start.
		if at := slices.IndexFunc(n.bookings, func(b *booking) bool { return v.delays(b.hold) }); at >= 0 && v.hold == nil {
			v.hold = n.bookings[at].hold
		}
		v.copiesBesideHolds(n)
		return isHeld
	}
	return hasRoom
}

func (v *survey) resourceOn(n *node, i int) string {
	if n.free.TakesRevocable(v.variant.config, i) {
		return "revocable " + v.s.state.Names()[i]
	}
	return v.s.state.Names()[i]
}

func (v *survey) whyClosed(n *node) string {
	switch record := v.s.state.Node(n.id); {
	case record.Mode >= state.Draining:
		return "draining or drained"
	case record.Fault != "":
		return "set aside for a fault"
	}
	return "not connected"
}

func (v *survey) copiesBesideHolds(n *node) int {
	c := v.variant.config
	fit := min(copies(&n.free, c), copies(&n.future, c))
	for _, b := range n.bookings {
		if spare := copies(b.spareFor(v.request), c); spare < fit && v.delays(b.hold) {
			fit, v.hold = spare, b.hold
		}
	}
	return fit
}

// explainHopeless reports whether no wait for other tasks would help, and says why.
func (v *survey) explainHopeless(cause *Cause) bool {
	r, c := v.request, v.variant.config
	nodes := "the cluster"
	if c.Pool != "" {
		nodes = "pool " + c.Pool
	} else if len(v.s.state.Pools()) > 0 {
		nodes = "the default pool"
	}
	switch {
	case v.present == 0:
		cause.Kind, cause.Message, cause.Remedy = NoNodes, nodes+" has no nodes", "start an agent there with `stint agent`, or name another pool"
	case v.matching == 0:
		cause.Kind, cause.Message = Constraints, "no node meets its constraints, so it holds nothing: "+v.describeCounts()
		cause.Remedy = "loosen the constraints, or add a node that meets them"
	case v.large == 0:
		for i, amount := range c.Vector {
			if amount > v.largest.At(i) {
				cause.Shortfalls = append(cause.Shortfalls, Shortfall{v.s.state.Names()[i], amount, 0, v.largest.At(i)})
			}
		}
		cause.Kind, cause.Remedy = Impossible, "ask for less, or add a larger node"
		cause.Message = fmt.Sprintf("no node could ever take %s, so it holds nothing: %s", v.s.readable(c.Vector), v.describeCounts())
		for _, short := range cause.Shortfalls {
			cause.Message += fmt.Sprintf("; the largest has %s %s", resource.Format(short.Resource, short.Allowed), short.Resource)
		}
		if c.Tier == job.Revocable && v.largest.At(resource.CPUsAt) < c.Vector.At(resource.CPUsAt) {
			cause.Kind, cause.Message = Resources, "no node has enough revocable resources, which are what other tasks reserve and leave unused: "+v.describeCounts()
			cause.Remedy = "wait for other tasks to leave more unused, or use tier preemptible"
		}
	case v.open == 0:
		cause.Kind, cause.Message = NoNodes, "no node that could take it is in service: "+v.describeCounts()
		cause.Remedy = "bring one back; `stint node list` shows their state"
	case v.belowLimit == 0:
		cause.Kind, cause.Message = Constraints, "its constraints allow no further task: "+v.describeCounts()
		cause.Remedy = "wait for one of its tasks to end, raise the limit, or add nodes with other values"
	case v.onEmpty < r.size():
		cause.Kind, cause.Remedy = Impossible, "ask for fewer or smaller instances, or add nodes"
		cause.Message = fmt.Sprintf("the gang has %d tasks and the nodes could only ever take %d, so it holds nothing", r.size(), v.onEmpty)
	default:
		return false
	}
	return true
}

func (v *survey) explainNoRoom(cause *Cause) {
	r, s := v.request, v.s
	if v.unheld >= r.size() && v.hold != nil {
		s.explainHold(r, v.hold, "the room that it fits in", cause)
		return
	}
	for i, amount := range r.need {
		if amount > v.free.At(i) {
			cause.Shortfalls = append(cause.Shortfalls, Shortfall{s.state.Names()[i], amount, v.total.At(i) - v.free.At(i), v.total.At(i)})
		}
	}
	cause.Kind = Resources
	cause.Message = "the nodes that could take it are short of " + DescribeShortfalls(cause.Shortfalls, "they have")
	if len(cause.Shortfalls) == 0 {
		cause.Kind = Fragmentation
		cause.Message = fmt.Sprintf("the free room is fragmented: a task needs %s, and %s is free in all but at most %s on one node",
			s.readable(v.variant.config.Vector), s.readable(v.asked(v.free)), s.readable(v.asked(v.widest)))
	}
	if r.size() > 1 {
		cause.Message += fmt.Sprintf("; %d of the gang's %d tasks would fit", v.unheld, r.size())
	}
	cause.Message += fmt.Sprintf("; %s; it is number %d in line in queue %s", v.describeCounts(), cause.Position, cause.Queue)
	cause.Remedy = v.remedy()
}

// asked returns the amounts of only those resources that the request asks for.
func (v *survey) asked(amounts resource.Vector) (asked resource.Vector) {
	for i, amount := range v.request.need {
		asked.Set(i, amounts.At(i)*resource.Amount(count(amount > 0)))
	}
	return asked
}

func (v *survey) remedy() string {
	r, leaf := v.request, v.variant.cohort.leaf
	remedy := "wait for running tasks to end, ask for less, or add nodes"
	if !r.lane.couldFit() {
		remedy = "services leave it no room, so it holds nothing; shrink them, ask for less, or add nodes"
	} else if r.hold != nil {
		remedy = "it holds the room that will free soonest; " + remedy
	}
	var beyond []Shortfall
	for i, amount := range r.need {
		if amount > 0 && !leaf.inside(r.need).has(i) {
			beyond = append(beyond, Shortfall{v.s.state.Names()[i], amount, leaf.future.At(i), leaf.share.Guarantee.At(i)})
		}
	}
	switch shieldEnds := leaf.pool.rounds.shieldEnds; {
	case len(leaf.pool.leaves) > 1 && len(beyond) > 0:
		remedy += fmt.Sprintf("; it cannot reclaim from other queues, as it would take %s above its guarantee in %s", leaf.queue.Path, DescribeShortfalls(beyond, "guarantee"))
	case shieldEnds != never && shieldEnds > v.s.now():
		remedy += "; some tasks that it might preempt are still inside their queue's minRunTime"
	}
	return remedy
}

func (v *survey) describeCounts() string {
	parts := make([]string, len(v.counts))
	for i, c := range v.counts {
		parts[i] = fmt.Sprintf("%s (%d of %s)", c.Reason, c.Count, plural(v.present, "node"))
	}
	return strings.Join(parts, ", ")
}
