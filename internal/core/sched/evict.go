package sched

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// huntBudget bounds the steps that one pass spends on searches for victims that fail.
	huntBudget = 40_000
	// visitsPerRest is how many such steps earn a millisecond's rest before the
	// next round, which keeps them to about a tenth of a core; maxRest bounds it.
	visitsPerRest = 2_000
	maxRest       = 10_000
)

// rounds paces the search for victims. In one round each lane fails at most
// once, and the next begins only after something has changed.
type rounds struct {
	number uint64
	// unsettled is set if anything has changed since the round began, and
	// unfinished if the last pass left lanes that have not been tried in it.
	unsettled, unfinished bool
	// wasted is the steps of the searches that failed in it, the last at the time given.
	wasted   int
	wastedAt state.Time
	// shieldEnds is when the first task passed over for its queue's minimum run time loses that.
	shieldEnds state.Time
	// standings counts cohorts. While all stand equal, none can evict another.
	standings map[standing]int
}

type standing struct {
	leaf     *branch
	tier     tier
	priority int
}

func (c *cohort) standing() standing { return standing{c.leaf, c.tier, c.priority} }

func (p *pool) unsettle() { p.rounds.unsettled = !p.s.options.NoPreemption }

// next returns when the next round is due.
func (r *rounds) next() state.Time {
	rested := r.wastedAt + state.Time(min(r.wasted/visitsPerRest, maxRest))
	switch {
	case len(r.standings) < 2:
		return never
	case r.unfinished:
		return 0
	case r.unsettled:
		return rested
	}
	return max(rested, r.shieldEnds)
}

func (p *pool) beginRound() {
	r := &p.rounds
	if r.next() <= p.s.now() {
		p.allWoken = true
		if !r.unfinished {
			r.number, r.unsettled, r.wasted, r.shieldEnds = r.number+1, false, 0, never
		}
	}
	r.unfinished = false
}

// mayEvict is a quick test of whether a search for victims is worth making.
func (l *lane) mayEvict() bool {
	p, c := l.shape.pool, l.cohort
	if len(p.rounds.standings) < 2 || l.hunted == p.rounds.number || p.s.options.NoPreemption {
		return false
	}
	if c.round != p.rounds.number || c.entered != c.leaf.entered {
		c.round, c.entered = p.rounds.number, c.leaf.entered
		c.targeted = slices.ContainsFunc(c.leaf.cohorts, func(other *cohort) bool { return other.youngest != nil && c.outranks(other) })
	}
	for b := c.leaf; !c.targeted; b = b.parent {
		if b.parent == nil {
			return false
		}
		// Only if others below the parent use something can they be above their guarantees.
		if b.inside(l.first().need) != 0 && !b.future.Equal(b.parent.future) {
			break
		}
	}
	return !l.first().mixed
}

// outranks reports whether a cohort may evict another of the same leaf.
func (c *cohort) outranks(other *cohort) bool {
	return !c.leaf.queue.NoPreemption && (c.tier == production && other.tier != production ||
		c.tier == other.tier && c.roleName == other.roleName && c.priority > other.priority)
}

// evictFor claims room for a lane's next task or gang, and evicts what is in its way.
func (s *Scheduler) evictFor(l *lane, inTurn bool) bool {
	r, rounds := l.first(), &l.shape.pool.rounds
	if s.huntBudget <= 0 {
		rounds.unfinished = true
		return false
	}
	s.visits = 0
	evictor, chain := r.tasks[len(r.claims)].id, s.chainOf(r)
	if l.hunt == nil || l.hunt.inTurn != inTurn || l.hunt.spared && l.hunt.chain != chain {
		l.hunt = s.newHunt(r, inTurn)
	}
	l.hunt.chain = chain
	victims, found := l.hunt.makeRoom(r)
	if !found {
		l.hunted, s.huntBudget = rounds.number, s.huntBudget-s.visits
		rounds.wasted, rounds.wastedAt = rounds.wasted+s.visits, s.now()
		return false
	}
	if len(r.claims) == len(r.tasks) {
		r.stepOut()
	}
	s.budget -= r.size() + s.visits/100
	if len(victims) > 0 {
		chain = chain.then(r.job.id, l.hunt.short)
		s.setChain(evictor, chain)
	}
	for _, o := range victims {
		s.evict(victim{o, r, chain})
	}
	s.reviewGangs()
	return true
}

func (s *Scheduler) move(transitions []state.Transition) error {
	if len(transitions) == 0 {
		return nil
	}
	slices.SortFunc(transitions, func(a, b state.Transition) int { return cmp.Compare(a.Task, b.Task) })
	if err := s.writer.Do(state.Move{Transitions: transitions}); err != nil {
		return fmt.Errorf("evicting a task: %w", err)
	}
	s.Sync()
	return nil
}

func (s *Scheduler) evictionCause(r *request, victim *occupant) string {
	mine, theirs := r.variant.cohort, victim.variant.cohort
	prefix := "preempted for " + s.state.Job(r.job.id).Key.String()
	switch {
	case mine.leaf.pool != theirs.leaf.pool:
		return prefix + ", with the rest of its gang"
	case mine.leaf != theirs.leaf:
		inside, above := sides(mine.leaf, theirs.leaf)
		return prefix + ": queue " + inside.queue.Path + " takes back its guarantee, which " + above.queue.Path + " had borrowed"
	case mine.tier != theirs.tier:
		return prefix + ": production work comes first in queue " + mine.leaf.queue.Path
	}
	return fmt.Sprintf("%s: its priority is %d, and this task's %d", prefix, mine.priority, theirs.priority)
}

// revoke evicts revocable tasks from nodes whose estimate no longer covers them.
func (s *Scheduler) revoke() error {
	for len(s.shrunk) > 0 {
		n := s.shrunk[0]
		s.shrunk = cutOut(s.shrunk, 0)
		for _, i := range [...]int{resource.CPUsAt, resource.MemAt} {
			for o := n.nextRevoked(i); o != nil; o = n.nextRevoked(i) {
				name := s.state.Names()[i]
				message := fmt.Sprintf("node %s now has only %s revocable %s", n.name, resource.Format(name, n.revocable.At(i)), name)
				if err := s.move([]state.Transition{{Task: o.id, To: job.Preempting, Reason: job.ReasonRevoked, Message: message}}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// nextRevoked returns the task to evict while a node's revocable tasks have more
// of a resource than its estimate: the one that makes up most of that.
func (n *node) nextRevoked(i int) (victim *occupant) {
	takes := func(o *occupant) resource.Amount {
		return o.variant.config.Vector.At(i) * resource.Amount(count(!o.leaving && n.free.TakesRevocable(o.variant.config, i)))
	}
	excess := -n.revocable.At(i)
	for _, o := range n.occupants {
		excess += takes(o)
	}
	for _, o := range n.occupants {
		if excess > 0 && takes(o) > 0 && (victim == nil ||
			cmp.Or(cmp.Compare(min(takes(victim), excess), min(takes(o), excess)), losesLess(o, victim)) < 0) {
			victim = o
		}
	}
	return victim
}

// losesLess orders victims by lowest priority, then youngest. Priority comes
// first because a victim of higher priority would go on to evict the lower.
func losesLess(a, b *occupant) int {
	return cmp.Or(cmp.Compare(a.variant.cohort.priority, b.variant.cohort.priority), cmp.Compare(b.placed, a.placed), cmp.Compare(b.id, a.id))
}
