package apiserver

import (
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (s *Server) GetStatus(ctx context.Context, request *stintv1.GetStatusRequest) (*stintv1.GetStatusResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	status := s.config.Replica.Status()
	response := &stintv1.GetStatusResponse{
		Leader:  status.Name, // the read has just confirmed it
		Version: s.config.Version,
		Jobs:    int32(r.view.JobsIn(queue.RootName).Jobs),
		Tasks:   countsByState(r.view.TaskCounts(), job.State.Active),
	}
	response.ClockWarning, response.UnreachableServers = s.config.Replica.SkewWarning(), status.Unreachable
	if response.Warning = status.Faults.Warning(); response.Warning != "" && r.caller.Admin {
		response.Warning += "; the cause is " + wire.Text(status.Faults.Cause.Error())
	}
	for _, member := range status.Servers {
		response.Servers = append(response.Servers, member.Name)
	}
	var connected, silent [state.NumModes]int32
	for node := range r.view.Nodes() {
		if node.Status == state.NodeUp {
			response.ConnectedNodes++
			connected[node.Mode]++
		} else if node.Status != state.NodeRemoved {
			silent[node.Mode]++
		}
		if node.Status != state.NodeRemoved {
			response.Nodes++
		}
	}
	response.ConnectedByMaintenance, response.SilentByMaintenance = byMaintenance(connected[:]), byMaintenance(silent[:])
	if request.GetCountJobs() {
		response.JobsByState = map[string]int32{}
		for j := range r.view.Jobs() {
			response.JobsByState[jobState(j)]++
		}
	}
	var capacity, used, demand resource.Vector
	for _, pool := range r.view.Pools() {
		capacity.Add(r.view.Capacity(pool))
		used.Add(r.view.QueueAccount(queue.RootName, pool).Used)
		demand.Add(r.view.QueueAccount(queue.RootName, pool).Waiting)
	}
	response.Capacity, response.Used, response.Demand = r.amounts(capacity), r.amounts(used), r.amounts(demand)
	return response, nil
}

func byMaintenance(counts []int32) map[string]int32 {
	named := map[string]int32{}
	for mode, count := range counts {
		if count > 0 {
			named[state.Mode(mode).String()] = count
		}
	}
	return named
}
