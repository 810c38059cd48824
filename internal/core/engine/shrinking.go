package engine

// A guarantee that is a part of the cluster shrinks with it. Whoever takes room
// away is told which production work that leaves open to preemption.

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// mostExposed bounds the queues that one request warns of, since its reply is stored.
const mostExposed = 20

// losses is what each pool will cease to share.
type losses map[string]resource.Vector

func (l losses) add(pool string, room resource.Vector, times int) {
	lost := l[pool]
	lost.AddTimes(room, int64(times))
	l[pool] = lost
}

// DrainWarnings looks ahead to when the named nodes are drained, and those that
// drain already. Ask before the drain, during which a task that moves counts twice.
func (e *Engine) DrainWarnings(names []string) []string {
	lost, sorted := losses{}, slices.Sorted(slices.Values(names))
	for n := range e.state.Nodes() {
		if _, named := slices.BinarySearch(sorted, n.Name); n.Counts() && (named || n.Mode == state.Draining) {
			lost.add(n.Pool, n.Shareable(), 1)
		}
	}
	return e.exposed("without the drained nodes", lost)
}

// bookingWarnings looks ahead to a reservation's start.
func (e *Engine) bookingWarnings(booked *state.Reservation) []string {
	lost := losses{}
	for _, slot := range booked.Slots {
		lost.add(e.state.Node(slot.Node).Pool, nil, 0) // if it is in force, its room has gone already
	}
	for r := range e.state.ReservationsAfter("") {
		if r.InForce || !r.Covers(booked.Start) {
			continue
		}
		for _, slot := range r.Slots {
			if n := e.state.Node(slot.Node); r.Spec.TakesWholeNodes() {
				lost.add(n.Pool, n.Shareable(), 1)
			} else {
				lost.add(n.Pool, e.state.Names().Vector(r.Spec.Resources), slot.Instances)
			}
		}
	}
	return e.exposed(fmt.Sprintf("while reservation %s is in force", booked.Spec.Name), lost)
}

func (e *Engine) exposed(when string, lost losses) (warnings []string) {
	for _, pool := range slices.Sorted(maps.Keys(lost)) {
		for _, b := range e.scheduler.BorrowingWithout(pool, lost[pool]) {
			warnings = append(warnings, fmt.Sprintf("%s, production work in queue %s is above the guarantee in %s, so other queues may preempt it; state the queue's capacity in amounts, which do not shrink",
				when, b.Queue, sched.DescribeShortfalls(b.Shortfalls, "guarantee")))
		}
	}
	return warnings[:min(len(warnings), mostExposed)]
}
