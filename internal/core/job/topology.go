package job

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// MaxLevels bounds the attributes of a Topology.
const MaxLevels = 8

// Topology keeps a gang's tasks close together. Its attributes are levels that
// nest, the widest first, so racks of one name in two zones are two racks.
type Topology struct {
	// Require has those of which all tasks share one value.
	Require []string `cbor:"1,keyasint,omitempty"`
	// Prefer has those, within that, of which they take as few values as they can.
	Prefer []string `cbor:"2,keyasint,omitempty"`
}

// IsZero reports whether the tasks may lie anywhere.
func (t Topology) IsZero() bool { return len(t.Require)+len(t.Prefer) == 0 }

func (s *Spec) validateTopology() error {
	t := s.Config.Topology
	if t.IsZero() {
		return nil
	}
	if !s.Policy.Gang {
		return refusal.Field("topology", "topology places tasks that start together; add gang: true to a batch or cron job, or use constraints")
	}
	levels := slices.Concat(t.Require, t.Prefer)
	if err := checkCount("topology", len(levels), MaxLevels); err != nil {
		return err
	}
	for i, level := range levels {
		if err := CheckAttribute("topology", level); err != nil {
			return err
		}
		if slices.Contains(levels[:i], level) {
			return refusal.Field("topology", "topology names %s twice; keep one", level)
		}
	}
	return nil
}

func (c *Config) validateReservation() error {
	switch {
	case c.Reservation == "":
		return nil
	case c.EveryNode:
		return refusal.Field("reservation", "a reservation lies on some nodes, and everyNode wants the job on all; remove one of the two")
	case c.Tier == Revocable:
		return refusal.Field("reservation", "a revocable task takes no room that could be booked; use tier preemptible, or remove the reservation")
	}
	return CheckName("reservation", "reservation", c.Reservation)
}
