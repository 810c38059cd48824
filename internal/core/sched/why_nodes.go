package sched

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// nodeTally is the fit test's answer for one task on every node of its pool.
type nodeTally struct {
	*attempt
	counts []NodeCount
	// Each of these counts the nodes that pass one more test than the one before.
	present, matching, large, belowLimit, open int
	// booked counts those that only a reservation in force keeps it off.
	booked int
	// largest is the most that a matching node has. Free and total add up those
	// that are open, and widest is the most that one of them has free.
	largest, free, total, widest resource.Vector
	// portTaken counts the open nodes that lack only a fixed port, such as this one.
	port, portTaken int
}

func (a *attempt) tallyNodes() *nodeTally {
	t, p, c := &nodeTally{attempt: a}, a.config.Shape.Pool, a.config.Config
	for n := range p.Each(p.Present) {
		reason, _, _ := a.fit(n, nil)
		t.count(reason.Words(a.s.state, &a.task, &n.Node))
		t.present++
		if reason.Port != 0 {
			t.port, t.portTaken = reason.Port, t.portTaken+lists.Count(reason.Rule == fit.PortTaken)
		}
		t.matching += lists.Count(reason.Matches())
		t.large += lists.Count(reason.LargeEnough())
		t.belowLimit += lists.Count(reason.SiblingsAllow())
		t.booked += lists.Count(reason.Rule == fit.Booked || reason.Rule == fit.BookedSoon)
		t.open += lists.Count(reason.Suits())
		for i := range c.Vector {
			if reason.Matches() {
				t.largest.Set(i, max(t.largest.At(i), n.Whole.Available(c, i)))
			}
			if free := max(n.Free.Available(c, i), 0); reason.Suits() {
				t.free.Set(i, t.free.At(i)+free)
				t.total.Set(i, t.total.At(i)+n.Whole.Available(c, i))
				t.widest.Set(i, max(t.widest.At(i), free))
			}
		}
	}
	slices.SortStableFunc(t.counts, func(a, b NodeCount) int { return b.Count - a.Count })
	return t
}

func (t *nodeTally) count(words string) {
	at := slices.IndexFunc(t.counts, func(c NodeCount) bool { return c.Reason == words })
	if at < 0 {
		at, t.counts = len(t.counts), append(t.counts, NodeCount{Reason: words})
	}
	t.counts[at].Count++
}

func presentNodes(sh *mirror.Shape) nodeset.Selection {
	return nodeset.Selection{}.Keep(sh.Pool.Present)
}

// explainHopeless reports whether no wait for other tasks would help, and says why.
func (a *attempt) explainHopeless(cause *Cause) bool {
	r := a.request
	if a.explainReservation(cause) {
		return true
	}
	parts := mirror.Parts(r.group().Tasks)
	for _, part := range parts[:min(len(parts), job.MaxGroups)] {
		a.turnTo(part[0])
		if t := a.tallyNodes(); t.explainHopeless(cause) {
			cause.Message, cause.Nodes = a.inGroup()+cause.Message, t.counts
			return true
		}
	}
	onEmpty := a.countFitting(presentNodes, func(n *mirror.Node) (*state.Room, bool) {
		return &n.Whole, fit.Suits(&a.task, &n.Node).SiblingsAllow()
	})
	if onEmpty < r.size() {
		cause.Kind, cause.Remedy = Impossible, "ask for fewer or smaller instances, or add nodes"
		cause.Message = fmt.Sprintf("the gang has %d tasks and the nodes could only ever take %d, so it holds nothing", r.size(), onEmpty)
		if levels := a.config.Topology.Require; len(levels) > 0 {
			cause.Message = fmt.Sprintf("the gang has %d tasks and one %s could only ever take %d, so it holds nothing", r.size(), levels[len(levels)-1], onEmpty)
			cause.Remedy = "ask for fewer or smaller instances, or write prefer in place of require"
		} else if r.mixed {
			cause.Message = fmt.Sprintf("no way was found to pack the gang's %d tasks, even on empty nodes, so it holds nothing", r.size())
			cause.Remedy = "ask for fewer or smaller instances, add nodes, or give the groups constraints that say where each goes"
		}
	}
	return onEmpty < r.size()
}

// inGroup begins a sentence about the task, if its job has others that are not like it.
func (a *attempt) inGroup() string {
	if a.config.Group == "" {
		return ""
	}
	return "for group " + a.config.Group + ", "
}

func (t *nodeTally) explainHopeless(cause *Cause) bool {
	c := t.config
	nodes := "the cluster"
	if c.Pool != "" {
		nodes = "pool " + c.Pool
	} else if len(t.s.state.Pools()) > 0 {
		nodes = "the default pool"
	}
	switch {
	case t.explainBinding(cause):
	case t.present == 0:
		cause.Kind, cause.Message, cause.Remedy = NoNodes, nodes+" has no nodes", "start an agent there with `stint agent`, or name another pool"
	case t.matching == 0:
		cause.Kind, cause.Message = Constraints, "no node meets its constraints, so it holds nothing: "+t.describeCounts()
		cause.Remedy = "loosen the constraints, or add a node that meets them"
	case t.large == 0:
		t.explainTooSmall(cause)
	case t.belowLimit == 0:
		cause.Kind, cause.Message = Constraints, "its constraints allow no further task: "+t.describeCounts()
		cause.Remedy = "wait for one of its tasks to end, raise the limit, or add nodes with other values"
	case t.open == 0 && t.booked > 0:
		cause.Kind, cause.Message = Reservation, "the nodes that could take it are booked: "+t.describeCounts()
		cause.Remedy = "wait for the reservation to end; `stint reservation list` shows them all"
	case t.open == 0:
		cause.Kind, cause.Message = NoNodes, "no node that could take it is in service: "+t.describeCounts()
		cause.Remedy = "bring one back; `stint node list` shows their state"
	default:
		return false
	}
	return true
}

func (t *nodeTally) explainTooSmall(cause *Cause) {
	c := t.config
	for i, amount := range c.Vector {
		if amount > t.largest.At(i) {
			cause.Shortfalls = append(cause.Shortfalls, Shortfall{t.s.state.Names()[i], amount, 0, t.largest.At(i)})
		}
	}
	cause.Kind, cause.Remedy = Impossible, "ask for less, or add a larger node"
	cause.Message = fmt.Sprintf("no node could ever take %s, so it holds nothing: %s", t.s.readable(c.Vector), t.describeCounts())
	for _, short := range cause.Shortfalls {
		cause.Message += fmt.Sprintf("; the largest has %s %s", resource.Format(short.Resource, short.Allowed), short.Resource)
	}
	if t.s.state.HasVolumes() && c.Vector.At(resource.DiskAt) > t.largest.At(resource.DiskAt) {
		cause.Remedy = "ask for less, add a larger node, or delete volumes; `stint volume list` shows them"
	}
	if c.Tier == job.Revocable && t.largest.At(resource.CPUsAt) < c.Vector.At(resource.CPUsAt) {
		cause.Kind, cause.Message = Resources, "no node has enough revocable resources, which are what other tasks reserve and leave unused: "+t.describeCounts()
		cause.Remedy = "wait for other tasks to leave more unused, or use tier preemptible"
	}
}

// explainNoRoom reports whether the request finds no room now, and says why.
func (a *attempt) explainNoRoom(cause *Cause, couldFit bool) bool {
	r := a.request
	var holder *hold
	countIf := func(passes func(fit.Reason) bool) int {
		return a.countFitting(presentNodes, func(n *mirror.Node) (*state.Room, bool) {
			reason, _, h := a.fit(n, nil)
			if h != nil {
				holder = h
			}
			return &n.Free, passes(reason)
		})
	}
	if countIf(fit.Reason.Fits) == r.size() {
		return false
	}
	unheld := countIf(func(reason fit.Reason) bool { return reason.Fits() || reason.Rule == fit.Held })
	if unheld == r.size() && holder != nil {
		a.s.explainHold(r, holder, "the room that it fits in", cause)
		return true
	}
	t := a.tallyNodes()
	cause.Nodes = t.counts
	t.explainShortage(cause)
	if levels := a.config.Topology.Require; len(levels) > 0 && cause.Kind == Fragmentation {
		cause.Kind = Topology
		cause.Message = fmt.Sprintf("no single %s has room for the gang: the best has room for %d of its %d tasks", levels[len(levels)-1], unheld, r.size())
	} else if t.booked > 0 && cause.Kind == Fragmentation {
		cause.Kind, cause.Message = Reservation, "the room that it fits in is booked"
	} else if r.size() > 1 {
		cause.Message += fmt.Sprintf("; %d of the gang's %d tasks would fit", unheld, r.size())
	}
	if t.counts = slices.DeleteFunc(slices.Clone(t.counts), func(c NodeCount) bool { return strings.Contains(cause.Message, c.Reason) }); len(t.counts) > 0 {
		cause.Message += "; " + t.describeCounts()
	}
	cause.Message += fmt.Sprintf("; it is number %d in line in queue %s", cause.Position, cause.Queue)
	if cause.Remedy = a.remedy(couldFit); cause.Kind == Port {
		cause.Remedy = fmt.Sprintf("a node has each port for one task; stop what has port %d, fix another number, or add a node", t.port)
	}
	return true
}

func (t *nodeTally) explainShortage(cause *Cause) {
	var need resource.Vector
	for _, task := range t.request.group().Tasks {
		if task.Config == t.config {
			need.Add(task.Config.Vector)
		}
	}
	for i, amount := range need {
		if amount > t.free.At(i) {
			cause.Shortfalls = append(cause.Shortfalls, Shortfall{t.s.state.Names()[i], amount, t.total.At(i) - t.free.At(i), t.total.At(i)})
		}
	}
	if len(cause.Shortfalls) > 0 {
		cause.Kind, cause.Message = Resources, t.inGroup()+"the nodes that could take it are short of "+DescribeShortfalls(cause.Shortfalls, "they have")
		return
	}
	if t.portTaken > 0 {
		cause.Kind, cause.Message = Port, fmt.Sprintf("%sport %d is taken on every node that has room for it", t.inGroup(), t.port)
		return
	}
	asked := func(amounts resource.Vector) string {
		amounts = amounts.Clone()
		for i := range amounts {
			if need.At(i) == 0 {
				amounts[i] = 0
			}
		}
		return t.s.readable(amounts)
	}
	cause.Kind = Fragmentation
	cause.Message = t.inGroup() + fmt.Sprintf("the free room is fragmented: a task needs %s, and %s is free in all but at most %s on one node",
		t.s.readable(t.config.Vector), asked(t.free), asked(t.widest))
}

func (a *attempt) remedy(couldFit bool) string {
	r, leaf := a.request, a.request.leaf
	remedy := "wait for running tasks to end, ask for less, or add nodes"
	switch {
	case !couldFit && leaf.Spec.NoPreemption && a.fitsBesideServices(true):
		return "it would have to borrow, so it holds nothing; ask for less, or raise the queue's capacity, since one that is not preemptible cannot borrow"
	case !couldFit && a.s.state.ReservationCount() > 0:
		remedy = "services and reservations leave it no room, so it holds nothing; wait for a reservation to end, ask for less, or add nodes"
	case !couldFit:
		remedy = "services leave it no room, so it holds nothing; shrink them, ask for less, or add nodes"
	case r.hold != nil:
		remedy = "it holds the room that will free soonest; " + remedy
	}
	var beyond []Shortfall
	for i, amount := range r.need {
		if guarantee := leaf.Share.Guarantee.At(i); amount > 0 && amount > leaf.Spare(i) {
			beyond = append(beyond, Shortfall{a.s.state.Names()[i], amount, guarantee - leaf.Spare(i), guarantee})
		}
	}
	switch shieldEnds := leaf.pool.rounds.shieldEnds; {
	case len(leaf.pool.Leaves) > 1 && len(beyond) > 0:
		remedy += fmt.Sprintf("; it cannot reclaim from other queues, as it would take %s above its guarantee in %s", leaf.Spec.Path, DescribeShortfalls(beyond, "guarantee"))
	case shieldEnds != never && shieldEnds > a.s.now():
		remedy += "; some tasks that it might preempt are still inside their queue's minRunTime"
	}
	return remedy
}

func (t *nodeTally) describeCounts() string {
	parts := make([]string, len(t.counts))
	for i, c := range t.counts {
		parts[i] = fmt.Sprintf("%s (%d of %s)", c.Reason, c.Count, plural(t.present, "node"))
	}
	return strings.Join(parts, ", ")
}
