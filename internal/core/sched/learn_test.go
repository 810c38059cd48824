package sched_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// teach runs jobs of a user one after another, each for one of the lengths.
func (c *cluster) teach(user, resources string, lengths ...time.Duration) {
	for _, length := range lengths {
		name := fmt.Sprint(user, "/j", c.State().Counters().LastJob+100)
		c.submit(name, 1, resources)
		c.wait(length)
		c.finish(name, 1)
	}
}

// Bob's jobs take ten minutes and state no limit. One fits before the wide job, which waits for two hours.
func learnedBackfill(t *testing.T, before func(*cluster)) *cluster {
	c := newCluster(t)
	c.nodes(1, "cpus:4")
	c.teach("bob", "cpus:1", 10*time.Minute, 10*time.Minute, 10*time.Minute)
	before(c)
	c.submit("earlier", 1, "cpus:2", lasting(2*time.Hour))
	c.submit("dee/wide", 1, "cpus:4", priority(1))
	c.submit("cy/j1", 1, "cpus:1")
	c.submit("bob/j1", 1, "cpus:1")
	return c
}

func TestRunTimesOutlastTheLeaderAndHistory(t *testing.T) {
	c := learnedBackfill(t, func(c *cluster) {
		for range 4 {
			c.wait(100 * 24 * time.Hour)
		}
		if c.failOver(); c.State().JobCount() > 0 {
			t.Fatal("history still has the jobs")
		}
	})
	c.expect("dee/wide=0 cy/j1=0 bob/j1=1")
}

func TestFIFOGoesByLimitsAlone(t *testing.T) {
	learnedBackfill(t, func(c *cluster) { c.queues(share("default", "100%", fifo)) }).expect("dee/wide=0 bob/j1=0")
}

func TestAnOverdueTaskRunsOnAndCostsItsUserTheBenefitOfEstimates(t *testing.T) {
	c := learnedBackfill(t, func(*cluster) {})
	c.wait(11 * time.Minute)
	c.submit("bob/j2", 1, "cpus:1")
	c.submit("bob/j3", 1, "cpus:1", lasting(time.Hour))
	c.expect("bob/j1=1 bob/j2=0 bob/j3=1")
	if c.wait(100 * time.Hour); len(c.tasks("bob/j1", job.State.Stopping)) > 0 {
		t.Error("it was stopped for outliving an estimate")
	}
}

func TestWhyGivesARangeWithoutLimits(t *testing.T) {
	c := newCluster(t)
	c.nodes(1, "cpus:4")
	c.teach("bob", "cpus:4", 10*time.Minute, 30*time.Minute, 20*time.Minute, 40*time.Minute, 20*time.Minute)
	expect := func(name, want string) {
		t.Helper()
		why := c.why(name)
		if got := fmt.Sprint(why.EarliestStart.Sub(c.Now()).Round(time.Minute), why.ExpectedStart.Sub(c.Now()).Round(time.Minute), why.LatestStart.Sub(c.Now()).Round(time.Minute)); got != want {
			t.Errorf("%s starts in %s, want %s", name, got, want)
		}
	}
	c.submit("bob/j1", 1, "cpus:4")
	c.submit("cy/j1", 1, "cpus:4")
	c.submit("cy/j2", 1, "cpus:4")
	expect("cy/j1", "10m0s 20m0s 1h20m0s")
	// Nothing of cy's has ended, so the others' runs stand in.
	expect("cy/j2", "20m0s 40m0s 2h40m0s")
	c.wait(35 * time.Minute)
	expect("cy/j1", "5m0s 5m0s 45m0s")
}
