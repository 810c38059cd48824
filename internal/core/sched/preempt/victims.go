package preempt

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file picks the victims on one node. The best set is too costly to find, so
// victims are added one at a time, each the one that does least harm and makes up
// most of the shortage, until the task passes the fit test. Then those that later
// ones made needless are spared: if a task needs 4 cpus, and a victim of 1 was picked
// before one of 4, only the second is evicted.

// option is a Choice with what it costs.
type option struct {
	Choice
	harm
	// production and tasks count all that would be evicted.
	production, tasks int
	// serves is how many of the tasks that wait would then have room on the node.
	// With couldServeMore, a larger victim might do for more of them.
	serves         int
	couldServeMore bool
	// worst is the victim that loses most.
	worst *mirror.Occupant
	turn  int
	// quick is set if only one victim was tried, not all on the node.
	quick bool
}

// harm is what an eviction does beyond ending tasks, gravest first.
type harm struct {
	// below is set if it pushes a queue below its guarantee, or a user below their part.
	below bool
	tier  mirror.Tier
	// own is set if it takes from the task's own leaf, which would then reclaim from others.
	own bool
	// risk is set if it breaks a service's availability.
	risk bool
}

// falseFirst compares booleans.
func falseFirst(a, b bool) int { return lists.Count(a) - lists.Count(b) }

func (h harm) compare(other harm) int {
	return cmp.Or(falseFirst(h.below, other.below), cmp.Compare(h.tier, other.tier), falseFirst(h.own, other.own), falseFirst(h.risk, other.risk))
}

// compare follows the list of aims in the manual.
func (o *option) compare(other *option) int {
	if len(o.Victims) == 0 || len(other.Victims) == 0 {
		return cmp.Or(len(o.Victims)-len(other.Victims), o.Node.Index-other.Node.Index)
	}
	return cmp.Or(o.harm.compare(other.harm), o.production-other.production, o.tasks-other.tasks, falseFirst(o.avoided(), other.avoided()),
		cmp.Compare(o.worst.Config.Class.Priority, other.worst.Config.Class.Priority), other.serves-o.serves, losesLess(o.worst, other.worst), o.Node.Index-other.Node.Index)
}

func (o *option) avoided() bool { return o.Node.Pool.Avoided.Has(o.Node.Index) }

// plain reports whether only a victim that is earlier in victimOrder could be a better choice.
func (o *option) plain() bool { return o.tasks == 1 && !o.below && !o.risk && !o.avoided() }

// weigh returns the victims, among those given and the remote ones, that make
// room on a node and lose least; or nil.
func (s *Search) weigh(n *mirror.Node, occupants []*mirror.Occupant) *option {
	s.evictor.Room(n, &s.room)
	t := nodeTrial{Search: s, node: n, start: s.cluster.Trial.Mark()}
	if _, t.short = t.shortage(); t.short == 0 {
		return &option{Choice: Choice{Node: n}, turn: s.turn}
	}
	if s.Steps += 2; t.short&^s.rights() != 0 {
		return nil
	}
	s.Steps += len(occupants)
	var candidates []*mirror.Occupant
	for _, o := range occupants {
		if s.mayEvict(o, t.short) {
			candidates = append(candidates, o)
		}
	}
	for _, o := range s.remote {
		if !slices.Contains(candidates, o) && s.mayEvict(o, t.short) {
			candidates = append(candidates, o)
		}
	}
	best := t.choose(candidates)
	if devices, _ := s.task.Config.Devices(); devices != 1 || !t.short.Has(resource.GPUsAt) || best == nil || len(best.Victims) < 2 {
		return best
	}
	// The first victim decides which device is cleared, and another may have fewer shares.
	for device := range s.room.Devices {
		others := slices.DeleteFunc(slices.Clone(candidates), func(o *mirror.Occupant) bool { return o.Node == n && o.GPUs != 0 && o.GPUs&(1<<device) == 0 })
		if other := t.choose(others); other != nil && other.compare(best) < 0 {
			best = other
		}
	}
	return best
}

// nodeTrial tries out victims for one node on the mirror's trial, and keeps the
// search's copy of the node's room in step.
type nodeTrial struct {
	*Search
	node  *mirror.Node
	start mirror.Mark
	// short is what the task lacks before any is evicted.
	short mirror.Resources
}

// evict returns the mark to go back to, and how many occupants go with the victim.
func (t *nodeTrial) evict(victim *mirror.Occupant) (mirror.Mark, int) {
	mark := t.cluster.Trial.Mark()
	t.cluster.Trial.Evict(victim)
	t.post(mark, (*state.Room).Give)
	return mark, len(t.marked)
}

func (t *nodeTrial) undo(mark mirror.Mark) {
	t.post(mark, (*state.Room).Take)
	t.cluster.Trial.Undo(mark)
}

func (t *nodeTrial) post(since mirror.Mark, post func(*state.Room, *state.Config, uint64, []uint16)) {
	t.marked = t.cluster.Trial.Victims(t.marked[:0], since)
	t.Steps += (len(t.marked) + 1) / 2
	for _, o := range t.marked {
		if o.Node == t.node {
			post(&t.room, o.Config.Config, o.GPUs, o.Ports)
		}
	}
}

// shortage returns what the task lacks in the room and under its ceilings, as a
// sum of fractions of its demand, and in which resources. The sum only steers the
// choice; it is the fit test that says when nothing is lacking.
func (t *nodeTrial) shortage() (sum float64, short mirror.Resources) {
	c := t.task.Config
	for i, amount := range c.Vector {
		if amount <= 0 {
			continue
		}
		missing := max(amount-t.room.Available(c, i), 0)
		if i == resource.GPUsAt {
			missing = max(missing, missingOnDevices(&t.room, c))
		}
		for at := range t.evictor.Ceilings {
			ceiling := &t.evictor.Ceilings[at]
			missing += ceiling.Over(i, t.evictor.SoFar, ceiling.Account.Future.At(i))
		}
		if missing > 0 {
			sum, short = sum+float64(missing)/float64(amount), short|1<<i
		}
	}
	if short == 0 {
		if reason := fit.Test(&t.task, &t.node.Node, fit.Room{Room: &t.room, Lack: fit.Short}); !reason.Fits() {
			return 1, 1 << reason.Resource
		}
	}
	return sum, short
}

func (t *nodeTrial) fits() bool {
	_, short := t.shortage()
	return short == 0
}

// missingOnDevices returns how much must go from the emptiest devices.
func missingOnDevices(room *state.Room, c *state.Config) resource.Amount {
	wanted, each := c.Devices()
	var memory [state.MaxDevices]resource.Amount
	used, open := memory[:0], room.DevicesOpenTo(c)
	for i, amount := range room.Devices {
		if open&(1<<i) != 0 {
			used = append(used, amount)
		}
	}
	slices.Sort(used)
	missing := resource.Amount(max(wanted-len(used), 0)) * each
	for _, amount := range used[:min(wanted, len(used))] {
		missing += max(amount+each-resource.One, 0)
	}
	return missing
}

// harmOf evicts a victim, and returns the harm of it.
func (t *nodeTrial) harmOf(o *mirror.Occupant) (h harm, mark mirror.Mark, tasks int) {
	leaf, own := o.Config.Class.Leaf, t.evictor.Config.Class.Leaf
	h = harm{tier: o.Config.Class.Tier, own: leaf == own, risk: t.cluster.AtRisk(o)}
	var borrowed mirror.Resources
	var theirs *mirror.Queue
	if !h.own {
		_, theirs = mirror.Sides(own, leaf)
		borrowed = t.short & leaf.Above(false) & theirs.Above(false)
	}
	forUser := h.own && !t.evictor.Config.Class.Outranks(o.Config.Class)
	mark, tasks = t.evict(o)
	for i := range t.task.Config.Vector {
		h.below = h.below || borrowed.Has(i) && (leaf.Spare(i) > 0 || theirs.Spare(i) > 0) || forUser && t.short.Has(i) && o.Config.Class.User.Spare(i) > 0
	}
	return h, mark, tasks
}

// choose returns the candidates that make room and lose least, or nil.
func (t *nodeTrial) choose(candidates []*mirror.Occupant) *option {
	if !t.suffice(candidates) {
		return nil
	}
	// Small victims may use up what a queue borrows without making room, where a large one would do.
	victims := t.pick(candidates, true)
	if victims == nil {
		victims = t.pick(candidates, false)
	}
	if victims == nil {
		return nil
	}
	return t.price(t.spareNeedless(victims))
}

// suffice reports whether the task would fit if all these went.
func (t *nodeTrial) suffice(victims []*mirror.Occupant) bool {
	defer t.undo(t.start)
	return slices.ContainsFunc(victims, func(o *mirror.Occupant) bool {
		t.evict(o)
		return t.fits()
	})
}

// pick adds victims one at a time until the task fits: of those that do least
// harm, if gently, the one that makes up most of the shortage for each task lost.
func (t *nodeTrial) pick(candidates []*mirror.Occupant, gently bool) (victims []*mirror.Occupant) {
	defer t.undo(t.start)
	for {
		before, short := t.shortage()
		if short == 0 {
			return victims
		}
		var best *mirror.Occupant
		var bestHarm harm
		var bestGain float64
		var bestServes int
		for _, o := range candidates {
			if short&mirror.ResourcesOf(o.Config.Vector) == 0 || !t.mayEvict(o, t.short) {
				continue
			}
			harm, mark, tasks := t.harmOf(o)
			after, _ := t.shortage()
			gain := (before - after) / float64(tasks)
			serves, _ := t.serves(o)
			t.undo(mark)
			if best == nil || cmp.Or(lists.Count(gently)*harm.compare(bestHarm), cmp.Compare(bestGain, gain),
				lists.Count(o.Config.Class.RanksWith(best.Config.Class))*(bestServes-serves), t.victimOrder(o, best)) < 0 {
				best, bestHarm, bestGain, bestServes = o, harm, gain, serves
			}
		}
		if best == nil {
			return nil
		}
		t.evict(best)
		victims = append(victims, best)
	}
}

// serves returns how many of the waiting tasks have room now that a victim is
// out, and how many would if it were the largest there is. Only those count that
// have the right to evict it.
func (t *nodeTrial) serves(victim *mirror.Occupant) (tasks, most int) {
	e := &t.evictor
	if e.Alike == 1 {
		return 1, 1
	}
	own, theirs := e.Config.Class.Leaf, victim.Config.Class.Leaf
	wanted, freed := resource.Amount(e.Alike), resource.Amount(e.Alike)
	for i, amount := range e.Config.Vector {
		if !t.short.Has(i) || amount == 0 {
			continue
		}
		freed = min(freed, (t.largest.At(i)+amount-1)/amount)
		earlier := e.SoFar.At(i) - amount
		if theirs != own {
			side, _ := mirror.Sides(own, theirs)
			wanted = min(wanted, (side.Spare(i)-earlier)/amount)
		}
		for _, limit := range e.Ceilings {
			if i < len(limit.Max) {
				wanted = min(wanted, (limit.Max[i]-limit.Account.Future.At(i)-earlier)/amount)
			}
		}
	}
	return max(min(int(wanted), t.room.Copies(e.Config.Config)), 1), int(min(wanted, freed))
}

// spareNeedless leaves out the victims that later ones made needless, those that lose most first.
func (t *nodeTrial) spareNeedless(victims []*mirror.Occupant) []*mirror.Occupant {
	if len(victims) < 2 {
		return victims
	}
	for _, o := range slices.SortedFunc(slices.Values(victims), func(a, b *mirror.Occupant) int { return t.victimOrder(b, a) }) {
		if others := lists.Without(slices.Clone(victims), o); t.suffice(others) {
			victims = others
		}
	}
	return victims
}

func (t *nodeTrial) price(victims []*mirror.Occupant) *option {
	defer t.undo(t.start)
	o := &option{Choice: Choice{t.node, victims, t.short}, worst: slices.MaxFunc(victims, losesLess), turn: t.turn}
	for _, victim := range victims {
		h, _, tasks := t.harmOf(victim)
		o.harm = harm{o.below || h.below, max(o.tier, h.tier), o.own || h.own, o.risk || h.risk}
		o.tasks += tasks
		o.production += tasks * lists.Count(h.tier == mirror.Production)
	}
	serves, most := t.serves(o.worst)
	o.serves, o.couldServeMore = serves, serves < most
	return o
}
