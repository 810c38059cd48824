package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func TestBookingAndDrainingWarnOfProductionWorkThatLosesItsGuarantee(t *testing.T) {
	for name, shrink := range map[string]func(*cluster) []string{
		"booked ahead": func(c *cluster) []string { return c.apply(reservationDoc(4, time.Hour))[0].Warnings },
		"booked now":   func(c *cluster) []string { return c.apply(reservationDoc(4, 0))[0].Warnings },
		"drained":      func(c *cluster) []string { return c.DrainWarnings([]string{c.state.NodeName(c.task("db", 0).Node)}) },
	} {
		for resources, exposed := range map[string]bool{"cpus:1": false, "cpus:2": true} {
			c := newCluster(t, "cpus:4;mem:1024", "cpus:4;mem:1024")
			c.apply(queuesDoc(percent("web", 25), percent("ml", 75)), quotaDoc("cpus:2;mem:128"), jobDoc(job.Service, "db", 1, resources, production, inQueue("web")))
			c.run(time.Second)
			if got := strings.Join(shrink(c), "\n"); strings.Contains(got, "production work in queue root.web") != exposed {
				t.Errorf("%s, beside a service of %s: %q", name, resources, got)
			}
		}
	}
}
