package sched

import (
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A reservation in force is a part of its nodes' rooms, which the fit test knows.
// This file is about the time before: any task may use the room, if it can be gone
// or evicted by the start. Package control does the evicting.

// avoidedFor is how long before a reservation tasks that would outstay go elsewhere if they can.
const avoidedFor = 24 * time.Hour

// outstays reports whether the task, if placed at a time, would still be there when a booking starts.
func (a *attempt) outstays(b state.Booking, placed state.Time) bool {
	return !b.InForce && fit.Outstays(a.config.Config, placed, a.s.state.Elapsed(b.Start))
}

func (a *attempt) risksEviction(n *mirror.Node) bool {
	return slices.ContainsFunc(n.Bookings, func(b state.Booking) bool {
		return a.outstays(b, a.s.now()) && a.s.state.Elapsed(b.Start) < a.s.now().Add(avoidedFor)
	})
}

// besideBookings appends the rooms that a node's coming reservations leave, for
// those that the task could not be evicted for in time.
func (a *attempt) besideBookings(n *mirror.Node, placed state.Time, rooms []fit.Room) []fit.Room {
	st := a.s.state
	for _, b := range n.Bookings {
		if a.config.Footing.Disk > 0 && b.BooksDiskLater() && !a.volumesFitBeside(n, b) {
			return append(rooms, fit.Room{Room: &state.Room{Devices: n.Whole.Devices}, Lack: fit.BookedSoon})
		}
		task := fit.Stayer{Job: st.Job(a.request.job.ID), Config: a.config.Config, Placed: placed}
		if !a.outstays(b, placed) || task.Yields(st, b.Reservation, placed) {
			continue
		}
		room := new(state.Room)
		if !b.Spec.TakesWholeNodes() {
			n.RoomAt(b, task.Protected(st, b.Reservation), room)
		} else {
			room.Devices = n.Whole.Devices
		}
		rooms = append(rooms, fit.Room{Room: room, Lack: fit.BookedSoon})
	}
	return rooms
}

// volumesFitBeside reports whether the volumes that the task would make leave a
// booking its disk. They stay, however soon the task is gone.
func (a *attempt) volumesFitBeside(n *mirror.Node, b state.Booking) bool {
	var room state.Room
	n.RoomAt(b, true, &room)
	return a.config.Footing.Disk <= room.Available(a.config.Config, resource.DiskAt)
}

// withholdBooked takes from an evictor's room what it may not have even if victims
// free it, since a coming reservation will: some devices, or else all of it.
func (a *attempt) withholdBooked(n *mirror.Node, room *state.Room) {
	// It starts only once its victims have gone.
	var wait time.Duration
	for _, o := range n.Occupants {
		wait = max(wait, o.Config.StopTime())
	}
	for _, later := range a.besideBookings(n, a.s.now().Add(wait), nil) {
		if later.Short(a.config.Config) >= 0 {
			room.Parts = nil
			for i := range a.config.Vector {
				room.Free.Set(i, -resource.MaxAmount)
				room.RevocableFree.Set(i, -resource.MaxAmount)
			}
			return
		}
		for device, usable := 0, later.DevicesFor(a.config.Config); device < len(room.Devices); device++ {
			if usable&(1<<device) == 0 {
				room.Devices[device] += resource.One
			}
		}
	}
}

// explainReservation reports whether a request waits for its reservation to start.
func (a *attempt) explainReservation(cause *Cause) bool {
	r := a.s.state.ReservationOf(a.config.Config)
	if r == nil || r.InForce {
		return false
	}
	cause.Kind, cause.Nodes = Reservation, nil
	cause.Message = fmt.Sprintf("reservation %s starts at %s", r.Spec.Name, r.Start.UTC().Format(time.RFC3339))
	cause.Remedy = "nothing is needed; to run sooner in the queue's own room, apply the job without its reservation"
	return true
}
