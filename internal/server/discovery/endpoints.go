// Package discovery tells where healthy tasks can be reached: as a list, as a
// watch, through DNS and to Prometheus. A task is healthy while it is RUNNING,
// which it becomes once its health check passes and stops being as soon as it
// is told to stop or its node falls silent.
//
// Everything is read from committed views, and costs what the job asked about
// holds, never what the cluster holds.
package discovery

import (
	"iter"
	"net"
	"slices"
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Endpoint is one port of a healthy task, or the host of one that has no ports.
type Endpoint struct {
	Task     state.TaskID
	Instance uint32
	Node     state.NodeID
	Port     uint16
	PortName string
	Host     string
}

// Address returns what to dial.
func (e Endpoint) Address() string {
	if e.PortName == "" {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
}

// Healthy yields a job's healthy tasks from the given instance upwards.
func Healthy(view *state.State, j *state.Job, first uint32) iter.Seq[state.Task] {
	return func(yield func(state.Task) bool) {
		left := j.Tasks[job.Running]
		for _, instance := range view.Instances(j.ID, first) {
			if left == 0 {
				return
			}
			for task := range view.TasksOf(instance) {
				if task.State != job.Running {
					continue
				}
				if left--; !task.Leaving() && !yield(task) {
					return
				}
			}
		}
	}
}

// EndpointsOf returns a task's endpoint for one port, or for "" all of them.
// Ports follow the task's own version, so an update can add or drop one.
func EndpointsOf(view *state.State, task state.Task, port string) []Endpoint {
	if task.State != job.Running || task.Leaving() {
		return nil
	}
	endpoint := Endpoint{Task: task.ID, Instance: task.Instance, Node: task.Node, Host: view.Node(task.Node).Address}
	names := view.Config(task.Config).Ports
	if len(names) == 0 && port == "" {
		return []Endpoint{endpoint}
	}
	var endpoints []Endpoint
	for i, number := range view.Detail(task.ID).Ports {
		if port == "" || port == names[i] {
			endpoint.PortName, endpoint.Port = names[i], number
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints
}

// Endpoints yields a job's endpoints for one port, or for "" all of them.
func Endpoints(view *state.State, j *state.Job, port string) iter.Seq[Endpoint] {
	return func(yield func(Endpoint) bool) {
		for task := range Healthy(view, j, 0) {
			for _, endpoint := range EndpointsOf(view, task, port) {
				if !yield(endpoint) {
					return
				}
			}
		}
	}
}

// portNames returns the ports of every version that a job remembers.
func portNames(view *state.State, j *state.Job) []string {
	var names []string
	for _, version := range j.Versions {
		for _, g := range version.Groups {
			names = append(names, view.Config(g.Config).Ports...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CheckPort refuses a port that the job has never had, which would otherwise
// look like an outage.
func CheckPort(view *state.State, j *state.Job, port string) error {
	switch names := portNames(view, j); {
	case port == "" || slices.Contains(names, port):
		return nil
	case len(names) == 0:
		return refusal.New(refusal.NotFound, "job %s has no ports; give it `ports: [NAME]`, or ask without a port", j.Key)
	default:
		return refusal.New(refusal.NotFound, "job %s has no port %.40q; use one of %q", j.Key, port, names)
	}
}
