package sched

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// node mirrors a machine. Its rooms count ports but do not know their numbers.
type node struct {
	id    state.NodeID
	name  string
	pool  *pool
	index int // in the pool's sets
	epoch uint64
	// record is the node as it was when it registered, for its attributes.
	record    state.Node
	revocable resource.Vector
	// willing is open but for being reachable.
	willing, open bool

	empty state.Room // without any task
	base  state.Room // with only the tasks that nothing may wait for
	free  state.Room // as it is
	// future is as it will be once stopping tasks have gone and claims have started.
	future state.Room

	occupants []*occupant // by end, then id
	lingering []lingerer
	// leaving counts the occupants that are stopping, and passing the others that are not services.
	leaving, passing int
	claims           []*claim
	bookings         []*booking
	// version rises with every change to its rooms.
	version uint64
}

// lingerer is an ended task that still takes room.
type lingerer struct {
	id     state.TaskID
	config *state.Config
	gpus   uint64
}

func (s *Scheduler) followNode(id state.NodeID) {
	n, record := s.nodes[id], s.state.Node(id)
	if record == nil {
		if n != nil {
			n.pool.removeNode(n)
			delete(s.nodes, id)
		}
		return
	}
	if n == nil {
		n = &node{id: id, name: record.Name}
		s.nodes[id] = n
		s.pool(record.Pool).addNode(n)
	}
	if n.epoch != record.Epoch {
		n.register(s.state, record)
	}
	n.estimate(s.state.Names().Vector(record.Revocable))
	if n.free.RevocableFree.At(resource.CPUsAt) < 0 || n.free.RevocableFree.At(resource.MemAt) < 0 {
		s.shrunk = append(s.shrunk, n)
	}
	p := n.pool
	p.avoided.Put(n.index, record.Mode == state.Scheduled)
	p.present.Put(n.index, record.Status != state.NodeRemoved)
	if !p.capacity.Equal(s.state.Capacity(p.name)) {
		p.capacity, p.sharesStale = s.state.Capacity(p.name), true
		p.wake()
	}
	n.willing = record.Open()
	n.setOpen(n.willing && s.reachable[id])
}

// register takes in what a node has, which changes only with its epoch.
func (n *node) register(st *state.State, record *state.Node) {
	n.pool.unclass(n)
	n.epoch, n.record = record.Epoch, state.Node{Machine: record.Machine}
	n.pool.class(n)
	n.revocable = st.Names().Vector(record.Revocable)
	n.empty = *record.Clone()
	for task := range st.NodeTasks(n.id) {
		n.empty.Give(st.Config(task.Config), task.GPUs, st.Detail(task.ID).Ports)
	}
	n.pool.whole.Put(n.index, most(nil, &n.empty))
	n.base, n.free, n.future = *n.empty.Clone(), *n.empty.Clone(), *n.empty.Clone()
	for _, o := range n.occupants {
		n.post(o, (*state.Room).Take)
	}
	for _, l := range n.lingering {
		n.postLingerer(l, (*state.Room).Take)
	}
	for _, c := range n.claims {
		n.future.Take(c.request.variant.config, c.gpus, nil)
	}
	n.rebased()
	n.changed()
	n.gained()
}

// estimate takes in a new estimate of the node's revocable resources.
func (n *node) estimate(revocable resource.Vector) {
	if n.revocable.Equal(revocable) {
		return
	}
	for _, room := range [...]*state.Room{&n.empty, &n.base, &n.free, &n.future} {
		room.RevocableFree.Sub(n.revocable)
		room.RevocableFree.Add(revocable)
	}
	n.revocable = revocable
	n.changed()
	// Estimates change all the time, and matter only to revocable work.
	if n.pool.revocableShapes > 0 {
		n.rebased()
		n.gained()
	}
}

func (n *node) setOpen(open bool) {
	if n.open != open {
		n.open = open
		n.pool.open.Put(n.index, open)
		n.rebased()
		n.changed()
		n.gained()
	}
}

type posting func(room *state.Room, config *state.Config, gpus uint64, ports []uint16)

func (n *node) post(o *occupant, post posting) {
	post(&n.free, o.variant.config, o.gpus, nil)
	if o.leaving {
		return
	}
	post(&n.future, o.variant.config, o.gpus, nil)
	if o.end == never {
		post(&n.base, o.variant.config, o.gpus, nil)
		n.rebased()
	}
}

func (n *node) postLingerer(l lingerer, post posting) {
	for _, room := range [...]*state.Room{&n.base, &n.free, &n.future} {
		post(room, l.config, l.gpus, nil)
	}
	n.rebased()
	n.changed()
}

func (n *node) linger(id state.TaskID, config *state.Config, gpus uint64) {
	n.lingering = append(n.lingering, lingerer{id, config, gpus})
	n.postLingerer(n.lingering[len(n.lingering)-1], (*state.Room).Take)
}

func (n *node) release(id state.TaskID) {
	if i := slices.IndexFunc(n.lingering, func(l lingerer) bool { return l.id == id }); i >= 0 {
		n.postLingerer(n.lingering[i], (*state.Room).Give)
		n.lingering = cutOut(n.lingering, i)
		n.gained()
	}
}

func (n *node) find(end state.Time, id state.TaskID) (int, bool) {
	return slices.BinarySearchFunc(n.occupants, id, func(o *occupant, id state.TaskID) int {
		if o.end != end {
			return cmp.Compare(o.end, end)
		}
		return cmp.Compare(o.id, id)
	})
}

// add enters an occupant that is not leaving.
func (n *node) add(o *occupant) {
	o.end = o.variant.endIfPlaced(o.placed)
	at, _ := n.find(o.end, o.id)
	n.occupants = slices.Insert(n.occupants, at, o)
	n.passing += count(o.end != never)
	n.post(o, (*state.Room).Take)
	o.job.note(n, 1)
	n.changed()
}

func (n *node) remove(o *occupant) {
	at, _ := n.find(o.end, o.id)
	n.occupants = cutOut(n.occupants, at)
	n.leaving -= count(o.leaving)
	n.passing -= count(!o.leaving && o.end != never)
	n.post(o, (*state.Room).Give)
	o.job.note(n, -1)
	n.changed()
}

// changed brings the pool's indexes up to date with the node's rooms.
func (n *node) changed() {
	p := n.pool
	if p.s.loading {
		return
	}
	n.version++
	for _, b := range n.bookings {
		b.hold.disturbed = true
	}
	p.outlooks[n.index] = outlook{unknown, n.passing}
	if len(n.occupants) > 0 {
		p.outlooks[n.index].firstEnd = min(n.occupants[0].end, unknown)
	}
	p.offer = most(p.offer[:0], &n.free)
	if len(n.claims) > 0 {
		later := most(nil, &n.future)
		for i := range p.offer {
			p.offer[i] = min(p.offer[i], later.At(i))
		}
	}
	p.free.Put(n.index, p.offer)
	p.revocable.Put(n.index, n.free.RevocableFree)
	p.emptying.Put(n.index, n.leaving > 0)
	p.idleGPUs.Put(n.index, len(n.free.Devices) > 0 && p.offer.At(resource.GPUsAt) > 0)
	if len(n.free.Devices) > 0 {
		var devices [state.MaxDevices]resource.Amount
		for i, used := range n.free.Devices {
			devices[i] = resource.One - used
		}
		p.packer.SetRoom(n.index, p.offer.At(resource.CPUsAt), p.offer.At(resource.MemAt), devices[:len(n.free.Devices)])
	}
}

func (n *node) rebased() {
	p := n.pool
	if p.s.loading {
		return
	}
	p.offer = most(p.offer[:0], &n.base)
	p.base.Put(n.index, p.offer)
	p.baseVersion++
}

// gained notes that work which did not fit here may now, or sooner.
func (n *node) gained() {
	n.pool.gains.add(n)
	n.pool.wake()
}

// fits reports whether a task could start here now, holds aside.
func (n *node) fits(c *state.Config) bool {
	return n.free.Short(c) < 0 && (len(n.claims) == 0 || n.future.Short(c) < 0)
}

// most appends to v the most of each resource that any role could take.
func most(v resource.Vector, room *state.Room) resource.Vector {
	v = append(v, room.Free...)
	for _, r := range room.Reservations {
		for i := range r.Total {
			v.Set(i, max(v.At(i), max(room.Free.At(i), 0)+r.Total[i]-r.Used.At(i)))
		}
	}
	return v
}

// copies returns how many tasks of a configuration fit in a room together.
func copies(room *state.Room, c *state.Config) int {
	fit := resource.Amount(math.MaxInt32)
	for i, amount := range c.Vector {
		if amount > 0 {
			fit = min(fit, max(room.Available(c, i), 0)/amount)
		}
	}
	if devices, each := c.Devices(); devices > 0 {
		var shares resource.Amount
		for _, used := range room.Devices {
			shares += max(resource.One-used, 0) / each
		}
		fit = min(fit, shares/resource.Amount(devices))
	}
	return int(fit)
}

// copyRoom is Clone into memory that is used again.
func copyRoom(to, from *state.Room) {
	if len(from.Reservations) > 0 {
		*to = *from.Clone()
		return
	}
	old := *to
	*to = *from
	to.Used, to.Free = refill(old.Used, from.Used), refill(old.Free, from.Free)
	to.RevocableFree, to.Devices = refill(old.RevocableFree, from.RevocableFree), refill(old.Devices, from.Devices)
}

func refill(memory, amounts []resource.Amount) []resource.Amount {
	return append(memory[:0], amounts...)
}

// laterDevices picks the devices of a room to come that a task is to have: those
// that it fits, and of them the ones that are busiest now, which leaves most to
// use meanwhile. Where it does not fit, it picks the emptiest.
func (n *node) laterDevices(room *state.Room, c *state.Config) (picked uint64) {
	devices, each := c.Devices()
	merit := func(i int) resource.Amount {
		if room.Devices[i]+each > resource.One {
			return -room.Devices[i]
		}
		return room.Devices[i]*2*resource.One + n.free.Devices[i]
	}
	for bits.OnesCount64(picked) < min(devices, len(room.Devices)) {
		best := -1
		for i := range room.Devices {
			if picked&(1<<i) == 0 && (best < 0 || merit(i) > merit(best)) {
				best = i
			}
		}
		picked |= 1 << best
	}
	return picked
}
