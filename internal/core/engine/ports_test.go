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
