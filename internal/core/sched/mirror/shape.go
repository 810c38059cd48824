package mirror

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/gpupack"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
)

// Shape is what tasks need of a node. Tasks of one shape fit the same nodes, but
// for what their siblings rule out. Its methods use the pool's indexes to list
// the nodes that are worth a fit test.
type Shape struct {
	Pool *Pool
	// Task stands for any that has this shape.
	Task   fit.Task
	Demand gpupack.Demand
	key    string
	filter *filter
	// ordinary and revocable are what it takes of each on every node.
	ordinary, revocable resource.Vector
	users               int

	// fitted is where it last fitted. If it has since fitted nowhere, full is set
	// and gains is the pool's total then.
	fitted *Node
	full   bool
	gains  uint64
}

func (p *Pool) shape(task fit.Task) *Shape {
	c, key := task.Config, fit.AppendKey(make([]byte, 0, 128), &task)
	if sh := p.shapes[string(key)]; sh != nil {
		return sh
	}
	sh := &Shape{
		key: string(key), Pool: p, Task: task, filter: p.filter(whereOf(c)), ordinary: c.Vector,
		Demand: gpupack.Demand{CPUs: c.Vector.At(resource.CPUsAt), Mem: c.Vector.At(resource.MemAt), GPUs: c.Vector.At(resource.GPUsAt)},
	}
	if c.Tier == job.Revocable {
		p.revocableShapes++
		// Which mem it takes differs by node, so neither index can rule a node out by it.
		sh.ordinary, sh.revocable = c.Vector.Clone(), resource.Vector{sh.Demand.CPUs}
		clear(sh.ordinary[:min(len(c.Vector), resource.MemAt+1)])
		sh.Demand.CPUs = 0
	}
	p.shapes[sh.key] = sh
	return sh
}

// Ordinary returns what it takes of a node's own resources, on any node.
func (sh *Shape) Ordinary() resource.Vector { return sh.ordinary }

// Kind returns what the GPU packer knows it by.
func (sh *Shape) Kind() gpupack.Kind { return gpupack.Kind{Demand: sh.Demand, Where: sh.filter.where} }

// Only returns the node that a bound shape is bound to, and whether it is bound.
// The node is nil if it is not in the pool.
func (sh *Shape) Only() (n *Node, bound bool) {
	if sh.Task.Bound == 0 {
		return nil, false
	}
	if n = sh.Pool.Cluster.nodes[sh.Task.Bound]; n != nil && n.Pool != sh.Pool {
		n = nil
	}
	return n, true
}

// Eligible selects open nodes, among them all that the shape could ever use.
// A selection is good until the next is made.
func (sh *Shape) Eligible() nodeset.Selection {
	c := sh.Pool.Cluster
	n, bound := sh.Only()
	if !bound {
		nodes := c.selected[:0].Keep(sh.filter.nodes()).Keep(sh.Pool.Open)
		if sh.Task.Booked {
			nodes = nodes.Keep(sh.Pool.booked[sh.Task.Config.Reservation])
		}
		if c.Trial.Domain != nil {
			nodes = nodes.Keep(c.Trial.Domain)
		}
		return nodes
	}
	if c.scratch = c.scratch[:0]; n != nil {
		c.scratch.Put(n.Index, n.IsOpenTo(sh.Task.Config))
	}
	return c.selected[:0].Keep(c.scratch)
}

// Roomy selects nodes, among them all that have room for the shape now.
func (sh *Shape) Roomy() nodeset.Selection {
	return sh.Pool.revocable.Select(sh.Pool.free.Select(sh.Eligible(), sh.ordinary), sh.revocable)
}

// BesideServices selects nodes, among them all where services leave room for the shape.
func (sh *Shape) BesideServices() nodeset.Selection {
	return sh.Pool.base.Select(sh.Eligible(), sh.ordinary)
}

// Tightest returns the selected node that accept takes and that has the fewest
// cpus free, or least mem for a shape without cpus; or nil.
func (sh *Shape) Tightest(nodes nodeset.Selection, accept func(*Node) bool) *Node {
	p, by := sh.Pool, resource.CPUsAt
	if n, bound := sh.Only(); bound {
		if n == nil || !nodes.Has(n.Index) || !accept(n) {
			return nil
		}
		return n
	}
	if sh.ordinary.At(by) == 0 {
		by = resource.MemAt
	}
	index := p.free.Tightest(nodes, by, sh.ordinary.At(by), func(index int) bool { return accept(p.Nodes[index]) })
	if index < 0 {
		return nil
	}
	return p.Nodes[index]
}

// FitsAnEmptyNode reports whether any open node is one for the shape, and large enough.
func (sh *Shape) FitsAnEmptyNode() bool {
	for index := range sh.Pool.whole.Select(sh.Eligible(), sh.ordinary).All() {
		if fit.Suits(&sh.Task, &sh.Pool.Nodes[index].Node).Fits() {
			return true
		}
	}
	return false
}

// HasRoom reports whether a task fits on some node now, holds and siblings aside.
// It remembers a failure until a node gains room, so no trial may be under way.
func (sh *Shape) HasRoom() bool {
	p := sh.Pool
	if sh.full && sh.gains == p.Gains.Total {
		return false
	}
	fits := func(n *Node) bool {
		var rooms [2]fit.Room
		return MayTake(&n.Free, sh.ordinary) && fit.Test(&sh.Task, &n.Node, n.Now(rooms[:0])...).Fits()
	}
	if sh.fitted != nil && fits(sh.fitted) {
		return true
	}
	sh.fitted = nil
	var few [4]*Node
	if gained, known := p.Gains.Since(sh.gains, few[:0]); known && sh.full && sh.Task.Bound == 0 {
		if at := slices.IndexFunc(gained, fits); at >= 0 {
			sh.fitted = gained[at]
		}
	} else {
		sh.fitted = sh.Tightest(sh.Roomy(), fits)
	}
	sh.full, sh.gains = sh.fitted == nil, p.Gains.Total
	return !sh.full
}
