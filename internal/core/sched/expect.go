package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Bounds on a replay, beyond which the start is unknown: the requests ahead, and its steps.
const (
	maxReplayed    = 10_000
	maxReplaySteps = 200_000
)

// expectedStart returns when a request starts if every task runs to its time
// limit, the line keeps its order, and no other work comes.
func (a *attempt) expectedStart(ahead []*request, ceilings []ceiling) state.Time {
	start := a.forecast().start
	for i := range ceilings {
		start = max(start, a.s.clears(&ceilings[i], a.request.need))
	}
	if start >= unknown || len(ahead) == 0 {
		return start
	}
	if len(ahead) > maxReplayed {
		return unknown
	}
	r := newReplay(a.variant.shape.pool)
	for _, other := range ahead {
		if _, stopped := a.s.running.stops(other); stopped || !other.lane.couldFit() {
			continue
		}
		for range (len(other.tasks) - len(other.claims)) / other.size() {
			if !r.start(other) {
				return unknown
			}
		}
	}
	if !r.start(a.request) {
		return unknown
	}
	return max(start, r.now)
}

// replay plays one leaf's line forward on copies of a pool's rooms.
type replay struct {
	pool  *pool
	now   state.Time
	steps int
	rooms map[*node]*state.Room
	use   map[*account]*resource.Vector
	ends  heap[ending]
	// fitting holds the nodes that may have room for the shape that was last started.
	shape   *shape
	fitting []*node
}

// ending is a task's end. For one that runs now, rest is those of its node that end later.
type ending struct {
	*occupant
	rest []*occupant
}

func newReplay(p *pool) *replay {
	r := &replay{pool: p, now: p.s.now(), rooms: map[*node]*state.Room{}, use: map[*account]*resource.Vector{}}
	r.ends.less = func(a, b ending) bool { return a.end < b.end }
	for n := range p.each(p.open) {
		r.expect(n.occupants)
	}
	return r
}

func (r *replay) expect(occupants []*occupant) {
	if len(occupants) > 0 && occupants[0].end < unknown {
		r.ends.push(ending{occupants[0], occupants[1:]})
	}
}

func (r *replay) room(n *node) *state.Room {
	if room := r.rooms[n]; room != nil {
		return room
	}
	return &n.future
}

func (r *replay) useOf(a *account) *resource.Vector {
	if r.use[a] == nil {
		r.use[a] = new(a.future.Clone())
	}
	return r.use[a]
}

func (r *replay) post(o *occupant, post posting, sign int64) {
	if r.rooms[o.node] == nil {
		r.rooms[o.node] = o.node.future.Clone()
	}
	post(r.rooms[o.node], o.variant.config, o.gpus, nil)
	for _, a := range o.variant.cohort.accounts {
		r.useOf(a).AddTimes(o.variant.config.Vector, sign)
	}
}

// start moves time on until a request's next task or gang fits, and places it.
func (r *replay) start(request *request) bool {
	v := request.variant
	if r.shape != v.shape {
		r.shape, r.fitting = v.shape, r.fitting[:0]
		for n := range r.pool.each(v.shape.lasting(&r.pool.s.candidates)) {
			r.steps++
			r.offer(n)
		}
	}
	ceilings := v.cohort.appendCeilings(nil, request.need)
	passed := func(c ceiling) bool { return !c.fitsBeside(request.need, *r.useOf(c.account)) }
	for slices.ContainsFunc(ceilings, passed) || !r.hasRoom(request.size()) {
		if r.steps += 10; r.ends.empty() || r.steps > maxReplaySteps {
			return false
		}
		next := r.ends.pop()
		if r.expect(next.rest); !next.leaving {
			r.now = max(r.now, next.end)
			r.offerAfter(next.occupant)
		}
	}
	for range request.size() {
		n := r.fitting[len(r.fitting)-1]
		o := &occupant{variant: v, node: n, gpus: n.laterDevices(r.room(n), v.config), end: v.endIfPlaced(r.now)}
		r.post(o, (*state.Room).Take, 1)
		r.expect([]*occupant{o})
		if r.steps += 10; r.room(n).Short(v.config) >= 0 {
			r.fitting = r.fitting[:len(r.fitting)-1]
		}
	}
	return r.steps <= maxReplaySteps
}

func (r *replay) offer(n *node) {
	if r.room(n).Short(r.shape.config) < 0 && r.shape.allows(n) {
		r.fitting = append(r.fitting, n)
	}
}

func (r *replay) offerAfter(ended *occupant) {
	fitted := r.room(ended.node).Short(r.shape.config) < 0
	if r.post(ended, (*state.Room).Give, -1); !fitted {
		r.offer(ended.node)
	}
}

func (r *replay) hasRoom(tasks int) bool {
	for _, n := range r.fitting {
		r.steps++
		if tasks -= copies(r.room(n), r.shape.config); tasks <= 0 {
			return true
		}
	}
	return false
}
