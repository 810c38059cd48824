package sched

import (
	"cmp"
	"iter"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file finds the room that will free soonest for a request, if every occupant
// ends when it is expected to and nothing else starts. Each node's ends are played
// on a copy of its room, and whenever one more task would fit, that is a slot. A gang
// of three with slots at 10:00, 10:00, 11:00 and 14:00 can thus start at 11:00.

// forecast is where and when a request is expected to start.
type forecast struct {
	// start is 0 for now, unknown if it waits for tasks whose end is unknown, and
	// never if there is no room that waiting would free.
	start state.Time
	// placements are sorted by node.
	placements []mirror.Placement
	// behindOtherHolds is set if there is room only where holds that come first are.
	behindOtherHolds bool
}

// Once a task has a slot, maxTies bounds the nodes that are compared because their room
// frees at the same time, and maxShared those that are although others hold room there.
const maxTies, maxShared = 64, 8

// slot is room for some tasks that a node will have from a time on.
type slot struct {
	node  *mirror.Node
	tasks int
	at    state.Time
	// cost ranks slots of the same time.
	cost float64
}

func byNode(placements []mirror.Placement) iter.Seq[[]mirror.Placement] {
	return func(yield func([]mirror.Placement) bool) {
		for len(placements) > 0 {
			end := 1
			for end < len(placements) && placements[end].Node == placements[0].Node {
				end++
			}
			if !yield(placements[:end]) {
				return
			}
			placements = placements[end:]
		}
	}
}

// couldFit reports whether open nodes could take a bucket's first request once
// every task but those of services has ended.
func (b *bucket) couldFit() bool {
	r := b.first()
	if p := r.leaf.pool; b.baseVersion != p.BaseVersion || b.job != 0 || r.ownsRoom || r.mixed && fit.ReadsSiblings(r.config.Config) {
		a := p.s.attempt(r, true)
		b.holdable, b.baseVersion = a.fitsBesideServices(false), p.BaseVersion
	}
	return b.holdable
}

// fitsBesideServices is couldFit without its memory. With ifItBorrowed, it supposes that the leaf may borrow.
func (a *attempt) fitsBesideServices(ifItBorrowed bool) bool {
	return a.countFitting((*mirror.Shape).BesideServices, func(n *mirror.Node) (*state.Room, bool) {
		return &n.Base, fit.Test(&a.task, &n.Node, fit.Room{Room: &n.Base, Lack: fit.Short}).Fits() && (ifItBorrowed || !a.wouldAlwaysBorrow(n))
	}) == a.request.size()
}

// wouldAlwaysBorrow reports whether waiting for a node is of no use, since the task's leaf may not borrow.
func (a *attempt) wouldAlwaysBorrow(n *mirror.Node) bool {
	return n != a.own && a.config.WouldAlwaysBorrow(n, a.request.need)
}

// reforecast looks only at the node that is held and those that gained, if that
// is enough: no other has become any better.
func (h *hold) reforecast() forecast {
	p := h.leaf.pool
	a := p.s.attempt(h.request, true)
	if h.planned && len(h.placements) == 1 && !h.behindOtherHolds && !h.request.ownsRoom {
		if nodes, known := p.Gains.Since(h.gains, []*mirror.Node{h.placements[0].Node}); known || h.staysPut {
			var set nodeset.Set
			for _, n := range nodes {
				set.Put(n.Index, n.IsOpen())
			}
			only := func(*mirror.Shape) nodeset.Selection { return nodeset.Selection{}.Keep(set) }
			if f := a.forecastOn(only, true); f.start <= max(h.start, p.Cluster.Soon()) && f.start != never {
				return f
			}
		}
	}
	return a.forecast()
}

// forecast finds the room that will free soonest.
func (a *attempt) forecast() forecast {
	defer a.s.trial().Undo(a.s.liftOwnRoom(a.request))
	f := a.forecastOn((*mirror.Shape).BesideServices, true)
	if f.start == never && len(a.s.held) > 0 {
		f = a.forecastOn((*mirror.Shape).BesideServices, false)
		f.behindOtherHolds = true
	}
	return f
}

func (a *attempt) forecastOn(candidates func(*mirror.Shape) nodeset.Selection, besideHolds bool) forecast {
	t := timeline{attempt: a, candidates: candidates, besideHolds: besideHolds}
	f := t.fill(func(slots []slot) []slot { return slots })
	if f.start < unknown && len(f.placements) > 1 {
		// Of the room that is there in time, what frees last leaves most to use meanwhile.
		latest := t.fill(func(slots []slot) []slot {
			inTime := slices.DeleteFunc(slots, func(s slot) bool { return s.at > f.start })
			slices.SortStableFunc(inTime, func(a, b slot) int { return cmp.Compare(b.at, a.at) })
			return inTime
		})
		if latest.start != never {
			f.placements = latest.placements
		}
	}
	slices.SortStableFunc(f.placements, func(a, b mirror.Placement) int { return a.Node.Index - b.Node.Index })
	return f
}

// timeline collects slots for the tasks of one configuration.
type timeline struct {
	*attempt
	candidates  func(*mirror.Shape) nodeset.Selection
	besideHolds bool

	wanted int
	slots  []slot // soonest first
	// until is the latest time that could still be of use.
	until state.Time
	// bound is the latest that a node's first task may end for it to be worth a look.
	bound state.Time
	// near is the nodes that may have room before any task ends.
	near         nodeset.Set
	ties, shared int
	room         state.Room
}

// fill places the group in slots, which it takes in the order that arrange gives them.
func (t *timeline) fill(arrange func([]slot) []slot) (f forecast) {
	trial, r := t.s.trial(), t.request
	defer trial.Undo(trial.Mark())
	var slots []slot
	var used int // of the first slot
	var cost float64
	group := r.group()
	if t.hasTopology() {
		group.Survey = t.surveyLater(t.candidates, func() mirror.Cost { return mirror.Cost{float64(f.start), cost} })
	}
	placements, placed := trial.PlaceGroup(group, make([]mirror.Placement, 0, r.size()), func(p *mirror.Placement, before int) bool {
		if before == 0 {
			f.start, cost = 0, 0
		}
		if before == 0 || t.config != p.Config {
			// In a mixed gang, the slots depend on what its other tasks have taken.
			if t.turnTo(p.Pending); t.slots == nil || r.mixed || group.Survey != nil {
				t.collect()
			}
			slots, used = arrange(t.slots), 0
		}
		for len(slots) > 0 && (used == slots[0].tasks || !fit.Suits(&t.task, &slots[0].node.Node).Fits()) {
			slots, used = slots[1:], 0
		}
		if len(slots) == 0 {
			return false
		}
		used++
		p.Node, f.start, cost = slots[0].node, max(f.start, slots[0].at), cost+slots[0].cost
		if devices, _ := p.Config.Devices(); devices > 0 && r.size() > 1 {
			p.GPUs = p.Node.LaterDevices(t.roomAt(p.Node, slots[0].at), p.Config.Config)
		}
		return true
	})
	if f.placements = placements; !placed {
		return forecast{start: never}
	}
	return f
}

func (t *timeline) collect() {
	r, sh := t.request, t.config.Shape
	t.wanted, t.slots, t.until, t.bound, t.ties, t.shared = 0, nil, unknown, unknown, 0, 0
	for _, task := range r.group().Tasks {
		t.wanted += lists.Count(task.Config == t.config)
	}
	sh.Roomy().Into(&t.near)
	t.near.Add(sh.Pool.Emptying)
	// The node that is held goes first, to win ties.
	if h := r.hold; h != nil && len(h.rooms) == 1 && t.wanted == 1 {
		t.read(h.rooms[0].node)
	}
	t.candidates(sh).Into(&t.s.candidates)
	for index := range t.s.candidates.All() {
		if (sh.Pool.Outlooks[index].FirstEnd <= t.bound || t.near.Has(index)) && t.couldBeat(index) {
			if t.wanted == 1 && len(t.slots) > 0 && r.leaf.pool.heldNodes.Has(index) {
				if t.shared++; t.shared > maxShared {
					continue
				}
			}
			t.read(sh.Pool.Nodes[index])
		}
	}
	slices.SortStableFunc(t.slots, func(a, b slot) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.cost, b.cost)) })
}

// read adds the slots of one node. Where the task suits the node, Copies says how
// many pass the rest of the fit test.
func (t *timeline) read(n *mirror.Node) {
	if t.s.effort += 1 + len(n.Occupants)/8; !fit.Suits(&t.task, &n.Node).Fits() || t.wouldAlwaysBorrow(n) {
		return
	}
	c, soon, found := t.config.Config, t.s.cluster.Soon(), 0
	offer := func(tasks int, at state.Time) {
		if tasks = min(tasks, t.wanted); tasks > found {
			t.add(slot{n, tasks - found, at, t.cost(n, at)})
			found = tasks
		}
	}
	later := t.begin(n, &n.Future).Copies(c)
	offer(min(later, n.Free.Copies(c)), 0)
	offer(later, soon)
	for _, o := range n.Occupants {
		if found == t.wanted || o.End >= unknown || o.End > t.until {
			break
		}
		if !o.Leaving && !t.request.hasLent(o) {
			t.room.Give(o.Config.Config, o.GPUs, o.Ports)
			offer(t.room.Copies(c), max(o.End, soon))
		}
	}
	if found < t.wanted && t.until == unknown {
		offer(t.begin(n, &n.Base).Copies(c), unknown)
	}
}

// roomAt returns the room that a node will have at a slot's time.
func (t *timeline) roomAt(n *mirror.Node, at state.Time) *state.Room {
	t.begin(n, &n.Future)
	for _, o := range n.Occupants {
		if o.End <= at && !o.Leaving && !t.request.hasLent(o) {
			t.room.Give(o.Config.Config, o.GPUs, o.Ports)
		}
	}
	return &t.room
}

// begin starts from one of a node's rooms, with what it has lent and less what other leaves hold there.
func (t *timeline) begin(n *mirror.Node, from *state.Room) *state.Room {
	t.room.CopyFrom(from)
	if !t.s.terms.Empty() && from == &n.Future {
		for _, o := range n.Occupants {
			if t.request.hasLent(o) {
				t.room.Give(o.Config.Config, o.GPUs, o.Ports)
			}
		}
	}
	for _, held := range t.s.held[n] {
		if t.besideHolds && held.hold.leaf != t.request.leaf && t.honours(held.hold) {
			held.takeFrom(&t.room)
		}
	}
	return &t.room
}

// couldBeat is a quick test of whether a node may do better for a single task
// than the best so far. It does not touch the node, of which there may be many.
func (t *timeline) couldBeat(index int) bool {
	if t.wanted > 1 || len(t.slots) == 0 {
		return true
	}
	p := t.config.Shape.Pool
	best, outlook := t.slots[0], p.Outlooks[index]
	at := max(outlook.FirstEnd, t.s.cluster.Soon())
	if t.near.Has(index) {
		at = 0
	}
	switch {
	case at > best.at || best.at == 0:
		return false
	case at < best.at:
		return true
	case at == unknown:
		return float64(outlook.Ending) < best.cost
	}
	if t.ties++; t.ties > maxTies {
		t.bound = at - 1
		return false
	}
	return t.cost(p.Nodes[index], at) < best.cost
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
func (t *timeline) cost(n *mirror.Node, at state.Time) (cost float64) {
	c := t.config.Config
	if at == unknown {
		held := slices.ContainsFunc(t.s.held[n], func(held *heldRoom) bool { return held.hold.request == t.request })
		return float64(n.Ending) - float64(lists.Count(held))/2
	}
	for i, amount := range c.Vector {
		if amount > 0 {
			cost += float64(min(max(n.Free.Available(c, i), 0), amount)) / float64(amount)
		}
	}
	return cost
}

// earliestStart returns when there will be both room and headroom for a request,
// if nothing starts before it.
func (a *attempt) earliestStart() state.Time {
	r := a.request
	defer a.s.trial().Undo(a.s.liftOwnRoom(r))
	start := a.forecast().start
	for _, c := range r.class().Ceilings(nil, r.need) {
		start = max(start, c.Clears(r.need))
	}
	return start
}
