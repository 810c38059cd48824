package apiserver

import (
	"cmp"
	"context"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// gridInstances is how many instances one GetInstanceGrid looks at.
const gridInstances = 10_000

func (s *Server) GetInstanceGrid(ctx context.Context, request *stintv1.GetInstanceGridRequest) (*stintv1.GetInstanceGridResponse, error) {
	r, j, err := s.readJob(ctx, request.GetJob())
	if err != nil {
		return nil, err
	}
	response := new(stintv1.GetInstanceGridResponse)
	var span *stintv1.InstanceSpan
	for number, instance := range r.view.Instances(j.ID, request.GetFirst()) {
		if number-request.GetFirst() >= gridInstances {
			response.Next = number
			break
		}
		name, version := stateByOutcome[instance.Outcome], uint32(0)
		task, kept := r.view.Task(instance.Task)
		if kept {
			name, version = task.State.String(), versionOfTask(r.view, j, task)
		}
		if instance.Config == 0 && !task.State.Active() {
			continue
		}
		if span == nil || span.First+span.Count != number || span.State != name || span.Version != version {
			span = &stintv1.InstanceSpan{First: number, State: name, Version: version}
			response.Spans = append(response.Spans, span)
		}
		span.Count++
	}
	return response, nil
}

// stateByOutcome stands in for a task that history has dropped.
var stateByOutcome = [...]string{
	state.Succeeded: job.Finished.String(), state.Failed: job.Failed.String(), state.Killed: job.Killed.String(), state.Cancelled: job.Killed.String(),
}

func (s *Server) GetNodeMap(ctx context.Context, request *stintv1.GetNodeMapRequest) (*stintv1.GetNodeMapResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	position, err := r.resourceAt(request.GetResource())
	if err != nil {
		return nil, err
	}
	search := strings.ToLower(request.GetSearch())
	response := new(stintv1.GetNodeMapResponse)
	for n := range r.view.NodesAfter("") {
		if search == "" || mentions(n, search) {
			response.Names = append(response.Names, n.Name)
			response.States = append(response.States, nodeState(n))
			response.Maintenance = append(response.Maintenance, n.Mode.String())
			response.Capacity = append(response.Capacity, wire.FromAmount(n.Total.At(position)))
			response.Used = append(response.Used, wire.FromAmount(n.Used.At(position)))
		}
	}
	return response, nil
}

// resourceAt returns the position of a resource, which is cpus by default.
func (r reader) resourceAt(name string) (int, error) {
	position := r.view.Names().Index(cmp.Or(name, resource.CPUs))
	if position < 0 {
		return 0, refusal.Field("resource", "resource %.40q is unknown; use one of %s", name, strings.Join(r.view.Names(), ", "))
	}
	return position, nil
}

func mentions(n *state.Node, lowerText string) bool {
	for name, value := range n.Attributes {
		if strings.Contains(strings.ToLower(name+"="+value), lowerText) {
			return true
		}
	}
	return strings.Contains(strings.ToLower(n.Name), lowerText) || strings.Contains(strings.ToLower(n.Pool), lowerText)
}

func nodeState(n *state.Node) string {
	switch {
	case n.Status != state.NodeUp:
		return "DISCONNECTED"
	case n.Fault != "" && n.Mode <= state.Scheduled:
		return "SET_ASIDE"
	}
	return n.Mode.String()
}
