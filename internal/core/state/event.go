package state

import (
	"iter"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// KeptEvents is how many of the newest events the state keeps.
const KeptEvents = 20_000

// EventKind is what an event is about.
type EventKind uint8

// The kinds of event. Their numbers are stored.
const (
	TaskEvent EventKind = iota
	JobEvent
	UpdateEvent
	CronEvent
	NodeEvent
	RoleEvent
	QueuesEvent
)

func (k EventKind) String() string {
	return nameOf(k, "task", "job", "update", "cron", "node", "role", "queues")
}

// Event is something that happened. Events are numbered without gaps, alike on
// every server, so that a reader can resume anywhere.
type Event struct {
	Seq      uint64     `cbor:"1,keyasint,omitempty"`
	At       Time       `cbor:"2,keyasint,omitempty"`
	Job      JobID      `cbor:"3,keyasint,omitempty"`
	Task     TaskID     `cbor:"4,keyasint,omitempty"`
	Instance uint32     `cbor:"5,keyasint,omitempty"`
	Node     NodeID     `cbor:"6,keyasint,omitempty"`
	Kind     EventKind  `cbor:"7,keyasint,omitempty"`
	State    job.State  `cbor:"8,keyasint,omitempty"`
	Reason   job.Reason `cbor:"9,keyasint,omitempty"`
	Exited   bool       `cbor:"10,keyasint,omitempty"`
	ExitCode int16      `cbor:"11,keyasint,omitempty"`
	// Status is the new state of anything but a task, and Name is a role's.
	Status  string `cbor:"12,keyasint,omitempty"`
	Name    string `cbor:"13,keyasint,omitempty"`
	Message string `cbor:"14,keyasint,omitempty"`
}

// keptEvent is an Event in less than half its size, as most have no text. Its
// number follows from its place.
type keptEvent struct {
	at       Time
	job      JobID
	task     TaskID
	instance uint32
	node     NodeID
	kind     EventKind
	state    job.State
	reason   job.Reason
	exited   bool
	exitCode int16
	text     *eventText
}

type eventText struct{ status, name, message string }

func (s *State) keepEvent(e *Event) {
	kept := keptEvent{e.At, e.Job, e.Task, e.Instance, e.Node, e.Kind, e.State, e.Reason, e.Exited, e.ExitCode, nil}
	if e.Status != "" || e.Name != "" || e.Message != "" {
		kept.text = &eventText{e.Status, e.Name, e.Message}
	}
	s.events.append(kept, KeptEvents)
}

func (s *State) emit(event Event) {
	s.counters.LastEvent++
	event.At = s.Now()
	s.keepEvent(&event)
}

// Events yields the events that are kept and numbered above after. If the
// first is not after+1, those between have been dropped.
func (s *State) Events(after uint64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		last := s.counters.LastEvent
		n := min(last-min(after, last), uint64(s.events.len()))
		seq := last - n
		for e := range s.events.newest(n) {
			var text eventText
			if seq++; e.text != nil {
				text = *e.text
			}
			if !yield(Event{seq, e.at, e.job, e.task, e.instance, e.node, e.kind, e.state, e.reason, e.exited, e.exitCode, text.status, text.name, text.message}) {
				return
			}
		}
	}
}
