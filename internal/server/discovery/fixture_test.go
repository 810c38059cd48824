package discovery_test

import (
	"fmt"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

const web = "shop/prod/web"

type cluster struct {
	*servertest.Cluster
	t testing.TB
}

// start returns a cluster with one node, n1, which is never dialled.
func start(t testing.TB, address string) cluster {
	c := cluster{servertest.Start(t), t}
	c.connect(address)
	return c
}

// connect has n1's agent connect, and say that its RUNNING tasks still are.
func (c cluster) connect(address string) {
	c.Do(func(e *engine.Engine) error {
		resources, err := resource.ParseResources("cpus:10000;mem:10000000;ports:[20000-32000]", "")
		if err != nil {
			return err
		}
		hello := engine.Hello{Machine: state.Machine{Name: "n1", Address: address, Resources: resources}}
		for task := range e.State().NodeTasks(1) {
			if task.State == job.Running {
				hello.Tasks = append(hello.Tasks, engine.Report{Task: task.ID, State: job.Running})
			}
		}
		_, err = e.Connect(hello)
		return err
	})
}

// serve submits a service with ports as in JSON, and has some of its instances pass their checks.
func (c cluster) serve(key string, instances, healthy int, ports string) {
	c.Submit(fmt.Sprintf(`{"job": {"kind": "service", "job": %q, "instances": %d, "ports": [%s], "command": {"shell": "serve"}}}`, key, instances, ports))
	c.Await(func(view *state.State) bool {
		return view.JobByKey(servertest.Must(job.ParseKey(key))).PlacedTasks() == instances
	})
	c.pass(key, healthy)
}

func (c cluster) pass(key string, n int) {
	c.Advance(key, n, job.Assigned, engine.Report{State: job.Running})
}
