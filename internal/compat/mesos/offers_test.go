package mesos

import (
	"fmt"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/mesostest"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func native(name, queue string, instances int, cpus float64) string {
	return fmt.Sprintf(`{"job": {"job": "%s/dev/%s", "kind": "batch", "queue": %[1]q, "instances": %[3]d, "resources": {"cpus": %g, "mem": 256}, "command": {"shell": "work"}}}`,
		queue, name, instances, cpus)
}

func TestAnOfferKeepsNoRoom(t *testing.T) {
	r := newRig(t, "n1")
	ann := r.as("ann")
	sitter, loser := r.subscribe(ann, infoOf("ml")), r.subscribe(ann, infoOf("ml", "PARTITION_AWARE"))
	kept, tried := sitter.offer(4), loser.offer(4)
	r.Submit(native("first", "ml", 1, 4))
	r.Advance("ml/dev/first", 1, job.Assigned, engine.Report{State: job.Running})
	loser.launch(tried, 1, "late")
	loser.update("late TASK_DROPPED REASON_INVALID_OFFERS")
	if _, err := r.GetJob(t.Context(), &stintv1.GetJobRequest{Job: loser.job("late")}); err == nil {
		t.Error("the task that lost has left a job")
	}
	if sitter.next("RESCIND").Rescind.OfferID != kept.ID {
		t.Error("another offer is rescinded")
	}
	r.Advance("ml/dev/first", 1, job.Running, finished)
	sitter.offer(4)
}

func TestRoomThatIsHeldForWaitingWorkIsNotOffered(t *testing.T) {
	r := newRig(t, "n1")
	r.Submit(native("runs", "ml", 1, 2))
	r.Advance("ml/dev/runs", 1, job.Assigned, engine.Report{State: job.Running})
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	offer := f.offer(2)
	r.Submit(native("waits", "ml", 1, 4))
	f.next("RESCIND")
	f.launch(offer, 1, "jumps")
	f.update("jumps TASK_LOST")
	f.none("OFFERS")
}

func TestDeclineSuppressAndRevive(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	decline := func(offer schema.Offer) {
		f.call(schema.Call{Type: "DECLINE", Decline: &schema.Decline{OfferIDs: []schema.ID{offer.ID}, Filters: &schema.Filters{RefuseSeconds: new(1e300)}}})
	}
	decline(f.offer(4))
	f.none("OFFERS")
	f.call(schema.Call{Type: "REVIVE"})
	f.offer(4)
	f.call(schema.Call{Type: "SUPPRESS"})
	r.AddNode("n2", "cpus:2;mem:1024", nil)
	f.none("OFFERS")
	f.call(schema.Call{Type: "REVIVE"})
	f.offer(2)
}

func TestOffersTogetherStayUnderARolesLimit(t *testing.T) {
	r := newRig(t, "n1", "n2", "n3")
	r.Submit(`{"quota": {"role": "ml", "limit": {"cpus": 6}}}`)
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	whole, part := f.offer(4), f.offer(2)
	f.none("OFFERS")
	f.launch(whole, 4, "a")
	f.launch(part, 2, "b")
	f.start("a")
	f.start("b")
	f.none("OFFERS")
}

func TestOneNodeIsNotOfferedToTwoRolesOfAFrameworkAtOnce(t *testing.T) {
	r := newRig(t, "n1")
	info := infoOf("", "MULTI_ROLE")
	info.Roles = []string{"ml", "shop"}
	f := r.subscribe(r.as("root"), info)
	first := f.offer(4)
	f.none("OFFERS")
	f.call(schema.Call{Type: "DECLINE", Decline: &schema.Decline{OfferIDs: []schema.ID{first.ID}, Filters: &schema.Filters{RefuseSeconds: new(600.0)}}})
	second := f.offer(4)
	if first.AllocationInfo.Role != "ml" || second.Resources[0].AllocationInfo.Role != "shop" {
		t.Fatalf("the offers are for %v and %v", first.AllocationInfo, second.AllocationInfo)
	}
	f.launch(second, 1, "one")
	if f.info.Role = "shop"; f.spec("one").GetQueue() != "root.shop" {
		t.Errorf("it runs in %s", f.spec("one").GetQueue())
	}
}

func TestALateFrameworkTakesItsGuaranteeBack(t *testing.T) {
	r := newRig(t, "n1")
	early := r.subscribe(r.as("bob"), infoOf("shop", "PARTITION_AWARE"))
	early.launch(early.offer(4), 4, "large")
	early.start("large")
	late := r.subscribe(r.as("ann"), infoOf("ml"))
	// The second needs no victim of its own, and must get its room all the same.
	late.launch(late.offer(2), 1, "a", "b")
	r.Advance(early.job("large"), 1, job.Preempting, stopped)
	early.acknowledge("large TASK_GONE REASON_CONTAINER_PREEMPTED")
	late.start("a")
	late.start("b")
	early.launch(early.offer(2), 2, "own")
	early.start("own")
	early.none("OFFERS")
}

func TestFreeRoomIsOfferedBeforeRoomToTakeBack(t *testing.T) {
	r := newRig(t, "n1")
	r.Submit(`{"queues": {"root": {"submit": ["*"], "queues": [{"name": "ml", "capacity": "50%"}, {"name": "shop", "capacity": "25%"}, {"name": "idle", "capacity": "25%"}]}}}`, native("borrows", "shop", 4, 1))
	r.Advance("shop/dev/borrows", 4, job.Assigned, engine.Report{State: job.Running})
	r.AddNode("n2", "cpus:4;mem:4096", nil)
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	if offer := f.offer(4); offer.AgentID != "n2" {
		t.Errorf("the offer is of %s", offer.AgentID)
	}
	f.none("OFFERS")
}

func TestTasksAreProductionWorkWhileTheQuotaLasts(t *testing.T) {
	r := newRig(t, "n1")
	r.Submit(`{"quota": {"role": "ml", "quota": {"cpus": 1, "mem": 1024}}}`)
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	f.launch(f.offer(4), 1, "a", "b")
	if a, b := f.spec("a").GetTier(), f.spec("b").GetTier(); a != "production" || b != "preemptible" {
		t.Errorf("the tiers are %s and %s", a, b)
	}
}

func TestReservationsAndVolumes(t *testing.T) {
	r := newRig(t, "n1")
	f := r.subscribe(r.as("ann"), infoOf("ml"))
	reserved := func(name string, amount float64) schema.Resource {
		some := mesostest.Scalar(name, amount)
		some.Role, some.Reservation = "ml", &schema.Reservation{Principal: "db"}
		return some
	}
	volume := reserved("disk", 100)
	volume.Disk = &schema.DiskInfo{Persistence: &schema.Persistence{ID: "data"}, Volume: &schema.Volume{ContainerPath: "pg/data", Mode: "RW"}}
	operate := func(offer schema.Offer, want schema.OperationState, operations ...schema.Operation) {
		t.Helper()
		operations[len(operations)-1].ID = "op"
		f.call(mesostest.Acceptance(offer.ID, operations...))
		if status := f.next("UPDATE_OPERATION_STATUS").UpdateOperationStatus.Status; status.State != want {
			t.Fatalf("got %+v", status)
		}
	}
	offerWith := func(cpus float64, parts ...string) schema.Offer {
		t.Helper()
		offer := f.offer(cpus)
		for _, part := range parts {
			if got := servertest.Must(bagOf(offer.Resources)).String(); strings.Contains(got, strings.TrimPrefix(part, "no ")) == strings.HasPrefix(part, "no ") {
				t.Fatalf("the offer has %s, want %s", got, part)
			}
		}
		return offer
	}
	operate(f.offer(4), "OPERATION_FINISHED",
		schema.Operation{Type: "RESERVE", Reserve: &schema.Reserve{Resources: []schema.Resource{reserved("cpus", 1), reserved("disk", 100)}}},
		schema.Operation{Type: "CREATE", Create: &schema.Volumes{Volumes: []schema.Resource{volume}}})

	f = r.subscribe(f.Client, f.info)
	task := mesostest.Task("db", "n1", 1, "postgres")
	task.Resources = []schema.Resource{reserved("cpus", 1), mesostest.Scalar("mem", 64), volume}
	f.call(mesostest.Acceptance(offerWith(4, "cpus(reserved):1", "disk(reserved)[data]:100", "disk:900").ID, mesostest.Launch(task)))
	f.start("db")
	if spec := f.spec("db"); spec.GetVolumes()[0].GetFrom() != volumeName("n1", "data") || spec.GetResources()["disk"] != 0 {
		t.Errorf("the job is %v", spec)
	}
	offerWith(3, "no reserved")
	r.Advance(f.job("db"), 1, job.Running, finished)
	f.acknowledge("db TASK_FINISHED")
	operate(offerWith(1, "cpus(reserved):1", "[data]"), "OPERATION_FINISHED",
		schema.Operation{Type: "DESTROY", Destroy: &schema.Volumes{Volumes: []schema.Resource{volume}}},
		schema.Operation{Type: "UNRESERVE", Unreserve: &schema.Reserve{Resources: []schema.Resource{reserved("cpus", 1), reserved("disk", 100)}}})
	operate(offerWith(1, "no reserved"), "OPERATION_ERROR", schema.Operation{Type: "GROW_VOLUME"})
	for _, v := range servertest.Must(r.ListVolumes(t.Context(), &stintv1.ListVolumesRequest{})).GetVolumes() {
		if v.GetStatus() != "DELETING" {
			t.Errorf("the volume is %v", v)
		}
	}
}
