package apiserver

import (
	"context"
	"fmt"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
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
	response := new(stintv1.EditJobResponse)
	return changeJob(ctx, request, strings.Join(details, ", "), response, func(e *engine.Engine, caller access.Caller, key job.Key) (err error) {
		response.Warnings, err = e.Edit(caller, key, edit)
		return err
	})
}
