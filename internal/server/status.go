package server

import (
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/queue"
	"github.com/stint-scheduler/stint/internal/resource"
	"github.com/stint-scheduler/stint/internal/state"
)

func (s *Server) GetStatus(ctx context.Context, _ *stintv1.GetStatusRequest) (*stintv1.GetStatusResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	status := s.config.Replica.Status()
	response := &stintv1.GetStatusResponse{
		Leader:  status.Name, // the read has just confirmed it
		Version: s.config.Version,
		Jobs:    int32(r.view.JobsIn(queue.RootName, "").Jobs),
		Tasks:   activeCounts(r.view.TaskCounts()),
	}
	for _, member := range status.Servers {
		response.Servers = append(response.Servers, member.Name)
	}
	for node := range r.view.Nodes() {
		if node.Status != state.NodeRemoved {
			response.Nodes++
		}
		if node.Status == state.NodeUp {
			response.ConnectedNodes++
		}
	}
	var capacity, used resource.Vector
	for _, pool := range r.view.Pools() {
		capacity.Add(r.view.Capacity(pool))
		used.Add(r.view.QueueAccount(queue.RootName, pool).Used)
	}
	response.Capacity, response.Used = r.amounts(capacity), r.amounts(used)
	return response, nil
}
