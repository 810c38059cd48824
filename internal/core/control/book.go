package control

// This file chooses a reservation's nodes. It can be kept on a node if the room is
// there at every moment of it, beside other reservations and beside the tasks that
// may not be evicted. Among such nodes, those go first where nothing need be evicted.

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// offer is how many instances a node could take: at most, and with nothing evicted.
type offer struct {
	node       *state.Node
	most, idle int
	// had is how many the reservation has there, and services how many would be evicted.
	had, services int
	// devices are those that it could have, the best first.
	devices []int
	// protected is a task that keeps it from having more, or 0.
	protected state.TaskID
}

// Booked is the outcome of Book.
type Booked struct {
	Slots []state.Slot
	// Missing is how many instances or whole nodes found no room.
	Missing int
	// Protected is a task that is in their way and may not be evicted, or 0.
	Protected state.TaskID
}

// Book finds room for a reservation, and leaves it on the nodes that it has as far as it can.
func Book(s *state.State, r *state.Reservation) Booked {
	spec := &r.Spec
	// The room is taken from what all roles share, so the instance has none.
	each := s.Draft("", "", job.Config{Template: job.Template{Resources: spec.Resources, NoDefaultResources: true}})
	var offers []offer
	booked := Booked{Missing: spec.Instances}
	if spec.TakesWholeNodes() {
		booked.Missing = len(namedNodes(s, r))
	}
	for _, n := range bookableNodes(s, r) {
		o := offerOf(s, r, n, each)
		if booked.Protected = cmp.Or(booked.Protected, o.protected); o.most > 0 {
			offers = append(offers, o)
		}
	}
	taken := make(map[state.NodeID]int)
	take := func(amount func(offer) int) {
		slices.SortStableFunc(offers, func(a, b offer) int {
			return cmp.Or(cmp.Compare(min(a.services, amount(a)-a.idle), min(b.services, amount(b)-b.idle)), cmp.Compare(amount(b), amount(a)))
		})
		for _, o := range offers {
			if more := min(amount(o)-taken[o.node.ID], booked.Missing); more > 0 {
				taken[o.node.ID] += more
				booked.Missing -= more
			}
		}
	}
	take(func(o offer) int { return min(o.had, o.most) })
	take(func(o offer) int { return o.idle })
	take(func(o offer) int { return o.most })
	for _, o := range offers {
		slot := state.Slot{Node: o.node.ID, Instances: taken[o.node.ID]}
		if wanted, _ := each.Devices(); !spec.TakesWholeNodes() {
			o.devices = o.devices[:wanted*slot.Instances]
		}
		for _, device := range o.devices {
			slot.GPUs |= 1 << device
		}
		if slot.Instances > 0 {
			booked.Slots = append(booked.Slots, slot)
		}
	}
	slices.SortFunc(booked.Slots, func(a, b state.Slot) int { return cmp.Compare(a.Node, b.Node) })
	return booked
}

func namedNodes(s *state.State, r *state.Reservation) (nodes []*state.Node) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Spec.Nodes))) {
		if n := s.NodeByName(name); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func bookableNodes(s *state.State, r *state.Reservation) []*state.Node {
	nodes := namedNodes(s, r)
	if r.Spec.TakesWholeNodes() {
		return nodes
	}
	if len(r.Spec.Nodes) == 0 {
		nodes = slices.Collect(s.Nodes())
	}
	where := whereOf(s, r)
	return slices.DeleteFunc(nodes, func(n *state.Node) bool { return !canKeep(s, n, r) || !isFor(where, new(fit.NewNode(s, n))) })
}

// whereOf returns a configuration that is for the nodes on which a reservation may lie.
func whereOf(s *state.State, r *state.Reservation) *state.Config {
	return s.Draft(r.Spec.Role, "", job.Config{Scheduling: job.Scheduling{Pool: r.Spec.Pool, Constraints: r.Spec.Constraints}})
}

// canKeep reports whether a reservation can count on a node. It stays where its own tasks are.
func canKeep(s *state.State, n *state.Node, r *state.Reservation) bool {
	if n == nil || n.Open() {
		return n != nil
	}
	for task := range s.NodeTasks(n.ID) {
		if task.State.Active() && r.Admits(s.Config(task.Config)) {
			return true
		}
	}
	return false
}

func offerOf(s *state.State, r *state.Reservation, n *state.Node, each *state.Config) offer {
	o, moments := offer{node: n}, []state.Time{r.Start}
	var others []state.Booking
	var own, taken, busy uint64 // devices
	for _, b := range n.Bookings {
		if b.Spec.Name == r.Spec.Name {
			o.had, own = b.Instances, b.GPUs
		} else if b.Start < r.End() && r.Start < b.End() {
			others, moments, taken = append(others, b), append(moments, max(b.Start, r.Start)), taken|b.GPUs
		}
	}
	var protected, evicted []stayer
	for _, t := range stayers(s, n, r) {
		// One that is on every node has nowhere to go either. It is not Protected, which
		// would keep a new one off a node for as long as the reservation is ahead.
		if t.Protected(s, r) || t.Config.EveryNode && !r.Spec.TakesWholeNodes() {
			protected, taken, o.protected = append(protected, t), taken|t.GPUs, t.ID
		} else {
			evicted, busy = append(evicted, t), busy|t.GPUs
			o.services += count(t.Job.Kind == job.Service)
		}
	}
	for _, devices := range []uint64{own, ^own &^ busy, ^own & busy} {
		for devices &= ^taken & (1<<len(n.Devices) - 1); devices != 0; devices &= devices - 1 {
			o.devices = append(o.devices, bits.TrailingZeros64(devices))
		}
	}
	if r.Spec.TakesWholeNodes() {
		o.most = count(len(others)+len(protected) == 0)
		return o
	}
	o.most, o.idle = r.Spec.Instances, r.Spec.Instances
	for _, moment := range moments {
		room := s.RoomFor(r, n, slices.DeleteFunc(slices.Clone(others), func(b state.Booking) bool { return !b.Covers(moment) })...)
		beside := func(tasks []stayer) int {
			for _, t := range tasks {
				room.Take(t.Config, t.GPUs, nil)
			}
			return room.Copies(each)
		}
		o.most = min(o.most, beside(protected))
		o.idle = min(o.idle, beside(evicted))
	}
	if gpus := each.Vector.At(resource.GPUsAt); gpus > 0 {
		o.most = min(o.most, len(o.devices)/int(gpus/resource.One))
	}
	o.idle = min(o.idle, o.most)
	return o
}

// stayer is a task that outstays the start of a reservation.
type stayer struct {
	fit.Stayer
	ID   state.TaskID
	GPUs uint64
}

// stayers returns the tasks of others that will still be on a node when a reservation
// starts, or that are there now if it has.
func stayers(s *state.State, n *state.Node, r *state.Reservation) (tasks []stayer) {
	for task := range s.NodeTasks(n.ID) {
		c := s.Config(task.Config)
		if task.State.Placed() && !task.State.Stopping() && !r.Admits(c) && (r.InForce || fit.Outstays(c, task.PlacedAt, s.Elapsed(r.Start))) {
			tasks = append(tasks, stayer{fit.Stayer{Job: s.Job(task.Job), Config: c, Placed: task.PlacedAt}, task.ID, task.GPUs})
		}
	}
	return tasks
}

// MissingInstances returns how many of a reservation's instances have no room, since
// their node is out of service or has come back changed. Earlier reservations come first there.
func MissingInstances(s *state.State, r *state.Reservation) int {
	if r.Spec.TakesWholeNodes() {
		return 0
	}
	missing, where, each := r.Spec.Instances, whereOf(s, r), &state.Config{Vector: s.Names().Vector(r.Spec.Resources)}
	for _, slot := range r.Slots {
		n := s.Node(slot.Node)
		if !canKeep(s, n, r) || !isFor(where, new(fit.NewNode(s, n))) {
			continue
		}
		var earlier []state.Booking
		for _, b := range n.Bookings {
			if b.Spec.Name == r.Spec.Name {
				break
			}
			if b.Covers(r.Start) {
				earlier = append(earlier, b)
			}
		}
		room := s.RoomFor(r, n, earlier...)
		kept := min(slot.Instances, room.Copies(each))
		if devices, _ := each.Devices(); devices > 0 {
			kept = min(kept, bits.OnesCount64(slot.GPUs&(1<<len(n.Devices)-1))/devices)
		}
		missing -= kept
	}
	return missing
}

// DiskForVolume returns how large a volume of a role a node has room for, now and when its reservations start.
func DiskForVolume(s *state.State, n *state.Node, role string) resource.Amount {
	volume := state.JustDisk(role, "", 0)
	free := n.Available(volume, resource.DiskAt)
	for _, b := range n.Bookings {
		if !b.BooksDiskLater() {
			continue
		}
		room := s.RoomWith(n, slices.DeleteFunc(slices.Clone(n.Bookings), func(other state.Booking) bool { return !other.Covers(b.Start) })...)
		for _, t := range stayers(s, n, b.Reservation) {
			if t.Protected(s, b.Reservation) {
				room.Take(t.Config, 0, nil)
			}
		}
		free = min(free, room.Available(volume, resource.DiskAt))
	}
	return free
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
