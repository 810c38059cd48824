package apiserver

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/usage"
)

const defaultUsagePeriod = 30 * 24 * time.Hour

func (s *Server) GetUsage(ctx context.Context, request *stintv1.GetUsageRequest) (*stintv1.GetUsageResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	now := s.config.Replica.Now()
	query, err := usageQuery(r.view, request, r.view.Wall(now))
	if err != nil {
		return nil, err
	}
	report, err := s.accountant.Report(ctx, r.view, query, now)
	if err != nil {
		return nil, err
	}
	response := &stintv1.GetUsageResponse{
		Since: timestamppb.New(report.Since.UTC()), Until: wallTimestamp(report.Until), Total: describeUsage(usage.Row{Hours: report.Total}),
	}
	for _, row := range report.Rows {
		response.Rows = append(response.Rows, describeUsage(row))
	}
	return response, nil
}

func usageQuery(view *state.State, request *stintv1.GetUsageRequest, now state.Time) (q usage.Query, err error) {
	by, err := choices("by", []string{"queue", "role", "user"}, request.GetBy()...)
	if err != nil {
		return q, err
	}
	q.ByQueue, q.ByRole, q.ByUser = by.allows("queue"), len(by) > 0 && by.allows("role"), len(by) > 0 && by.allows("user")
	q.Only = usage.Owner{Queue: request.GetQueue(), Role: request.GetRole(), User: request.GetUser()}
	// A full path is taken as it is, since a queue's usage outlasts it.
	if q.Only.Queue != "" && !strings.HasPrefix(q.Only.Queue, "root.") {
		found, err := view.Queues().Find(q.Only.Queue)
		if err != nil {
			return q, err
		}
		q.Only.Queue = found.Path
	}
	if q.Until, err = timeOr("until", request.GetUntil(), now); err != nil {
		return q, err
	}
	if q.Since, err = timeOr("since", request.GetSince(), max(q.Until.Add(-defaultUsagePeriod), 0)); err != nil {
		return q, err
	}
	if q.Since >= min(q.Until, now) {
		return q, refusal.Field("since", "the period begins at %s and ends at %s; let it begin earlier",
			q.Since.UTC().Format(time.RFC3339), min(q.Until, now).UTC().Format(time.RFC3339))
	}
	return q, nil
}

func timeOr(field string, given *timestamppb.Timestamp, unset state.Time) (state.Time, error) {
	switch {
	case given == nil:
		return unset, nil
	case !given.IsValid() || given.GetSeconds() < 0:
		return 0, refusal.Field(field, "%s is out of range; give a time from 1970 to 9999", field)
	}
	return state.TimeOf(given.AsTime()), nil
}

func describeUsage(row usage.Row) *stintv1.Usage {
	hours := func(a usage.Amounts) *stintv1.ResourceHours {
		return &stintv1.ResourceHours{CpuHours: a[usage.CPUs], MemGibHours: a[usage.MemGiB], GpuHours: a[usage.GPUs]}
	}
	return &stintv1.Usage{
		Queue: row.Queue, Role: row.Role, User: row.User,
		Used: hours(row.Used), Borrowed: hours(row.Borrowed), Preempted: hours(row.Preempted), Preemptions: row.Preemptions,
	}
}

func (s *Server) GetRecentUse(ctx context.Context, request *stintv1.GetRecentUseRequest) (*stintv1.GetRecentUseResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	subject, err := requestedSubject(r.view, request)
	if err != nil {
		return nil, err
	}
	response := new(stintv1.GetRecentUseResponse)
	samples := s.recent.Samples(subject, r.view, s.config.Replica.Now())
	for _, sample := range usage.Thin(samples, request.GetParts()) {
		response.Samples = append(response.Samples, &stintv1.UseSample{
			Time: r.timestamp(sample.At), Used: r.amounts(sample.Used), Demand: r.amounts(sample.Demand), Guarantee: r.amounts(sample.Guarantee),
		})
	}
	return response, nil
}

func requestedSubject(view *state.State, request *stintv1.GetRecentUseRequest) (usage.Subject, error) {
	if role := request.GetRole(); role != "" {
		if request.GetQueue() != "" || request.GetPool() != "" {
			return usage.Subject{}, refusal.Field("role", "a role's use is not kept by queue or pool; give the role alone")
		}
		return usage.Subject{Role: role}, job.CheckName("role", "role", role)
	}
	q, err := view.Queues().Find(cmp.Or(request.GetQueue(), "root"))
	if err != nil {
		return usage.Subject{}, err
	}
	return usage.Subject{Queue: q.Path, Pool: request.GetPool()}, nil
}
