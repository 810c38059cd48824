package sched

import (
	"iter"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/gpupack"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
)

// pool is a set of nodes with the queues' shares of it, and is scheduled by itself.
type pool struct {
	s    *Scheduler
	name string

	nodes    []*node // by index; nil where one was forgotten
	unused   []int
	outlooks []outlook // by index
	// present nodes are not removed, open ones take tasks, avoided ones are due
	// for maintenance, and emptying ones have tasks that are stopping.
	present, open, avoided, emptying, idleGPUs nodeset.Set
	reserved                                   map[string]nodeset.Set // by role
	// free, revocable and base index the rooms of those names, and whole the empty ones.
	free, revocable, base, whole nodeset.Index
	baseVersion                  uint64
	gains                        gainLog
	packer                       *gpupack.Packer
	offer                        resource.Vector // scratch

	attributes map[string]attribute
	filters    map[string]*filter
	// classes rises when a node comes, goes or changes its attributes.
	classes         uint64
	shapes          map[string]*shape
	revocableShapes int

	capacity    resource.Vector
	sharesStale bool
	shares      []queue.Share
	branches    []*branch // by queue index; nil until used
	leaves      []*branch
	// borrowers are the leaves above their guarantees, as of the root's version given.
	borrowers        []*branch
	borrowersVersion uint64

	// lanes counts those of all leaves, and waitingLeaves the leaves that have any.
	lanes, waitingLeaves int
	// allWoken and woken are the leaves that the next pass is to visit.
	allWoken bool
	woken    []*branch

	holds    []*hold // by number
	lastHold uint64
	// inOrder is set during a sweep while only the leaf being served has changed, so
	// that it is the most under-served of those with turns. The holds of the rest are resting.
	inOrder bool
	resting []*hold
	// heldBack is set when work was refused for another leaf's hold.
	heldBack  bool
	claimants roster[*request]
	rounds    rounds
}

func newPool(s *Scheduler, name string) *pool {
	p := &pool{
		s: s, name: name, sharesStale: true, baseVersion: 1, classes: 1, rounds: rounds{number: 1, shieldEnds: never, standings: map[standing]int{}},
		reserved: map[string]nodeset.Set{}, attributes: map[string]attribute{}, filters: map[string]*filter{},
		shapes: map[string]*shape{}, branches: make([]*branch, len(s.state.Queues().Queues())),
	}
	p.packer = gpupack.New(func(where string, node int) bool { return p.filter(where).nodes().Has(node) })
	return p
}

func (p *pool) addNode(n *node) {
	n.pool, n.index = p, len(p.nodes)
	if last := len(p.unused) - 1; last >= 0 {
		n.index, p.unused = p.unused[last], p.unused[:last]
		p.nodes[n.index] = n
		return
	}
	p.nodes, p.outlooks = append(p.nodes, n), append(p.outlooks, outlook{})
}

func (p *pool) removeNode(n *node) {
	n.setOpen(false)
	p.unclass(n)
	p.present.Put(n.index, false)
	p.nodes[n.index], p.unused = nil, append(p.unused, n.index)
	p.capacity, p.sharesStale = p.s.state.Capacity(p.name), true
	p.wake()
}

// each yields the nodes of a set.
func (p *pool) each(set nodeset.Set) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for index := range set.All() {
			if !yield(p.nodes[index]) {
				return
			}
		}
	}
}

// borrowersAnd yields, in order, the leaves that are above their guarantees and one more.
func (p *pool) borrowersAnd(own *branch) iter.Seq[*branch] {
	if version := p.branch(p.s.state.Queues().Root()).version; p.borrowersVersion != version {
		p.borrowers, p.borrowersVersion = p.borrowers[:0], version
		for _, leaf := range p.leaves {
			if leaf.above(leaf.future) != 0 {
				p.borrowers = append(p.borrowers, leaf)
			}
		}
	}
	at, found := searchLeaves(p.borrowers, own.index)
	return func(yield func(*branch) bool) {
		for _, leaves := range [...][]*branch{p.borrowers[:at], {own}, p.borrowers[at+count(found):]} {
			for _, leaf := range leaves {
				if !yield(leaf) {
					return
				}
			}
		}
	}
}

func searchLeaves(leaves []*branch, index int) (at int, found bool) {
	return slices.BinarySearchFunc(leaves, index, func(leaf *branch, index int) int { return leaf.index - index })
}

// wake makes the next pass look at all waiting work again.
func (p *pool) wake() {
	p.allWoken = true
	p.unsettle()
}

// reshare reads the guarantees and maxima again if they may have changed.
func (p *pool) reshare() {
	if !p.sharesStale {
		return
	}
	p.sharesStale, p.shares = false, p.s.state.Shares(p.name)
	for _, b := range p.branches {
		if b != nil {
			b.readShare()
		}
	}
}

// gainLog remembers the last few nodes that gained room, so that what failed
// before need only look at those.
type gainLog struct {
	total uint64
	last  [32]*node
}

func (g *gainLog) add(n *node) {
	g.last[g.total%uint64(len(g.last))] = n
	g.total++
}

// since appends the nodes that gained after total was as given, unless it no longer knows.
func (g *gainLog) since(total uint64, nodes []*node) ([]*node, bool) {
	if g.total-total > uint64(len(g.last)) {
		return nodes, false
	}
	for ; total < g.total; total++ {
		if n := g.last[total%uint64(len(g.last))]; n.open && !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes, true
}
