package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// option is a set of victims whose eviction lets a task start on a node.
type option struct {
	node *node
	// victims has one member for a whole gang.
	victims []*occupant
	// short is what the task lacks there without them.
	short kinds
	harm
	// production and tasks count all that would be evicted.
	production, tasks int
	// serves is how many of the tasks that wait would then have room on the node.
	// With couldServeMore, a larger victim might do for more of them.
	serves         int
	couldServeMore bool
	// worst is the victim that loses most.
	worst *occupant
	turn  int
	// quick is set if only one victim was tried, not all on the node.
	quick bool
}

// harm is what an eviction does beyond ending tasks, gravest first.
type harm struct {
	// below is set if it pushes a queue below its guarantee.
	below bool
	tier  tier
	// own is set if it takes from the task's own leaf, which would then reclaim from others.
	own bool
	// risk is set if it breaks a service's availability.
	risk bool
}

func (h harm) compare(other harm) int {
	return cmp.Or(count(h.below)-count(other.below), cmp.Compare(h.tier, other.tier), count(h.own)-count(other.own), count(h.risk)-count(other.risk))
}

func (o *option) compare(other *option) int {
	if len(o.victims) == 0 || len(other.victims) == 0 {
		return cmp.Or(len(o.victims)-len(other.victims), o.node.index-other.node.index)
	}
	avoided := o.node.pool.avoided
	return cmp.Or(o.harm.compare(other.harm), o.production-other.production, o.tasks-other.tasks,
		count(avoided.Has(o.node.index))-count(avoided.Has(other.node.index)),
		cmp.Compare(o.worst.variant.cohort.priority, other.worst.variant.cohort.priority), other.serves-o.serves, losesLess(o.worst, other.worst), o.node.index-other.node.index)
}

// plain reports whether only a victim that is earlier in victimOrder could be a better choice.
func (o *option) plain() bool {
	return o.tasks == 1 && !o.below && !o.risk && !o.node.pool.avoided.Has(o.node.index)
}

// reclaimable returns the resources in which a cohort of another leaf borrows
// from the hunt's side, and those in which that side is inside its guarantee.
// For a running task drafted ones do not count, as they may yet be taken back.
func (h *hunt) reclaimable(c *cohort, running bool) (borrowed, inside kinds) {
	leaf := c.leaf
	if leaf.pool != h.pool || leaf.queue.NoPreemption {
		return 0, 0
	}
	mine, theirs := sides(h.variant.cohort.leaf, leaf)
	above := func(b *branch, use, drafted resource.Vector) kinds {
		if running {
			return b.aboveWithout(use, drafted)
		}
		return b.above(use)
	}
	borrowed = above(theirs, theirs.future, theirs.drafted) & above(leaf, leaf.future, leaf.drafted)
	if c.tier == production {
		borrowed &= above(leaf, leaf.production, leaf.draftedProduction)
	}
	return borrowed, mine.inside(h.need)
}

// couldEvict reports whether some shortage would give the right to evict from a cohort.
func (h *hunt) couldEvict(c *cohort) bool {
	if own := h.variant.cohort; c.leaf == own.leaf {
		return own.outranks(c)
	}
	borrowed, inside := h.reclaimable(c, false)
	return borrowed&inside != 0
}

// mayEvict reports whether a task that is short of some resources may evict an occupant for them.
func (h *hunt) mayEvict(o *occupant, short kinds) bool {
	c, useful := o.variant.cohort, short&kindsOf(o.variant.config.Vector)
	if useful == 0 || !h.exposed(o) {
		return false
	}
	if own := h.variant.cohort; c.leaf == own.leaf {
		return own.outranks(c)
	}
	borrowed, inside := h.reclaimable(c, o.drafted == 0)
	return borrowed&useful != 0 && short&^inside == 0
}

// exposed reports whether an occupant is there to be evicted at all.
func (h *hunt) exposed(o *occupant) bool {
	if o.leaving || o.job == h.request.job || h.spares(o) {
		return false
	}
	if ends := o.placed.Add(o.variant.cohort.leaf.queue.MinRunTime); ends > h.s.now() {
		h.pool.rounds.shieldEnds = min(h.pool.rounds.shieldEnds, ends)
		return false
	}
	return true
}

// unit returns the tasks that go if an occupant does.
func (o *occupant) unit() []*occupant {
	if o.job.gang {
		return o.job.occupants
	}
	return o.job.occupants[o.at : o.at+1]
}

// markLeaving tries out an eviction, and appends those that it takes.
func markLeaving(marked []*occupant, victim *occupant) []*occupant {
	for _, o := range victim.unit() {
		if !o.leaving {
			o.setLeaving(true)
			marked = append(marked, o)
		}
	}
	return marked
}

func unmarkLeaving(marked []*occupant) {
	for _, o := range marked {
		o.setLeaving(false)
	}
}

// open sets the hunt's room to what the task can count on in a node's future.
// What a hold needs there is not to be had, but what victims free is.
func (h *hunt) open(n *node) {
	copyRoom(&h.room, &n.future)
	for _, b := range n.bookings {
		if !h.delays(b.hold) {
			continue
		}
		spare := b.spareFor(h.request)
		for i, free := range h.room.Free {
			h.room.Free[i] = min(free, max(spare.Free.At(i), 0))
		}
		for i, free := range h.room.RevocableFree {
			h.room.RevocableFree[i] = min(free, max(spare.RevocableFree.At(i), 0))
		}
		for i, used := range h.room.Devices {
			h.room.Devices[i] = max(used, min(spare.Devices[i], max(n.future.Devices[i], resource.One)))
		}
		h.refusedBy(b.hold)
	}
}

// shortage returns what the task lacks in the hunt's room and under its
// ceilings, as a sum of fractions of its demand, and in which resources.
func (h *hunt) shortage() (sum float64, short kinds) {
	c := h.variant.config
	for i, amount := range c.Vector {
		if amount <= 0 {
			continue
		}
		missing := max(amount-h.room.Available(c, i), 0)
		if i == resource.GPUsAt {
			missing = max(missing, missingOnDevices(&h.room, c))
		}
		for at := range h.ceilings {
			missing += h.ceilings[at].over(i, c.Vector, h.ceilings[at].account.future.At(i))
		}
		if missing > 0 {
			sum, short = sum+float64(missing)/float64(amount), short|1<<i
		}
	}
	return sum, short
}

// missingOnDevices returns how much must go from the emptiest devices.
func missingOnDevices(room *state.Room, c *state.Config) resource.Amount {
	wanted, each := c.Devices()
	var memory [state.MaxDevices]resource.Amount
	used := append(memory[:0], room.Devices...)
	slices.Sort(used)
	missing := resource.Amount(max(wanted-len(used), 0)) * each
	for _, amount := range used[:min(wanted, len(used))] {
		missing += max(amount+each-resource.One, 0)
	}
	return missing
}

// selection is victims being tried out for one node.
type selection struct {
	*hunt
	node   *node
	short  kinds
	marked []*occupant
}

func (s *selection) evict(victim *occupant) {
	from := len(s.marked)
	s.marked = markLeaving(s.marked, victim)
	for _, o := range s.marked[from:] {
		if s.s.visits++; o.node == s.node {
			s.room.Give(o.variant.config, o.gpus, nil)
		}
	}
}

// backTo undoes all but the first so many evictions.
func (s *selection) backTo(kept int) {
	for _, o := range s.marked[kept:] {
		if o.setLeaving(false); o.node == s.node {
			s.room.Take(o.variant.config, o.gpus, nil)
		}
	}
	s.marked = s.marked[:kept]
}

// try evicts a victim, and returns the harm of it.
func (s *selection) try(o *occupant) harm {
	c, own := o.variant.cohort, s.variant.cohort.leaf
	h := harm{tier: c.tier, own: c.leaf == own, risk: s.s.atRisk(o)}
	if h.own {
		s.evict(o)
		return h
	}
	_, theirs := sides(own, c.leaf)
	borrowed := s.short & c.leaf.above(c.leaf.future) & theirs.above(theirs.future)
	s.evict(o)
	for i := range s.need {
		for _, b := range [...]*branch{c.leaf, theirs} {
			h.below = h.below || borrowed.has(i) && b.future.At(i) < b.share.Guarantee.At(i)
		}
	}
	return h
}

// weigh returns the victims, among those given and the remote ones, that make
// room on a node and lose least; or nil.
func (h *hunt) weigh(n *node, occupants []*occupant) *option {
	h.open(n)
	s := selection{hunt: h, node: n}
	if _, s.short = h.shortage(); s.short == 0 {
		return &option{node: n, turn: h.turn}
	}
	h.s.visits += 2 + len(occupants)
	var candidates []*occupant
	for _, o := range occupants {
		if h.mayEvict(o, s.short) {
			candidates = append(candidates, o)
		}
	}
	for _, o := range h.remote {
		if (o.node != n || len(occupants) < len(n.occupants)) && h.mayEvict(o, s.short) {
			candidates = append(candidates, o)
		}
	}
	best := s.choose(candidates)
	if devices, _ := h.variant.config.Devices(); devices != 1 || !s.short.has(resource.GPUsAt) || best == nil || len(best.victims) < 2 {
		return best
	}
	// The first victim decides which device is cleared, and another may have fewer shares.
	for device := range h.room.Devices {
		others := slices.DeleteFunc(slices.Clone(candidates), func(o *occupant) bool { return o.node == n && o.gpus != 0 && o.gpus&(1<<device) == 0 })
		if other := s.choose(others); other != nil && other.compare(best) < 0 {
			best = other
		}
	}
	return best
}

// choose returns the candidates that make room and lose least, or nil.
func (s *selection) choose(candidates []*occupant) *option {
	if !s.couldSuffice(candidates) {
		return nil
	}
	// Small victims may use up what a queue borrows without making room, where a large one would do.
	victims := s.pick(candidates, true)
	if victims == nil {
		victims = s.pick(candidates, false)
	}
	if victims == nil {
		return nil
	}
	return s.price(s.prune(victims))
}

// couldSuffice reports whether the task would fit if all candidates went.
func (s *selection) couldSuffice(candidates []*occupant) bool {
	defer s.backTo(0)
	for _, o := range candidates {
		s.evict(o)
		if _, short := s.shortage(); short == 0 {
			return true
		}
	}
	return false
}

// pick adds victims one at a time until the task fits: of those that do least
// harm, if gently, the one that makes up most of the shortage for each task lost.
func (s *selection) pick(candidates []*occupant, gently bool) (victims []*occupant) {
	defer s.backTo(0)
	for {
		before, short := s.shortage()
		if short == 0 {
			return victims
		}
		var best *occupant
		var bestHarm harm
		var bestGain float64
		var bestServes int
		for _, o := range candidates {
			if short&kindsOf(o.variant.config.Vector) == 0 || !s.mayEvict(o, s.short) {
				continue
			}
			kept := len(s.marked)
			harm := s.try(o)
			after, _ := s.shortage()
			gain := (before - after) / float64(len(s.marked)-kept)
			serves, _ := s.serves(o)
			s.backTo(kept)
			if best == nil || cmp.Or(count(gently)*harm.compare(bestHarm), cmp.Compare(bestGain, gain),
				count(o.variant.cohort.standing() == best.variant.cohort.standing())*(bestServes-serves), s.victimOrder(o, best)) < 0 {
				best, bestHarm, bestGain, bestServes = o, harm, gain, serves
			}
		}
		if best == nil {
			return nil
		}
		s.evict(best)
		victims = append(victims, best)
	}
}

// serves returns how many of the waiting tasks have room now that a victim is
// out, and how many would if it were the largest there is. Only those count that
// have the right to evict it.
func (s *selection) serves(victim *occupant) (tasks, most int) {
	if s.alike == 1 {
		return 1, 1
	}
	c, own, theirs := s.variant.config, s.variant.cohort.leaf, victim.variant.cohort.leaf
	wanted, freed := resource.Amount(s.alike), resource.Amount(s.alike)
	for i, amount := range c.Vector {
		if !s.short.has(i) {
			continue
		}
		freed = min(freed, (s.largest.At(i)+amount-1)/amount)
		if theirs != own {
			side, _ := sides(own, theirs)
			wanted = min(wanted, (side.share.Guarantee.At(i)-side.future.At(i))/amount)
		}
		for _, limit := range s.ceilings {
			if i < len(limit.max) {
				wanted = min(wanted, (limit.max[i]-limit.account.future.At(i))/amount)
			}
		}
	}
	return max(min(int(wanted), copies(&s.room, c)), 1), int(min(wanted, freed))
}

// prune spares the victims that later ones made needless, those that lose most first.
func (s *selection) prune(victims []*occupant) []*occupant {
	if len(victims) < 2 {
		return victims
	}
	var groups [][]*occupant
	for _, o := range victims {
		from := len(s.marked)
		s.evict(o)
		groups = append(groups, slices.Clone(s.marked[from:]))
	}
	order := make([]int, len(victims))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return s.victimOrder(victims[b], victims[a]) })
	s.marked = nil
	for _, i := range order {
		group := selection{hunt: s.hunt, node: s.node, marked: groups[i]}
		group.backTo(0)
		if _, short := s.shortage(); short == 0 {
			victims[i] = nil
		} else {
			s.evict(victims[i])
		}
	}
	s.backTo(0)
	return slices.DeleteFunc(victims, func(o *occupant) bool { return o == nil })
}

func (s *selection) price(victims []*occupant) *option {
	defer s.backTo(0)
	o := &option{node: s.node, victims: victims, short: s.short, worst: slices.MaxFunc(victims, losesLess), turn: s.turn}
	for _, victim := range victims {
		h := s.try(victim)
		o.harm = harm{o.below || h.below, max(o.tier, h.tier), o.own || h.own, o.risk || h.risk}
	}
	for _, victim := range s.marked {
		o.production += count(victim.variant.cohort.tier == production)
	}
	serves, most := s.serves(o.worst)
	o.tasks, o.serves, o.couldServeMore = len(s.marked), serves, serves < most
	return o
}
