package engine

import (
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func TestClustersOnOneMachineGiveOutDifferentPorts(t *testing.T) {
	given := map[uint16]bool{}
	for later := range 3 {
		c := newCluster(t, "cpus:4;mem:4096;ports:[20000-32000]")
		c.run(time.Duration(later) * time.Millisecond)
		c.apply(jobDoc(job.Service, "web", 5, "", func(spec *job.Spec) { spec.Config.Ports = []string{"http"} }))
		c.run(time.Second)
		for task := range c.state.Tasks(0) {
			given[c.state.Detail(task.ID).Ports[0]] = true
		}
	}
	if len(given) != 15 {
		t.Fatalf("15 tasks of three clusters share the ports %v", given)
	}
}

func fixed(number int) func(*job.Spec) {
	return func(spec *job.Spec) {
		spec.Config.Ports, spec.Config.FixedPorts = []string{"admin", "http"}, []job.FixedPort{{Name: "http", Number: number}}
	}
}

func TestAFixedPortIsOneTasksOnItsNode(t *testing.T) {
	c := newCluster(t, bigNode, bigNode, bigNode+";ports(ml):[8080-8080]")
	c.apply(jobDoc(job.Service, "web", 3, "", fixed(8080)))
	c.run(time.Minute)
	c.expectStates("web", "RUNNING RUNNING PENDING")
	c.expectWhy("web", "port 8080 is taken", "port 8080 is reserved for another role")
	if ports := c.state.Detail(c.task("web", 0).ID).Ports; ports[0] < 20000 || ports[1] != 8080 {
		t.Errorf("it has the ports %v", ports)
	}
	// The next version takes the port over from the last.
	c.apply(jobDoc(job.Service, "web", 2, "", fixed(8080), command("v2")))
	c.run(5 * time.Minute)
	c.expectRunning("web", "n1:v2 n2:v2")
}

func TestAFixedPortIsTakenFromTheOneTaskThatHasIt(t *testing.T) {
	c := newCluster(t, "cpus:8;mem:8192;ports:[20000-20009]")
	c.apply(jobDoc(job.Batch, "low", 8, "", func(spec *job.Spec) { spec.Config.Ports = []string{"any"} }))
	c.run(time.Minute)
	holder := c.task("low", 3)
	c.apply(jobDoc(job.Service, "web", 1, "", fixed(int(c.state.Detail(holder.ID).Ports[0])), func(spec *job.Spec) { spec.Config.Priority, spec.UseQueuePriority = 1, false }))
	c.run(time.Minute)
	if victim, _ := c.state.Task(holder.ID); victim.Reason != job.ReasonPreempted || c.job("low").Tasks[job.Killed] != 1 {
		t.Errorf("its holder is %+v, and the job's tasks are %v", victim, c.job("low").Tasks)
	}
	c.expectStates("web", "RUNNING")
}
