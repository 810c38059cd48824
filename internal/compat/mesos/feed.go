package mesos

import (
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// feed is an operator's subscription. It follows the cluster's events by their
// cursor, so it carries on under a new leader. Drivers make no events, and are listed each second.
type feed struct {
	*handler
	ctx        context.Context
	out        *exchange.Stream
	frameworks map[schema.ID]*stintv1.Driver
	agents     map[schema.ID]bool
	// tasks has those that the reader knows of and that may yet change, by their id in Stint.
	tasks map[string]schema.Task
}

func (h *handler) serveFeed(ctx context.Context, w http.ResponseWriter, answer exchange.Answer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batches := make(chan *stintv1.StreamEventsResponse)
	go h.followEvents(ctx, batches)
	// The first fixes the point from which no event is missed.
	if <-batches == nil {
		return exchange.Refusef(http.StatusServiceUnavailable, "No master is currently leading")
	}
	state, c, err := h.state(ctx)
	if err != nil {
		return err
	}
	f := &feed{handler: h, ctx: ctx, out: exchange.NewStream(answer), frameworks: map[schema.ID]*stintv1.Driver{}, agents: map[schema.ID]bool{}, tasks: c.listed}
	for _, d := range c.drivers {
		f.frameworks[schema.ID(d.GetId())] = d
	}
	for _, agent := range state.GetAgents.Agents {
		f.agents[agent.AgentInfo.ID] = true
	}
	f.out.Send(&schema.OperatorEvent{Type: "SUBSCRIBED", Subscribed: &schema.OperatorSubscribed{GetState: state, HeartbeatIntervalSeconds: heartbeat.Seconds()}})
	f.out.Send(&schema.OperatorEvent{Type: "HEARTBEAT"})
	go func() {
		defer f.out.Close()
		_ = f.run(batches) // the reader subscribes again
	}()
	f.out.Serve(ctx, w, &schema.OperatorEvent{Type: "HEARTBEAT"}, heartbeat)
	return nil
}

// followEvents closes the channel when it can go on no longer.
func (h *handler) followEvents(ctx context.Context, batches chan<- *stintv1.StreamEventsResponse) {
	defer close(batches)
	request := &stintv1.StreamEventsRequest{OnlyNew: true, Follow: true, Kinds: []string{"task", "node"}}
	once := func() (any, error) {
		stream, err := h.api.Events.StreamEvents(ctx, request)
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		for heard := false; ; heard = true {
			batch, err := stream.Receive()
			if err != nil && heard {
				return nil, nil
			} else if err != nil {
				return nil, err
			}
			select {
			case batches <- batch:
				request = &stintv1.StreamEventsRequest{After: batch.GetCursor(), Follow: true, Kinds: request.GetKinds()}
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
	for ctx.Err() == nil {
		if _, err := persist(ctx, patience, once); err != nil {
			return
		}
	}
}

func (f *feed) run(batches <-chan *stintv1.StreamEventsResponse) (err error) {
	for ticks := time.Tick(tick); err == nil; {
		select {
		case <-ticks:
			err = f.followFrameworks()
		case batch := <-batches:
			if batch == nil || batch.GetMissed() > 0 {
				return nil
			}
			err = f.take(batch.GetEvents())
		}
	}
	return err
}

func (f *feed) followFrameworks() error {
	drivers, err := f.listDrivers(f.ctx)
	if err != nil {
		return err
	}
	known := f.frameworks
	f.frameworks = map[schema.ID]*stintv1.Driver{}
	for _, d := range drivers {
		id := schema.ID(d.GetId())
		old := known[id]
		if f.frameworks[id] = d; old.GetEnded() != nil {
			continue
		}
		changed := &schema.FrameworkChanged{Framework: describeFramework(d)}
		if old == nil {
			f.out.Send(&schema.OperatorEvent{Type: "FRAMEWORK_ADDED", FrameworkAdded: changed})
		} else if d.GetEnded() == nil && (old.GetAttached() != d.GetAttached() || string(old.GetInfo()) != string(d.GetInfo())) {
			f.out.Send(&schema.OperatorEvent{Type: "FRAMEWORK_UPDATED", FrameworkUpdated: changed})
		}
		if d.GetEnded() != nil {
			f.out.Send(&schema.OperatorEvent{Type: "FRAMEWORK_REMOVED", FrameworkRemoved: &schema.FrameworkRemoved{FrameworkInfo: changed.Framework.FrameworkInfo}})
		}
	}
	return nil
}

func (f *feed) take(events []*stintv1.Event) (err error) {
	listed := false
	for _, event := range events {
		framework, _ := splitJob(event.GetJob())
		if event.GetKind() == "task" && event.GetState() == "PENDING" && f.frameworks[framework] == nil && !listed {
			listed, err = true, f.followFrameworks()
		}
		switch {
		case err != nil:
			return err
		case event.GetKind() == "node":
			err = f.followNode(event)
		case f.frameworks[framework] != nil:
			err = f.followTask(event)
		}
	}
	return err
}

func (f *feed) followNode(event *stintv1.Event) error {
	switch id := schema.ID(event.GetNode()); {
	case f.agents[id] && (event.GetState() == "LOST" || event.GetState() == "REMOVED"):
		delete(f.agents, id)
		f.out.Send(&schema.OperatorEvent{Type: "AGENT_REMOVED", AgentRemoved: &schema.AgentRemoved{AgentID: id}})
	case !f.agents[id] && event.GetState() == "UP":
		found, err := f.handler.agents(f.ctx, []string{event.GetNode()})
		for _, agent := range found.Agents {
			f.agents[id] = true
			f.out.Send(&schema.OperatorEvent{Type: "AGENT_ADDED", AgentAdded: &schema.AgentAdded{Agent: agent}})
		}
		return err
	}
	return nil
}

func (f *feed) followTask(event *stintv1.Event) error {
	task := &stintv1.Task{
		Job: event.GetJob(), State: event.GetState(), Reason: event.GetReason(), Message: event.GetMessage(), Node: event.GetNode(), Changed: event.GetTime(), Started: event.GetTime(),
	}
	known, added := f.tasks[event.GetTask()]
	if !added && event.GetState() == "ASSIGNED" {
		found, err := ask(f.ctx, f.api.Jobs.GetJob, &stintv1.GetJobRequest{Job: event.GetJob()})
		if connect.CodeOf(err) == connect.CodeNotFound || err == nil && isExecutor(task, found.GetSpec()) {
			return nil
		} else if err != nil {
			return err
		}
		described := describeTask(task, found.GetSpec())
		f.tasks[event.GetTask()] = schema.Task{TaskID: described.TaskID, FrameworkID: described.FrameworkID, State: described.State}
		f.out.Send(&schema.OperatorEvent{Type: "TASK_ADDED", TaskAdded: &schema.TaskAdded{Task: described}})
		return nil
	}
	// An event from before the first picture was taken must not take a task back.
	status := statusOf(task, known.TaskID)
	if !added || known.State.Terminal() || status.State == known.State || status.State == schema.Staging {
		return nil
	}
	if known.State = status.State; known.State.Terminal() {
		delete(f.tasks, event.GetTask())
	} else {
		f.tasks[event.GetTask()] = known
	}
	f.out.Send(&schema.OperatorEvent{Type: "TASK_UPDATED", TaskUpdated: &schema.TaskUpdated{FrameworkID: known.FrameworkID, Status: status, State: status.State}})
	return nil
}
