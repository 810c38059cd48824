// Package gpupack prices a placement by the GPUs that it would strand: leave
// free, but of no use to the tasks that are likely to come. What is likely is
// learned from the tasks that wait and those seen so far. Prices only rank nodes; whether a task
// fits is not decided here.
package gpupack

import (
	"maps"
	"math"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

const (
	// fullerFirst breaks near ties in favour of nodes with fewer GPUs free.
	fullerFirst = 0.0003
	// pastWeight is how many waiting tasks count as much as all that were seen.
	pastWeight = 256
	// maxLists bounds the demands whose prices are remembered.
	maxLists = 256
	// maxKinds bounds the kinds that are counted.
	maxKinds = 4096
)

// Packer prices placements on one set of nodes, which are small dense numbers.
type Packer struct {
	allows func(where string, node int) bool

	counts  map[Kind]int
	counted int // the sum of counts
	unused  int // how many of those the mix has yet to take in
	// waiting counts the tasks that are known to come next, and awaited all of
	// them. The mix was learned when awaited was learnedAt.
	waiting            map[Kind]int
	awaited, learnedAt int
	mix                *mix

	nodes   []node
	prints  []uint64 // by node; 0 until weighed
	lists   map[Demand]*Prices
	scratch room
}

type node struct {
	room
	masked   bool
	mask     uint64 // the typical kinds that may run here
	stranded float64
}

// New returns a packer that asks allows whether a Kind's Where takes in a node.
func New(allows func(where string, node int) bool) *Packer {
	return &Packer{allows: allows, counts: map[Kind]int{}, waiting: map[Kind]int{}, lists: map[Demand]*Prices{}}
}

// See counts one more task towards the mix.
func (p *Packer) See(kind Kind) {
	if kind.GPUs <= 0 {
		return
	}
	p.counts[kind]++
	p.counted++
	p.unused++
	if p.counted > memory || len(p.counts) > maxKinds {
		p.counted = 0
		for kind, n := range p.counts {
			p.counts[kind] = n / 2
			p.counted += n / 2
		}
		maps.DeleteFunc(p.counts, func(_ Kind, n int) bool { return n == 0 })
	}
}

// Await counts a task into those that wait, or with -1 out of them.
func (p *Packer) Await(kind Kind, change int) {
	if kind.GPUs <= 0 {
		return
	}
	p.awaited += change
	if p.waiting[kind] += change; p.waiting[kind] == 0 {
		delete(p.waiting, kind)
	}
}

// Learned is what a packer has gathered from the tasks that it has seen.
type Learned struct {
	counts                     map[Kind]int
	counted, unused, learnedAt int
	mix                        *mix // never written to
}

// Learned returns a copy for another packer to Recall.
func (p *Packer) Learned() Learned {
	return Learned{maps.Clone(p.counts), p.counted, p.unused, p.learnedAt, p.mix}
}

// Recall takes over what another packer has learned, so that it prices alike.
func (p *Packer) Recall(l Learned) {
	p.counts, p.counted, p.unused, p.learnedAt = l.counts, l.counted, l.unused, l.learnedAt
	p.setMix(l.mix)
}

// SetRoom records what a node and each of its devices have free.
func (p *Packer) SetRoom(at int, cpus, mem resource.Amount, devices []resource.Amount) {
	for len(p.nodes) <= at {
		p.nodes, p.prints = append(p.nodes, node{}), append(p.prints, 0)
	}
	p.nodes[at].set(cpus, mem, devices)
	p.prints[at] = 0
}

// Reclass tells the packer that allows may now answer differently for a node.
func (p *Packer) Reclass(at int) {
	if at < len(p.nodes) {
		p.nodes[at].masked, p.prints[at] = false, 0
	}
}

// learn renews the mix once a third of the tasks counted are new to it, or the
// number that wait has moved by as much. Doing so more often would throw away
// remembered prices for little gain.
func (p *Packer) learn() {
	if p.mix != nil && 3*p.unused <= p.counted && 3*max(p.awaited-p.learnedAt, p.learnedAt-p.awaited) <= p.learnedAt+pastWeight {
		return
	}
	weights := make(map[Kind]int, len(p.counts))
	for kind, n := range p.counts {
		weights[kind] = n * pastWeight
	}
	for kind, n := range p.waiting {
		weights[kind] += n * max(p.counted, 1)
	}
	p.unused, p.learnedAt = 0, p.awaited
	p.setMix(newMix(weights, float64(p.awaited)/float64(p.awaited+pastWeight)))
}

func (p *Packer) setMix(m *mix) {
	p.mix = m
	clear(p.lists)
	for at := range p.nodes {
		p.Reclass(at)
	}
}

func (p *Packer) weigh(at int) {
	n := &p.nodes[at]
	if !n.masked {
		n.masked, n.mask = true, 0
		for bit, kind := range p.mix.kinds {
			if p.allows(kind.Where, at) {
				n.mask |= 1 << bit
			}
		}
	}
	n.stranded = p.mix.stranded(&n.room, n.mask)
	p.prints[at] = n.fingerprint(n.mask)
}

// Prices is what one demand costs on each node. It is good until the next See.
type Prices struct {
	packer *Packer
	demand Demand
	byNode []price
	// byRoom spares the sums for nodes that are alike, as empty ones are.
	byRoom [64]price
}

type price struct {
	print uint64
	cost  float64
}

// Prices returns the prices of a demand.
func (p *Packer) Prices(demand Demand) *Prices {
	p.learn()
	list := p.lists[demand]
	if list == nil {
		if len(p.lists) >= maxLists {
			clear(p.lists)
		}
		list = &Prices{packer: p, demand: demand}
		p.lists[demand] = list
	}
	if missing := len(p.nodes) - len(list.byNode); missing > 0 {
		list.byNode = append(list.byNode, make([]price, missing)...)
	}
	return list
}

// At returns how much more would be stranded with the demand on a node, on the
// best of its devices. It is +Inf if the devices have no room for it.
func (l *Prices) At(at int) float64 {
	if known := l.byNode[at]; known.print != 0 && known.print == l.packer.prints[at] {
		return known.cost
	}
	return l.work(at)
}

func (l *Prices) work(at int) float64 {
	if l.packer.prints[at] == 0 {
		l.packer.weigh(at)
	}
	print := l.packer.prints[at]
	alike := &l.byRoom[print>>58]
	if alike.print != print {
		*alike = price{print, l.cheapest(at)}
	}
	l.byNode[at] = *alike
	return alike.cost
}

func (l *Prices) cheapest(at int) float64 {
	n, cost := &l.packer.nodes[at], math.Inf(1)
	if resource.Amount(n.whole)*resource.One >= l.demand.GPUs {
		cost = l.OnDevice(at, resource.One)
	}
	for i, free := range n.shares {
		if l.demand.GPUs > 0 && free >= l.demand.GPUs && (i == 0 || free != n.shares[i-1]) {
			cost = min(cost, l.OnDevice(at, free))
		}
	}
	return cost
}

// OnDevice returns the price on one of the node's devices that has so much free.
func (l *Prices) OnDevice(at int, free resource.Amount) float64 {
	p := l.packer
	if p.prints[at] == 0 {
		p.weigh(at)
	}
	n := &p.nodes[at]
	p.scratch.after(&n.room, l.demand, free)
	return p.mix.stranded(&p.scratch, n.mask) - n.stranded + fullerFirst*float64(n.gpus())
}
