package inside

import (
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// maxCallBytes leaves room for a subscription that repeats several large tasks.
const maxCallBytes = 8 << 20

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refused, ok := errors.AsType[*exchange.Refusal](h.serve(w, r)); ok {
		exchange.Refuse(w, refused)
	}
}

func (h *host) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path != "/api/v1/executor" && r.URL.Path != "/slave(1)/api/v1/executor" {
		return exchange.Refusef(http.StatusNotFound, "Stint serves executors only /api/v1/executor")
	}
	encoding, err := exchange.EncodingOf(r)
	if err != nil {
		return err
	}
	var call schema.ExecutorCall
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	if err == nil {
		err = encoding.Decode(body, &call)
	}
	switch own := &h.Subscribed; {
	case err != nil:
		return exchange.BadRequest("Failed to parse the call: %v", err)
	case call.FrameworkID != own.FrameworkInfo.ID || call.ExecutorID != own.ExecutorInfo.ExecutorID:
		return exchange.BadRequest("This endpoint is for executor %s of framework %s", own.ExecutorInfo.ExecutorID, own.FrameworkInfo.ID)
	case call.Type == "SUBSCRIBE" && call.Subscribe != nil:
		return h.subscribe(w, r, call.Subscribe)
	case call.Type == "UPDATE" && call.Update != nil:
		err = h.update(call.Update.Status)
	case call.Type == "MESSAGE" && call.Message != nil:
		err = h.post.send(Said{Message: &schema.Message{AgentID: own.AgentInfo.ID, ExecutorID: call.ExecutorID, Data: call.Message.Data}}, nil)
	case call.Type != "HEARTBEAT":
		return exchange.BadRequest("Expecting a known 'type', and the part that it names")
	}
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}

func (h *host) subscribe(w http.ResponseWriter, r *http.Request, call *schema.ExecutorSubscribe) error {
	answer, err := exchange.AnswerFor(r)
	if err != nil {
		return err
	}
	stream := exchange.NewStream(answer)
	stream.Send(&schema.ExecutorEvent{Type: "SUBSCRIBED", Subscribed: &h.Subscribed})
	h.mu.Lock()
	if h.stream != nil {
		h.stream.Close()
		h.unsent = h.lostEvents(call)
	}
	for _, event := range h.unsent {
		stream.Send(event)
	}
	h.stream, h.unsent = stream, nil
	h.mu.Unlock()
	for _, update := range call.UnacknowledgedUpdates {
		_ = h.update(update.Status) // it was refused before, if it is now
	}
	// No heartbeats: executors from before Mesos 1.8 take one for a fatal error.
	stream.Serve(r.Context(), w, nil, 0)
	return nil
}

// lostEvents returns the launches and kills that may have gone down with the last stream.
func (h *host) lostEvents(call *schema.ExecutorSubscribe) (events []*schema.ExecutorEvent) {
	for id, t := range h.tasks {
		arrived := t.heard || slices.ContainsFunc(call.UnacknowledgedTasks, func(info schema.TaskInfo) bool { return info.TaskID == id })
		if t.launch != nil && !arrived && !slices.Contains(events, t.launch) {
			events = slices.Insert(events, 0, t.launch)
		}
		if t.killed && !t.over {
			events = append(events, t.killEvent())
		}
	}
	return events
}

// update passes a status on. Once that is durable it is acknowledged, and a last one ends the stand-in.
func (h *host) update(status schema.TaskStatus) error {
	if len(status.UUID) != 16 {
		return exchange.BadRequest("Expecting 'uuid' to be present, and to be a valid UUID")
	} else if status.State == schema.Staging {
		return exchange.BadRequest("An executor cannot send TASK_STAGING")
	}
	status.Source = "SOURCE_EXECUTOR"
	h.mu.Lock()
	defer h.mu.Unlock()
	t, said := h.tasks[status.TaskID], Said{}
	// What is a repeat, or comes after the task's end, is only acknowledged in its turn.
	if t != nil && !t.over && !t.updates[string(status.UUID)] {
		said.Status = &status
	}
	err := h.post.send(said, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.send(&schema.ExecutorEvent{Type: "ACKNOWLEDGED", Acknowledged: &schema.Acknowledged{TaskID: status.TaskID, UUID: status.UUID}})
		if said.Status != nil && status.State.Terminal() {
			t.standIn.say(string(status.State))
		}
	})
	if err == nil && said.Status != nil {
		if len(t.updates) == keptUpdates || t.updates == nil {
			t.updates = map[string]bool{}
		}
		t.heard, t.over, t.updates[string(status.UUID)] = true, status.State.Terminal(), true
	}
	return err
}

// keptUpdates bounds the ids by which a task's repeated updates are known.
const keptUpdates = 1000
