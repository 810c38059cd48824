package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// window is how many nodes that would do are compared, when none does with a
// single victim that costs nothing more.
const window = 256

// hunt is a search for victims on behalf of a lane, for the length of a pass.
// It weighs nodes in the order of their cheapest victim, so it can usually stop
// at the first, and keeps what it has weighed for the lane's next task.
type hunt struct {
	attempt
	pool *pool
	// need is what has yet to claim room, all of which counts against the guarantee.
	need     resource.Vector
	ceilings []ceiling
	// chain is that of the task, and spared is set once it has ruled out a victim.
	chain  *link
	spared bool
	// short is the resources that the latest victims were chosen for.
	short kinds
	// alike counts the tasks that wait for such room, the present one included,
	// and largest is the most of each resource that one victim could free.
	alike   int
	largest resource.Vector
	// remote is victims on any node that would make headroom under the ceilings.
	remote []*occupant

	targets []*cohort
	stream  stream
	// roomy is nodes that may have room without further victims.
	roomy   []*node
	weighed nodeset.Set
	options heap[*option]
	// turn rises with each claim, after which options must be weighed again.
	turn int
	room state.Room
}

func (s *Scheduler) newHunt(r *request, inTurn bool) *hunt {
	h := &hunt{attempt: s.attempt(r, inTurn), pool: r.variant.shape.pool, need: r.need, chain: s.chainOf(r)}
	h.options.less = func(a, b *option) bool { return a.compare(b) < 0 }
	own, sh := r.variant.cohort, r.variant.shape
	s.visits += 20 + len(h.pool.leaves)
	for leaf := range h.pool.borrowersAnd(own.leaf) {
		s.visits += len(leaf.cohorts)
		for _, c := range leaf.cohorts {
			if c.youngest != nil && h.couldEvict(c) {
				h.targets = append(h.targets, c)
				h.largest.Raise(c.largest)
			}
		}
	}
	if len(h.targets) == 0 || !sh.fitsAnEmptyNode() {
		h.targets = nil
		return h
	}
	h.refreshHolds()
	h.stream = h.newStream(h.targets)
	sh.candidates(&s.candidates)
	for _, set := range [...]nodeset.Set{h.pool.emptying, s.candidates} {
		for n := range h.pool.each(set) {
			if s.visits++; n.future.Short(sh.config) < 0 && sh.allows(n) {
				h.roomy = append(h.roomy, n)
			}
		}
	}
	return h
}

func (sh *shape) fitsAnEmptyNode() bool {
	s := sh.pool.s
	sh.eligible(&s.candidates)
	sh.pool.whole.Narrow(&s.candidates, sh.ordinary)
	for n := range sh.pool.each(s.candidates) {
		if s.visits++; n.empty.Short(sh.config) < 0 {
			return true
		}
	}
	return false
}

// makeRoom stakes claims for all of a request's tasks that start at once, or for
// none, and returns the victims that they need.
func (h *hunt) makeRoom(r *request) (victims []*occupant, found bool) {
	if len(h.targets) == 0 || h.chain.laps(r.job.id) > maxTurns {
		return nil, false
	}
	victims, claims := h.stakeAll(r, nil)
	if len(claims) < 2 || len(victims) == 0 {
		return victims, claims != nil
	}
	// A gang that is evicted for a later member may leave room for the earlier ones too.
	widest := slices.MaxFunc(victims, func(a, b *occupant) int { return len(a.unit()) - len(b.unit()) })
	if widest == victims[0] {
		return victims, true
	}
	h.s.unstakeAll(claims)
	fewer, others := h.s.newHunt(r, h.inTurn).stakeAll(r, widest)
	if others != nil && len(fewer) < len(victims) {
		return fewer, true
	}
	h.s.unstakeAll(others)
	for _, c := range claims {
		h.s.stake(c)
	}
	return victims, true
}

// stakeAll makes room for one task after another, beginning with the eviction of
// first if that is given. It returns no claims unless all have room.
func (h *hunt) stakeAll(r *request, first *occupant) (victims []*occupant, claims []*claim) {
	h.request, h.variant, h.need, h.short = r, r.variant, r.need.Clone(), 0
	if first != nil {
		victims = markLeaving(nil, first)
		h.noteVacated(first)
	}
	for range r.size() {
		h.alike = r.alike()
		best := h.next()
		if best == nil {
			break
		}
		h.short |= best.short
		for _, o := range best.victims {
			victims = markLeaving(victims, o)
			if o.job.gang {
				h.noteVacated(o)
			}
		}
		h.open(best.node)
		c := &claim{r, best.node, best.node.laterDevices(&h.room, r.variant.config)}
		h.s.stake(c)
		claims, h.roomy = append(claims, c), slices.Insert(h.roomy, 0, best.node)
		h.need.Sub(r.variant.config.Vector)
		h.turn++
	}
	found := len(claims) == r.size() && r.awaits(claims) && h.staysUnderCeilings()
	unmarkLeaving(victims)
	if !found {
		h.s.unstakeAll(claims)
		return nil, nil
	}
	return victims, claims
}

// alike counts the tasks without a claim that could share the room made for a
// request's next: its own, and those of the next few requests in its lane.
func (r *request) alike() (tasks int) {
	const lookAhead = 16
	switch {
	case len(r.variant.limits) > 0:
		return 1
	case r.job.gang:
		return len(r.tasks) - len(r.claims)
	}
	for _, other := range r.lane.requests[:min(len(r.lane.requests), lookAhead)] {
		tasks += len(other.tasks) - len(other.claims)
	}
	return tasks
}

// noteVacated offers the next tasks the nodes that an evicted gang leaves.
func (h *hunt) noteVacated(member *occupant) {
	for _, o := range member.unit() {
		h.roomy = append(h.roomy, o.node)
	}
}

func (s *Scheduler) unstakeAll(claims []*claim) {
	for _, c := range slices.Backward(claims) {
		s.unstake(c)
	}
}

// staysUnderCeilings checks again, since a user's limit falls with the leaf's use.
func (h *hunt) staysUnderCeilings() bool {
	c, need := h.variant.cohort, h.request.need
	if !c.leaf.queue.HasUserLimit() {
		return true
	}
	before := c.leaf.future.Clone()
	before.Sub(need)
	limit := c.leaf.queue.UserCap(c.leaf.share, before, need, c.leaf.waitingUsers)
	for i, amount := range need {
		if amount > 0 && c.member.future.At(i) > limit[i] {
			return false
		}
	}
	return true
}

// next returns the cheapest way to make room for one more task, or nil.
func (h *hunt) next() *option {
	if h.turn == 0 || h.request.size() == 1 {
		h.ceilings = h.variant.cohort.appendCeilings(h.ceilings[:0], h.need)
	}
	if !h.findRemote() {
		return nil
	}
	var elsewhere *option
	for len(h.roomy) > 0 && elsewhere == nil {
		if n := h.roomy[0]; h.usable(n) && h.hasRoomOn(n) {
			if elsewhere = h.weigh(n, nil); elsewhere == nil {
				break
			}
		} else {
			h.roomy = cutOut(h.roomy, 0)
		}
	}
	if elsewhere != nil && len(elsewhere.victims) == 0 {
		return elsewhere
	}
	best := h.cheapestOption()
	if best == nil || elsewhere != nil && elsewhere.compare(best) < 0 {
		return elsewhere
	}
	if best.quick {
		h.options.pop()
	}
	return best
}

func (h *hunt) usable(n *node) bool {
	return n.pool == h.pool && h.variant.shape.allows(n) && h.request.job.belowLimit(n, h.variant)
}

func (h *hunt) hasRoomOn(n *node) bool {
	h.open(n)
	return h.room.Short(h.variant.config) < 0
}

// cheapestOption weighs nodes until no other could be cheaper, or enough have been.
func (h *hunt) cheapestOption() *option {
	for {
		if !h.options.empty() && h.options.top().turn != h.turn {
			h.consider(h.options.pop().node)
			continue
		}
		upcoming := h.stream.peek()
		if !h.options.empty() {
			best := h.options.top()
			if upcoming == nil || h.settlesFor(best, upcoming) {
				return best
			}
		} else if upcoming == nil {
			return nil
		}
		h.stream.advance()
		if n := upcoming.node; h.usable(n) && !h.weighed.Has(n.index) {
			if quick := h.weigh(n, []*occupant{upcoming}); quick != nil && quick.plain() && (!quick.couldServeMore || len(h.options.items) >= window) {
				quick.quick = true
				h.options.push(quick)
			} else {
				h.consider(n)
			}
		}
	}
}

// settlesFor reports whether victims from the upcoming one on are not worth weighing against the best so far.
func (h *hunt) settlesFor(best *option, upcoming *occupant) bool {
	enough := len(h.options.items) >= window
	if best.plain() && h.victimOrder(best.victims[0], upcoming) <= 0 {
		return enough || !best.couldServeMore
	}
	return enough && best.tier <= upcoming.variant.cohort.tier && (!best.plain() || best.serves > 1)
}

func (h *hunt) consider(n *node) {
	h.weighed.Put(n.index, true)
	if !h.usable(n) {
		return
	}
	if o := h.weigh(n, n.occupants); o != nil {
		h.options.push(o)
	}
}

// findRemote gathers victims under each ceiling that the task would pass, and
// reports whether they could be enough.
func (h *hunt) findRemote() bool {
	const choice = 32 // victims beyond those that are enough, to pick the fewest from
	h.remote = h.remote[:0]
	demand := h.variant.config.Vector
	for i := range h.ceilings {
		c := &h.ceilings[i]
		if c.fitsBeside(demand, c.account.future) {
			continue
		}
		under := slices.DeleteFunc(slices.Clone(h.targets), func(target *cohort) bool { return !target.chargedTo(c.account) })
		use, extra := c.account.future.Clone(), 0
		for victims := h.newStream(under); victims.peek() != nil && extra < choice; victims.advance() {
			if o := victims.peek(); o.node.open {
				h.remote = append(h.remote, o)
				use.Sub(o.variant.config.Vector)
				extra += count(c.fitsBeside(demand, use))
			}
		}
		if extra == 0 {
			return false
		}
	}
	return true
}

// victimOrder ranks victims by all that does not depend on the others chosen.
func (h *hunt) victimOrder(a, b *occupant) int {
	x, y, own := a.variant.cohort, b.variant.cohort, h.variant.cohort.leaf
	return cmp.Or(cmp.Compare(x.tier, y.tier), count(x.leaf == own)-count(y.leaf == own), losesLess(a, b))
}

// stream yields the tasks of some cohorts in victimOrder, except that within a
// tier it leaves for last those whose service cannot spare them.
type stream struct {
	hunt    *hunt
	cursors heap[*occupant]
	atRisk  []*occupant
}

func (h *hunt) newStream(cohorts []*cohort) stream {
	s := stream{hunt: h, cursors: heap[*occupant]{less: func(a, b *occupant) bool { return h.victimOrder(a, b) < 0 }}}
	for _, c := range cohorts {
		if c.youngest != nil {
			s.cursors.items = append(s.cursors.items, c.youngest)
		}
	}
	h.s.visits += len(cohorts)
	s.cursors.order()
	return s
}

func (s *stream) peek() *occupant {
	for !s.riskIsDue() && !s.cursors.empty() {
		s.hunt.s.visits++
		switch o := s.cursors.top(); {
		case !s.hunt.couldEvict(o.variant.cohort):
			s.cursors.pop()
		case !s.hunt.exposed(o):
			s.step()
		case s.hunt.s.atRisk(o):
			s.atRisk = append(s.atRisk, o)
			s.step()
		default:
			return o
		}
	}
	if len(s.atRisk) == 0 {
		return nil
	}
	if o := s.atRisk[0]; !o.leaving && s.hunt.couldEvict(o.variant.cohort) {
		return o
	}
	s.atRisk = slices.DeleteFunc(s.atRisk, func(o *occupant) bool { return o.leaving || !s.hunt.couldEvict(o.variant.cohort) })
	return s.peek()
}

func (s *stream) riskIsDue() bool {
	return len(s.atRisk) > 0 && (s.cursors.empty() || s.cursors.top().variant.cohort.tier > s.atRisk[0].variant.cohort.tier)
}

// advance passes the task that peek returned.
func (s *stream) advance() {
	if s.riskIsDue() {
		s.atRisk = s.atRisk[1:]
	} else {
		s.step()
	}
}

func (s *stream) step() {
	older := s.cursors.top().older
	if older != nil {
		s.cursors.items[0] = older
	}
	s.cursors.settleTop(older != nil)
}
