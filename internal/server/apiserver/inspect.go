package apiserver

import (
	"cmp"
	"context"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/hub"
)

// nodesToAsk returns the named node, or with no name all that may run tasks.
func nodesToAsk(view *state.State, name string) ([]state.NodeID, error) {
	if name != "" {
		node, err := engine.FindNode(view, name)
		if err != nil {
			return nil, err
		}
		return []state.NodeID{node.ID}, nil
	}
	var nodes []state.NodeID
	for node := range view.NodesAfter("") {
		nodes = append(nodes, node.ID)
	}
	return nodes, nil
}

func (s *Server) MeasureUse(ctx context.Context, request *stintv1.MeasureUseRequest) (*stintv1.MeasureUseResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := nodesToAsk(r.view, request.GetNode())
	if err != nil {
		return nil, err
	}
	listed := func(state.Task) bool { return request.GetNode() != "" }
	if request.GetJob() != "" {
		j, err := findJob(r.view, request.GetJob())
		if err != nil {
			return nil, err
		}
		hosts := map[state.NodeID]bool{}
		for task := range r.view.ActiveTasks(j.ID) {
			hosts[task.Node] = true
		}
		nodes = slices.DeleteFunc(nodes, func(node state.NodeID) bool { return !hosts[node] })
		listed = func(task state.Task) bool { return task.Job == j.ID }
	}
	response := &stintv1.MeasureUseResponse{}
	for _, answer := range s.config.Hub.Usage(ctx, nodes) {
		response.Nodes = append(response.Nodes, r.nodeUse(answer))
		for _, usage := range answer.Usage {
			if task, _ := r.view.Task(state.TaskID(usage.GetTask())); task.Node == answer.Node && listed(task) {
				response.Tasks = append(response.Tasks, r.taskUse(task, usage))
			}
		}
	}
	slices.SortFunc(response.Tasks, func(a, b *stintv1.TaskUse) int {
		return cmp.Or(strings.Compare(a.GetJob(), b.GetJob()), cmp.Compare(a.GetInstance(), b.GetInstance()))
	})
	return response, ctx.Err()
}

func (r reader) nodeUse(answer hub.NodeAnswer) *stintv1.NodeUse {
	node := r.view.Node(answer.Node)
	var used, reserved resource.Vector
	for _, usage := range answer.Usage {
		used.Add(measured(usage))
	}
	for task := range r.view.NodeTasks(node.ID) {
		if config := r.view.Config(task.Config); config.Tier != job.Revocable {
			reserved.Add(config.Vector)
		}
	}
	use := &stintv1.NodeUse{
		Node: node.Name, Tasks: uint32(node.ActiveTasks), Revocable: wire.FromAmounts(node.Revocable),
		Capacity: r.cpusAndMem(node.Total), Reserved: r.cpusAndMem(reserved), Used: r.cpusAndMem(used),
	}
	if answer.Err != nil {
		use.Error = wire.Text(wire.ToError(answer.Err).Error())
	}
	return use
}

func (r reader) taskUse(task state.Task, usage *stintv1.AgentUsage) *stintv1.TaskUse {
	return &stintv1.TaskUse{
		Task: task.ID.String(), Job: r.view.Job(task.Job).Key.String(), Instance: task.Instance, Node: r.view.NodeName(task.Node),
		Reserved: r.cpusAndMem(r.view.Config(task.Config).Vector), Used: r.cpusAndMem(measured(usage)), Processes: uint32(usage.GetProcesses()),
	}
}

func measured(usage *stintv1.AgentUsage) resource.Vector {
	return resource.Vector{
		resource.CPUsAt: resource.Amount(usage.GetMilliCpus()),
		resource.MemAt:  resource.Amount(usage.GetMemoryBytes()>>10) * resource.One >> 10,
	}
}

func (r reader) cpusAndMem(v resource.Vector) map[string]float64 {
	return wire.FromAmounts(resource.Quantities{resource.CPUs: v.At(resource.CPUsAt), resource.Mem: v.At(resource.MemAt)})
}

func (s *Server) ListStrays(ctx context.Context, request *stintv1.ListStraysRequest) (*stintv1.ListStraysResponse, error) {
	return s.strays(ctx, request.GetNode(), &stintv1.AgentStraysCall{Job: request.GetJob()})
}

func (s *Server) StopStrays(ctx context.Context, request *stintv1.StopStraysRequest) (*stintv1.StopStraysResponse, error) {
	// The order is in the audit trail before any node hears of it.
	subject := Subject{Target: cmp.Or(request.GetJob(), "all jobs"), Detail: "on " + cmp.Or(request.GetNode(), "all nodes")}
	_, err := Change(ctx, request, Subject{}, func(e *engine.Engine, _ access.Caller) (*stintv1.StopStraysResponse, error) {
		if _, err := nodesToAsk(e.State(), request.GetNode()); err != nil {
			return nil, err
		}
		return &stintv1.StopStraysResponse{}, callFrom(ctx).audit(e, subject)
	})
	if err != nil {
		return nil, err
	}
	stopped, err := s.strays(ctx, request.GetNode(), &stintv1.AgentStraysCall{Job: request.GetJob(), Stop: true})
	return &stintv1.StopStraysResponse{Strays: stopped.GetStrays(), SilentNodes: stopped.GetSilentNodes()}, err
}

func (s *Server) strays(ctx context.Context, node string, call *stintv1.AgentStraysCall) (*stintv1.ListStraysResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := nodesToAsk(r.view, node)
	if err != nil {
		return nil, err
	}
	response := &stintv1.ListStraysResponse{}
	for _, answer := range s.config.Hub.Strays(ctx, nodes, call) {
		name := r.view.NodeName(answer.Node)
		if answer.Err != nil {
			response.SilentNodes = append(response.SilentNodes, name)
		}
		for _, stray := range answer.Strays {
			response.Strays = append(response.Strays, &stintv1.Stray{
				Node: name, Task: state.TaskID(stray.GetTask()).String(), Job: stray.GetJob(), Instance: stray.GetInstance(), Pid: uint32(stray.GetPid()),
			})
		}
	}
	return response, ctx.Err()
}
