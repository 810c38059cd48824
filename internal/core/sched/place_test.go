package sched_test

import (
	"fmt"
	"math/bits"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func TestConstraints(t *testing.T) {
	for name, test := range map[string]struct {
		constraint job.Constraint
		want       string
	}{
		"in":            {job.Constraint{Attribute: "rack", In: []string{"a"}}, "a1 a1 a2 a2 ab ab"},
		"not in":        {job.Constraint{Attribute: "rack", NotIn: []string{"a"}}, "b1 b1 bare bare"},
		"limit":         {job.Constraint{Attribute: "rack", Limit: 1}, "a1 b1"},
		"limit by host": {job.Constraint{Attribute: "host", Limit: 1}, "a1 a2 ab b1 bare"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.node("a1", "cpus:2", "rack=a")
			c.node("a2", "cpus:2", "rack=a")
			c.node("ab", "cpus:2", "rack=a,b")
			c.node("b1", "cpus:2", "rack=b")
			c.node("bare", "cpus:2")
			c.submit("x", 10, "cpus:1", where(test.constraint))
			c.expectOn("x", test.want)
			c.failOver()
			c.expectOn("x", test.want)
		})
	}
}

func TestALimitFreesAsTasksEnd(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:4")
	c.submit("x", 3, "cpus:1", where(job.Constraint{Attribute: "host", Limit: 1}))
	c.finish("x", 1)
	c.expectOn("x", "n1 n2")
}

func TestDedicatedNodesTakeOnlyTheirRolesJobsThatAsk(t *testing.T) {
	asks := func(value string) edit { return where(job.Constraint{Attribute: "dedicated", In: []string{value}}) }
	c := newCluster(t)
	c.node("anns", "cpus:8", "dedicated=ann/db")
	c.node("anyones", "cpus:8", "dedicated=*/cache")
	c.submit("silent", 1, "cpus:1")
	c.submit("db", 1, "cpus:1", asks("ann/db"))
	c.submit("bob/db", 1, "cpus:1", asks("bob/db"))
	c.submit("bob/cache", 1, "cpus:1", asks("*/cache"))
	c.expect("silent=0 db=1 bob/db=0 bob/cache=1")
}

func TestReservedResourcesServeOnlyTheirRoleWhichUsesThemFirst(t *testing.T) {
	c := newCluster(t)
	c.node("plain", "cpus:1")
	c.node("shops", "cpus:1;cpus(shop):2")
	c.submit("shop/x", 2, "cpus:1")
	c.submit("other", 9, "cpus:1")
	c.expectOn("shop/x", "shops shops")
	c.expectOn("other", "plain shops")
}

func TestNodesDueForMaintenanceAreUsedLast(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:2")
	c.ok(c.SetMaintenance(admin("root"), []string{"n1"}, state.Scheduled, 0, job.Availability{}))
	c.submit("x", 3, "cpus:1")
	c.expectOn("x", "n1 n2 n2")
}

func TestBatchWorkIsPackedAndServicesAreSpread(t *testing.T) {
	c := newCluster(t)
	c.nodes(3, "cpus:8")
	c.submit("batch", 3, "cpus:1")
	c.submit("web", 6, "cpus:1", service)
	c.expectOn("batch", "n1 n1 n1")
	c.expectOn("web", "n1 n1 n2 n2 n3 n3")
}

func TestPortsAreNeverHandedOutTwice(t *testing.T) {
	ports := func(s *job.Spec) { s.Config.Ports = []string{"http", "admin"} }
	c := newCluster(t)
	c.nodes(1, "cpus:8;ports:[9000-9006]")
	c.submit("together", 2, "cpus:1", ports, gang)
	c.submit("apart", 2, "cpus:1", ports)
	c.expect("together=2 apart=1")
}

func TestSharesOfGPUsFillADeviceAndLeaveOthersWhole(t *testing.T) {
	c := newCluster(t)
	c.node("gpus", "cpus:8;gpus:3")
	c.node("plain", "cpus:64")
	c.submit("compute", 1, "cpus:8")
	c.submit("quarter", 4, "cpus:1;gpus:0.25")
	c.submit("pair", 1, "cpus:1;gpus:2")
	c.expect("quarter=4 pair=1")
	c.expectOn("compute", "plain")
	if devices := c.tasks("pair", running)[0].GPUs; bits.OnesCount64(devices) != 2 || devices&c.tasks("quarter", running)[0].GPUs != 0 {
		t.Errorf("the pair has devices %b", devices)
	}
}

func TestAShareMustFitOnOneDevice(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "gpus:2")
	c.submit("x", 3, "gpus:0.6")
	c.expect("x=2")
}

func TestAGangStartsWholeOrNotAtAll(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:4")
	c.submit("earlier", 3, "cpus:1")
	c.submit("team", 3, "cpus:2", gang)
	c.expect("team=0")
	c.finish("earlier", 1)
	c.expect("team=3")
}

func TestVanishedDevicesBlockNoOtherWork(t *testing.T) {
	c := newCluster(t)
	c.node("n", "cpus:8;gpus:4")
	c.submit("train", 5, "cpus:1;gpus:1")
	c.node("n", "cpus:8")
	c.submit("compute", 1, "cpus:1")
	c.finish("train", 4)
	c.expect("train=0 compute=1")
}

func TestRevocableTasksFollowTheEstimate(t *testing.T) {
	c := newCluster(t)
	c.node("n", "cpus:4")
	estimate := func(cpus resource.Amount) {
		n := c.State().NodeByName("n")
		c.ok(c.SetRevocable(n.ID, n.Epoch, resource.Quantities{resource.CPUs: cpus * resource.One}))
		c.run()
	}
	c.submit("firm", 5, "cpus:1")
	c.submit("bob/spare", 4, "cpus:1", tier(job.Revocable))
	c.expect("firm=4 bob/spare=0")
	estimate(3)
	c.expect("firm=4 bob/spare=3")
	estimate(1)
	c.expect("firm=4 bob/spare=1")
	c.expectEvicted("spare spare")
}

func TestSharesThatArriveTogetherAreNotSortedIntoWaste(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:64;gpus:4")
	for i := range 4 {
		c.offer(fmt.Sprint("large", i), 1, "gpus:0.7")
		c.offer(fmt.Sprint("small", i), 1, "gpus:0.3")
	}
	if c.run(); c.State().TaskCounts()[job.Running] != 8 {
		t.Errorf("%d of 8 tasks run", c.State().TaskCounts()[job.Running])
	}
}
