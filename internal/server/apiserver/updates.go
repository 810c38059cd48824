package apiserver

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

var stepNames = [...]string{
	state.StepWaiting: "waiting", state.StepInFlight: "working", state.StepDone: "done", state.StepFailed: "failed", state.StepUntouched: "untouched",
}

// replacedVersion returns the version that an update takes instances from. One that
// carries on where another stopped finds the job's definition changed already.
func replacedVersion(j *state.Job, u *state.Update) int {
	for _, other := range j.Updates {
		if u.From == u.To && other.Number < u.Number && other.To == u.To && other.From != other.To {
			return other.From
		}
	}
	return u.From
}

func (r reader) update(j *state.Job, u *state.Update) *stintv1.Update {
	steps := u.Steps
	message := &stintv1.Update{
		Id:          uint64(u.Number),
		Job:         j.Key.String(),
		State:       u.State.String(),
		Active:      u.State.Active(),
		Message:     r.message(j, u.Message),
		User:        u.User,
		FromVersion: uint32(replacedVersion(j, u)),
		ToVersion:   uint32(u.To),
		Started:     r.timestamp(u.Started),
		Total:       int32(steps[state.StepWaiting] + steps[state.StepInFlight] + steps[state.StepDone] + steps[state.StepFailed]),
		Done:        int32(steps[state.StepDone]),
		Failed:      int32(steps[state.StepFailed]),
	}
	r.addHistory(message, j, u)
	if !u.State.Active() {
		message.Ended = r.timestamp(u.Changed)
	}
	if u.FailedTask != 0 {
		message.FailedTask = u.FailedTask.String()
	}
	return message
}

// updateInFull describes the update with a number, or the newest for 0.
func (r reader) updateInFull(j *state.Job, number uint64) (*stintv1.Update, error) {
	i := len(j.Updates) - 1
	if number != 0 {
		i = slices.IndexFunc(j.Updates, func(u state.Update) bool { return uint64(u.Number) == number })
	}
	if i < 0 {
		return nil, refusal.New(refusal.NotFound, "job %s has no such update; one starts when a changed service is applied", j.Key)
	}
	message := r.update(j, &j.Updates[i])
	if i < len(j.Updates)-1 {
		return message, nil
	}
	var byStatus [len(stepNames)]job.Instances
	for instance, step := range r.view.Steps(j.ID, 0) {
		byStatus[step.Status].Append(instance)
	}
	for status, instances := range byStatus {
		if len(instances) > 0 {
			message.Progress = append(message.Progress, &stintv1.UpdateProgress{Instances: instances.String(), State: stepNames[status]})
		}
	}
	return message, nil
}

func (s *Server) ListUpdates(ctx context.Context, request *stintv1.ListUpdatesRequest) (*stintv1.ListUpdatesResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	// A position is a job's key and an update's number. The page starts inside that job.
	lastKey, text, _ := strings.Cut(p.after, " ")
	lastNumber, _ := strconv.Atoi(text)
	jobs, err := r.jobsOf(request.GetJob(), request.GetRole(), lastKey)
	if err != nil {
		return nil, err
	}
	type entry struct {
		job    *state.Job
		update *state.Update
	}
	entries := func(yield func(entry) bool) {
		visit := func(j *state.Job, below int) bool {
			for i := range slices.Backward(j.Updates) {
				if u := &j.Updates[i]; u.Number < below && !yield(entry{j, u}) {
					return false
				}
			}
			return true
		}
		if last, err := findJob(r.view, lastKey); err == nil && !visit(last, lastNumber) {
			return
		}
		for j := range jobs {
			if !visit(j, math.MaxInt) {
				return
			}
		}
	}
	position := func(e entry) string { return fmt.Sprint(e.job.Key, " ", e.update.Number) }
	response := new(stintv1.ListUpdatesResponse)
	response.Updates, response.NextPageToken = fill(p, entries, position, func(e entry) *stintv1.Update {
		if request.GetActive() && !e.update.State.Active() {
			return nil
		}
		return r.update(e.job, e.update)
	})
	return response, nil
}

func (s *Server) GetUpdate(ctx context.Context, request *stintv1.GetUpdateRequest) (*stintv1.GetUpdateResponse, error) {
	r, j, err := s.readJob(ctx, request.GetJob())
	if err != nil {
		return nil, err
	}
	update, err := r.updateInFull(j, request.GetId())
	response := &stintv1.GetUpdateResponse{Update: update}
	if err == nil && request.GetWithSteps() && update.GetId() == uint64(j.LastUpdate().Number) {
		response.Steps = r.steps(j)
	}
	return response, err
}

func (s *Server) WatchUpdate(ctx context.Context, request *stintv1.WatchUpdateRequest, stream stintv1connect.UpdateServiceWatchUpdateServerStream) error {
	var seen *state.Job
	sent := &stintv1.Update{Id: request.GetId()}
	return s.watchJob(ctx, request.GetJob(), func(r reader, j *state.Job) (bool, error) {
		if j == seen {
			return false, nil
		}
		now, err := r.updateInFull(j, sent.GetId())
		if seen = j; err != nil || proto.Equal(now, sent) {
			return false, err
		}
		sent = now
		return !now.GetActive(), stream.Send(&stintv1.WatchUpdateResponse{Update: now})
	})
}

func (s *Server) PauseUpdate(ctx context.Context, request *stintv1.PauseUpdateRequest) (*stintv1.PauseUpdateResponse, error) {
	return steerUpdate(ctx, request, request.GetNote(), &stintv1.PauseUpdateResponse{}, (*engine.Engine).PauseUpdate)
}

func (s *Server) ResumeUpdate(ctx context.Context, request *stintv1.ResumeUpdateRequest) (*stintv1.ResumeUpdateResponse, error) {
	return steerUpdate(ctx, request, request.GetNote(), &stintv1.ResumeUpdateResponse{}, (*engine.Engine).ResumeUpdate)
}

func (s *Server) AbortUpdate(ctx context.Context, request *stintv1.AbortUpdateRequest) (*stintv1.AbortUpdateResponse, error) {
	return steerUpdate(ctx, request, request.GetNote(), &stintv1.AbortUpdateResponse{}, (*engine.Engine).AbortUpdate)
}

func (s *Server) RollBackUpdate(ctx context.Context, request *stintv1.RollBackUpdateRequest) (*stintv1.RollBackUpdateResponse, error) {
	return steerUpdate(ctx, request, request.GetNote(), &stintv1.RollBackUpdateResponse{}, (*engine.Engine).RollBackUpdate)
}

func (s *Server) PulseUpdate(ctx context.Context, request *stintv1.PulseUpdateRequest) (*stintv1.PulseUpdateResponse, error) {
	return steerUpdate(ctx, request, "", &stintv1.PulseUpdateResponse{}, (*engine.Engine).PulseUpdate)
}
