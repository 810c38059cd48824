package state

import (
	"math"
	"math/bits"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// MaxDevices is the most GPUs that a node can have.
const MaxDevices = 64

// Room is the ledger of one node. Short is the rule on room in the scheduler's
// fit test, and Place checks it again. A Clone can be tried out freely.
//
// A new thing that tasks use up must be known to post, Short, Copies, Limit, unshare
// and CopyFrom, and to Config's FitsInRoomOf and TakesRoomOf. Let post read it from the
// configuration: the ports given to Take are those picked for a placed task, and are
// nil for one that has yet to be placed.
type Room struct {
	// Total is all that the node has, reserved or not.
	Total resource.Vector
	// Used is what its tasks hold of that; revocable resources are not in it.
	Used resource.Vector
	// Free is what any role can still take. It is negative where a node came
	// back smaller than its tasks.
	Free resource.Vector
	// RevocableFree is the node's estimate less what revocable tasks hold of it.
	RevocableFree resource.Vector
	// Devices holds how much of each GPU is taken, out of resource.One.
	Devices []resource.Amount
	Parts   []Part

	revocableMem bool
	sharedPorts  resource.Ranges
	// usedPorts is sorted.
	usedPorts []uint16
}

// Part is some of a node that serves only one role, or one reservation. Their tasks
// use it first, so only what Used has beyond Total comes out of the shared room.
type Part struct {
	Role string
	// Booking is set if it is a reservation's. Its tasks get no more than that of what it books.
	Booking     Booking
	Total, Used resource.Vector
	ports       resource.Ranges
}

// IsBooked reports whether the part is a reservation's.
func (p *Part) IsBooked() bool { return p.Booking.Reservation != nil }

func unbookedRoom(names resource.Names, n *Node) Room {
	shared := n.Resources.ForRole("")
	room := Room{
		Total:         names.Total(n.Resources),
		Free:          names.Total(shared),
		RevocableFree: names.Vector(n.Revocable),
		revocableMem:  n.RevocableMem,
		sharedPorts:   shared.RangesOf(resource.Ports),
	}
	room.Devices = make([]resource.Amount, min(room.Total.At(resource.GPUsAt)/resource.One, MaxDevices))
	for _, role := range n.Resources.Roles() {
		reserved := n.Resources.ForRole(role)
		room.Parts = append(room.Parts, Part{Role: role, Total: names.Total(reserved), ports: reserved.RangesOf(resource.Ports)})
	}
	return room
}

// Clone returns a copy that can be written to.
func (r *Room) Clone() *Room {
	clone := *r
	clone.unshare()
	return &clone
}

// CopyFrom is Clone into memory that is used again.
func (r *Room) CopyFrom(from *Room) {
	if len(from.Parts) > 0 {
		*r = *from.Clone()
		return
	}
	old := *r
	*r = *from
	refill := func(memory, amounts []resource.Amount) []resource.Amount { return append(memory[:0], amounts...) }
	r.Used, r.Free = refill(old.Used, from.Used), refill(old.Free, from.Free)
	r.RevocableFree, r.Devices = refill(old.RevocableFree, from.RevocableFree), refill(old.Devices, from.Devices)
	r.usedPorts = old.usedPorts[:0]
	r.usedPorts = append(r.usedPorts, from.usedPorts...)
}

// Limit leaves free only what is also free in another room of the same node.
// Where that one is overbooked, nothing is free, and no more is missing than was.
func (r *Room) Limit(other *Room) {
	for i, free := range r.Free {
		r.Free[i] = min(free, max(other.Free.At(i), 0))
	}
	for i, free := range r.RevocableFree {
		r.RevocableFree[i] = min(free, max(other.RevocableFree.At(i), 0))
	}
	for i, used := range r.Devices {
		r.Devices[i] = max(used, min(other.Devices[i], resource.One))
	}
	for _, port := range other.usedPorts {
		if i, found := slices.BinarySearch(r.usedPorts, port); !found {
			r.usedPorts = slices.Insert(r.usedPorts, i, port)
		}
	}
}

// FitsInRoomOf reports whether a task asks for nothing that a task of the other configuration does not take.
func (c *Config) FitsInRoomOf(other *Config) bool {
	return other.Vector.Covers(c.Vector) && c.Reservation == other.Reservation && (c.Tier == job.Revocable) == (other.Tier == job.Revocable) && other.hasFixedPortsOf(c)
}

func (r *Room) unshare() {
	resource.Unshare(&r.Used, &r.Free, &r.RevocableFree)
	r.Devices, r.usedPorts, r.Parts = slices.Clone(r.Devices), slices.Clone(r.usedPorts), slices.Clone(r.Parts)
	for i := range r.Parts {
		r.Parts[i].Used = r.Parts[i].Used.Clone()
	}
}

func (r *Room) rolePart(role string) *Part {
	for i := range r.Parts {
		if p := &r.Parts[i]; p.Role == role && !p.IsBooked() {
			return p
		}
	}
	return nil
}

// BookedFor returns the part that a task's reservation has, or nil.
func (r *Room) BookedFor(c *Config) *Part {
	for i := range r.Parts {
		if p := &r.Parts[i]; p.IsBooked() && p.Booking.Admits(c) {
			return p
		}
	}
	return nil
}

// PartFor returns the part from which a task first takes the resource at position i, or nil.
func (r *Room) PartFor(c *Config, i int) *Part {
	if len(r.Parts) == 0 {
		return nil
	}
	if booked := r.BookedFor(c); booked != nil && booked.Total.At(i) > 0 {
		return booked
	}
	return r.rolePart(c.Role)
}

// unreserved returns what is in no part.
func (r *Room) unreserved() resource.Vector {
	rest := r.Total.Clone()
	for _, part := range r.Parts {
		rest.Sub(part.Total)
	}
	return rest
}

// TakesRevocable reports whether a task takes the resource at position i from
// the node's revocable estimate.
func (r *Room) TakesRevocable(c *Config, i int) bool {
	return c.Tier == job.Revocable && (i == resource.CPUsAt || i == resource.MemAt && r.revocableMem)
}

// Available returns how much of the resource at position i a task could take.
func (r *Room) Available(c *Config, i int) resource.Amount {
	if r.TakesRevocable(c, i) {
		return r.RevocableFree.At(i)
	}
	switch own := r.PartFor(c, i); {
	case own == nil:
		return r.Free.At(i)
	case own.IsBooked():
		return min(r.Free.At(i), 0) + own.Total.At(i) - own.Used.At(i)
	default:
		return max(r.Free.At(i), 0) + max(own.Total.At(i)-own.Used.At(i), 0)
	}
}

// Short returns the position of the first resource that a task would be short
// of, devices and ports included, or -1 if it fits.
func (r *Room) Short(c *Config) int {
	for i, amount := range c.Vector {
		if amount > 0 && amount > r.Available(c, i) {
			return i
		}
	}
	if devices, _ := c.Devices(); devices > 0 && bits.OnesCount64(r.DevicesFor(c)) < devices {
		return resource.GPUsAt
	}
	// With reservations, the count of free ports can include another role's.
	if len(c.Ports) > 0 && (r.TakenPort(c) != 0 || len(r.Parts) > 0 && r.PickPorts(c, 0) == nil) {
		return resource.PortsAt
	}
	return -1
}

// Copies returns how many tasks of a configuration fit together.
func (r *Room) Copies(c *Config) int {
	if r.Short(c) >= 0 {
		return 0
	}
	if len(c.FixedPorts) > 0 {
		return 1
	}
	copies := resource.Amount(math.MaxInt32)
	for i, amount := range c.Vector {
		if amount > 0 {
			copies = min(copies, r.Available(c, i)/amount)
		}
	}
	if devices, each := c.Devices(); devices > 0 {
		var shares resource.Amount
		for usable := r.DevicesFor(c); usable != 0; usable &= usable - 1 {
			shares += (resource.One - r.Devices[bits.TrailingZeros64(usable)]) / each
		}
		copies = min(copies, shares/resource.Amount(devices))
	}
	return int(copies)
}

// Take enters a task with its devices and ports.
func (r *Room) Take(c *Config, gpus uint64, ports []uint16) {
	r.post(c, gpus, 1)
	r.postPorts(c, ports, true)
}

// Give undoes Take.
func (r *Room) Give(c *Config, gpus uint64, ports []uint16) {
	r.post(c, gpus, -1)
	r.postPorts(c, ports, false)
}

func (r *Room) post(c *Config, gpus uint64, sign resource.Amount) {
	for i, amount := range slices.Backward(c.Vector) {
		amount *= sign
		if amount == 0 {
			continue
		}
		if r.TakesRevocable(c, i) {
			r.RevocableFree.Set(i, r.RevocableFree.At(i)-amount)
			continue
		}
		r.Used.Set(i, r.Used.At(i)+amount)
		if own := r.PartFor(c, i); own != nil {
			beyond := own.Used.At(i) - own.Total.At(i)
			own.Used.Set(i, own.Used.At(i)+amount)
			amount = max(beyond+amount, 0) - max(beyond, 0)
		}
		r.Free.Set(i, r.Free.At(i)-amount)
	}
	_, each := c.Devices()
	// A device that the node no longer has is left out.
	for ; gpus != 0 && bits.TrailingZeros64(gpus) < len(r.Devices); gpus &= gpus - 1 {
		r.Devices[bits.TrailingZeros64(gpus)] += sign * each
	}
}

// Devices returns how many GPUs a task uses, and how much of each.
func (c *Config) Devices() (n int, each resource.Amount) {
	switch gpus := c.Vector.At(resource.GPUsAt); {
	case gpus == 0:
		return 0, 0
	case gpus < resource.One:
		return 1, gpus
	default:
		return int(gpus / resource.One), resource.One
	}
}

// DevicesOpenTo returns a bit for each device that bookings leave to a task.
func (r *Room) DevicesOpenTo(c *Config) uint64 {
	open := ^uint64(0)
	for i := range r.Parts {
		b := &r.Parts[i].Booking
		if b.GPUs != 0 && b.Admits(c) {
			return b.GPUs
		}
		open &^= b.GPUs
	}
	return open
}

// DevicesFor returns a bit for each device that has room for a task's share.
func (r *Room) DevicesFor(c *Config) uint64 {
	var devices uint64
	_, each := c.Devices()
	for i, used := range r.Devices {
		if used+each <= resource.One {
			devices |= 1 << i
		}
	}
	return devices & r.DevicesOpenTo(c)
}

func (r *Room) hasDevices(c *Config, gpus uint64) bool {
	n, _ := c.Devices()
	return bits.OnesCount64(gpus) == n && (n == 0 || gpus&^r.DevicesFor(c) == 0)
}
