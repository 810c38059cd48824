package fit

// Booked room is anybody's until its reservation starts. These rules say which
// tasks will be in the way then, and when each must go. The controller evicts by
// them, and the scheduler starts no task that could not be evicted in time.

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// movesAhead is how long before a reservation services begin to move out of its
// room, one by one within their availability.
const movesAhead = 10 * time.Minute

// Stayer is a task that may still be there when a reservation starts.
type Stayer struct {
	Job    *state.Job
	Config *state.Config
	Placed state.Time
}

// Outstays reports whether a task that is placed at a time has no limit that ends by another.
func Outstays(c *state.Config, placed, start state.Time) bool {
	return c.TimeLimit == 0 || placed.Add(c.TimeLimit) > start
}

// EvictedAt returns when the task must be told to stop, to be gone at the start.
func (t Stayer) EvictedAt(start state.Time) state.Time {
	return start.Add(-t.Config.StopTime())
}

// LeavesFrom returns when it begins to make way.
func (t Stayer) LeavesFrom(start state.Time) state.Time {
	if t.Job.Kind == job.Service && !t.Config.EveryNode {
		return t.EvictedAt(start).Add(-movesAhead)
	}
	return t.EvictedAt(start)
}

// Protected reports whether the task was promised that it is not evicted, would be
// lost for good if it were, or serves from a volume and so has nowhere else to go.
// Whole nodes are cleared of services as in a drain.
//
// A task in a reservation of its own is promised only that one's time. Otherwise a
// later reservation of the same room would keep it from starting at all.
func (t Stayer) Protected(s *state.State, r *state.Reservation) bool {
	leaf, service := s.Queues().Get(t.Config.Queue), t.Job.Kind == job.Service
	if leaf == nil || service && r.Spec.TakesWholeNodes() || s.ReservationOf(t.Config) != nil {
		return false
	}
	return t.Job.Policy.NoRerun || service && len(t.Config.Volumes) > 0 && !t.Config.EveryNode ||
		leaf.NoPreemption || leaf.MinRunTime > 0 && t.Placed.Add(leaf.MinRunTime) > t.EvictedAt(s.Elapsed(r.Start))
}

// Yields reports whether the task can, from now, still be evicted in time for a reservation.
func (t Stayer) Yields(s *state.State, r *state.Reservation, now state.Time) bool {
	return now < t.LeavesFrom(s.Elapsed(r.Start)) && !t.Protected(s, r)
}

// bookedOut reports whether it is only reservations in force that keep a task off an empty node.
func bookedOut(c *state.Config, whole *state.Room) bool {
	if len(whole.Parts) == 0 || whole.BookedFor(c) != nil {
		return false
	}
	room := whole.Clone()
	room.Unbook(func(state.Booking) bool { return true })
	return room.Short(c) < 0
}

// takenWhole reports whether another's reservation has all of a node now.
func takenWhole(c *state.Config, whole *state.Room) bool {
	for i := range whole.Parts {
		if part := &whole.Parts[i]; part.IsBooked() && part.Booking.Spec.TakesWholeNodes() && !part.Booking.Admits(c) {
			return true
		}
	}
	return false
}
