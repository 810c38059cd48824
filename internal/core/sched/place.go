package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// attempt is a try at finding room for a request's next task, or its gang.
type attempt struct {
	s       *Scheduler
	request *request
	// inTurn is set if no hold of the leaf's own stands before it in line.
	inTurn bool
	// borrowing is set while it may take what holds lend, and refused once a hold has been in its way.
	borrowing, refused bool

	// config and task are those of the task that a node is being chosen for, which
	// would run until end.
	config *mirror.Config
	task   fit.Task
	end    mirror.Ends
	// own is the node on which that task has room of its own, which no hold binds; or nil.
	own *mirror.Node
	// failedOn are the nodes where its instance has failed, the latest first.
	failedOn []state.NodeID
}

func (s *Scheduler) attempt(r *request, inTurn bool) attempt {
	a := attempt{s: s, request: r, inTurn: inTurn}
	a.turnTo(r.group().Tasks[0])
	return a
}

// turnTo makes a task of the group the one that a node is being chosen for.
func (a *attempt) turnTo(task mirror.Pending) {
	r := a.request
	if a.config != task.Config {
		a.config, a.task, a.end = task.Config, task.Config.Of(r.job), task.Config.Ends(r.job, a.s.now())
	}
	a.own = nil
	if o := a.s.roomOf(r, task); o != nil && covers(o, task) {
		a.own = o.Node
	}
}

// lastEnd returns when the last of the tasks that start at once would end.
func (a *attempt) lastEnd() mirror.Ends {
	end, r := a.end, a.request
	if r.mixed {
		for _, part := range mirror.Parts(r.arranged) {
			other := part[0].Config.Ends(r.job, a.s.now())
			end = mirror.Ends{Latest: max(end.Latest, other.Latest), Learned: max(end.Learned, other.Learned)}
		}
	}
	return end
}

// start places a request's next task or its gang, if it may start now.
func (s *Scheduler) start(r *request, inTurn bool) bool {
	if s.deferred[r.job.ID] {
		return false
	}
	a := &s.starting
	if *a = s.attempt(r, inTurn); r.split() {
		r.leaf.pool.inOrder = false
	}
	if !a.underCeilings() || !a.mayHaveRoomForAll() {
		return false
	}
	// Holds cost something to bring up to date, and have no say in a task's own room.
	if r.ownsRoom && a.place(a.chooseOwnRoom) {
		return true
	}
	a.refreshHolds()
	if a.keptOut() {
		return false
	}
	if a.place(a.chooseBest) || r.mixed && a.placeAsForecast() {
		return true
	}
	a.borrowing = a.refused && a.mayBorrow()
	return a.borrowing && a.place(a.chooseBest)
}

// place starts the group on the nodes that a chooser finds, if it finds all.
func (a *attempt) place(choose mirror.Chooser) bool {
	s, group := a.s, a.request.group()
	if group.Indexed = true; a.hasTopology() {
		group.Survey = a.surveyNow()
	}
	mark := s.liftOwnRoom(a.request)
	placements, placed := s.trial().PlaceGroup(group, s.placements, choose)
	s.trial().Undo(mark)
	if s.placements = placements; placed {
		a.grantTerms(placements)
		s.draftPlacements(a.request, placements)
	}
	return placed
}

// grantTerms notes which of the tasks that are about to start are paid for by credit, or in lent room.
func (a *attempt) grantTerms(placements []mirror.Placement) {
	s, r := a.s, a.request
	var paidUntil state.Time
	if r.hasCredit() {
		paidUntil = s.now() + s.cluster.PaidFor(r.job, r.tasks[0], a.lastEnd())
		r.leaf.Pay(r.need, s.now()-cmp.Or(r.hold.paidSince, s.now()))
	}
	for i := 0; r.replaces == 0 && i < len(placements); i++ {
		s.terms.Grant(placements[i].ID, mirror.Terms{PaidUntil: paidUntil, Lenders: a.lenders(placements[i].Node)})
	}
}

// placeAsForecast starts a mixed gang where its hold would be, if that room is
// there now. Else it could hold for ever a packing that chooseBest does not come upon.
func (a *attempt) placeAsForecast() bool {
	f := a.forecast()
	return f.start == 0 && a.place(func(p *mirror.Placement, _ int) bool {
		a.turnTo(p.Pending)
		at := slices.IndexFunc(f.placements, func(held mirror.Placement) bool { return held.Pending == p.Pending })
		return a.admits(f.placements[at].Node) && a.settleOn(f.placements[at].Node, p)
	})
}

// underCeilings reports whether the request fits under its limits and maxima now.
func (a *attempt) underCeilings() bool {
	s, r := a.s, a.request
	defer s.trial().Undo(s.liftOwnRoom(r))
	// A user's limit was judged when the room was got, and may fall with the very
	// eviction that got it. So it only makes such work wait for the user's stopping tasks.
	judged := s.ownsRoomForAll(r)
	passes := func(class *mirror.Class) bool {
		s.ceilings = class.Ceilings(s.ceilings[:0], r.need)
		return slices.ContainsFunc(s.ceilings, func(c mirror.Ceiling) bool {
			if judged && c.Kind == mirror.UserLimit {
				return c.AwaitsExits(r.need)
			}
			return !c.Admits(r.need)
		})
	}
	if !r.split() {
		return !passes(r.class())
	}
	return !slices.ContainsFunc(mirror.Parts(r.arranged), func(part []mirror.Pending) bool {
		part[0].Config.Shape.Pool.Reshare()
		return passes(part[0].Config.Class)
	})
}

// mayHaveRoomForAll is a quick count that spares most gangs that cannot start a trial.
func (a *attempt) mayHaveRoomForAll() bool {
	if r := a.request; r.size() == 1 || r.ownsRoom {
		return true
	}
	return !slices.ContainsFunc(mirror.Parts(a.request.arranged), func(part []mirror.Pending) bool {
		missing, config := len(part), part[0].Config
		for index := range config.Shape.Roomy().All() {
			if missing -= config.Shape.Pool.Nodes[index].Free.Copies(config.Config); missing <= 0 {
				return false
			}
		}
		return true
	})
}

// fit tests whether the task may start on a node now. It also returns the rooms
// that it must fit in, and the hold that is in its way if that is the reason.
func (a *attempt) fit(n *mirror.Node, memory []fit.Room) (fit.Reason, []fit.Room, *hold) {
	rooms := n.Now(memory)
	if len(n.Bookings) > 0 {
		rooms = a.besideBookings(n, a.s.now(), rooms)
	}
	reason := fit.Test(&a.task, &n.Node, rooms...)
	if !reason.Fits() || n == a.own {
		return reason, rooms, nil
	}
	if borrowed := a.config.WouldBorrow(n, a.request.need); borrowed >= 0 {
		return fit.Reason{Rule: fit.Borrowed, Resource: borrowed}, rooms, nil
	}
	for _, held := range a.s.held[n] {
		if !a.config.EveryNode && a.delays(held.hold, a.end) && (!a.borrowing || !held.hold.lends(a)) {
			rooms = append(rooms, fit.Room{Room: held.spareFor(a.request), Lack: fit.Held})
			if reason = fit.Test(&a.task, &n.Node, rooms...); !reason.Fits() {
				return reason, rooms, held.hold
			}
		}
	}
	return reason, rooms, nil
}

// admits reports whether the task may start on a node now.
func (a *attempt) admits(n *mirror.Node) bool {
	var memory [4]fit.Room
	reason, _, h := a.fit(n, memory[:0])
	if h != nil {
		a.refusedBy(h)
	}
	return reason.Fits()
}

// settleOn gives a task a node that admits it, with devices and ports there.
func (a *attempt) settleOn(n *mirror.Node, p *mirror.Placement) bool {
	p.Node, p.GPUs = n, a.pickDevices(n, p.Pending)
	if len(a.config.Ports) == 0 {
		return true
	}
	// A job's tasks take ports in turn, from a point that its time of submission
	// scatters, so that two clusters on one machine do not hand out the same ones.
	const scatter = 0x9e3779b97f4a7c15
	seed := uint64(a.s.state.Job(a.request.job.ID).Submitted)*scatter>>32 + uint64(p.ID)*uint64(len(a.config.Ports))
	// A number that waiting work has fixed is left to it, if there is another.
	later := append(make([]*state.Room, 0, 4), &n.Future)
	for _, held := range a.s.held[n] {
		later = append(later, held.spareFor(a.request))
	}
	if p.Ports = n.Free.PickPorts(a.config.Config, seed, later...); p.Ports == nil {
		p.Ports = n.Free.PickPorts(a.config.Config, seed)
	}
	return p.Ports != nil
}

// countFitting returns how many of the tasks that start at once find a node, if
// each takes the first of its candidates that passes a test. The test also returns
// the room to pick devices in. The attempt is left at a task that found none, if any.
func (a *attempt) countFitting(candidates func(*mirror.Shape) nodeset.Selection, test func(*mirror.Node) (*state.Room, bool)) int {
	s := a.s
	defer s.trial().Undo(s.liftOwnRoom(a.request))
	group := a.request.group()
	if a.hasTopology() {
		group.Survey = a.surveyBy(candidates, test)
	}
	s.placements, _ = s.trial().PlaceGroup(group, s.placements, func(p *mirror.Placement, before int) bool {
		if before == 0 || a.config != p.Config {
			candidates(p.Config.Shape).Into(&s.candidates)
		}
		a.turnTo(p.Pending)
		for n := range p.Config.Shape.Pool.Each(s.candidates) {
			if room, fits := test(n); fits {
				p.Node, p.GPUs = n, n.LaterDevices(room, p.Config.Config)
				return true
			}
			s.candidates.Put(n.Index, false)
		}
		return false
	})
	return len(s.placements)
}
