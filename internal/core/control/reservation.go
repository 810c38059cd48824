package control

// A reservation comes in force and ends by the clock, and moves off nodes that fail.
// Tasks that would outstay its start are evicted as late as their own time to stop
// allows, and no more of them than its room needs.

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func (c *Controller) settleReservations() {
	c.reservationsDue = false
	for _, r := range slices.Collect(c.state.ReservationsAfter("")) {
		if c.reached(reservationTimer, 0, c.state.Elapsed(r.End())) {
			c.do(state.EndReservation{Name: r.Spec.Name})
			continue
		}
		next := *r
		next.InForce = c.reached(reservationTimer, 0, c.state.Elapsed(r.Start))
		if missing := MissingInstances(c.state, r); missing > 0 {
			// Slots stay on a failed node unless others are found, since it may come back.
			if booked := Book(c.state, r); booked.Missing < missing {
				next.Slots = booked.Slots
			}
		}
		if next.InForce != r.InForce || !slices.Equal(next.Slots, r.Slots) {
			c.do(state.PutReservation{Reservation: next})
		}
	}
}

// observeBooked notes that a node's tasks have changed, which matters if it is booked.
func (c *Controller) observeBooked(id state.NodeID) {
	if c.state.ReservationCount() == 0 {
		return
	}
	if n := c.state.Node(id); n != nil && len(n.Bookings) > 0 {
		mark(&c.nodes, id)
		c.reservationsDue = c.reservationsDue || !n.Open()
	}
}

// settleBookings clears a node for its reservations.
func (c *Controller) settleBookings(n *state.Node, l *link) {
	if open := n.Open(); open != l.open || n.Epoch != l.bookedEpoch {
		l.open, l.bookedEpoch, c.reservationsDue = open, n.Epoch, c.state.ReservationCount() > 0
	}
	moving := l.moving
	// Room that was sought for a task which may now stay is given back, before anything is evicted for it.
	defer func() {
		for _, id := range moving {
			if task, _ := c.state.Task(id); task.State.Placed() && !slices.Contains(l.moving, id) {
				mark(&c.jobs, task.Job)
			}
		}
	}()
	if l.moving = nil; len(n.Bookings) == 0 {
		return
	}
	lead := longestLead(c.state, n)
	for _, b := range n.Bookings {
		start := c.state.Elapsed(b.Start)
		if !c.reached(nodeTimer, uint64(n.ID), start-lead) {
			break // the others start later still
		}
		for _, t := range inTheWay(c.state, c.state.Node(n.ID), b) {
			switch {
			case c.reached(nodeTimer, uint64(n.ID), t.EvictedAt(start)):
				c.do(state.Move{Transitions: []state.Transition{{
					Task: t.ID, To: job.Preempting, Reason: job.ReasonPreempted, Message: "its room is booked for reservation " + b.Spec.Name,
				}}})
			case c.reached(nodeTimer, uint64(n.ID), t.LeavesFrom(start)):
				if l.moving = append(l.moving, t.ID); !slices.Contains(moving, t.ID) {
					d := c.disrupt(t.Job)
					d.drains = append(d.drains, t.ID)
					mark(&c.jobs, t.Job.ID)
				}
			}
		}
		if b.InForce {
			c.dropAllocations(n.ID, b)
		}
	}
}

// longestLead returns how long before a reservation the first of a node's tasks may have to make way.
func longestLead(s *state.State, n *state.Node) (lead state.Time) {
	for task := range s.NodeTasks(n.ID) {
		lead = max(lead, -fit.Stayer{Job: s.Job(task.Job), Config: s.Config(task.Config)}.LeavesFrom(0))
	}
	return lead
}

// dropAllocations gives up room that is kept for others where a reservation is now in force.
func (c *Controller) dropAllocations(id state.NodeID, b state.Booking) {
	if l := c.link(id); !slices.Contains(l.cleared, b.Reservation) {
		l.cleared = append(slices.DeleteFunc(l.cleared, func(r *state.Reservation) bool { return c.state.Reservation(r.Spec.Name) != r }), b.Reservation)
		var drop state.Deallocate
		for a := range c.state.Allocations() {
			if a.Node == id && c.state.ReservationOf(c.state.Config(a.Config)) == nil {
				drop.Instances = append(drop.Instances, a.Instance)
			}
		}
		if len(drop.Instances) > 0 {
			c.do(drop)
		}
	}
}

// recallCleared tells a new leader that what is kept on a node was found beside the
// reservations that are in force. Older room was dropped in the entry that put them in force.
func (c *Controller) recallCleared(n *state.Node) {
	for _, b := range n.Bookings {
		if b.InForce {
			l := c.link(n.ID)
			l.cleared = append(l.cleared, b.Reservation)
		}
	}
}

// inTheWay returns the tasks without which a booking has its room, those that lose least.
func inTheWay(s *state.State, n *state.Node, b state.Booking) (victims []stayer) {
	tasks := stayers(s, n, b.Reservation)
	if b.Spec.TakesWholeNodes() {
		return tasks
	}
	moment := max(b.Start, s.Wall(s.Now()))
	room := s.RoomWith(n, slices.DeleteFunc(slices.Clone(n.Bookings), func(other state.Booking) bool { return other.Reservation != b.Reservation && !other.Covers(moment) })...)
	// Each keeps its place if there is still room for it, those that would lose most first.
	// One that has outlived a reservation of its own was not protected when it started.
	ranks := make(map[state.TaskID][]int64, len(tasks))
	for _, t := range tasks {
		protected := t.Protected(s, b.Reservation)
		ranks[t.ID] = []int64{
			int64(count(protected) + count(protected && t.Config.Reservation == "")),
			int64(count(len(t.Config.Volumes) > 0 || t.Config.EveryNode)), int64(count(t.Config.Tier == job.Production)),
			int64(count(t.Job.Kind == job.Service)), int64(t.Config.Priority), -int64(t.Placed),
		}
	}
	slices.SortStableFunc(tasks, func(x, y stayer) int {
		return cmp.Or(slices.Compare(ranks[y.ID], ranks[x.ID]), cmp.Compare(x.ID, y.ID))
	})
	booked := s.Names().Vector(b.Spec.Resources)
	for _, t := range tasks {
		stays := t.GPUs&b.GPUs == 0
		for i, amount := range t.Config.Vector {
			stays = stays && (booked.At(i) == 0 || amount == 0 || room.TakesRevocable(t.Config, i) || amount <= room.Available(t.Config, i))
		}
		if stays {
			room.Take(t.Config, 0, nil)
		} else {
			victims = append(victims, t)
		}
	}
	return victims
}

// InTheWay counts the tasks that would be evicted for a reservation if they still run then.
func InTheWay(s *state.State, r *state.Reservation) (tasks int) {
	for _, slot := range r.Slots {
		tasks += len(inTheWay(s, s.Node(slot.Node), state.Booking{Reservation: r, Slot: slot}))
	}
	return tasks
}
