package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file asks the usual question the other way round: not where a task fits,
// but how large a task could be and still start on a given node. The answer keeps
// no room. Whoever acts on it is placed by a pass like any other work, and may
// find that the room has gone.

// Vacancies is what some work could start now.
type Vacancies struct {
	Nodes []Vacancy
	// Headroom is what its limits and maxima leave, on all nodes together.
	Headroom resource.Vector
	// Guaranteed is how much it may start, on all nodes together, and still take room back.
	Guaranteed resource.Vector
}

// Vacancy is the room on one node.
type Vacancy struct {
	Node state.NodeID
	// Free is there now. Reclaimable is the room once borrowers have gone, or nil.
	Free, Reclaimable resource.Vector
}

// Vacancies returns the room on those of the nodes that have any, for work like
// a draft that asks for nothing. It changes nothing.
func (s *Scheduler) Vacancies(draft *state.Config, nodes []state.NodeID) (v Vacancies) {
	s.Sync()
	j, config := s.cluster.Supposed(draft)
	defer s.cluster.Release(config)
	config.Shape.Pool.Reshare()
	names := len(s.state.Names())
	if _, stopped := s.cluster.Running.Stops(j); stopped {
		return Vacancies{Headroom: make(resource.Vector, names)}
	}
	// Free room is for work of any size, which gives way to every hold. Room is
	// taken back only by work inside its guarantee, which gives way to fewer.
	least, most := slices.Repeat(resource.Vector{1}, names), slices.Repeat(resource.Vector{resource.MaxAmount}, names)
	supposing := func(need resource.Vector, inTurn bool) attempt {
		r := &request{job: j, config: config, leaf: s.branch(config.Class.Leaf), need: need}
		return attempt{s: s, request: r, inTurn: inTurn, config: config, task: config.Of(j), end: mirror.Ends{Latest: unknown, Learned: unknown}}
	}
	outside, inside := supposing(most, false), supposing(least, true)
	outside.refreshHolds()
	mayReclaim := !s.options.NoPreemption && preempt.Worthwhile(config.Class, least)
	for _, id := range nodes {
		n := s.cluster.Node(id)
		if n == nil || !fit.Suits(&outside.task, &n.Node).Fits() {
			continue
		}
		vacancy := Vacancy{Node: id, Free: outside.freeOn(n)}
		if mayReclaim {
			vacancy.Reclaimable = inside.reclaimableOn(n, &v.Guaranteed)
		}
		if takesATask(vacancy.Free) || takesATask(vacancy.Reclaimable) {
			v.Nodes = append(v.Nodes, vacancy)
		}
	}
	v.Headroom = slices.Repeat(resource.Vector{resource.Unlimited}, names)
	for _, c := range config.Class.Ceilings(nil, least) {
		for i, allowed := range c.Max[:min(len(c.Max), names)] {
			if allowed >= resource.Unlimited {
				continue
			}
			left := max(allowed-c.Account.Taken(i), 0)
			// Borrowers that go make headroom under the maxima of the leaf's ancestors.
			if v.Headroom[i] = min(v.Headroom[i], left); c.Queue == config.Class.Leaf && i < len(v.Guaranteed) {
				v.Guaranteed[i] = min(v.Guaranteed[i], left)
			}
		}
	}
	return v
}

func takesATask(room resource.Vector) bool {
	return room.At(resource.CPUsAt) > 0 && room.At(resource.MemAt) > 0
}

func (a *attempt) freeOn(n *mirror.Node) resource.Vector {
	room := &a.s.room
	a.roomForEvictor(n, room)
	later := a.availableIn(room)
	for i, now := range a.availableIn(&n.Free) {
		later[i] = min(later[i], now)
	}
	return later
}

// reclaimableOn also raises guaranteed to what the work may start by its right to this room.
func (a *attempt) reclaimableOn(n *mirror.Node, guaranteed *resource.Vector) resource.Vector {
	s, r := a.s, a.request
	defer s.trial().Undo(s.trial().Mark())
	var spare resource.Vector
	if len(s.held[n]) > 0 { // room that is held for a borrower is had without victims
		for i := range r.need {
			spare.Set(i, max(r.leaf.Spare(i), 0))
		}
	}
	if preempt.EvictBorrowers(preempt.Evictor{Job: r.job, Config: a.config, Need: r.need}, n, &spare); spare == nil {
		return nil
	}
	guaranteed.Raise(spare)
	a.roomForEvictor(n, &s.room)
	room := a.availableIn(&s.room)
	for i := range room {
		room[i] = min(room[i], spare.At(i))
	}
	return room
}

func (a *attempt) availableIn(room *state.Room) resource.Vector {
	available := make(resource.Vector, len(a.request.need))
	for i := range available {
		available[i] = max(room.Available(a.config.Config, i), 0)
	}
	var whole resource.Amount
	for i, used := range room.Devices {
		if used == 0 && room.DevicesOpenTo(a.config.Config)&(1<<i) != 0 {
			whole += resource.One
		}
	}
	available[resource.GPUsAt] = min(available[resource.GPUsAt], whole)
	return available
}

// ClaimVacated gives a pending task that is bound to a node the room which tasks
// that are stopping there will leave, if that is enough. In line it would get
// that room too, but nobody could promise it.
func (s *Scheduler) ClaimVacated(task state.Task) error {
	s.Sync()
	r, _ := s.requestOf(&task)
	if r == nil || r.ownsRoom || r.isGang() {
		return nil
	}
	n, _ := r.config.Shape.Only()
	if _, stopped := s.cluster.Running.Stops(r.job); stopped || n == nil || n.Leaving == 0 || !mirror.WillAdmit(r.class().Ceilings(nil, r.need), r.need) {
		return nil
	}
	a := s.attempt(r, true)
	a.refreshHolds()
	a.roomForEvictor(n, &s.room)
	if !fit.Test(&a.task, &n.Node, fit.Room{Room: &s.room, Lack: fit.Short}).Fits() {
		return nil
	}
	s.draftAllocations(r, []mirror.Placement{{Pending: r.tasks[0], Node: n, GPUs: n.LaterDevices(&s.room, r.config.Config)}}, allocationTerms{})
	return s.publish()
}
