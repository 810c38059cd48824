package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/hub"
)

var (
	jobKinds  = []string{string(job.Service), string(job.Batch), string(job.Cron)}
	jobStates = append([]string{"PENDING", "RUNNING", "SCHEDULED", "STOPPING"}, namesOf(state.Succeeded, state.Cancelled)...)
)

func jobState(j *state.Job) string {
	switch {
	case j.Ended:
		return j.Outcome.String()
	case j.Outcome != state.Open:
		return "STOPPING"
	case j.PlacedTasks() > 0:
		return "RUNNING"
	case j.Kind == job.Cron && j.ActiveTasks() == 0:
		return "SCHEDULED"
	}
	return "PENDING"
}

func (r reader) job(j *state.Job) *stintv1.Job {
	config := r.view.Config(j.Config())
	message := &stintv1.Job{
		Job:       j.Key.String(),
		Title:     wire.Text(j.Policy.Title),
		Number:    uint64(j.ID),
		Kind:      string(j.Kind),
		State:     jobState(j),
		Held:      j.Held,
		Queue:     config.Queue,
		Tier:      string(config.Tier),
		Priority:  int32(config.Priority),
		User:      config.User,
		Version:   uint32(j.Version),
		Instances: int32(j.Size()),
		Tasks:     countsByState(&j.Tasks, job.State.Active),
		Succeeded: j.Outcomes[state.Succeeded],
		Failed:    j.Outcomes[state.Failed],
		Resources: r.amounts(config.Vector),
		Created:   r.timestamp(j.Submitted),
		Ended:     r.timestamp(j.EndedAt),
		Message:   r.message(j, cmp.Or(j.Message, engine.GivenUp(r.view, j))),
	}
	for _, g := range j.Groups {
		if c := r.view.Config(g.Config); c.Group != "" {
			message.Groups = append(message.Groups, &stintv1.JobGroup{Name: c.Group, Instances: g.Instances.String(), Resources: r.amounts(c.Vector)})
		}
	}
	if update := j.ActiveUpdate(); update != nil {
		message.Update = uint64(update.Number)
	}
	return message
}

// spec states one version of a job.
func (r reader) spec(j *state.Job, d *state.Definition) (message *stintv1.JobSpec, redacted bool) {
	return r.redact(j, r.view.Spec(j, d))
}

// redact picks for an outsider the fields that bear on scheduling, so that a
// field added later is hidden until it is listed here.
func (r reader) redact(j *state.Job, spec job.Spec) (message *stintv1.JobSpec, redacted bool) {
	if redacted = !r.seesInside(j); redacted {
		c := spec.Config
		spec.Policy.Notify = nil
		spec.Config = job.Config{
			Scheduling: job.Scheduling{Queue: c.Queue, Pool: c.Pool, Tier: c.Tier, Priority: c.Priority, Constraints: c.Constraints, TimeLimit: c.TimeLimit, Nice: c.Nice},
			Template: job.Template{
				Resources: c.Resources, Ports: c.Ports, KillGrace: c.KillGrace, LostAfter: c.LostAfter, AtMostOnce: c.AtMostOnce, Logs: c.Logs,
				CPUCap: c.CPUCap, MaxProcesses: c.MaxProcesses,
			},
		}
		spec.Config.EveryNode, spec.Config.FixedPorts = c.EveryNode, c.FixedPorts
		for i, g := range spec.Groups {
			spec.Groups[i] = job.Group{Name: g.Name, Instances: g.Instances, Resources: g.Resources, Ports: g.Ports, FixedPorts: g.FixedPorts, Constraints: g.Constraints, TimeLimit: g.TimeLimit, Leads: g.Leads}
		}
	}
	return wire.FromJobSpec(&spec), redacted
}

func keyOf(j *state.Job) string { return j.Key.String() }

// jobsOf yields, after the given key, one job if it is named, else those of a role, else all.
func (r reader) jobsOf(key, role, after string) (iter.Seq[*state.Job], error) {
	if key == "" {
		if role != "" {
			role += "/"
		}
		return r.view.JobsNamed(role, after), nil
	}
	j, err := findJob(r.view, key)
	if err != nil || key <= after || !matches(role, j.Key.Role) {
		return slices.Values([]*state.Job{}), err
	}
	return slices.Values([]*state.Job{j}), nil
}

func (s *Server) ListJobs(ctx context.Context, request *stintv1.ListJobsRequest) (*stintv1.ListJobsResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	wanted, err := r.jobFilter(request)
	if err != nil {
		return nil, err
	}
	jobs, err := r.jobsOf("", request.GetRole(), p.after)
	if err != nil {
		return nil, err
	}
	response := new(stintv1.ListJobsResponse)
	response.Jobs, response.NextPageToken = fill(p, jobs, keyOf, func(j *state.Job) *stintv1.Job {
		if !wanted(j) {
			return nil
		}
		message := r.job(j)
		if request.GetWithSpecs() {
			message.Spec, _ = r.spec(j, j.Definition)
			message.EndedTasks = countsByState(&j.Tasks, job.State.Ended)
		}
		return message
	})
	return response, nil
}

func (r reader) jobFilter(request *stintv1.ListJobsRequest) (func(*state.Job) bool, error) {
	kinds, err := choices("kind", jobKinds, request.GetKind())
	if err != nil {
		return nil, err
	}
	states, err := choices("states", jobStates, request.GetStates()...)
	if err != nil {
		return nil, err
	}
	under := r.view.Queues().Root()
	if request.GetQueue() != "" {
		if under, err = r.view.Queues().Find(request.GetQueue()); err != nil {
			return nil, err
		}
	}
	search := strings.ToLower(request.GetSearch())
	return func(j *state.Job) bool {
		if !matches(request.GetEnvironment(), j.Key.Env) || !kinds.allows(string(j.Kind)) || !states.allows(jobState(j)) ||
			request.GetWaiting() && j.Tasks.Sum(job.State.Waiting) == 0 ||
			search != "" && !strings.Contains(strings.ToLower(j.Key.String()), search) && !strings.Contains(strings.ToLower(j.Policy.Title), search) {
			return false
		}
		config := r.view.Config(j.Config())
		below, inside := strings.CutPrefix(config.Queue, under.Path)
		return inside && (below == "" || below[0] == '.') && matches(request.GetUser(), config.User)
	}, nil
}

func (s *Server) GetJob(ctx context.Context, request *stintv1.GetJobRequest) (*stintv1.GetJobResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	j := r.view.Job(state.JobID(request.GetNumber()))
	switch {
	case request.GetNumber() == 0:
		j, err = findJob(r.view, request.GetJob())
	case request.GetJob() != "":
		err = refusal.Field("number", "name the job either by its key or by its number")
	case j == nil:
		err = refusal.New(refusal.NotFound, "there is no job number %d", request.GetNumber())
	}
	if err != nil {
		return nil, err
	}
	spec, redacted := r.spec(j, j.Definition)
	response := &stintv1.GetJobResponse{Job: r.job(j), Spec: spec, Redacted: redacted}
	if !redacted {
		response.ImageDigests = hub.ImageDigests(r.view, j)
	}
	return response, nil
}

func (s *Server) WatchJob(ctx context.Context, request *stintv1.WatchJobRequest, stream stintv1connect.JobServiceWatchJobServerStream) error {
	var sent *stintv1.Job
	return s.watchJob(ctx, request.GetJob(), func(r reader, j *state.Job) (bool, error) {
		now := r.job(j)
		if proto.Equal(now, sent) {
			return false, nil
		}
		sent = now
		return false, stream.Send(&stintv1.WatchJobResponse{Job: now})
	})
}

func (s *Server) KillJob(ctx context.Context, request *stintv1.KillJobRequest) (*stintv1.KillJobResponse, error) {
	return changeInstances(ctx, request, &stintv1.KillJobResponse{}, func(e *engine.Engine, caller access.Caller, key job.Key, instances job.Instances) error {
		if request.GetOnlyRun() && instances != nil {
			return refusal.Field("onlyRun", "name either instances or the whole run")
		} else if request.GetOnlyRun() {
			return e.KillRun(caller, key, request.GetNote())
		}
		return e.KillInTurns(caller, key, instances, request.GetNote())
	})
}

func (s *Server) RestartJob(ctx context.Context, request *stintv1.RestartJobRequest) (*stintv1.RestartJobResponse, error) {
	return changeInstances(ctx, request, &stintv1.RestartJobResponse{}, func(e *engine.Engine, caller access.Caller, key job.Key, instances job.Instances) error {
		j := e.State().JobByKey(key)
		if all := request.GetAll() || request.All == nil && j != nil && j.Outcome == state.Succeeded; all && len(instances) == 0 {
			return e.RestartAll(caller, key)
		}
		return e.Restart(caller, key, instances)
	})
}

type instancesRequest interface {
	jobRequest
	GetInstances() string
}

func changeInstances[Response proto.Message](ctx context.Context, request instancesRequest, response Response, do func(*engine.Engine, access.Caller, job.Key, job.Instances) error) (Response, error) {
	instances, err := wire.ToInstances("instances", request.GetInstances())
	if err != nil {
		return response, err
	}
	detail := ""
	if instances != nil {
		detail = "instances " + instances.String()
	}
	return changeJob(ctx, request, detail, response, func(e *engine.Engine, caller access.Caller, key job.Key) error {
		return do(e, caller, key, instances)
	})
}

func (s *Server) ScaleJob(ctx context.Context, request *stintv1.ScaleJobRequest) (*stintv1.ScaleJobResponse, error) {
	if request.Instances == nil {
		return nil, refusal.Field("instances", "instances is missing; say how many the job should have")
	}
	instances := int(request.GetInstances())
	return changeJob(ctx, request, fmt.Sprintf("to %d instances", instances), &stintv1.ScaleJobResponse{},
		func(e *engine.Engine, caller access.Caller, key job.Key) error {
			return e.Scale(caller, key, instances)
		})
}
