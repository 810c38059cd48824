package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A cluster can have room for a task and none that it can use: tasks without GPUs
// have the cpus of a GPU node, or a few small ones are on every node. Work inside
// its guarantee may then have them moved. A move is an eviction whose victim gets
// an allocation elsewhere in the same decision, so it starts again as soon as it has stopped.

const (
	// movePatience is how long a request waits before anything is moved for it, and
	// between tries. Nothing is moved for room that will be free within moveHorizon.
	movePatience = time.Minute
	moveHorizon  = 5 * time.Minute
	// nodesWeighedForMove bounds the nodes that are cleared on trial for one task.
	nodesWeighedForMove = 32
)

// move is a task, and where it is to start again.
type move struct {
	task *mirror.Occupant
	to   mirror.Placement
}

// moveFor allocates room to the first in line by moving what is there, and reports whether it did.
func (s *Scheduler) moveFor(b *bucket) bool {
	r := b.first()
	p := r.leaf.pool
	if !r.mayMoveOthers() || b.movesTried > p.Gains.Total {
		return false
	}
	if ready := r.since.Add(movePatience); !p.reviewing || s.now() < ready || s.searchBudget <= 0 {
		p.reviewFrom(max(ready, s.now()+1), movePatience)
		return false
	}
	b.movesTried = p.Gains.Total + 1
	a := s.attempt(r, true)
	a.refreshHolds()
	if !a.underCeilings() || a.keptOut() {
		return false
	}
	m := mover{attempt: &a, up: map[state.JobID]bool{}}
	if a.forecast().start <= s.now().Add(moveHorizon) {
		m.soon = true
	} else if e := m.find(); e != nil {
		s.draftEviction(r, e)
		return true
	}
	if m.soon {
		b.movesTried = 0
		p.reviewFrom(s.now().Add(2*movePatience), moveHorizon)
	}
	return false
}

// isLarge reports whether a task asks for GPUs, or for more than half of an average node.
func (r *request) isLarge() bool {
	p, each := r.leaf.pool, r.config.Vector
	for i, amount := range each {
		if amount > 0 && (i == resource.GPUsAt || 2*amount*resource.Amount(len(p.Nodes)) > p.Capacity.At(i)) {
			return true
		}
	}
	return false
}

// mayMoveOthers is a quick test of whether a request could be stranded, and has the right to a move.
func (r *request) mayMoveOthers() bool {
	p := r.leaf.pool
	if !r.isLarge() || len(p.Nodes) < 2 || r.ownsRoom || r.split() || p.s.options.NoPreemption || !r.leaf.Guarantees(r.need) {
		return false
	}
	for i, amount := range r.need {
		if amount > p.Capacity.At(i)-p.Root().Taken(i) {
			return false
		}
	}
	return true
}

// mover looks for the moves that give a request room.
type mover struct {
	*attempt
	moves []move
	up    map[state.JobID]bool
	// soon is set if time alone may change the answer.
	soon bool
}

func (m *mover) find() *eviction {
	trial := m.s.trial()
	mark, group := trial.Mark(), m.request.group()
	defer trial.Undo(mark)
	if m.hasTopology() {
		group.Survey = m.surveyVictims(mark)
	}
	var room state.Room
	placements, placed := trial.PlaceGroup(group, nil, func(p *mirror.Placement, before int) bool {
		if before == 0 {
			m.moves = nil
		}
		m.turnTo(p.Pending)
		if p.Node = m.cheapestNode(); p.Node == nil {
			return false
		}
		moves, _ := m.clear(p.Node)
		m.roomForEvictor(p.Node, &room)
		m.moves, p.GPUs = append(m.moves, moves...), p.Node.LaterDevices(&room, p.Config.Config)
		return true
	})
	if !placed || len(m.moves) == 0 {
		return nil
	}
	e := &eviction{placements: placements, moves: m.moves}
	for _, each := range m.moves {
		e.victims = append(e.victims, each.task)
	}
	return e
}

// cheapestNode returns the node that the fewest moves make room on, and then those that lose least; or nil.
func (m *mover) cheapestNode() (best *mirror.Node) {
	s, sh := m.s, m.config.Shape
	var lowest [2]int64
	weighed := 0
	sh.Eligible().Into(&s.candidates)
	for n := range sh.Pool.Each(s.candidates) {
		mark := s.trial().Mark()
		moves, cleared := m.clear(n)
		s.trial().Undo(mark)
		if s.searchBudget--; !cleared {
			continue
		}
		cost := [2]int64{int64(len(moves))}
		for _, each := range moves {
			cost[1] += int64(preempt.Loss(each.task))
		}
		if best == nil || slices.Compare(cost[:], lowest[:]) < 0 {
			best, lowest = n, cost
		}
		if weighed++; len(moves) == 0 || weighed == nodesWeighedForMove {
			break
		}
	}
	return best
}

// clear moves tasks off a node on the trial until the attempt's fits there, and reports whether it does.
func (m *mover) clear(n *mirror.Node) (moves []move, cleared bool) {
	if !fit.Suits(&m.task, &n.Node).Fits() {
		return nil, false
	}
	var room state.Room
	test := func() fit.Reason {
		m.roomForEvictor(n, &room)
		return fit.Test(&m.task, &n.Node, fit.Room{Room: &room, Lack: fit.Short})
	}
	reason := test()
	if reason.Fits() || !m.isStrandedOn(n, &room) {
		return nil, reason.Fits()
	}
	m.s.searchBudget -= len(n.Occupants)
	m.s.effort += len(n.Occupants)
	candidates := slices.DeleteFunc(slices.Clone(n.Occupants), func(o *mirror.Occupant) bool { return !m.mayMove(o) })
	for ; !reason.Fits(); reason = test() {
		// Of those that free most of what is short, the one that loses least.
		short := reason.Resource
		missing := max(m.config.Vector.At(short)-room.Available(m.config.Config, short), 1)
		frees := func(o *mirror.Occupant) resource.Amount { return min(o.Config.Vector.At(short), missing) }
		if len(candidates) == 0 {
			return nil, false
		}
		o := slices.MinFunc(candidates, func(a, b *mirror.Occupant) int {
			return cmp.Or(cmp.Compare(frees(b), frees(a)), cmp.Compare(preempt.Loss(a), preempt.Loss(b)), cmp.Compare(b.Task, a.Task))
		})
		if frees(o) == 0 {
			return nil, false
		}
		candidates = slices.DeleteFunc(candidates, func(other *mirror.Occupant) bool { return other == o })
		if to, found := m.destination(o); found && !m.s.cluster.AtRisk(o) {
			m.s.trial().Evict(o)
			m.s.trial().Put(o.Job, to)
			moves = append(moves, move{o, to})
		}
	}
	return moves, true
}

// isStrandedOn reports whether the node has the task's GPUs idle, or the task needs most of it.
func (m *mover) isStrandedOn(n *mirror.Node, room *state.Room) bool {
	for i, amount := range m.config.Vector {
		if amount > 0 && (2*amount > n.Whole.Available(m.config.Config, i) || i == resource.GPUsAt && amount <= room.Available(m.config.Config, i)) {
			return true
		}
	}
	return false
}

// mayMove reports whether a task is one that loses little by a move, or that had no claim to run when it began.
func (m *mover) mayMove(o *mirror.Occupant) bool {
	s, c := m.s, o.Config
	leaf, record, instance := c.Class.Leaf.Spec, s.state.Job(o.Job.ID), s.state.Instance(o.Key())
	switch {
	case o.Provisional() || o.Leaving || o.Firm || o.Job == m.request.job || o.Job.Gang || leaf.NoPreemption || record.Policy.NoRerun:
		return false
	case instance.Node != 0 || len(c.Volumes) > 0 || c.Shape.Task.Booked || c.Attached:
		return false
	case instance.Task != o.Task || instance.Config != c.ID || record.ActiveUpdate() != nil || s.cluster.Allocation(o.Key()) != nil:
		return false
	case !o.Job.Service && c.Checkpoint == nil && !o.BeganBorrowing():
		return false
	case o.Job.Service && record.Policy.Availability.AllowedDown(record.OpenInstances(), 1) < 1:
		return false
	case s.now() < max(o.Placed.Add(leaf.MinRunTime), o.PaidUntil()) || o.Job.Service && !m.isUp(record):
		m.soon = true
		return false
	}
	return true
}

// isUp reports whether all of a service's instances have been RUNNING for as long as its availability asks.
func (m *mover) isUp(service *state.Job) bool {
	up, known := m.up[service.ID]
	if !known {
		up = service.Down() == 0
		for task := range m.s.state.ActiveTasks(service.ID) {
			up = up && task.Changed.Add(service.UpFor()) <= m.s.now()
		}
		m.up[service.ID] = up
	}
	return up
}

// destination returns other room that a task has now, which nothing is held or booked in.
func (m *mover) destination(o *mirror.Occupant) (to mirror.Placement, found bool) {
	// The rack that is being tried binds the gang, and not what makes way for it.
	trial := m.s.trial()
	domain := trial.Domain
	trial.Domain = nil
	defer func() { trial.Domain = domain }()
	sh, task := o.Config.Shape, o.Config.Of(o.Job)
	accept := func(n *mirror.Node) bool {
		m.s.searchBudget--
		return n != o.Node && len(n.Bookings) == 0 && !slices.ContainsFunc(m.s.held[n], func(held *heldRoom) bool { return held.hold.request != m.request }) &&
			fit.Test(&task, &n.Node, fit.Room{Room: &n.Free, Lack: fit.Short}, fit.Room{Room: &n.Future, Lack: fit.Short}).Fits()
	}
	n := sh.Tightest(sh.Roomy().Drop(sh.Pool.Avoided).Drop(sh.Pool.IdleGPUs), accept)
	if n == nil {
		n = sh.Tightest(sh.Roomy().Drop(sh.Pool.Avoided), accept)
	}
	if n == nil {
		return to, false
	}
	room := n.Free.Clone()
	room.Limit(&n.Future)
	return mirror.Placement{Pending: mirror.Pending{Instance: o.Instance, Config: o.Config}, Node: n, GPUs: n.LaterDevices(room, o.Config.Config)}, true
}
