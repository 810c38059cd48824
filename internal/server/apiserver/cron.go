package apiserver

import (
	"cmp"
	"context"
	"slices"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/cron"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const maxNextFirings = 100

func (s *Server) ListCronJobs(ctx context.Context, request *stintv1.ListCronJobsRequest) (*stintv1.ListCronJobsResponse, error) {
	next := int(cmp.Or(request.GetNext(), 1))
	if next < 0 || next > maxNextFirings {
		return nil, refusal.Field("next", "next is %d; ask for 1 to %d firings", next, maxNextFirings)
	}
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	jobs, err := r.jobsOf(request.GetJob(), request.GetRole(), p.after)
	if err != nil {
		return nil, err
	}
	response := new(stintv1.ListCronJobsResponse)
	response.CronJobs, response.NextPageToken = fill(p, jobs, keyOf, func(j *state.Job) *stintv1.CronJob {
		if j.Kind != job.Cron {
			return nil
		}
		return r.cronJob(j, next)
	})
	return response, nil
}

func (r reader) cronJob(j *state.Job, next int) *stintv1.CronJob {
	policy := j.Policy.Cron
	message := &stintv1.CronJob{
		Job: j.Key.String(), Schedule: policy.Schedule, TimeZone: policy.TimeZone, OnOverlap: string(policy.OnOverlap), Running: j.ActiveTasks() > 0,
	}
	for _, firing := range slices.Backward(j.Firings) {
		if firing.Manual {
			firing.Due = r.view.Wall(firing.Due)
		}
		message.Firings = append(message.Firings, &stintv1.Firing{
			Due: wallTimestamp(firing.Due), Outcome: firing.Status.String(), Manual: firing.Manual, Message: r.message(j, firing.Message),
		})
	}
	// A job that was killed, or whose zone this server does not know, has no next firing.
	if schedule, err := cron.Parse(policy.Schedule, policy.TimeZone); err == nil && j.Outcome == state.Open {
		due := state.TimeOf(time.Now())
		for range next {
			due = control.NextDue(j, schedule, due)
			message.Next = append(message.Next, wallTimestamp(due))
		}
	}
	return message
}

func (s *Server) RunCronJob(ctx context.Context, request *stintv1.RunCronJobRequest) (*stintv1.RunCronJobResponse, error) {
	return changeJob(ctx, request, "", &stintv1.RunCronJobResponse{}, (*engine.Engine).RunCron)
}
