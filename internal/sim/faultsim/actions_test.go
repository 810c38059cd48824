package faultsim

import (
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/sim/workload"
)

// mix is what a run is made of. With everything at once few rules ever bind, as most
// work is waiting for something else, so some runs leave most of it out.
type mix struct {
	length int
	// One of each of these is picked for the run, or for each job.
	nodes, trouble []int
	leaves         []string
	kinds          []job.Kind
	// awkward is how often, in percent, a job or node is one that matches few others,
	// and limited how often a leaf has a setting that holds work back.
	awkward, limited int
	// fifo makes every leaf's order plain to the checker.
	fifo bool
	// gated gives jobs caps, holds and all kinds of dependency.
	gated bool
	// largest bounds the cpus of a task.
	largest resource.Amount
	// bound is how often, in percent, a job is tied to nodes in each of the ways that there are.
	bound int
	odds  odds
}

// odds are the weights of what may happen next.
type odds struct{ submit, revise, edit, hold, steer, kill, restart, reshare, maintain, breakNode, sicken, failover, setClock, deleteVolume, changeSecret, book int }

var (
	everything = mix{
		length: 120, nodes: []int{2, 3, 4, 5, 6, 7}, trouble: []int{0, 3, 10}, leaves: leaves, awkward: 35, limited: 30, largest: 6 * one,
		kinds: []job.Kind{job.Service, job.Service, job.Batch, job.Batch, job.Batch, job.Batch, job.Cron},
		odds:  odds{submit: 28, revise: 8, edit: 6, steer: 6, kill: 9, restart: 9, reshare: 6, maintain: 10, breakNode: 17, sicken: 3, failover: 3, setClock: 3},
	}
	// serving has room to spare, so that updates, restarts and drains get far.
	serving = mix{
		length: 80, nodes: []int{4, 6}, trouble: []int{0, 3}, leaves: leaves, awkward: 15, limited: 10, largest: one,
		kinds: []job.Kind{job.Service},
		odds:  odds{submit: 6, revise: 20, edit: 15, steer: 10, kill: 2, restart: 12, reshare: 2, maintain: 15, breakNode: 8, sicken: 8, failover: 4, setClock: 2},
	}
	// competing has queues that take room from each other.
	competing = mix{
		length: 60, nodes: []int{1, 2, 3}, trouble: []int{0, 3}, leaves: leaves[:3], awkward: 10, limited: 30, largest: 3 * one,
		kinds: []job.Kind{job.Service, job.Batch, job.Batch},
		odds:  odds{submit: 30, revise: 3, edit: 5, kill: 8, restart: 2, reshare: 2, breakNode: 3, failover: 4},
	}
	// queueing has one line, in which large work waits and small work goes ahead.
	queueing = mix{
		length: 60, nodes: []int{1, 1, 2}, trouble: []int{0, 3}, leaves: leaves[2:3], awkward: 5, limited: 40, largest: 6 * one, fifo: true,
		kinds: []job.Kind{job.Batch},
		odds:  odds{submit: 30, revise: 2, edit: 4, kill: 12, restart: 3, reshare: 2, failover: 2},
	}
)

var clockErrors = []time.Duration{
	0, 0, 0, 0, 2 * time.Second, -2 * time.Second, 25 * time.Minute, -25 * time.Minute, 24 * time.Hour, -24 * time.Hour, 9600 * time.Hour, -9600 * time.Hour,
}

func mixOf(seed uint64) mix { return []mix{queueing, everything, serving, competing}[seed%4] }

// act does one random thing, as a user, an operator or bad luck would.
func (w *world) act() {
	if len(w.specs) == 0 {
		w.submit()
		return
	}
	var urn []func()
	add := func(weight int, action func()) { urn = append(urn, slices.Repeat([]func(){action}, weight)...) }
	odds := w.mix.odds
	add(odds.submit, w.submit)
	add(odds.revise, func() { w.reapply(w.revise) })
	add(odds.edit, func() { w.reapply(w.edit) })
	add(odds.hold, w.holdOrRelease)
	add(odds.steer, w.steerUpdate)
	add(odds.kill, func() { w.commandJob(workload.Kill) })
	add(odds.restart, func() {
		w.commandJob(pick(w.dice, workload.Restart, workload.Restart, workload.Scale, workload.RunCron))
	})
	add(odds.reshare, func() { w.apply(pick(w.dice, w.tree(), w.quota(pick(w.dice, roles...)))) })
	add(odds.maintain, w.maintain)
	add(odds.breakNode, w.changeNode)
	add(odds.sicken, w.failChecks)
	add(odds.deleteVolume, w.deleteVolume)
	add(odds.changeSecret, w.changeSecret)
	add(odds.book, w.book)
	add(odds.failover, w.loseLeader)
	add(odds.setClock, func() {
		w.setClock(pick(w.dice, clockErrors...))
	})
	pick(w.dice, urn...)()
}

// submit applies a new job, or now and then a new one under an old name.
func (w *world) submit() {
	kind := pick(w.dice, w.mix.kinds...)
	key := job.Key{Role: pick(w.dice, roles...), Env: "dev", Name: fmt.Sprint(kind, len(w.jobs))}
	if len(w.jobs) > 0 && w.chance(10) {
		key = pick(w.dice, w.jobs...)
	}
	spec := w.job(key, kind, w.jobs)
	if w.mix.bound > 0 {
		w.bind(spec)
	}
	if w.mix.odds.book > 0 {
		w.confine(spec)
	}
	if w.mix.gated {
		w.gate(spec, w.jobs)
	}
	w.jobs, w.specs = append(w.jobs, key), append(w.specs, spec)
	w.apply(document.Document{Job: spec})
}

// reapply changes a job's file and applies it again.
func (w *world) reapply(change func(*job.Spec)) {
	i := w.IntN(len(w.specs))
	w.specs[i] = new(*w.specs[i])
	if change(w.specs[i]); w.mix.bound > 0 {
		w.rebind(w.specs[i])
	}
	w.specs[i].IfStarted = pick(w.dice, "", "", job.Rerun, job.KeepStarted)
	w.apply(document.Document{Job: w.specs[i]})
}

func (w *world) steerUpdate() {
	command := workload.JobCommand{Job: pick(w.dice, w.jobs...)}
	command.Verb = pick(w.dice, workload.Pause, workload.Resume, workload.Resume, workload.Abort, workload.RollBack, workload.Pulse)
	for j := range w.cluster.View().Jobs() {
		if j.ActiveUpdate() != nil && w.chance(70) {
			command.Job = j.Key
		}
	}
	w.command(command)
}

func (w *world) commandJob(verb workload.JobVerb) {
	command := workload.JobCommand{Verb: verb, Job: pick(w.dice, w.jobs...), To: 1 + w.IntN(6), All: w.chance(20)}
	if w.chance(20) {
		command.Instances = job.OneInstance(0)
	}
	w.command(command)
}

func (w *world) maintain() {
	verb := pick(w.dice, workload.Drain, workload.Drain, workload.Schedule, workload.Return, workload.Return, workload.Return, workload.Remove)
	if w.mix.gated && verb == workload.Schedule {
		verb = workload.Cordon
	}
	w.command(workload.NodeCommand{Verb: verb, Nodes: []string{pick(w.dice, w.nodes...)}, Timeout: pick(w.dice, 0, 3*time.Minute, 20*time.Minute)})
}

func (w *world) changeNode() {
	change := workload.NodeChange{Nodes: []string{pick(w.dice, w.nodes...)}}
	change.Verb = pick(w.dice, workload.Down, workload.Crash, workload.Up, workload.Up, workload.Up, workload.Up, workload.Revocable, workload.Broken)
	switch {
	case w.chance(6):
		w.addNode()
		return
	case change.Verb == workload.Revocable:
		change.Resources = resource.Resources{{Name: resource.CPUs, Scalar: pick(w.dice, one/2, one, 3*one)}}
	case change.Verb == workload.Up && w.chance(10):
		change.Resources = w.hardware()
	case change.Verb == workload.Up && w.chance(25):
		change.Attributes = pick(w.dice, map[string][]string{"rack": {pick(w.dice, racks...)}}, w.node("").Attributes, map[string][]string{job.DedicatedAttribute: roles[:1]})
	}
	w.change(change)
}

func (w *world) loseLeader() {
	failover := w.failover()
	w.notef("failover %v", []time.Duration{failover.Gap, failover.ReconnectOver})
	w.cluster.Failover(failover)
}

func (w *world) failChecks() {
	unhealthy := workload.Unhealthy{Job: pick(w.dice, w.jobs...), For: pick(w.dice, 5*time.Second, 2*time.Minute, 20*time.Minute)}
	if w.chance(30) {
		unhealthy.Instances = job.OneInstance(0)
	}
	// Its job may have been refused.
	if w.cluster.FailChecks(unhealthy) == nil {
		w.notef("%v %v for %v", unhealthy, unhealthy.Instances, unhealthy.For)
	}
}
