package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (r reader) node(n *state.Node) *stintv1.Node {
	message := &stintv1.Node{
		Name:        n.Name,
		Connected:   n.Status == state.NodeUp,
		Maintenance: n.Mode.String(),
		Address:     n.Address,
		Pool:        n.Pool,
		Attributes:  n.Attributes,
		Resources:   n.Resources.String(),
		Capacity:    r.amounts(n.Total),
		Used:        r.amounts(n.Used),
		Revocable:   wire.FromAmounts(n.Revocable),
		Tasks:       int32(n.ActiveTasks),
		Notes:       slices.Clone(n.Notes),
	}
	for _, taken := range n.Devices {
		message.Gpus = append(message.Gpus, wire.FromAmount(taken))
	}
	if n.Status != state.NodeUp {
		message.SilentSince = r.timestamp(cmp.Or(n.LastHeard, n.StatusSince))
	}
	if n.Fault != "" {
		message.Notes = append(message.Notes, fmt.Sprintf("set aside until %s: %s", r.view.Wall(n.AsideUntil).UTC().Format(time.RFC3339), wire.Text(n.Fault)))
	}
	if n.LingeringTasks > 0 {
		message.Notes = append(message.Notes, fmt.Sprintf("ended tasks whose processes may remain still hold room here: %d", n.LingeringTasks))
	}
	if n.Mode == state.Draining {
		message.DrainDeadline = r.timestamp(n.DrainBy)
		for _, blocker := range engine.DrainBlockers(r.view, n.ID, state.TimeOf(time.Now())-r.view.Clock().Offset()) {
			message.Blockers = append(message.Blockers, &stintv1.DrainBlocker{Job: blocker.Job.String(), Message: blocker.Reason, Until: r.timestamp(blocker.Until)})
		}
	}
	return message
}

func hasAttributes(n *state.Node, attributes map[string]string) bool {
	for name, value := range attributes {
		if !slices.Contains(n.Values(name), value) {
			return false
		}
	}
	return true
}

func (s *Server) ListNodes(ctx context.Context, request *stintv1.ListNodesRequest) (*stintv1.ListNodesResponse, error) {
	modes, err := choices("maintenance", namesOf(state.InService, state.Cordoned), request.GetMaintenance())
	if err != nil {
		return nil, err
	}
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	named := slices.Sorted(slices.Values(request.GetNames()))
	response := new(stintv1.ListNodesResponse)
	response.Nodes, response.NextPageToken = fill(p, r.view.NodesAfter(p.after), func(n *state.Node) string { return n.Name }, func(n *state.Node) *stintv1.Node {
		if _, found := slices.BinarySearch(named, n.Name); len(named) > 0 && !found {
			return nil
		}
		if !modes.allows(n.Mode.String()) || !matches(request.GetPool(), n.Pool) || !hasAttributes(n, request.GetAttributes()) {
			return nil
		}
		return r.node(n)
	})
	return response, nil
}

func (s *Server) GetNode(ctx context.Context, request *stintv1.GetNodeRequest) (*stintv1.GetNodeResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	n, err := engine.FindNode(r.view, request.GetName())
	if err != nil {
		return nil, err
	}
	return &stintv1.GetNodeResponse{Node: r.node(n), GpuUsers: r.gpuUsers(n)}, nil
}

func (r reader) gpuUsers(n *state.Node) (users []*stintv1.GpuUser) {
	for device := range uint32(len(n.Devices)) {
		var jobs []state.JobID
		for task := range r.view.NodeTasks(n.ID) {
			if task.GPUs&(1<<device) != 0 && !slices.Contains(jobs, task.Job) {
				jobs, users = append(jobs, task.Job), append(users, &stintv1.GpuUser{Device: device, Job: keyOf(r.view.Job(task.Job))})
			}
		}
	}
	return users
}

// ListHolds takes a turn on the engine, which alone knows them.
func (s *Server) ListHolds(ctx context.Context, _ *stintv1.ListHoldsRequest) (*stintv1.ListHoldsResponse, error) {
	var holds []sched.Holding
	if err := s.config.Replica.Do(ctx, func(e *engine.Engine) error { holds = e.Holds(); return nil }); err != nil {
		return nil, err
	}
	response := new(stintv1.ListHoldsResponse)
	for _, hold := range holds {
		message := &stintv1.Hold{
			Job: hold.Job.String(), Queue: hold.Queue, Pool: hold.Pool, ExpectedStart: reader{view: s.config.Replica.View()}.timestamp(hold.ExpectedStart),
			Need: wire.FromAmounts(hold.Need), Ceiling: hold.Ceiling,
		}
		for _, held := range hold.Nodes {
			message.Nodes = append(message.Nodes, &stintv1.HeldNode{Node: held.Node, Tasks: int32(held.Tasks), Resources: wire.FromAmounts(held.Resources)})
		}
		response.Holds = append(response.Holds, message)
	}
	return response, nil
}

func (s *Server) SetMaintenance(ctx context.Context, request *stintv1.SetMaintenanceRequest) (*stintv1.SetMaintenanceResponse, error) {
	modes := namesOf(state.InService, state.Cordoned)
	mode := slices.Index(modes, strings.ToUpper(request.GetMaintenance()))
	switch {
	case mode < 0 || state.Mode(mode) == state.Drained:
		return nil, refusal.Field("maintenance", "maintenance %.40q cannot be asked for; use one of IN_SERVICE, SCHEDULED, CORDONED, DRAINING", request.GetMaintenance())
	case (len(request.GetNodes()) == 0) == (len(request.GetAttributes()) == 0):
		return nil, refusal.Field("nodes", "choose nodes either by name or by attributes")
	case request.GetTimeout().AsDuration() < 0:
		return nil, refusal.Field("timeout", "the timeout is negative; give a positive one, or none to force nothing")
	}
	keeps, err := wire.ToAvailability(request.GetAvailability())
	if err != nil {
		return nil, err
	}
	return Change(ctx, request, Subject{}, func(e *engine.Engine, caller access.Caller) (*stintv1.SetMaintenanceResponse, error) {
		names, err := chosenNodes(e.State(), request)
		if err != nil {
			return nil, err
		}
		response := &stintv1.SetMaintenanceResponse{Nodes: names}
		if state.Mode(mode) == state.Draining {
			response.Warnings = e.DrainWarnings(names)
		}
		if err := e.SetMaintenance(caller, names, state.Mode(mode), request.GetTimeout().AsDuration(), keeps); err != nil {
			return nil, err
		}
		return response, callFrom(ctx).audit(e, Subject{strings.Join(names, " "), modes[mode]})
	})
}

func chosenNodes(view *state.State, request *stintv1.SetMaintenanceRequest) ([]string, error) {
	if len(request.GetNodes()) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(request.GetNodes()))), nil
	}
	var names []string
	for n := range view.NodesAfter("") {
		if hasAttributes(n, request.GetAttributes()) {
			names = append(names, n.Name)
		}
	}
	if len(names) == 0 {
		return nil, refusal.New(refusal.NotFound, "no node has those attributes; `stint node list` shows each node's").At("attributes")
	}
	return names, nil
}

func (s *Server) RemoveNode(ctx context.Context, request *stintv1.RemoveNodeRequest) (*stintv1.RemoveNodeResponse, error) {
	return Change(ctx, request, Subject{Target: request.GetName()}, func(e *engine.Engine, caller access.Caller) (*stintv1.RemoveNodeResponse, error) {
		err := e.RemoveNode(caller, request.GetName())
		if err == nil && s.config.NodeRemoved != nil {
			err = s.config.NodeRemoved(e, request.GetName())
		}
		return &stintv1.RemoveNodeResponse{}, err
	})
}
