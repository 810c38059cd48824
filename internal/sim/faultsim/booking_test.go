package faultsim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/sim"
)

// booking has reservations that come and go, and gangs that keep to a rack, among all other kinds of work.
var booking = mix{
	length: 70, nodes: []int{2, 3, 5}, trouble: []int{0, 3}, leaves: leaves[:3], awkward: 15, limited: 15, largest: 3 * one, bound: 10, gated: true,
	kinds: []job.Kind{job.Service, job.Batch, job.Batch, job.Batch},
	odds:  odds{submit: 28, book: 12, revise: 4, edit: 4, kill: 5, restart: 5, maintain: 5, breakNode: 10, failover: 4, setClock: 1},
}

func TestReservationsAndRacksHold(t *testing.T) {
	t.Parallel()
	if !soak(t, booking.always) {
		runUntilSeen(t, seeds(4), booking.quickWorld,
			"started in its reservation", "started beside a reservation", "evicted for a reservation", "started in one rack")
	}
}

// book makes, changes or deletes a reservation. Each role has one of its own name.
func (w *world) book() {
	name := pick(w.dice, roles...)
	if w.chance(10) {
		w.unbook(name)
		return
	}
	r := &document.Reservation{
		Name: name, Role: name, Instances: 1,
		Start: document.Start{After: pick(w.dice, 0, time.Minute, 5*time.Minute, 12*time.Minute)}, Duration: pick(w.dice, 3*time.Minute, 15*time.Minute),
	}
	if w.chance(25) {
		r.Role, r.Nodes = pick(w.dice, name, ""), []string{pick(w.dice, w.nodes...)}
	} else {
		r.Instances, r.Resources = 1+w.IntN(3), resource.Quantities{resource.CPUs: pick(w.dice, one, 2*one, 4*one)}
		if w.chance(30) {
			r.Resources[resource.GPUs] = one
		}
		if w.chance(30) {
			r.Resources[resource.Disk] = pick(w.dice, 2*gib, 5*gib)
		}
	}
	w.apply(document.Document{Reservation: r})
}

func (w *world) unbook(name string) {
	w.request("delete reservation "+name, nil, func(e *engine.Engine) error { return e.DeleteReservation(sim.Caller("operator"), name) })
}

// confine keeps some new jobs to their role's reservation, or to a rack.
func (w *world) confine(spec *job.Spec) {
	if w.cluster.View().Reservation(spec.Key.Role) != nil && w.chance(50) {
		spec.Config.Reservation = spec.Key.Role
	}
	if spec.Kind == job.Batch && w.chance(30) {
		spec.Policy.Gang, spec.Policy.Availability, spec.Config.Topology.Require = true, job.Availability{}, []string{"rack"}
	}
	spec.Policy.NoRerun = spec.Kind == job.Batch && w.chance(20)
}

// checkRack holds that a gang which requires a level starts within one value of it.
func (s *step) checkRack(started []work) error {
	for _, level := range started[0].config.Topology.Require {
		first := s.now.Node(started[0].Node)
		for _, w := range started {
			node := s.now.Node(w.Node)
			if len(node.Values(level)) == 0 || !slices.Equal(node.Values(level), first.Values(level)) {
				return fmt.Errorf("topology: its gang is on %s and %s, which are not in one %s", first.Name, node.Name, level)
			}
			if node != first {
				s.seen["started in one rack"]++
			}
		}
	}
	return nil
}

// bookingsOn returns the reservations that are in force on a node.
func (c *census) bookingsOn(node state.NodeID) (bookings []state.Booking) {
	for r := range c.view.ReservationsAfter("") {
		for _, slot := range r.Slots {
			if b := corrected(state.Booking{Reservation: r, Slot: slot}, c.truth.booking); r.InForce && slot.Node == node {
				bookings = append(bookings, b)
			}
		}
	}
	return bookings
}

// isBooked reports whether a task has a resource from its own reservation.
func (c *census) isBooked(w work, name string) bool {
	return w.config.Reservation != "" && slices.ContainsFunc(c.bookingsOn(w.Node), func(b state.Booking) bool {
		return b.Admits(&w.config.Config) && (b.Spec.TakesWholeNodes() || b.Spec.Resources[name] > 0)
	})
}

// checkBooked holds that a task with a reservation starts only within that, and others only outside.
func (s *step) checkBooked(started []work) error {
	count := s.after()
	for _, w := range started {
		bookings, r := count.bookingsOn(w.Node), s.now.ReservationOf(&w.config.Config)
		if r == nil {
			s.seen["started beside a reservation"] += len(bookings)
			continue // for checkReservations
		}
		s.seen["started in its reservation"]++
		at := slices.IndexFunc(bookings, func(b state.Booking) bool { return b.Reservation == r })
		if at < 0 {
			return fmt.Errorf("reservation: %s is not in force on %s", r.Spec.Name, s.now.NodeName(w.Node))
		}
		for name, each := range r.Spec.Resources {
			used := sum(count.on(w.Node), name, func(other *config) bool { return r.Admits(&other.Config) })
			if w.config.demand[name] > 0 && used > each*resource.Amount(bookings[at].Instances) {
				return fmt.Errorf("reservation: it takes more %s than %s has on its node", name, r.Spec.Name)
			}
		}
	}
	return nil
}

// checkReservations holds that each is in force just at its time, and that
// whatever else is in its room then has been told to stop.
func checkReservations(count *census) error {
	for r := range count.view.ReservationsAfter("") {
		if now := count.view.Wall(count.view.Now()); r.InForce != (r.Start <= now) || r.End() <= now {
			return fmt.Errorf("reservation: %s is from %v to %v, and at %v in force is %t", r.Spec.Name, r.Start, r.End(), now, r.InForce)
		}
	}
	for node := range count.view.Nodes() {
		for _, b := range count.bookingsOn(node.ID) {
			for _, w := range those(count.placed, func(w work) bool { return w.Node == node.ID && !stopping(w) && !b.Admits(&w.config.Config) }) {
				if b.Spec.TakesWholeNodes() || w.GPUs&b.GPUs != 0 || b.Spec.Resources[resource.CPUs] > 0 && count.takesBookedCPUs(node, w) {
					return fmt.Errorf("reservation: %s is in the room of %s on %s", count.name(w), b.Spec.Name, node.Name)
				}
			}
		}
	}
	return nil
}

// takesBookedCPUs reports whether a task is among those that have more of a node's shared cpus than its bookings leave.
func (c *census) takesBookedCPUs(node *state.Node, w work) bool {
	shared := func(w work) resource.Amount {
		if w.Node != node.ID || stopping(w) || w.config.Tier == job.Revocable || c.isBooked(w, resource.CPUs) {
			return 0
		}
		return c.unreservedPart(w, resource.CPUs)
	}
	left := amountOf(c.hardware(node), "", resource.CPUs)
	for _, b := range c.bookingsOn(node.ID) {
		left -= b.Spec.Resources[resource.CPUs] * resource.Amount(b.Instances)
	}
	for _, other := range c.placed {
		left -= shared(other)
	}
	return left < 0 && shared(w) > 0
}

// bookedFor begins the message of a task that is evicted for a reservation, whose name follows.
const bookedFor = "its room is booked for reservation "

// checkEvictedForBooking holds that a task goes no sooner than it needs to stop, and only if it would outstay.
func (s *step) checkEvictedForBooking(victim work, message string) error {
	s.seen["evicted for a reservation"]++
	r := s.now.Reservation(strings.TrimPrefix(message, bookedFor))
	start, limit := s.now.Elapsed(r.Start), victim.config.TimeLimit
	if s.now.Now().Add(victim.config.KillGrace+victim.config.StopDelay()) < start || !r.InForce && limit > 0 && victim.PlacedAt.Add(limit) <= start {
		return fmt.Errorf("reservation: %s is evicted %v before %s starts", s.after().name(victim), start.Sub(s.now.Now()), r.Spec.Name)
	}
	return nil
}
