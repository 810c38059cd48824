package apiserver

import (
	"cmp"
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (r reader) event(event state.Event) *stintv1.Event {
	message := &stintv1.Event{
		Sequence: event.Seq,
		Time:     r.timestamp(event.At),
		Kind:     event.Kind.String(),
		Role:     event.Name,
		Node:     r.view.NodeName(event.Node),
		State:    event.Status,
		Message:  wire.Text(event.Message),
	}
	if event.Job != 0 {
		j := r.view.Job(event.Job)
		if message.Message = r.message(j, event.Message); j != nil {
			message.Job, message.Role = j.Key.String(), j.Key.Role
		}
	}
	if event.Kind == state.TaskEvent {
		message.Task, message.Instance = event.Task.String(), new(event.Instance)
		message.State, message.Reason = event.State.String(), event.Reason.String()
	}
	if event.Exited {
		message.ExitCode = new(int32(event.ExitCode))
	}
	return message
}

// eventFilter goes by names, so that it can wait for a job or node that is yet to come.
type eventFilter struct {
	job        job.Key
	role, node string
	kinds      choice
}

func (f *eventFilter) allows(view *state.State, event state.Event) bool {
	if !f.kinds.allows(event.Kind.String()) || f.node != "" && view.NodeName(event.Node) != f.node {
		return false
	}
	if f.role == "" && f.job == (job.Key{}) {
		return true
	}
	key := job.Key{Role: event.Name}
	if j := view.Job(event.Job); j != nil {
		key = j.Key
	}
	return matches(f.role, key.Role) && (f.job == job.Key{} || f.job == key)
}

// lastDropped returns the number after which every event that the filter might allow is kept.
func (f *eventFilter) lastDropped(view *state.State) uint64 {
	return view.LastDropped(cmp.Or(f.role, f.job.Role), f.kinds...)
}

func (s *Server) StreamEvents(ctx context.Context, request *stintv1.StreamEventsRequest, stream stintv1connect.EventServiceStreamEventsServerStream) (err error) {
	filter := eventFilter{role: request.GetRole(), node: request.GetNode()}
	if filter.kinds, err = choices("kinds", namesOf(state.TaskEvent, state.QueuesEvent), request.GetKinds()...); err != nil {
		return err
	}
	if request.GetJob() != "" {
		if filter.job, err = job.ParseKey(request.GetJob()); err != nil {
			return err
		}
	}
	feed := eventFeed{stream: stream, filter: filter, cursor: request.GetAfter()}
	return s.watch(ctx, func(view *state.State) (bool, error) {
		last := view.Counters().LastEvent
		switch {
		case feed.cursor > last:
			return false, refusal.Field("after", "event %d has not happened, the newest being %d; the cursor is from another cluster, so start without it", feed.cursor, last)
		case feed.opened || feed.cursor > 0:
		case request.GetOnlyNew():
			feed.cursor = last
		default:
			feed.cursor = filter.lastDropped(view)
		}
		return !request.GetFollow(), feed.catchUp(reader{view, CallerFrom(ctx)})
	})
}

type eventFeed struct {
	stream stintv1connect.EventServiceStreamEventsServerStream
	filter eventFilter
	// cursor is the last event examined, and told the last cursor that the reader got.
	cursor, told uint64
	opened       bool
}

func (f *eventFeed) catchUp(r reader) error {
	response, dropped := new(stintv1.StreamEventsResponse), f.filter.lastDropped(r.view)
	for event := range r.view.Events(f.cursor) {
		if len(response.Events) == streamBatch {
			if err := f.send(response); err != nil {
				return err
			}
			response = new(stintv1.StreamEventsResponse)
		}
		response.Missed += state.MissedEvents(f.cursor, event.Seq, dropped)
		if f.cursor = event.Seq; f.filter.allows(r.view, event) {
			response.Events = append(response.Events, r.event(event))
		}
	}
	// A reader whose filter matches nothing still needs a cursor that is not about to be dropped.
	if f.opened && len(response.Events) == 0 && response.Missed == 0 && f.cursor-f.told < streamBatch {
		return nil
	}
	return f.send(response)
}

func (f *eventFeed) send(response *stintv1.StreamEventsResponse) error {
	response.Cursor, f.told, f.opened = f.cursor, f.cursor, true
	return f.stream.Send(response)
}
