package sched_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func halves(t *testing.T, edits ...func(*queue.Spec)) *cluster {
	return newCluster(t, share("a", "50%"), share("b", "50%", edits...))
}

func TestAQueueTakesBackItsGuaranteeAndNoMore(t *testing.T) {
	c := halves(t)
	c.nodes(2, "cpus:4")
	c.submit("old", 6, "cpus:1", in("b"))
	c.submit("young", 2, "cpus:1", in("b"))
	c.submit("owner", 9, "cpus:1", in("a"))
	c.wait(time.Hour)
	c.expect("owner=4 old=4 young=0")
	c.expectEvicted("old old young young")
	if !strings.Contains(c.evictions[0], "ann/dev/owner") || !strings.Contains(c.evictions[0], "root.a") {
		t.Errorf("the eviction does not name its cause: %s", c.evictions[0])
	}
}

func TestTiersAreEvictedInOrderAndProductionOnlyIfBorrowed(t *testing.T) {
	c := newCluster(t, share("a", "75%"), share("b", "25%"))
	c.nodes(1, "cpus:4")
	c.submit("batch", 2, "cpus:1", in("b"))
	c.submit("prod", 2, "cpus:1", in("b"), tier(job.Production))
	c.submit("first", 2, "cpus:1", in("a"))
	c.expectEvicted("batch batch")
	c.submit("second", 2, "cpus:1", in("a"))
	c.expectEvicted("batch batch prod")
}

func TestProductionInsideItsGuaranteeIsNeverEvicted(t *testing.T) {
	c := halves(t)
	c.nodes(2, "cpus:4")
	c.submit("prod", 4, "cpus:1", in("b"), tier(job.Production), on("n1"))
	c.submit("batch", 4, "cpus:1", in("b"))
	c.submit("picky", 1, "cpus:1", in("a"), on("n1"))
	c.expectEvicted("")
}

func TestWhoMayEvictWithinALeaf(t *testing.T) {
	for name, test := range map[string]struct {
		job   string
		edits []edit
		want  string
	}{
		"production":               {"bob/new", []edit{tier(job.Production)}, "old"},
		"higher priority":          {"new", []edit{priority(1)}, "old"},
		"equal priority":           {"new", nil, ""},
		"priority of another role": {"bob/new", []edit{priority(1)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.nodes(1, "cpus:2")
			c.submit("old", 2, "cpus:1")
			c.submit(test.job, 1, "cpus:1", test.edits...)
			c.expectEvicted(test.want)
		})
	}
}

func TestGuaranteesAreComparedBelowTheCommonAncestor(t *testing.T) {
	c := newCluster(t, share("org", "50%", over(share("small", "25%"), share("large", "75%"))), share("other", "50%"))
	c.nodes(1, "cpus:8")
	c.submit("other", 8, "cpus:1", in("other"))
	c.submit("small", 8, "cpus:1", in("small"))
	c.expect("small=4 other=4")
	c.submit("large", 8, "cpus:1", in("large"))
	c.expect("small=1 large=3 other=4")
}

func TestOnlyTheResourcesThatAreShortCount(t *testing.T) {
	c := halves(t)
	c.nodes(1, "cpus:16;gpus:2")
	c.submit("train", 2, "cpus:1;gpus:1", in("b"))
	c.submit("compute", 12, "cpus:1", in("a"))
	c.submit("owner", 1, "cpus:1;gpus:1", in("a"))
	c.expect("owner=1 train=1")
	c.expectEvicted("train")
}

func TestVictimsLoseLeast(t *testing.T) {
	t.Run("fewest", func(t *testing.T) {
		c := newCluster(t)
		c.nodes(1, "cpus:8")
		c.submit("large", 1, "cpus:4")
		c.submit("small", 4, "cpus:1")
		c.submit("urgent", 1, "cpus:3", priority(1))
		c.expectEvicted("large")
	})
	t.Run("fewest for all the tasks that wait", func(t *testing.T) {
		for _, nodes := range []int{1, 2} {
			c := newCluster(t)
			c.nodes(nodes, fmt.Sprint("cpus:", 8/nodes))
			c.submit("large", 1, "cpus:4")
			c.submit("small", 4, "cpus:1")
			c.submit("urgent", 3, "cpus:1", priority(1))
			c.expectEvicted("large")
		}
	})
	t.Run("lowest priority", func(t *testing.T) {
		c := newCluster(t)
		c.nodes(2, "cpus:1")
		c.submit("low", 1, "cpus:1")
		c.submit("middle", 1, "cpus:1", priority(1))
		c.submit("urgent", 1, "cpus:1", priority(2))
		c.expectEvicted("low")
	})
	t.Run("not below a guarantee", func(t *testing.T) {
		c := halves(t)
		c.nodes(1, "cpus:8")
		c.submit("small", 2, "cpus:1", in("b"))
		c.submit("large", 1, "cpus:6", in("b"))
		c.submit("owner", 1, "cpus:2", in("a"))
		c.expectEvicted("small small")
	})
	t.Run("below a guarantee if nothing else will do", func(t *testing.T) {
		c := newCluster(t, share("a", "60%"), share("b", "40%"))
		c.nodes(1, "cpus:10")
		c.submit("other", 1, "cpus:2", in("a"))
		c.submit("small", 1, "cpus:1", in("b"))
		c.submit("large", 1, "cpus:7", in("b"))
		c.submit("owner", 1, "cpus:4", in("a"))
		c.expectEvicted("large")
	})
	t.Run("availability", func(t *testing.T) {
		c := newCluster(t)
		c.nodes(2, "cpus:3")
		c.submit("batch", 3, "cpus:1")
		c.submit("web", 3, "cpus:1", service)
		c.submit("urgent", 3, "cpus:1", priority(1))
		c.expectEvicted("batch batch web")
	})
	t.Run("a gang counts whole", func(t *testing.T) {
		c := newCluster(t)
		c.nodes(1, "cpus:4")
		c.submit("single", 1, "cpus:1")
		c.submit("team", 3, "cpus:1", gang)
		c.submit("urgent", 1, "cpus:1", priority(1))
		c.expectEvicted("single")
		c.submit("more", 2, "cpus:1", priority(1))
		c.expectEvicted("single team team team")
	})
	t.Run("on one device", func(t *testing.T) {
		c := newCluster(t)
		c.nodes(1, "gpus:2")
		c.submit("halves", 4, "gpus:0.5")
		c.submit("urgent", 1, "gpus:1", priority(1))
		c.expect("urgent=1 halves=2")
		c.expectEvicted("halves halves")
	})
}

func TestNothingIsEvictedUnlessThatLetsTheWholeGangStart(t *testing.T) {
	c := newCluster(t)
	c.nodes(2, "cpus:2")
	c.submit("bob/safe", 1, "cpus:1")
	c.submit("low", 3, "cpus:1")
	c.submit("four", 4, "cpus:1", gang, priority(1))
	c.expectEvicted("")
	c.kill("four")
	c.submit("three", 3, "cpus:1", gang, priority(1))
	c.expect("three=3 low=0")
}

func TestOneVictimIsEnoughWhileItExitsAndAcrossFailover(t *testing.T) {
	c := newCluster(t)
	c.slowExits = true
	c.nodes(1, "cpus:11")
	c.submit("low", 11, "cpus:1")
	c.submit("urgent", 1, "cpus:1", priority(1))
	c.wait(10 * time.Second)
	c.failOver()
	c.wait(10 * time.Second)
	c.exit("low")
	c.expect("urgent=1 low=10")
	c.expectEvicted("low")
}

func TestFreedRoomIsKeptForTheTaskThatItWasFreedFor(t *testing.T) {
	c := halves(t)
	c.slowExits = true
	c.nodes(1, "cpus:8")
	c.submit("borrower", 20, "cpus:1", in("b"), lasting(time.Second))
	c.submit("owner", 1, "cpus:4", in("a"))
	c.submit("bob/rival", 1, "cpus:1", in("a"), priority(9), lasting(time.Second))
	c.exit("borrower")
	c.expect("owner=1 borrower=4 bob/rival=0")
}

func TestATaskThatIsKilledGivesUpItsClaim(t *testing.T) {
	c := newCluster(t)
	c.slowExits = true
	c.nodes(1, "cpus:4")
	c.submit("low", 1, "cpus:2")
	c.submit("urgent", 1, "cpus:4", priority(1))
	c.submit("bob/small", 2, "cpus:1")
	c.expect("bob/small=0")
	c.kill("urgent")
	c.expect("bob/small=2")
}

func TestEvictionMakesHeadroomUnderAMaximum(t *testing.T) {
	c := newCluster(t, share("org", "50%", capped("50%"), over(share("a", "50%"), share("b", "50%"))), share("idle", "50%"))
	c.nodes(2, "cpus:4")
	c.submit("borrower", 4, "cpus:1", in("b"))
	c.submit("owner", 3, "cpus:1", in("a"))
	c.expect("owner=2 borrower=2")
	c.expectEvicted("borrower borrower")
}

func TestMinimumRunTimeShieldsATaskForThatLong(t *testing.T) {
	c := halves(t, func(q *queue.Spec) { q.MinRunTime = new(time.Minute) })
	c.nodes(1, "cpus:2")
	c.submit("borrower", 2, "cpus:1", in("b"))
	c.submit("owner", 1, "cpus:1", in("a"))
	c.wait(59 * time.Second)
	c.expectEvicted("")
	c.wait(time.Second)
	c.expect("owner=1")
}

func TestAQueueThatOptsOutNeitherBorrowsNorLosesTasks(t *testing.T) {
	c := halves(t, func(q *queue.Spec) { q.Preemptible = new(false) })
	c.nodes(1, "cpus:4")
	c.submit("safe", 4, "cpus:1", in("b"))
	c.submit("urgent", 1, "cpus:1", in("b"), priority(1))
	c.expect("safe=2 urgent=0")
}

func TestEvictionsDoNotLoop(t *testing.T) {
	c := newCluster(t, share("a", "50%"), share("b", "50%"), share("e", "0%"))
	c.nodes(1, "cpus:0.3")
	c.submit("large", 1, "cpus:0.25", in("a"))
	c.submit("web", 1, "cpus:0.05", in("e"), service)
	c.submit("more", 1, "cpus:0.05", in("a"))
	c.wait(time.Hour)
	c.expectEvicted("")
}

// Each job here borrows one resource, and is inside its guarantee in the next,
// which the next job borrows on the only other node that it fits.
func TestAChainOfEvictionsRunsItsCourseIfItReturnsToNoJob(t *testing.T) {
	c := newCluster(t, equalQueues(5)...)
	c.node("n0", "r1:1")
	for i := 1; i < 8; i++ {
		c.node(fmt.Sprint("n", i), fmt.Sprintf("r%d:2;r%d:2;r%d:1", i-1, i, i+1))
		c.submit(fmt.Sprint("j", i), 1, fmt.Sprintf("r%d:2;r%d:1", i, i+1), in(fmt.Sprint("q", i%5)))
	}
	c.submit("first", 1, "r1:1", in("q0"), on("n1"))
	c.wait(time.Hour)
	c.expectEvicted("j1 j2 j3 j4 j5 j6")
}

func TestAVictimKeepsItsPlaceInLine(t *testing.T) {
	c := newCluster(t, share("default", "100%", fifo))
	c.nodes(1, "cpus:1")
	c.submit("victim", 1, "cpus:1")
	c.submit("later", 1, "cpus:1")
	for _, name := range []string{"first", "second", "third"} {
		c.submit(name, 1, "cpus:1", priority(1))
		c.finish(name, 1)
		c.expect("victim=1 later=0")
	}
}

func TestAVictimGoesBeforeInstancesOfItsJobThatHaveNotRun(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:1")
	c.submit("victim", 3, "cpus:1")
	c.submit("urgent", 1, "cpus:1", priority(1))
	c.finish("urgent", 1)
	if instance := c.tasks("victim", running)[0].Instance; instance != 0 {
		t.Errorf("instance %d runs before the one that was evicted", instance)
	}
}

func TestAVictimGoesFirstAlsoWhenItsJobRunsAgain(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:1")
	c.submit("victim", 2, "cpus:1")
	c.finish("victim", 1)
	c.finish("victim", 1)
	c.ok(c.RestartAll(admin("root"), key("victim")))
	c.run()
	c.submit("urgent", 1, "cpus:1", priority(1))
	c.finish("urgent", 1)
	if instance := c.tasks("victim", running)[0].Instance; instance != 0 {
		t.Errorf("instance %d runs before the one that was evicted", instance)
	}
}

func TestUseOfDedicatedAndReservedResourcesIsNotBorrowing(t *testing.T) {
	for name, own := range map[string]struct {
		machine state.Machine
		edit    edit
	}{
		"dedicated": {machine("own", "cpus:8", "dedicated=db"), where(job.Constraint{Attribute: "dedicated", In: []string{"db"}})},
		"reserved":  {machine("own", "cpus(db):8"), where()},
	} {
		t.Run(name, func(t *testing.T) {
			c := halves(t)
			c.connect(own.machine)
			c.submit("db/main", 8, "cpus:1", in("a"), own.edit)
			c.nodes(1, "cpus:8")
			c.submit("borrower", 20, "cpus:1", in("b"))
			c.submit("owner", 20, "cpus:1", in("a"))
			c.expect("db/main=8 owner=4 borrower=4")
			c.failOver()
			c.expectEvicted("borrower borrower borrower borrower")
		})
	}
}

func TestAQueueThatOptsOutDoesNotBorrowBesideADedicatedNode(t *testing.T) {
	c := halves(t, func(q *queue.Spec) { q.Preemptible = new(false) })
	c.nodes(1, "cpus:4")
	c.node("own", "cpus:4", "dedicated=db")
	c.submit("safe", 4, "cpus:1", in("b"))
	c.expect("safe=2")
}

func TestAQueueThatOptsOutUsesItsRolesReservationAndBorrowsNothing(t *testing.T) {
	c := halves(t, func(q *queue.Spec) { q.Preemptible = new(false) })
	c.nodes(1, "cpus:8")
	c.node("own", "cpus(ann):4")
	c.submit("small", 4, "cpus:1", in("b"), on("n1"))
	c.submit("reserved", 1, "cpus:1", in("b"))
	c.submit("more", 1, "cpus:1", in("b"), on("n1"))
	c.expect("small=4 more=0")
	c.expectOn("reserved", "own")
}

// Searches that fail use up a pass's budget. The lines must not rest before the rest have had theirs.
func TestHopelessSearchesDoNotDelayAGuarantee(t *testing.T) {
	const hopeless, nodes = 130, 200
	queues := []queue.Spec{share("fixed", "800w"), share("borrower", "0w")}
	for i := range hopeless + 1 {
		queues = append(queues, share(fmt.Sprint("q", i), "9w"))
	}
	c := newCluster(t, queues...)
	c.nodes(nodes, "cpus:10")
	c.submit("fixed", nodes, "cpus:3", in("fixed"), where(job.Constraint{Attribute: "host", Limit: 1}))
	c.submit("borrower", 7*nodes, "cpus:1", in("borrower"))
	for i := range hopeless {
		c.offer(fmt.Sprint("wide", i), 1, "cpus:8", in(fmt.Sprint("q", i)))
	}
	c.offer("last", 1, "cpus:1", in(fmt.Sprint("q", hopeless)))
	c.run()
	c.wait(time.Second)
	c.expect("last=1 wide0=0")
}
