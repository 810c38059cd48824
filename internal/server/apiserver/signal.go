package apiserver

import (
	"cmp"
	"context"
	"fmt"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (s *Server) SignalJob(ctx context.Context, request *stintv1.SignalJobRequest) (*stintv1.SignalJobResponse, error) {
	signal, err := job.ParseSignal(request.GetSignal())
	if err != nil {
		return nil, refusal.Field("signal", "%v", err)
	}
	to := cmp.Or(job.Target(request.GetTo()), job.ToMain)
	instances, err := wire.ToInstances("instances", request.GetInstances())
	if err := cmp.Or(err, to.Validate("to")); err != nil {
		return nil, err
	}
	// The order is in the audit trail before any node hears of it. A retry of one
	// that is there already finds no tasks, so no task gets a signal twice.
	var tasks map[state.NodeID][]uint64
	_, err = Change(ctx, request, Subject{}, func(e *engine.Engine, _ access.Caller) (*stintv1.SignalJobResponse, error) {
		j, err := findJob(e.State(), request.GetJob())
		if err != nil {
			return nil, err
		}
		if tasks = placedTasks(e.State(), j, instances); len(tasks) == 0 {
			return nil, refusal.New(refusal.Conflict, "job %s has no such task that runs; see `stint task list %[1]s`", j.Key)
		}
		return &stintv1.SignalJobResponse{}, callFrom(ctx).audit(e, Subject{request.GetJob(), fmt.Sprintf("%s to %s of instances %s", signal, to, cmp.Or(instances.String(), "all"))})
	})
	if err != nil {
		return nil, err
	}
	response := new(stintv1.SignalJobResponse)
	for _, answer := range s.config.Hub.Signal(ctx, tasks, signal, to) {
		if response.Signalled += answer.Signalled; answer.Err != nil {
			response.SilentNodes = append(response.SilentNodes, s.config.Replica.View().NodeName(answer.Node))
		}
	}
	return response, ctx.Err()
}

// placedTasks returns the tasks of some instances, or with none of all, by node.
func placedTasks(view *state.State, j *state.Job, instances job.Instances) map[state.NodeID][]uint64 {
	tasks := map[state.NodeID][]uint64{}
	for task := range view.ActiveTasks(j.ID) {
		if task.State.Placed() && (instances == nil || instances.Contains(task.Instance)) {
			tasks[task.Node] = append(tasks[task.Node], uint64(task.ID))
		}
	}
	return tasks
}
