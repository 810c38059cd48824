package apiserver

import (
	"context"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/discovery"
)

func (r reader) endpoints(endpoints []discovery.Endpoint) []*stintv1.Endpoint {
	messages := make([]*stintv1.Endpoint, len(endpoints))
	for i, e := range endpoints {
		messages[i] = &stintv1.Endpoint{
			Instance: e.Instance, Task: e.Task.String(), Node: r.view.NodeName(e.Node),
			Host: e.Host, PortName: e.PortName, Port: uint32(e.Port), Address: e.Address(),
		}
	}
	return messages
}

func (s *Server) ListEndpoints(ctx context.Context, request *stintv1.ListEndpointsRequest) (*stintv1.ListEndpointsResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	first, err := p.number()
	if err != nil || first > math.MaxUint32 || state.KeyOf(0, uint32(first)).Job() != 0 {
		return nil, errPageToken()
	}
	j, err := findJob(r.view, request.GetJob())
	if err != nil {
		return nil, err
	}
	if err := discovery.CheckPort(r.view, j, request.GetPortName()); err != nil {
		return nil, err
	}
	// A page ends only between instances, of which each may have two healthy tasks.
	instances := func(yield func(uint32) bool) {
		next := uint32(first)
		for task := range discovery.Healthy(r.view, j, next) {
			if task.Instance >= next && !yield(task.Instance) {
				return
			}
			next = task.Instance + 1
		}
	}
	following := func(number uint32) string { return strconv.Itoa(int(number) + 1) }
	healthy, next := fill(p, instances, following, func(number uint32) *state.Instance { return new(r.view.Instance(state.KeyOf(j.ID, number))) })
	response := &stintv1.ListEndpointsResponse{NextPageToken: next}
	for _, instance := range healthy {
		for task := range r.view.TasksOf(*instance) {
			response.Endpoints = append(response.Endpoints, r.endpoints(discovery.EndpointsOf(r.view, task, request.GetPortName()))...)
		}
	}
	return response, nil
}

func (s *Server) WatchEndpoints(ctx context.Context, request *stintv1.WatchEndpointsRequest, stream stintv1connect.DiscoveryServiceWatchEndpointsServerStream) error {
	watcher, opened := discovery.Watcher{Port: request.GetPortName()}, false
	return s.watchJob(ctx, request.GetJob(), func(r reader, j *state.Job) (bool, error) {
		if !opened {
			if err := discovery.CheckPort(r.view, j, watcher.Port); err != nil {
				return false, err
			}
			opened = true
		}
		change, more := watcher.Next(r.view, j)
		for more {
			response := &stintv1.WatchEndpointsResponse{First: change.First}
			for _, id := range change.Removed {
				response.RemovedTasks = append(response.RemovedTasks, id.String())
			}
			n := min(len(change.Added), streamBatch)
			more = n < len(change.Added)
			response.Added, response.More = r.endpoints(change.Added[:n]), more
			if err := stream.Send(response); err != nil {
				return false, err
			}
			change = discovery.Change{Added: change.Added[n:]}
		}
		return false, nil
	})
}

// serveTargets answers Prometheus's HTTP service discovery. A job that does not
// exist has no targets: on an error Prometheus would keep its old ones.
func (s *Server) serveTargets(w http.ResponseWriter, request *http.Request) error {
	query, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		return refusal.New(refusal.Invalid, "the query cannot be read: %v", err)
	}
	for name, values := range query {
		if !slices.Contains([]string{"job", "role", "port"}, name) || len(values) > 1 {
			return refusal.New(refusal.Invalid, "the parameter %.40q is unknown or repeated; give job, role and port at most once each", name)
		}
	}
	role, prefix := query.Get("role"), ""
	if query.Has("role") {
		prefix, err = role+"/", job.CheckName("role", "role", role)
	}
	var key job.Key
	if query.Has("job") && err == nil {
		key, err = job.ParseKey(query.Get("job"))
	}
	if err != nil {
		return err
	}
	r, err := s.read(request.Context())
	if err != nil {
		return err
	}
	jobs := r.view.JobsNamed(prefix, "")
	if query.Has("job") {
		jobs = func(yield func(*state.Job) bool) {
			if j := r.view.JobByKey(key); j != nil && matches(role, key.Role) {
				yield(j)
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = discovery.WriteTargets(w, r.view, jobs, query.Get("port")) // it fails only if the reader has gone
	return nil
}
