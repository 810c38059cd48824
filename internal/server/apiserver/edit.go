package apiserver

import (
	"context"
	"fmt"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (s *Server) EditJob(ctx context.Context, request *stintv1.EditJobRequest) (*stintv1.EditJobResponse, error) {
	var details []string
	edit := engine.Edit{Queue: request.Queue}
	if edit.Queue != nil {
		details = append(details, "queue "+*edit.Queue)
	}
	if request.Priority != nil {
		edit.Priority = new(int(request.GetPriority()))
		details = append(details, fmt.Sprint("priority ", *edit.Priority))
	}
	if request.GetTimeLimit() != nil {
		edit.TimeLimit = new(request.GetTimeLimit().AsDuration())
		details = append(details, fmt.Sprint("time limit ", *edit.TimeLimit))
	}
	if request.MaxRunning != nil {
		edit.MaxRunning = new(int(request.GetMaxRunning()))
		details = append(details, fmt.Sprint("max running ", *edit.MaxRunning))
	}
	if request.Nice != nil {
		edit.Nice = new(int(request.GetNice()))
		details = append(details, fmt.Sprint("nice ", *edit.Nice))
	}
	if request.GetBegin() != nil {
		edit.Begin = new(wire.ToMoment(request.GetBegin()))
		details = append(details, fmt.Sprint("begin ", *edit.Begin))
	}
	response := new(stintv1.EditJobResponse)
	return changeJob(ctx, request, strings.Join(details, ", "), response, func(e *engine.Engine, caller access.Caller, key job.Key) (err error) {
		response.Warnings, err = e.Edit(caller, key, edit)
		return err
	})
}

func (s *Server) HoldJob(ctx context.Context, request *stintv1.HoldJobRequest) (*stintv1.HoldJobResponse, error) {
	return changeInstances(ctx, request, &stintv1.HoldJobResponse{}, (*engine.Engine).Hold)
}

func (s *Server) ReleaseJob(ctx context.Context, request *stintv1.ReleaseJobRequest) (*stintv1.ReleaseJobResponse, error) {
	return changeInstances(ctx, request, &stintv1.ReleaseJobResponse{}, (*engine.Engine).Release)
}
