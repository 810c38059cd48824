package state

// A reservation books room on chosen nodes for a time. Until its start the nodes
// only know of it, and their room is anybody's. Once it is in force, its share of each
// node is a part of that node's Room which only its own tasks can take. Free goes
// negative there for as long as tasks that have outstayed are still stopping.

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Reservation is a reservation that has not ended. It is never written in place.
type Reservation struct {
	Spec document.Reservation `cbor:"1,keyasint"`
	// Start is by the wall clock.
	Start   Time `cbor:"2,keyasint"`
	InForce bool `cbor:"3,keyasint,omitempty"`
	// Slots are in order of node. One stays on a node that has failed until it can be moved.
	Slots []Slot `cbor:"4,keyasint,omitempty"`
}

// Slot is a reservation's instances on one node, and the devices that they have there.
type Slot struct {
	Node      NodeID `cbor:"1,keyasint"`
	Instances int    `cbor:"2,keyasint"`
	GPUs      uint64 `cbor:"3,keyasint,omitempty"`
}

// Booking is a reservation as one node knows it.
type Booking struct {
	*Reservation
	Slot
}

// End returns when the reservation ends, by the wall clock.
func (r *Reservation) End() Time { return r.Start.Add(r.Spec.Duration) }

// Covers reports whether it books room at a time of the wall clock.
func (r *Reservation) Covers(wall Time) bool { return r.Start <= wall && wall < r.End() }

// Admits reports whether a task is one of the reservation's own.
func (r *Reservation) Admits(c *Config) bool {
	return c.Reservation == r.Spec.Name && c.Role == r.Spec.Role
}

// Reservation returns a reservation, or nil.
func (s *State) Reservation(name string) *Reservation { return s.reservations.at(name) }

// ReservationOf returns the reservation in whose room a task is to run, or nil.
func (s *State) ReservationOf(c *Config) *Reservation {
	if c.Reservation == "" {
		return nil
	}
	if r := s.Reservation(c.Reservation); r != nil && r.Admits(c) {
		return r
	}
	return nil
}

// ReservationsAfter yields the reservations whose name sorts after the one given, in order.
func (s *State) ReservationsAfter(name string) iter.Seq[*Reservation] {
	return s.reservations.values(name + "\x00")
}

// ReservationCount returns how many there are.
func (s *State) ReservationCount() int { return s.reservations.Len() }

// Elapsed returns the state's time at which the wall clock will read so, unless it is set again.
func (s *State) Elapsed(wall Time) Time { return wall - s.clock.Offset() }

// Book sets a booking's share of the room aside for the tasks that its reservation admits.
func (r *Room) Book(names resource.Names, b Booking) {
	part := Part{Role: b.Spec.Role, Booking: b, Total: r.unreserved()}
	if b.Spec.TakesWholeNodes() {
		part.Total.Set(resource.PortsAt, 0)
	} else {
		most := part.Total
		part.Total = nil
		part.Total.AddTimes(names.Vector(b.Spec.Resources), int64(b.Instances))
		for i, amount := range part.Total {
			part.Total[i] = min(amount, most.At(i)) // the node may have come back smaller
		}
	}
	r.Free.Sub(part.Total)
	r.Parts = append(slices.Clip(r.Parts), part)
}

// Unbook gives the room of some bookings back to all. Their tasks stay in it.
func (r *Room) Unbook(ends func(Booking) bool) {
	r.Parts = slices.DeleteFunc(slices.Clone(r.Parts), func(part Part) bool {
		if !part.IsBooked() || !ends(part.Booking) {
			return false
		}
		for i, amount := range part.Total {
			r.Free.Set(i, r.Free.At(i)+max(amount-part.Used.At(i), 0))
		}
		return true
	})
}

// RoomWith returns the room of a node with no task on it, and with just these bookings in force.
func (s *State) RoomWith(n *Node, bookings ...Booking) Room {
	room := unbookedRoom(s.names, n)
	for _, b := range bookings {
		room.Book(s.names, b)
	}
	for _, v := range n.volumes {
		room.postVolume(v, 1)
	}
	return room
}

// RoomFor returns what a reservation could book of a node with no task on it, beside
// other bookings. That includes what it has put into volumes there.
func (s *State) RoomFor(r *Reservation, n *Node, others ...Booking) Room {
	room := s.RoomWith(n, others...)
	for _, v := range n.volumes {
		if own := v.bookedPart(); r.Admits(own) {
			room.post(own, 0, -1)
		}
	}
	return room
}

// BooksDiskLater reports whether a new volume could take disk that the booking will need.
func (b Booking) BooksDiskLater() bool { return !b.InForce && b.Spec.Resources[resource.Disk] > 0 }

// refill works out a node's room again.
func (s *State) refill(n *Node) {
	n.Room = s.RoomWith(n, slices.DeleteFunc(slices.Clone(n.Bookings), func(b Booking) bool { return !b.InForce })...)
	for _, id := range n.tasks {
		task := s.tasks.at(id)
		n.Take(s.Config(task.Config), task.GPUs, s.Detail(id).Ports)
	}
}

// PutReservation creates or replaces a reservation.
type PutReservation struct {
	Reservation Reservation `cbor:"1,keyasint"`
}

func (PutReservation) Kind() Kind { return kindPutReservation }

func (c PutReservation) apply(s *State) error {
	r := &c.Reservation
	for i, slot := range r.Slots {
		if r.Spec.Name == "" || slot.Instances < 1 || slot.Instances > document.MaxBooked || i > 0 && slot.Node <= r.Slots[i-1].Node {
			return fmt.Errorf("reservation %q has a slot that is empty or out of order", r.Spec.Name)
		}
	}
	s.unbook(r.Spec.Name)
	s.reservations.Set(r.Spec.Name, r)
	for _, slot := range r.Slots {
		s.changeBookings(slot.Node, func(bookings []Booking) []Booking {
			return slices.SortedFunc(slices.Values(append(bookings, Booking{r, slot})), func(a, b Booking) int {
				return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Spec.Name, b.Spec.Name))
			})
		})
	}
	return nil
}

// EndReservation drops a reservation if there is one. Its tasks go on as ordinary ones.
type EndReservation struct {
	Name string `cbor:"1,keyasint"`
}

func (EndReservation) Kind() Kind { return kindEndReservation }

func (c EndReservation) apply(s *State) error {
	s.unbook(c.Name)
	return nil
}

func (s *State) unbook(name string) {
	s.note(Change{Kind: ReservationChanged, Name: name})
	r, had := s.reservations.Delete(name)
	for i := 0; had && i < len(r.Slots); i++ {
		s.changeBookings(r.Slots[i].Node, func(bookings []Booking) []Booking {
			return slices.DeleteFunc(bookings, func(b Booking) bool { return b.Reservation == r })
		})
	}
}

func (s *State) changeBookings(id NodeID, change func([]Booking) []Booking) {
	// The only error is that the node has been forgotten.
	_ = s.changeNode(id, func(n *Node) {
		n.Bookings = change(slices.Clone(n.Bookings))
		s.refill(n)
	})
}
