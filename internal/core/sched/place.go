package sched

import (
	"math"
	"math/bits"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// spreadWidth is over how many nodes a service's instances take turns. More
// would add little safety, and leave no node free of services for large work.
const spreadWidth = 8

// attempt is a try at starting a request's next task, or its gang.
type attempt struct {
	s       *Scheduler
	request *request
	// variant is that of the task being placed, which would run until end.
	variant *variant
	end     state.Time
	// inTurn is set if no hold of the leaf's own stands before it in line.
	inTurn bool
	// claimed is set if it takes room that was freed for it, which no hold binds.
	claimed bool
}

func (s *Scheduler) attempt(r *request, inTurn bool) attempt {
	return attempt{s: s, request: r, variant: r.variant, end: r.variant.endIfPlaced(s.now()), inTurn: inTurn}
}

// start places a request's next task or its gang, if it may start now.
func (s *Scheduler) start(r *request, inTurn bool) bool {
	a := s.attempt(r, inTurn)
	if r.mixed {
		r.variant.shape.pool.inOrder = false // its tasks may be in other leaves too
	}
	if !a.underCeilings() || r.job.gang && !r.mixed && !a.roomForAll() {
		return false
	}
	a.refreshHolds()
	if a.keptOut(s.ceilings) >= 0 || !a.assign(nil) {
		return false
	}
	s.place(r.size())
	return true
}

// underCeilings leaves the request's ceilings in the scheduler's scratch memory.
func (a *attempt) underCeilings() bool {
	s, r := a.s, a.request
	for i := 1; r.mixed && i < len(r.tasks); i++ {
		c := r.tasks[i].variant.cohort
		c.leaf.pool.reshare()
		if firstPassed(c.appendCeilings(s.ceilings[:0], r.need), r.need) >= 0 {
			return false
		}
	}
	s.ceilings = r.variant.cohort.appendCeilings(s.ceilings[:0], r.need)
	return firstPassed(s.ceilings, r.need) < 0
}

// roomForAll is a quick count that spares most gangs that cannot start a trial.
func (a *attempt) roomForAll() bool {
	missing, sh := a.request.size(), a.variant.shape
	sh.candidates(&a.s.candidates)
	for n := range sh.pool.each(a.s.candidates) {
		if missing -= copies(&n.free, sh.config); missing <= 0 {
			return true
		}
	}
	return false
}

// assign adds to the draft a place for each task that starts at once, or for none.
// Where claims are given, a task first tries the room of the claim at its position.
func (a *attempt) assign(claims []*claim) bool {
	s, r := a.s, a.request
	first, size := len(s.draft.entries), r.size()
	for i, task := range r.tasks[:size] {
		a.variant, a.end = task.variant, task.variant.endIfPlaced(s.now())
		n, gpus := a.choose(claims, i)
		if n == nil {
			break
		}
		var ports []uint16
		if config := task.variant.config; len(config.Ports) > 0 {
			if ports = s.portsOn(n).PickPorts(config, portSeed(s.state, task.id)); ports == nil {
				break
			}
		}
		o := &occupant{id: task.id, job: r.job, variant: task.variant, node: n, gpus: gpus, placed: s.now()}
		s.draft.entries = append(s.draft.entries, drafted{occupant: o, task: task, ports: ports})
		s.postPorts(&s.draft.entries[first+i], (*state.Room).Take)
		// The next members of a gang must see this one.
		if i < size-1 {
			n.add(o)
			r.job.occupants.add(o)
		}
	}
	found := s.draft.entries[first:]
	for _, d := range found[:min(len(found), size-1)] {
		o := d.occupant
		o.node.remove(o)
		o.job.occupants.remove(o)
		o.node.pool.gains.add(o.node)
	}
	if len(found) < size {
		for i := range found {
			s.postPorts(&found[i], (*state.Room).Give)
		}
		clear(found)
		s.draft.entries = s.draft.entries[:first]
	}
	return len(found) == size
}

func (a *attempt) choose(claims []*claim, i int) (*node, uint64) {
	if i < len(claims) {
		c, claimed := claims[i], *a
		claimed.claimed = true
		if devices, ok := claimed.admits(c.node); ok && a.variant.shape.allows(c.node) && a.request.job.belowLimit(c.node, a.variant) {
			if c.gpus&^devices == 0 {
				return c.node, c.gpus
			}
			return c.node, a.pickDevices(c.node, devices)
		}
	}
	n := a.bestNode()
	if n == nil {
		return nil, 0
	}
	devices, _ := a.admits(n)
	return n, a.pickDevices(n, devices)
}

// admits reports whether the task may start on a node, and on which devices.
func (a *attempt) admits(n *node) (devices uint64, ok bool) {
	c := a.variant.config
	if !n.fits(c) {
		return 0, false
	}
	// Only the state knows whose port numbers are left.
	if len(c.Ports) > 0 && len(n.free.Reservations) > 0 && a.s.portsOn(n).Short(c) >= 0 {
		return 0, false
	}
	wanted, each := c.Devices()
	if wanted > 0 {
		devices = n.free.DevicesWith(each) & n.future.DevicesWith(each)
	}
	for _, b := range n.bookings {
		if !a.delays(b.hold) {
			continue
		}
		spare := b.spareFor(a.request)
		if devices &= spare.DevicesWith(each); spare.Short(c) >= 0 || bits.OnesCount64(devices) < wanted {
			a.refusedBy(b.hold)
			return 0, false
		}
	}
	return devices, bits.OnesCount64(devices) >= wanted
}

// bestNode returns the node for the task, or nil. It prefers, in this order,
// nodes that are not due for maintenance, that have resources reserved for the
// role, and that a service is not on yet.
func (a *attempt) bestNode() *node {
	sh := a.variant.shape
	nodes := a.request.job.dropAtLimit(sh.selection(), a.variant)
	if !sh.pool.avoided.Empty() {
		if n := a.reservedFirst(nodes.Drop(sh.pool.avoided)); n != nil {
			return n
		}
	}
	return a.reservedFirst(nodes)
}

func (a *attempt) reservedFirst(nodes nodeset.Selection) *node {
	if reserved := a.variant.shape.pool.reserved[a.variant.config.Role]; reserved != nil {
		if n := a.best(nodes.Keep(reserved)); n != nil {
			return n
		}
	}
	return a.best(nodes)
}

// best packs tasks without GPUs as tightly as it can, away from idle GPUs if it
// can, and all others so as to strand the least.
func (a *attempt) best(nodes nodeset.Selection) *node {
	sh := a.variant.shape
	if sh.demand.GPUs > 0 {
		return a.cheapest(nodes)
	}
	plain := nodes.Drop(sh.pool.idleGPUs)
	if spread := a.request.job.spread; len(spread) > 0 {
		if n := a.tightest(plain, spread); n != nil {
			return n
		}
	}
	if n := a.tightest(plain, nil); n != nil {
		return n
	}
	return a.cheapest(nodes)
}

func (a *attempt) tightest(nodes nodeset.Selection, except []*node) *node {
	return a.variant.shape.tightest(nodes, func(n *node) bool {
		if slices.Contains(except, n) {
			return false
		}
		_, ok := a.admits(n)
		return ok
	})
}

func (a *attempt) cheapest(nodes nodeset.Selection) (best *node) {
	p, set := a.variant.shape.pool, &a.s.candidates
	if nodes.Keep(p.idleGPUs).Into(set); set.Empty() {
		return nil
	}
	prices, lowest := p.packer.Prices(a.variant.shape.demand), math.Inf(1)
	for index := range set.All() {
		if price := prices.At(index); price < lowest {
			if _, ok := a.admits(p.nodes[index]); ok {
				best, lowest = p.nodes[index], price
			}
		}
	}
	return best
}

// pickDevices chooses among the devices that have room.
func (a *attempt) pickDevices(n *node, devices uint64) (picked uint64) {
	wanted, each := a.variant.config.Devices()
	if wanted == 0 || each == resource.One {
		for ; wanted > 0; wanted-- {
			picked |= devices & -devices
			devices &= devices - 1
		}
		return picked
	}
	prices, lowest := n.pool.packer.Prices(a.variant.shape.demand), math.Inf(1)
	for i, used := range n.free.Devices {
		if devices&(1<<i) == 0 {
			continue
		}
		// Between equals, the fuller device.
		if price := prices.OnDevice(n.index, resource.One-used) - float64(used)*1e-9; price < lowest {
			picked, lowest = 1<<i, price
		}
	}
	return picked
}

// portSeed is where the search for a task's ports starts. A job's tasks take
// ports in turn, from a point that its time of submission scatters, so that two
// clusters on one machine do not hand out the same ones.
func portSeed(s *state.State, id state.TaskID) uint64 {
	const scatter = 0x9e3779b97f4a7c15
	task, _ := s.Task(id)
	return uint64(s.Job(task.Job).Submitted)*scatter>>32 + uint64(id)*uint64(len(s.Config(task.Config).Ports))
}
