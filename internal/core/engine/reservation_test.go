package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched"
)

func reservationDoc(cpus resource.Amount, after time.Duration) document.Document {
	return document.Document{Reservation: &document.Reservation{
		Name: "demo", Role: "shop", Instances: 1, Resources: resource.Quantities{resource.CPUs: cpus * resource.One},
		Start: document.Start{After: after}, Duration: time.Hour,
	}}
}

func inDemo(spec *job.Spec) { spec.Config.Reservation = "demo" }

func TestOnlyAdministratorsBookAndDelete(t *testing.T) {
	c, member := newCluster(t, "cpus:4;mem:1024"), access.Caller{User: "shop"}
	c.expectRefusal(func() error { _, err := c.Apply(member, docs(reservationDoc(4, time.Hour))); return err }, "book a reservation")
	c.apply(reservationDoc(4, time.Hour))
	c.expectRefusal(func() error { return c.DeleteReservation(member, "demo") }, "delete a reservation")
	c.expectRefusal(func() error { return c.DeleteReservation(operator, "other") }, "no reservation")
}

func TestARelativeStartCountsFromTheFirstApply(t *testing.T) {
	c := newCluster(t, "cpus:4;mem:1024")
	c.apply(reservationDoc(2, time.Hour))
	start := c.state.Reservation("demo").Start
	c.run(time.Minute)
	c.restartFromSnapshot()
	if same, larger := c.apply(reservationDoc(2, time.Hour)), c.apply(reservationDoc(3, time.Hour)); same[0].Action != Unchanged || larger[0].Action != Updated {
		t.Errorf("applying it again gave %s, and changing it %s", same[0].Action, larger[0].Action)
	}
	if got := c.state.Reservation("demo").Start; got != start {
		t.Errorf("its start moved by %s", got.Sub(start))
	}
}

func TestPlanAndWhyKnowReservations(t *testing.T) {
	c := newCluster(t, "cpus:4;mem:1024")
	c.apply(jobDoc(job.Batch, "endless", 1, "cpus:2"))
	c.run(time.Second)
	documents := docs(reservationDoc(4, time.Hour), jobDoc(job.Batch, "booked", 1, "cpus:4", inDemo))
	plan, err := c.Trial().Plan(operator, documents)
	c.ok(err)
	if why := plan.Waiting; len(why) != 1 || why[0].Causes[0].Kind != sched.Reservation || why[0].ExpectedStart != c.Now().Add(time.Hour) {
		t.Errorf("the plan has %+v waiting", why)
	}
	if len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], "evicted") || c.state.ReservationCount() != 0 {
		t.Errorf("the plan warns of %q, and left %d reservations", plan.Warnings, c.state.ReservationCount())
	}

	c.apply(documents...)
	c.run(61 * time.Minute)
	c.expectStates("booked", "RUNNING")
	why, err := c.Why(keyOf("endless"))
	if c.ok(err); why.Causes[0].Kind != sched.Reservation || !strings.Contains(why.Summary, "reservation demo until") {
		t.Errorf("the evicted job is told %q", why.Summary)
	}
	c.exit("booked", 0, 0)
	c.ok(c.DeleteReservation(operator, "demo"))
	c.run(time.Second)
	c.expectStates("endless", "RUNNING")
}

func TestWhyNamesTheLevelThatHasNoRoom(t *testing.T) {
	c := newCluster(t, "cpus:4;mem:1024", "cpus:4;mem:1024")
	c.apply(jobDoc(job.Batch, "other", 2, "cpus:3"))
	c.run(time.Second)
	c.apply(jobDoc(job.Batch, "close", 2, "cpus:1", func(spec *job.Spec) { spec.Policy.Gang, spec.Config.Topology.Require = true, []string{"host"} }))
	c.run(time.Second)
	why, err := c.Why(keyOf("close"))
	if c.ok(err); why.Causes[0].Kind != sched.Topology || !strings.Contains(why.Summary, "no single host has room for the gang: the best has room for 1 of its 2") {
		t.Errorf("the gang is told %q", why.Summary)
	}
}

func TestAVolumeIsNotCreatedInDiskThatIsBookedForLater(t *testing.T) {
	c, booked := newCluster(t, diskNode), reservationDoc(1, time.Hour)
	booked.Reservation.Resources[resource.Disk] = 60 * resource.One
	c.apply(booked)
	c.expectRefusal(func() error { return c.CreateVolume(operator, "shop", "cache", "n1", 41*resource.One, nil) }, "40MiB of disk free and not booked")
	c.ok(c.CreateVolume(operator, "shop", "cache", "n1", 40*resource.One, nil))
}

func TestAReservationStaysWithTheVolumesThatFillIt(t *testing.T) {
	c, booked := newCluster(t, diskNode), reservationDoc(1, 0)
	booked.Reservation.Resources[resource.Disk] = 60 * resource.One
	c.apply(booked)
	c.apply(db(60, inDemo))
	c.run(time.Minute)
	c.restartFromSnapshot()
	if missing := MissingInstances(c.state, c.state.Reservation("demo")); missing > 0 || c.state.Volume(dbVolume) == nil {
		t.Errorf("%d instances are missing, and the volume is %v", missing, c.state.Volume(dbVolume))
	}
}
