package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// forecast is where and when a request is expected to start.
type forecast struct {
	// start is 0 for now, unknown if it waits for tasks without a time limit,
	// and never if there is no room that waiting would free.
	start state.Time
	slots []slot
	// second is set if there is room only where holds that come first are.
	second bool
}

// maxTies bounds the nodes that are compared because their room frees at the same time.
const maxTies = 64

// outlook is the little that a forecast needs in order to pass over a node.
type outlook struct {
	firstEnd state.Time
	passing  int
}

// slot is room for some tasks that a node will have from a time on.
type slot struct {
	node  *node
	tasks int
	at    state.Time
	// cost ranks slots of the same time.
	cost float64
}

// couldFit reports whether open nodes could take a lane's first request once
// every task but those of services has ended.
func (l *lane) couldFit() bool {
	p := l.shape.pool
	if l.baseVersion == p.baseVersion && l.job == 0 {
		return l.holdable
	}
	r := l.first()
	var slots []slot
	room := 0
	for n := range p.each(l.shape.lasting(&p.s.candidates)) {
		if tasks := copies(&n.base, l.shape.config); tasks > 0 && r.job.belowLimit(n, r.variant) {
			slots, room = append(slots, slot{node: n, tasks: tasks}), room+tasks
			if room >= l.size && (l.size == 1 || len(r.variant.limits) == 0) {
				break
			}
		}
	}
	l.holdable, l.baseVersion = r.fill(slots) != nil, p.baseVersion
	return l.holdable
}

// lasting sets set to eligible nodes, among them all where services leave room.
func (sh *shape) lasting(set *nodeset.Set) nodeset.Set {
	sh.eligible(set)
	sh.pool.base.Narrow(set, sh.ordinary)
	return *set
}

// fill returns the first slots, or parts of them, that take all the tasks that
// start at once within the job's limit constraints; or nil.
func (r *request) fill(slots []slot) []slot {
	if filled, missing := r.fillPartly(slots); missing == 0 {
		return filled
	}
	return nil
}

// tally returns how many of the tasks that start at once the slots take.
func (r *request) tally(slots []slot) int {
	_, missing := r.fillPartly(slots)
	return r.size() - missing
}

func (r *request) fillPartly(slots []slot) (filled []slot, missing int) {
	missing, limited := r.size(), len(r.variant.limits) > 0 && r.size() > 1
	for _, s := range slots {
		s.tasks = min(s.tasks, missing)
		if limited {
			offered := s.tasks
			for s.tasks = 0; s.tasks < offered && r.job.belowLimit(s.node, r.variant); s.tasks++ {
				r.job.noteLimits(s.node, 1)
			}
		}
		if s.tasks > 0 {
			filled = append(filled, s)
		}
		if missing -= s.tasks; missing == 0 {
			break
		}
	}
	for _, s := range filled {
		for i := 0; limited && i < s.tasks; i++ {
			r.job.noteLimits(s.node, -1)
		}
	}
	return filled, missing
}

// forecast finds the room that will free soonest.
func (a *attempt) forecast() forecast {
	var set nodeset.Set
	f := a.forecastOn(a.variant.shape.lasting(&set), true)
	if f.start == never && len(a.variant.shape.pool.holds) > 0 {
		f = a.forecastOn(set, false)
		f.second = true
	}
	return f
}

func (a *attempt) forecastOn(nodes nodeset.Set, besideHolds bool) forecast {
	r, p := a.request, a.variant.shape.pool
	t := timeline{attempt: a, besideHolds: besideHolds, wanted: r.size(), until: unknown, bound: unknown}
	a.variant.shape.candidates(&t.near)
	t.near.Add(p.emptying)
	// The node that is held goes first, to win ties.
	if h := r.hold; h != nil && len(h.bookings) == 1 && t.wanted == 1 {
		t.read(h.bookings[0].node)
	}
	for index := range nodes.All() {
		if (p.outlooks[index].firstEnd <= t.bound || t.near.Has(index)) && t.couldBeat(index) {
			t.read(p.nodes[index])
		}
	}
	slices.SortStableFunc(t.slots, func(a, b slot) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.cost, b.cost)) })
	filled := r.fill(t.slots)
	if filled == nil {
		return forecast{start: never}
	}
	start := filled[len(filled)-1].at
	if start < unknown && r.size() > 1 {
		// Of the room that is there in time, what frees last leaves most to use meanwhile.
		inTime := slices.DeleteFunc(t.slots, func(s slot) bool { return s.at > start })
		slices.SortStableFunc(inTime, func(a, b slot) int { return cmp.Compare(b.at, a.at) })
		if latest := r.fill(inTime); latest != nil {
			filled = latest
		}
	}
	return forecast{start: start, slots: byNode(filled)}
}

// byNode joins the slots of each node.
func byNode(slots []slot) (joined []slot) {
	slices.SortFunc(slots, func(a, b slot) int { return a.node.index - b.node.index })
	for _, s := range slots {
		if last := len(joined) - 1; last >= 0 && joined[last].node == s.node {
			joined[last].tasks += s.tasks
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// timeline collects slots by playing nodes' tasks to their time limits.
type timeline struct {
	*attempt
	besideHolds bool
	wanted      int
	slots       []slot
	// until is the latest time that could still be of use.
	until state.Time
	// bound is the latest that a node's first task may end for it to be worth a look.
	bound state.Time
	// near is the nodes that may have room before any time limit is reached.
	near nodeset.Set
	ties int
	room state.Room
}

func (t *timeline) read(n *node) {
	c := t.variant.config
	if !t.variant.shape.allows(n) || !t.request.job.belowLimit(n, t.variant) {
		return
	}
	t.begin(n, &n.future)
	found := 0
	offer := func(tasks int, at state.Time) {
		if tasks = min(tasks, t.wanted); tasks > found {
			t.add(slot{n, tasks - found, at, t.cost(n, at)})
			found = tasks
		}
	}
	later := copies(&t.room, c)
	offer(min(later, copies(&n.free, c)), 0)
	offer(later, t.s.soon())
	for _, o := range n.occupants {
		if found == t.wanted || o.end >= unknown || o.end > t.until {
			break
		}
		if !o.leaving {
			if t.room.Give(o.variant.config, o.gpus, nil); t.room.Short(c) < 0 {
				offer(copies(&t.room, c), max(o.end, t.s.soon()))
			}
		}
	}
	if found < t.wanted && t.until == unknown {
		t.begin(n, &n.base)
		for _, claim := range n.claims {
			if claim.request.job.service {
				t.room.Take(claim.request.variant.config, claim.gpus, nil)
			}
		}
		offer(copies(&t.room, c), unknown)
	}
}

// couldBeat is a quick test of whether a node may do better for a single task
// than the best so far. It does not touch the node, of which there may be many.
func (t *timeline) couldBeat(index int) bool {
	if t.wanted > 1 || len(t.slots) == 0 {
		return true
	}
	best, outlook := t.slots[0], t.variant.shape.pool.outlooks[index]
	at := max(outlook.firstEnd, t.s.soon())
	if t.near.Has(index) {
		at = 0
	}
	switch {
	case at > best.at || best.at == 0:
		return false
	case at < best.at:
		return true
	case at == unknown:
		return float64(outlook.passing) < best.cost
	}
	if t.ties++; t.ties > maxTies {
		t.bound = at - 1
		return false
	}
	return t.cost(t.variant.shape.pool.nodes[index], at) < best.cost
}

func (t *timeline) begin(n *node, from *state.Room) {
	copyRoom(&t.room, from)
	for _, b := range n.bookings {
		if t.besideHolds && b.hold.leaf != t.variant.cohort.leaf && t.honours(b.hold) {
			b.take(&t.room)
		}
	}
}

// add keeps only the best slot if one is all that is wanted.
func (t *timeline) add(s slot) {
	if t.wanted > 1 {
		t.slots = append(t.slots, s)
	} else if len(t.slots) == 0 || s.at < t.slots[0].at || s.at == t.slots[0].at && s.cost < t.slots[0].cost {
		t.slots, t.until, t.bound = append(t.slots[:0], s), s.at, s.at
	}
}

// cost prefers, where the time is known, the node on which least would stand
// idle; and where it is not, the node with fewest tasks left, then the one that
// is held already, so that what has been gathered there is not given up for nothing.
func (t *timeline) cost(n *node, at state.Time) (cost float64) {
	c := t.variant.config
	if at == unknown {
		held := slices.ContainsFunc(n.bookings, func(b *booking) bool { return b.hold.request == t.request })
		return float64(n.passing) - float64(count(held))/2
	}
	for i, amount := range c.Vector {
		if amount > 0 {
			cost += float64(min(max(n.free.Available(c, i), 0), amount)) / float64(amount)
		}
	}
	return cost
}
