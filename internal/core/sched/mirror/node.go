package mirror

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Node is a machine, with its room at several moments. Take one of 8 cpus that
// runs a service of 1 and a batch task of 2, where a task of 4 is being evicted
// for one of 5. Whole is 8, Base 7, Free 1, and Future 0.
type Node struct {
	fit.Node
	Pool *Pool
	// Index is its number in the pool's sets.
	Index     int
	Epoch     uint64
	Revocable resource.Vector

	// Base is its room with only the occupants that nothing may wait for.
	Base state.Room
	// Free is its room as it is.
	Free state.Room
	// Future is its room once stopping tasks have gone and allocations are taken up.
	Future state.Room

	// Occupants is sorted by expected end.
	Occupants []*Occupant
	lingering []lingerer
	// Leaving counts the occupants that are stopping, and Ending the others that are not services.
	Leaving, Ending int
	allocations     int
	hadParts        bool
	// Version rises with every change to its rooms, also on a trial.
	Version uint64
}

// lingerer is an ended task that still takes room.
type lingerer struct {
	id     state.TaskID
	config *state.Config
	gpus   uint64
	ports  []uint16
}

// IsOpen reports whether the node takes tasks.
func (n *Node) IsOpen() bool { return n.Closed == fit.None }

// Now appends the rooms in which a task must fit in order to start now, holds aside.
func (n *Node) Now(rooms []fit.Room) []fit.Room {
	if rooms = append(rooms, fit.Room{Room: &n.Free, Lack: fit.Short}); n.allocations > 0 {
		rooms = append(rooms, fit.Room{Room: &n.Future, Lack: fit.Allocated})
	}
	return rooms
}

// FollowNode takes in a node as the state has it, and returns nil if it has gone.
func (c *Cluster) FollowNode(id state.NodeID, connected bool) *Node {
	n, record := c.nodes[id], c.State.Node(id)
	if record == nil {
		if n != nil {
			n.setClosed(fit.Silent)
			n.Pool.removeNode(n)
			delete(c.nodes, id)
		}
		return nil
	}
	if n == nil {
		n = &Node{Node: fit.Node{Closed: fit.Disconnected}}
		c.nodes[id] = n
		c.Pool(record.Pool).addNode(n)
	}
	if n.Epoch != record.Epoch {
		n.register(c.State, record)
	}
	n.estimate(c.State.Names().Vector(record.Revocable))
	p := n.Pool
	p.Avoided.Put(n.Index, record.Mode == state.Scheduled)
	p.Present.Put(n.Index, record.Status != state.NodeRemoved)
	if !p.Capacity.Equal(c.State.Capacity(p.Name)) {
		p.readCapacity()
	}
	n.setClosed(fit.WhyClosed(record, connected))
	return n
}

// FollowVolumes takes in the disk that a node's volumes have taken or given up.
func (c *Cluster) FollowVolumes(id state.NodeID) {
	if n, record := c.nodes[id], c.State.Node(id); n != nil && record != nil {
		n.register(c.State, record)
	}
}

// SetConnected says whether the node is connected to this leader.
func (n *Node) SetConnected(connected bool) {
	if record := n.Pool.Cluster.State.Node(n.ID); record != nil {
		n.setClosed(fit.WhyClosed(record, connected))
	}
}

// register takes in what a node has, which changes only with its epoch and its volumes.
func (n *Node) register(st *state.State, record *state.Node) {
	p, closed := n.Pool, n.Closed
	p.unlist(n)
	n.Node = fit.NewNode(st, record)
	n.Epoch, n.Closed, n.Revocable = record.Epoch, closed, st.Names().Vector(record.Revocable)
	p.list(n)
	p.whole.Put(n.Index, Most(nil, &n.Whole))
	n.Base, n.Free, n.Future = *n.Whole.Clone(), *n.Whole.Clone(), *n.Whole.Clone()
	for _, o := range n.Occupants {
		o.postNow((*state.Room).Take)
		if !o.Leaving {
			o.postLater((*state.Room).Take)
		}
	}
	for _, l := range n.lingering {
		n.postLingerer(l, (*state.Room).Take)
	}
	n.gainedForGood()
	p.readCapacity()
}

// estimate takes in a new estimate of the node's revocable resources.
func (n *Node) estimate(revocable resource.Vector) {
	if n.Revocable.Equal(revocable) {
		return
	}
	for _, room := range [...]*state.Room{&n.Whole, &n.Base, &n.Free, &n.Future} {
		room.RevocableFree.Sub(n.Revocable)
		room.RevocableFree.Add(revocable)
	}
	// Estimates change all the time, and matter only to revocable work.
	if n.Revocable = revocable; n.Pool.revocableShapes > 0 {
		n.gainedForGood()
	} else {
		n.changed()
	}
}

func (n *Node) setClosed(closed fit.Rule) {
	if n.Closed != closed {
		n.Closed = closed
		n.Pool.Open.Put(n.Index, n.IsOpen())
		n.gainedForGood()
	}
}

// posting is Take or Give.
type posting func(room *state.Room, config *state.Config, gpus uint64, ports []uint16)

func postingOf(sign int) posting {
	if sign > 0 {
		return (*state.Room).Take
	}
	return (*state.Room).Give
}

func (n *Node) postLingerer(l lingerer, post posting) {
	post(&n.Free, l.config, l.gpus, l.ports)
	post(&n.Base, l.config, l.gpus, l.ports)
	post(&n.Future, l.config, l.gpus, l.ports)
	n.rebased()
	n.changed()
}

// Linger keeps the room of an ended task until Release.
func (n *Node) Linger(id state.TaskID, config *state.Config, gpus uint64, ports []uint16) {
	n.lingering = append(n.lingering, lingerer{id, config, gpus, ports})
	n.postLingerer(n.lingering[len(n.lingering)-1], (*state.Room).Take)
}

// Release frees the room of a lingering task.
func (n *Node) Release(id state.TaskID) {
	if i := slices.IndexFunc(n.lingering, func(l lingerer) bool { return l.id == id }); i >= 0 {
		n.postLingerer(n.lingering[i], (*state.Room).Give)
		n.lingering = lists.Cut(n.lingering, i)
		n.gained()
	}
}

// changed is called when the node's rooms have changed, other than on a trial.
func (n *Node) changed() {
	if c := n.Pool.Cluster; !c.loading {
		n.shareOutReserved()
		n.reindex()
		c.OnChange(n)
	}
}

// shareOutReserved says which occupants are in a part of the node that is reserved
// for their role or booked for them, and so use no guarantee: the oldest tasks that stay, and then kept room.
func (n *Node) shareOutReserved() {
	if len(n.Whole.Parts) == 0 && !n.hadParts {
		return
	}
	n.hadParts = len(n.Whole.Parts) > 0
	left := map[*state.Part]resource.Vector{}
	for i := range n.Whole.Parts {
		left[&n.Whole.Parts[i]] = n.Whole.Parts[i].Total.Clone()
	}
	tasksFirst := func(a, b *Occupant) int {
		return cmp.Or(lists.Count(a.IsAllocation())-lists.Count(b.IsAllocation()), byAge(a, b))
	}
	for _, o := range slices.SortedFunc(slices.Values(n.Occupants), tasksFirst) {
		if o.Leaving || o.Config.Class.dedicated {
			continue
		}
		var part resource.Vector
		for i, amount := range o.Config.Vector {
			own := left[n.Whole.PartFor(o.Config.Config, i)]
			if taken := min(amount, own.At(i)); taken > 0 && !n.Whole.TakesRevocable(o.Config.Config, i) {
				part.Set(i, taken)
				own[i] -= taken
			}
		}
		if !part.Equal(o.unshared) {
			o.postFuture(-1)
			o.unshared = part
			o.postFuture(1)
			o.Config.Class.Leaf.noteBorrowing()
		}
	}
}

// reindex brings the pool's indexes up to date with the node's rooms.
func (n *Node) reindex() {
	p := n.Pool
	if n.Version++; p.Nodes[n.Index] != n {
		return
	}
	p.Outlooks[n.Index] = Outlook{Unknown, n.Ending}
	if len(n.Occupants) > 0 {
		p.Outlooks[n.Index].FirstEnd = min(n.Occupants[0].End, Unknown)
	}
	p.offer = Most(p.offer[:0], &n.Free)
	if n.allocations > 0 {
		later := Most(make(resource.Vector, 0, 8), &n.Future)
		for i := range p.offer {
			p.offer[i] = min(p.offer[i], later.At(i))
		}
	}
	p.free.Put(n.Index, p.offer)
	p.revocable.Put(n.Index, n.Free.RevocableFree)
	p.Emptying.Put(n.Index, n.Leaving > 0)
	p.IdleGPUs.Put(n.Index, len(n.Free.Devices) > 0 && p.offer.At(resource.GPUsAt) > 0)
	if len(n.Free.Devices) > 0 {
		var devices [state.MaxDevices]resource.Amount
		for i, used := range n.Free.Devices {
			devices[i] = resource.One - used
		}
		p.Packer.SetRoom(n.Index, p.offer.At(resource.CPUsAt), p.offer.At(resource.MemAt), devices[:len(n.Free.Devices)])
	}
}

// rebased is changed for the Base room.
func (n *Node) rebased() {
	if p := n.Pool; !p.Cluster.loading {
		n.reindexBase()
		p.BaseVersion++
	}
}

func (n *Node) reindexBase() {
	if p := n.Pool; p.Nodes[n.Index] == n {
		p.offer = Most(p.offer[:0], &n.Base)
		p.base.Put(n.Index, p.offer)
	}
}

// RoomAt fills in what the node will have left when a booking starts, if every
// task runs to its time limit. A protected task also has the room of those that would go before it.
func (n *Node) RoomAt(b state.Booking, protected bool, room *state.Room) {
	st, now := n.Pool.Cluster.State, n.Pool.Cluster.Now()
	room.CopyFrom(&n.Future)
	for _, o := range n.Occupants {
		task := fit.Stayer{Job: st.Job(o.Job.ID), Config: o.Config.Config, Placed: o.Placed}
		if !o.Leaving && (!fit.Outstays(task.Config, task.Placed, st.Elapsed(b.Start)) || protected && task.Yields(st, b.Reservation, now)) {
			room.Give(o.Config.Config, o.GPUs, o.Ports)
			if volumes := o.Config.Footing.Disk; volumes > 0 {
				room.Take(state.JustDisk(o.Config.Role, o.Config.Reservation, volumes), 0, nil)
			}
		}
	}
	room.Unbook(func(other state.Booking) bool { return !other.Covers(b.Start) })
	for _, other := range n.Bookings {
		if !other.InForce && other.Covers(b.Start) {
			room.Book(st.Names(), other)
		}
	}
}

// gained notes that work which did not fit here may now, or sooner.
func (n *Node) gained() {
	n.Pool.Gains.Add(n)
	n.Pool.Wake()
}

// gainedForGood is for a change that may help work in any of the node's rooms.
func (n *Node) gainedForGood() {
	n.rebased()
	n.changed()
	n.gained()
}

// Most appends to v the most of each resource that any role could take from a room.
func Most(v resource.Vector, room *state.Room) resource.Vector {
	v = append(v, room.Free...)
	for _, r := range room.Parts {
		for i := range r.Total {
			v.Set(i, max(v.At(i), max(room.Free.At(i), 0)+r.Total[i]-r.Used.At(i)))
		}
	}
	return v
}

// MayTake reports whether a room has so much for any role.
func MayTake(room *state.Room, demand resource.Vector) bool {
	most := room.Free
	if len(room.Parts) > 0 {
		most = Most(make(resource.Vector, 0, 8), room)
	}
	for i, amount := range demand {
		if amount > 0 && amount > most.At(i) {
			return false
		}
	}
	return true
}

// LaterDevices picks the devices that a task is to have in a room to come: those
// that it fits, and of them the ones that are busiest now, which leaves most to
// use meanwhile. Where it does not fit, it picks the emptiest.
func (n *Node) LaterDevices(room *state.Room, c *state.Config) (picked uint64) {
	devices, each := c.Devices()
	open := room.DevicesOpenTo(c)
	merit := func(i int) resource.Amount {
		if open&(1<<i) == 0 {
			return -resource.MaxAmount
		}
		if room.Devices[i]+each > resource.One {
			return -room.Devices[i]
		}
		return room.Devices[i]*2*resource.One + n.Free.Devices[i]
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
