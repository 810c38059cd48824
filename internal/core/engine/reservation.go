package engine

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// MaxReservations bounds those of a cluster that have not ended.
const MaxReservations = 1000

func (e *Engine) applyReservation(caller access.Caller, spec *document.Reservation) (Outcome, error) {
	outcome := Outcome{Kind: "reservation", Name: spec.Name, Action: Created}
	if err := caller.RequireAdmin("book a reservation"); err != nil {
		return outcome, err
	}
	now := e.state.Wall(e.Now())
	r := state.Reservation{Spec: *spec, Start: cmp.Or(state.Time(spec.Start.At), now.Add(spec.Start.After))}
	switch had := e.state.Reservation(spec.Name); {
	case had == nil && e.state.ReservationCount() >= MaxReservations:
		return outcome, refusal.New(refusal.Exhausted, "the cluster has reached its limit of %d reservations; delete one, or wait for one to end", MaxReservations)
	case had == nil:
	case reflect.DeepEqual(had.Spec, *spec):
		outcome.Action = Unchanged
		return outcome, nil
	case had.Spec.Start == spec.Start:
		outcome.Action, r.Start = Updated, had.Start
	default:
		outcome.Action = Updated
	}
	if r.InForce = r.Start <= now; r.End() <= now {
		return outcome, refusal.Field("start", "reservation %s would have ended at %s; give a later start, or remove the document", spec.Name, showTime(r.End()))
	}
	for i, name := range spec.Nodes {
		if _, err := FindNode(e.state, name); err != nil {
			return outcome, refusal.Field(fmt.Sprintf("nodes[%d]", i), "%v", err)
		}
	}
	if unknown := e.onNoNode(spec.Resources.Names()); len(unknown) > 0 {
		return outcome, refusal.Field("resources", "no node has %s, so reservation %s cannot be kept; check the spelling", strings.Join(unknown, " or "), spec.Name)
	}
	booked := control.Book(e.state, &r)
	if booked.Missing > 0 {
		return outcome, e.refuseBooking(&r, booked)
	}
	r.Slots = booked.Slots
	if e.must(state.PutReservation{Reservation: r}); e.err != nil {
		return outcome, e.err
	}
	if tasks := control.InTheWay(e.state, e.state.Reservation(spec.Name)); tasks > 0 {
		outcome.Warnings = []string{fmt.Sprintf("the room of reservation %s is in use by tasks (%d) that may run past %s; those that still run then are evicted",
			spec.Name, tasks, showTime(max(r.Start, now)))}
	}
	outcome.Warnings = append(outcome.Warnings, e.bookingWarnings(&r)...)
	return outcome, nil
}

func (e *Engine) refuseBooking(r *state.Reservation, booked control.Booked) error {
	lack, field := fmt.Sprintf("there is room for %d of its %d instances", r.Spec.Instances-booked.Missing, r.Spec.Instances), "instances"
	if r.Spec.TakesWholeNodes() {
		lack, field = fmt.Sprintf("%d of its nodes cannot be cleared", booked.Missing), "nodes"
	}
	var others []string
	for other := range e.state.ReservationsAfter("") {
		if other.Spec.Name != r.Spec.Name && other.Start < r.End() && r.Start < other.End() && len(others) < 5 {
			others = append(others, other.Spec.Name)
		}
	}
	if len(others) > 0 {
		lack += ", beside reservation " + strings.Join(others, " and ")
	}
	if task, found := e.state.Task(booked.Protected); found {
		lack += fmt.Sprintf(", beside work that may not be evicted, such as %s on %s", e.state.Job(task.Job).Key, e.state.NodeName(task.Node))
	}
	return refusal.New(refusal.Exhausted, "reservation %s cannot be kept: from %s to %s %s; ask for less, or choose another time",
		r.Spec.Name, showTime(r.Start), showTime(r.End()), lack).At(field)
}

func showTime(wall state.Time) string { return wall.UTC().Format(time.RFC3339) }

// DeleteReservation ends a reservation now.
func (e *Engine) DeleteReservation(caller access.Caller, name string) error {
	if err := caller.RequireAdmin("delete a reservation"); err != nil {
		return err
	}
	if e.state.Reservation(name) == nil {
		return unknownReservation(name)
	}
	return e.Do(state.EndReservation{Name: name})
}

func unknownReservation(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no reservation %.200q, or it has ended; `stint reservation list` shows those that exist", name)
}

// MissingInstances returns how many of a reservation's instances have no node that is in service.
func MissingInstances(s *state.State, r *state.Reservation) int {
	return control.MissingInstances(s, r)
}

// admitReservation refuses a job that could never run in the reservation that it
// names. One that has outlived its reservation can still be edited.
func (s *submission) admitReservation() error {
	c := &s.spec.Config
	r := s.state.Reservation(c.Reservation)
	switch {
	case c.Reservation == "", r == nil && s.job != nil && s.state.Config(s.job.Config()).Reservation == c.Reservation:
		return nil
	case r == nil:
		return unknownReservation(c.Reservation).At("reservation")
	case r.Spec.Role != s.spec.Key.Role:
		return refusal.New(refusal.Denied, "reservation %s is for %s, not for role %s; remove the field, or have one booked for this role",
			c.Reservation, cmp.Or(r.Spec.Role, "maintenance"), s.spec.Key.Role).At("reservation")
	case r.Spec.TakesWholeNodes():
		return nil
	case r.Spec.Pool != c.Pool:
		return refusal.Field("pool", "reservation %s is in pool %q, and the job in %q; give the job that pool", c.Reservation, r.Spec.Pool, c.Pool)
	}
	largest := 0
	for _, slot := range r.Slots {
		largest = max(largest, slot.Instances)
	}
	for _, name := range r.Spec.Resources.Names() {
		each, together := r.Spec.Resources[name], resource.Amount(0)
		for _, g := range s.groups {
			asked := g.config.Demand()[name]
			if together += asked * resource.Amount(g.instances.Len()); asked > each*resource.Amount(largest) && MissingInstances(s.state, r) == 0 {
				return refusal.Field("resources", "a task asks for %s %s, and reservation %s has at most %s on one node; ask for less",
					resource.Format(name, asked), name, c.Reservation, resource.Format(name, each*resource.Amount(largest)))
			}
		}
		if all := each * resource.Amount(r.Spec.Instances); s.spec.Policy.Gang && together > all {
			return refusal.Field("resources", "the gang asks for %s %s, and reservation %s has %s; ask for less", resource.Format(name, together), name, c.Reservation, resource.Format(name, all))
		}
	}
	return nil
}

// addReservation enters a reservation, which may be nil, with the nodes that it has got.
func (f fields) addReservation(s *state.State, r *state.Reservation) {
	if r == nil {
		return
	}
	spec := r.Spec
	spec.Name, spec.Start = "", document.Start{}
	f.add("", spec)
	f["start"] = showTime(r.Start)
	for _, slot := range r.Slots {
		f.add("(booked on "+s.NodeName(slot.Node)+")", slot.Instances)
	}
}
