package sched

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file evicts for a request that cannot start. Package preempt chooses the
// victims, task by task; here it is made sure that whoever evicts, starts. Nothing
// is evicted unless the whole gang then has room, the room becomes the evictor's
// allocation in the same command, and nothing can take that allocation from it.

const (
	// searchBudget bounds the steps that one pass spends on searches for victims that fail.
	searchBudget = 40_000
	// stepsPerRest is how many such steps earn a millisecond's rest before the
	// next round, which keeps them to about a hundredth of a core. The first freeSteps
	// earn none, so a small cluster never waits, and maxRest bounds it.
	stepsPerRest = 100
	freeSteps    = 2_000
	maxRest      = 10_000
)

// rounds paces the search for victims. In one round each bucket fails at most
// once, and the next begins only after something has changed.
type rounds struct {
	number uint64
	// unfinished is set if the last pass left buckets that have not been tried in this round.
	unfinished bool
	// wasted is the steps of the searches that failed in it, the last at the time given.
	wasted   int
	wastedAt state.Time
	// shieldEnds is when the first task passed over for its queue's minimum run time loses that.
	shieldEnds state.Time
}

// nextRound returns when the next round is due.
func (p *pool) nextRound() state.Time {
	r := &p.rounds
	rested := r.wastedAt + state.Time(min(max(r.wasted-freeSteps, 0)/stepsPerRest, maxRest))
	switch {
	case !p.mayEvict():
		return never
	case r.unfinished:
		return 0
	case p.Unsettled:
		return rested
	}
	return max(rested, r.shieldEnds)
}

// beginRound reports whether a round begins or goes on.
func (p *pool) beginRound() bool {
	r := &p.rounds
	due := p.nextRound() <= p.s.now()
	if due && !r.unfinished {
		r.number, r.wasted, r.shieldEnds, p.Unsettled = r.number+1, 0, never, false
	}
	r.unfinished = false
	return due
}

func (p *pool) mayEvict() bool { return p.Unequal() && !p.s.options.NoPreemption }

// mayEvict is a quick test of whether a search for victims is worth making.
func (b *bucket) mayEvict() bool {
	r := b.first()
	p := r.leaf.pool
	return p.mayEvict() && b.failedRound != p.rounds.number && (r.ownsRoom || preempt.Worthwhile(b.class, r.need)) && !r.split()
}

// eviction is room for all of a request's tasks that start at once.
type eviction struct {
	placements []mirror.Placement
	victims    []*mirror.Occupant
	// short is the resources that the victims were chosen for.
	short mirror.Resources
	// moves has where each victim goes, if they are moved.
	moves []move
}

// evictFor allocates room to a bucket's next task or gang, and evicts what is in its way.
func (s *Scheduler) evictFor(b *bucket, inTurn bool) bool {
	r := b.first()
	if s.deferred[r.job.ID] {
		return false
	}
	rounds := &r.leaf.pool.rounds
	if s.searchBudget <= 0 {
		rounds.unfinished = true
		return false
	}
	a := s.attempt(r, inTurn)
	if b.search == nil || b.searchInTurn != inTurn {
		b.search, b.searchInTurn = &preempt.Search{}, inTurn
	}
	search := b.search
	search.Steps = 0
	e := a.findEviction(b)
	if s.effort += search.Steps; search.ShieldEnds != 0 {
		rounds.shieldEnds = min(rounds.shieldEnds, search.ShieldEnds)
	}
	if e == nil {
		b.failedRound, s.searchBudget = rounds.number, s.searchBudget-search.Steps
		rounds.wasted, rounds.wastedAt = rounds.wasted+search.Steps, s.now()
		return false
	}
	s.budget -= search.Steps / 100
	s.draftEviction(r, e)
	return true
}

// lostWith returns what queues have ceased to share with the lost nodes on which a gang still has room kept.
func (s *Scheduler) lostWith(r *request) (lost resource.Vector) {
	if !r.isGang() || !r.ownsRoom {
		return nil
	}
	seen := map[*mirror.Node]bool{}
	for _, o := range r.job.Occupants {
		if record := s.state.Node(o.Node.ID); record.Status == state.NodeLost && !seen[o.Node] {
			seen[o.Node] = true
			lost.Add(record.Shareable())
		}
	}
	return lost
}

func (a *attempt) findEviction(b *bucket) *eviction {
	// A gang may evict as it could before it lost a node, which has lowered every guarantee.
	if lost := a.s.lostWith(a.request); !lost.IsZero() {
		a.request.leaf.pool.Suppose(lost)
		defer a.request.leaf.pool.Reshare()
	}
	if !b.search.Begun() {
		mark := a.s.liftOwnRoom(a.request)
		promising := b.search.Begin(a.evictor())
		if a.s.trial().Undo(mark); !promising {
			return nil
		}
		a.refreshHolds()
	}
	e := a.tryEviction(b.search, nil)
	if e == nil || len(e.victims) == 0 {
		return e
	}
	// A gang that is evicted for a later member may leave room for the earlier ones too.
	widest := slices.MaxFunc(e.victims, func(a, b *mirror.Occupant) int { return len(a.Unit()) - len(b.Unit()) })
	if len(e.placements) > 1 && widest != e.victims[0] {
		if other := a.tryEviction(&preempt.Search{}, widest); other != nil && len(other.victims) < len(e.victims) {
			e, b.search = other, nil
		}
	}
	if a.inVain(e) {
		return nil
	}
	return e
}

func (a *attempt) evictor() preempt.Evictor {
	r := a.request
	return preempt.Evictor{
		Job: r.job, Config: a.config, Need: r.need, Ceilings: r.class().Ceilings(nil, r.need), Chain: a.s.chains.of(r), Room: a.roomForEvictor,
	}
}

// tryEviction makes room for one task after another, beginning with the eviction
// of first if that is given. It returns nil unless all have room.
func (a *attempt) tryEviction(search *preempt.Search, first *mirror.Occupant) *eviction {
	trial, r := a.s.trial(), a.request
	mark := a.s.liftOwnRoom(r)
	defer trial.Undo(mark)
	e, evictor := &eviction{}, a.evictor()
	if first != nil {
		trial.Evict(first)
	}
	var placed bool
	var room state.Room
	group := r.group()
	if a.hasTopology() {
		group.Survey = a.surveyVictims(mark)
	}
	e.placements, placed = trial.PlaceGroup(group, nil, func(p *mirror.Placement, before int) bool {
		if before == 0 && (evictor.SoFar != nil || group.Survey != nil) {
			search.Forget()
			evictor.SoFar, e.short = nil, 0
		}
		a.turnTo(p.Pending)
		evictor.SoFar.Add(p.Config.Vector)
		evictor.Config, evictor.Alike = p.Config, r.alike(before)
		choice := search.Next(evictor)
		if choice == nil {
			return false
		}
		for _, victim := range choice.Victims {
			trial.Evict(victim)
		}
		if a.roomForEvictor(choice.Node, &room); a.takesHeldRoom(choice.Node, choice.Victims, &room) {
			return false
		}
		p.Node, p.GPUs, e.short = choice.Node, choice.Node.LaterDevices(&room, p.Config.Config), e.short|choice.Short
		return true
	})
	if !placed {
		return nil
	}
	// With nothing to wait for, the room was free already, and start has refused it for
	// a hold's headroom. A user's limit falls with the leaf's use, so the ceilings are worked out again.
	ceilings := r.class().Ceilings(nil, r.need)
	waits := slices.ContainsFunc(e.placements, func(p mirror.Placement) bool { return p.Node.Leaving > 0 }) ||
		slices.ContainsFunc(ceilings, func(c mirror.Ceiling) bool { return c.AwaitsExits(r.need) })
	if !waits || !mirror.WillAdmit(ceilings, r.need) {
		return nil
	}
	e.victims = trial.Victims(nil, mark)
	return e
}

// inVain reports whether an eviction would make room for other work that waits in
// the request's leaf and outranks it. That work would evict it as soon as it started.
func (a *attempt) inVain(e *eviction) bool {
	s, r := a.s, a.request
	if r.leaf.Spec.MinRunTime > 0 || !slices.ContainsFunc(r.leaf.Classes, func(class *mirror.Class) bool { return class.Outranks(r.class()) }) {
		return false
	}
	defer s.trial().Undo(s.liftOwnRoom(r))
	return slices.ContainsFunc(r.leaf.buckets, func(b *bucket) bool {
		_, stopped := s.cluster.Running.Stops(b.first().job)
		return !stopped && b.class.Outranks(r.class()) && s.makesRoomFor(e, b.first())
	})
}

// makesRoomFor reports whether a rival could start on an eviction's nodes once the
// victims have gone, with what it may evict there itself.
func (s *Scheduler) makesRoomFor(e *eviction, rival *request) bool {
	a := s.attempt(rival, true)
	fits := func(n *mirror.Node) (*state.Room, bool) {
		return &n.Future, fit.Test(&a.task, &n.Node, fit.Room{Room: &n.Future, Lack: fit.Short}).Fits()
	}
	gangFits := func() bool { return a.countFitting((*mirror.Shape).Eligible, fits) == rival.size() }
	if rival.size() > 1 && gangFits() {
		return false // It waits for something other than room.
	}
	defer s.trial().Undo(s.trial().Mark())
	for _, victim := range e.victims {
		s.trial().Evict(victim)
	}
	usable := false
	for _, p := range e.placements {
		for _, o := range p.Node.Occupants {
			if o.Config.Class.Leaf == rival.leaf.Queue && rival.class().Outranks(o.Config.Class) && o.Job != rival.job {
				s.trial().Evict(o)
			}
		}
		_, fitsHere := fits(p.Node)
		usable = usable || fitsHere
	}
	return usable && mirror.WillAdmit(rival.class().Ceilings(nil, rival.need), rival.need) && (rival.size() == 1 || gangFits())
}

// alike counts the tasks that could share the room made for a request's next,
// which has so many of its gang before it: its own, and those of the next few requests in its bucket.
func (r *request) alike(before int) (tasks int) {
	const lookAhead = 16
	switch {
	case r.mixed || fit.ReadsSiblings(r.config.Config):
		return 1
	case r.isGang():
		return len(r.tasks) - before
	}
	for _, other := range r.bucket.requests[:min(len(r.bucket.requests), lookAhead)] {
		tasks += len(other.tasks)
	}
	return tasks
}

// roomForEvictor fills in what the task can count on in a node's future. What a
// hold needs there is not to be had, but what victims free is.
func (a *attempt) roomForEvictor(n *mirror.Node, room *state.Room) {
	room.CopyFrom(&n.Future)
	if len(n.Bookings) > 0 {
		a.withholdBooked(n, room)
	}
	for _, held := range a.s.held[n] {
		if n != a.own && a.delays(held.hold, a.end) {
			room.Limit(held.spareFor(a.request))
			a.refusedBy(held.hold)
		}
	}
}

// takesHeldRoom reports whether the task would get, by evicting what was only
// backfilled or lent, room that is held for work ahead of it in its leaf.
func (a *attempt) takesHeldRoom(n *mirror.Node, victims []*mirror.Occupant, room *state.Room) bool {
	return slices.ContainsFunc(a.s.held[n], func(held *heldRoom) bool {
		h := held.hold
		return h.leaf == a.request.leaf && a.delays(h, a.end) &&
			slices.ContainsFunc(victims, func(o *mirror.Occupant) bool { return h.start < unknown && o.End <= h.start || o.LentBy(h.request.job) })
	}) && !fit.Test(&a.task, &n.Node, fit.Room{Room: room, Lack: fit.Short}).Fits()
}

// chains holds the chain of each instance that has evicted or been evicted, until it starts.
type chains struct {
	byInstance map[state.InstanceKey]*preempt.Chain
	// sweepAt is how many call for dropping those that will never start.
	sweepAt int
}

func (c *chains) of(r *request) *preempt.Chain {
	return c.byInstance[state.KeyOf(r.job.ID, r.tasks[0].Instance)]
}

func (s *Scheduler) setChain(key state.InstanceKey, chain *preempt.Chain) {
	c := &s.chains
	if c.byInstance == nil {
		c.byInstance = map[state.InstanceKey]*preempt.Chain{}
	}
	if len(c.byInstance) > c.sweepAt {
		maps.DeleteFunc(c.byInstance, func(key state.InstanceKey, _ *preempt.Chain) bool { return !s.state.Instance(key).Open() })
		c.sweepAt = 2 * len(c.byInstance)
	}
	c.byInstance[key] = chain
}

// revoke evicts revocable tasks from nodes whose estimate no longer covers them.
func (s *Scheduler) revoke() error {
	for len(s.shrunk) > 0 {
		n := s.shrunk[0]
		s.shrunk = s.shrunk[1:]
		for _, i := range [...]int{resource.CPUsAt, resource.MemAt} {
			for o := preempt.Revoked(n, i); o != nil; o = preempt.Revoked(n, i) {
				name := s.state.Names()[i]
				message := fmt.Sprintf("node %s now has only %s revocable %s", n.Name, resource.Format(name, n.Revocable.At(i)), name)
				if err := s.writer.Do(state.Move{Transitions: []state.Transition{{Task: o.Task, To: job.Preempting, Reason: job.ReasonRevoked, Message: message}}}); err != nil {
					return fmt.Errorf("revoking a task: %w", err)
				}
				s.Sync()
			}
		}
	}
	return nil
}
