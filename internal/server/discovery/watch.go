package discovery

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// Change is how a job's endpoints differ from what a Watcher last reported.
type Change struct {
	// First says that Added is all of them.
	First   bool
	Removed []state.TaskID
	Added   []Endpoint
}

// Watcher follows one job's endpoints from view to view. It reads changes off
// the events, and keeps no view.
type Watcher struct {
	// Port is the one to follow, or "" for all.
	Port string

	job    state.JobID
	cursor uint64
	tasks  map[state.TaskID]struct{}
	// hosts are kept because a node's new address is not an event.
	hosts map[state.NodeID]string
}

// Next returns what has changed, if anything has. Views must come in order.
func (w *Watcher) Next(view *state.State, j *state.Job) (Change, bool) {
	touched, complete := touchedSince(view, w.cursor, state.TaskEvent, j)
	w.cursor = view.Counters().LastEvent
	if !complete || w.job != j.ID || w.moved(view) {
		w.job, w.tasks, w.hosts = j.ID, map[state.TaskID]struct{}{}, map[state.NodeID]string{}
		return w.note(Change{First: true, Added: slices.Collect(Endpoints(view, j, w.Port))}), true
	}
	var change Change
	for _, event := range touched {
		task, _ := view.Task(event.Task)
		endpoints := EndpointsOf(view, task, w.Port)
		switch _, known := w.tasks[event.Task]; {
		case known && len(endpoints) == 0:
			delete(w.tasks, event.Task)
			change.Removed = append(change.Removed, event.Task)
		case !known && len(endpoints) > 0:
			w.tasks[event.Task] = struct{}{}
			change.Added = append(change.Added, endpoints...)
		}
	}
	return w.note(change), len(change.Added)+len(change.Removed) > 0
}

func (w *Watcher) note(change Change) Change {
	for _, endpoint := range change.Added {
		w.tasks[endpoint.Task], w.hosts[endpoint.Node] = struct{}{}, endpoint.Host
	}
	return change
}

func (w *Watcher) moved(view *state.State) bool {
	for node, host := range w.hosts {
		if view.Node(node).Address != host {
			return true
		}
	}
	return false
}

// touchedSince returns the events of a kind after a cursor, of one job or for nil
// of any. It is not complete if some are no longer kept.
func touchedSince(view *state.State, cursor uint64, kind state.EventKind, of *state.Job) (events []state.Event, complete bool) {
	role := ""
	if of != nil {
		role = of.Key.Role
	}
	if view.LastDropped(role, kind.String()) > cursor {
		return nil, false
	}
	for event := range view.Events(cursor) {
		if event.Kind == kind && (of == nil || event.Job == of.ID) {
			events = append(events, event)
		}
	}
	return events, true
}
