package sched

import (
	"math"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file picks one of the nodes that pass the fit test. Nothing here may keep
// a task from starting: a node that it would rather not have is still taken if
// there is no other.

// spreadWidth is over how many nodes a large service is spread at least. More
// would add little safety, and leave no node free of services for large work.
const spreadWidth = 8

// chooseOwnRoom takes the room that the task has, unless it would rather move.
func (a *attempt) chooseOwnRoom(p *mirror.Placement, _ int) bool {
	a.prepare(p.Pending)
	return a.own != nil && a.dislike(a.own) == 0 && a.admits(a.own) && a.settleOn(a.own, p)
}

// chooseBest takes the task's own room, or a node that it dislikes less.
func (a *attempt) chooseBest(p *mirror.Placement, before int) bool {
	if a.chooseOwnRoom(p, before) {
		return true
	}
	n := a.bestNode()
	if a.own != nil && a.admits(a.own) && (n == nil || a.dislike(a.own) <= a.dislike(n)) {
		n = a.own
	}
	return n != nil && a.settleOn(n, p)
}

func (a *attempt) prepare(task mirror.Pending) {
	a.turnTo(task)
	a.failedOn = a.failedOn[:0]
	if r := a.request; r.key.seniority == firstTask && !r.isGang() {
		return
	}
	instance := a.s.state.Instance(state.KeyOf(a.request.job.ID, task.Instance))
	for past := range a.s.state.History(instance) {
		if len(a.failedOn) == int(instance.Failures) {
			break
		}
		if past.State == job.Failed || past.State == job.Finished {
			a.failedOn = append(a.failedOn, past.Node)
		}
	}
}

// dislike is 0 for a node that the task has nothing against. It rises, the
// weightiest first, if the node is due for maintenance, if the task may be
// evicted there for a reservation, the more lately the instance has failed there, and with the instances of its service that are there.
func (a *attempt) dislike(n *mirror.Node) (dislike int64) {
	if j := a.request.job; j.Service && j.OnNode(n) >= max(j.Instances/spreadWidth, 1) {
		dislike = int64(j.OnNode(n))
	}
	if at := slices.Index(a.failedOn, n.ID); at >= 0 {
		dislike += int64(len(a.failedOn)-at) << 24
	}
	if len(n.Bookings) > 0 && a.risksEviction(n) {
		dislike += 1 << 47
	}
	return dislike + int64(lists.Count(n.Pool.Avoided.Has(n.Index)))<<48
}

// bestNode returns the node for the task, or nil. Among those that it dislikes
// least, it prefers those with resources reserved for its role, and then the best packing.
func (a *attempt) bestNode() *mirror.Node {
	sh := a.config.Shape
	nodes := a.request.job.DropAtLimit(sh.Roomy(), a.config)
	var least *mirror.Node
	// A search passes over the nodes that are disliked, so if it finds none it has seen them all.
	accept := func(n *mirror.Node) bool {
		dislike := a.dislike(n)
		if dislike > 0 && (least == nil || dislike < a.dislike(least)) && a.admits(n) {
			least = n
		}
		return dislike == 0 && a.admits(n)
	}
	among := func(nodes nodeset.Selection) *mirror.Node {
		if reserved := sh.Pool.Reserved[a.config.Role]; reserved != nil {
			if n := a.bestPacking(nodes.Keep(reserved), accept); n != nil {
				return n
			}
		}
		return a.bestPacking(nodes, accept)
	}
	// Those due for maintenance may be many, so they are not even looked at while there is another.
	if !sh.Pool.Avoided.Empty() {
		if n := among(nodes.Drop(sh.Pool.Avoided)); n != nil {
			return n
		}
	}
	if least == nil {
		if n := among(nodes); n != nil {
			return n
		}
	}
	return least
}

// bestPacking packs tasks without GPUs as tightly as it can, away from idle GPUs
// if it can, and all others so as to strand the least.
func (a *attempt) bestPacking(nodes nodeset.Selection, accept func(*mirror.Node) bool) (best *mirror.Node) {
	sh, p := a.config.Shape, a.config.Shape.Pool
	if sh.Demand.GPUs == 0 {
		if n := sh.Tightest(nodes.Drop(p.IdleGPUs), accept); n != nil {
			return n
		}
	}
	set := &a.s.candidates
	if nodes.Keep(p.IdleGPUs).Into(set); set.Empty() {
		return nil
	}
	prices, lowest := p.Packer.Prices(sh.Demand), math.Inf(1)
	for index := range set.All() {
		if price := prices.At(index); price < lowest && accept(p.Nodes[index]) {
			best, lowest = p.Nodes[index], price
		}
	}
	return best
}

// pickDevices chooses among the devices that have room for the task.
func (a *attempt) pickDevices(n *mirror.Node, task mirror.Pending) (picked uint64) {
	wanted, each := a.config.Devices()
	if wanted == 0 {
		return 0
	}
	var memory [4]fit.Room
	_, rooms, _ := a.fit(n, memory[:0])
	devices := ^uint64(0)
	for _, room := range rooms {
		devices &= room.DevicesFor(a.config.Config)
	}
	if o := a.s.roomOf(a.request, task); n == a.own && o.Config.Shape.Demand.GPUs == a.config.Shape.Demand.GPUs && o.GPUs&^devices == 0 {
		return o.GPUs
	}
	if each == resource.One {
		for ; wanted > 0; wanted-- {
			picked |= devices & -devices
			devices &= devices - 1
		}
		return picked
	}
	prices, lowest := n.Pool.Packer.Prices(a.config.Shape.Demand), math.Inf(1)
	for i, used := range n.Free.Devices {
		if devices&(1<<i) == 0 {
			continue
		}
		// Between equals, the fuller device.
		if price := prices.OnDevice(n.Index, resource.One-used) - float64(used)*1e-9; price < lowest {
			picked, lowest = 1<<i, price
		}
	}
	return picked
}
