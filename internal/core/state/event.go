package state

import (
	"iter"
	"sort"

	"github.com/stint-scheduler/stint/internal/core/job"
)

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

	numEventKinds = iota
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

// olderEvent is one from before a gap, which therefore needs its number.
type olderEvent struct {
	seq uint64
	keptEvent
}

func (e *Event) kept() keptEvent {
	kept := keptEvent{e.At, e.Job, e.Task, e.Instance, e.Node, e.Kind, e.State, e.Reason, e.Exited, e.ExitCode, nil}
	if e.Status != "" || e.Name != "" || e.Message != "" {
		kept.text = &eventText{e.Status, e.Name, e.Message}
	}
	return kept
}

func (s *State) emit(event Event) {
	s.counters.LastEvent++
	event.At = s.Now()
	s.events.append(event.kept(), MostEvents)
	s.boundEvents()
}

// beforeNewestEvents returns the number before the first in s.events.
func (s *State) beforeNewestEvents() uint64 { return s.counters.LastEvent - uint64(s.events.len()) }

func (s *State) keptEvents(after uint64) iter.Seq2[uint64, *keptEvent] {
	return func(yield func(uint64, *keptEvent) bool) {
		older, before := s.olderEvents, s.beforeNewestEvents()
		for i := sort.Search(len(older), func(i int) bool { return older[i].seq > after }); i < len(older); i++ {
			if !yield(older[i].seq, &older[i].keptEvent) {
				return
			}
		}
		for seq := max(after, before); seq < s.counters.LastEvent; seq++ {
			if !yield(seq+1, s.events.at(s.events.first+seq-before)) {
				return
			}
		}
	}
}

// Events yields the events that are kept and numbered above after. Where the
// numbers have a gap, LastDropped tells whose events were in it.
func (s *State) Events(after uint64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for seq, e := range s.keptEvents(after) {
			var text eventText
			if e.text != nil {
				text = *e.text
			}
			if !yield(Event{seq, e.at, e.job, e.task, e.instance, e.node, e.kind, e.state, e.reason, e.exited, e.exitCode, text.status, text.name, text.message}) {
				return
			}
		}
	}
}
