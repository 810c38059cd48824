package mirror

import (
	"iter"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/gpupack"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Pool is a set of nodes with the queues' shares of it, and is scheduled by itself.
type Pool struct {
	Cluster *Cluster
	Name    string

	// Nodes is by index, with nil where one was forgotten. Outlooks goes with it.
	Nodes    []*Node
	Outlooks []Outlook
	unused   []int
	// Present nodes are not removed, Open ones take tasks, Avoided ones are due
	// for maintenance, and Emptying ones have tasks that are stopping.
	Present, Open, Avoided, Emptying, IdleGPUs nodeset.Set
	// Reserved has the nodes with resources reserved for each role.
	Reserved map[string]nodeset.Set
	// booked has the nodes of each reservation.
	booked map[string]nodeset.Set
	// free, revocable, base and whole index the nodes' rooms of those names.
	free, revocable, base, whole nodeset.Index
	// BaseVersion rises when the room that services leave changes on any node.
	BaseVersion uint64
	Gains       GainLog
	Packer      *gpupack.Packer
	offer       resource.Vector // scratch

	attributes map[string]attribute
	filters    map[string]*filter
	// attributesVersion rises when a node comes, goes or changes its attributes.
	attributesVersion uint64
	shapes            map[string]*Shape
	revocableShapes   int

	Capacity    resource.Vector
	sharesStale bool
	shares      []queue.Share
	queues      []*Queue // by index; nil until used
	// Leaves is sorted by index.
	Leaves []*Queue
	// borrowers has the indexes of the leaves that are above their guarantees, trials aside.
	borrowers nodeset.Set
	// ranks counts the classes of each rank.
	ranks       map[rank]int
	leavesInUse int

	// Woken is set when any waiting work may have become able to start, and
	// Unsettled when it may have found something to evict. A pass clears them.
	Woken, Unsettled bool
}

// Outlook is the little that a forecast needs in order to pass over a node
// without touching its memory.
type Outlook struct {
	// FirstEnd is when its first occupant is expected to end, and Ending is the node's.
	FirstEnd state.Time
	Ending   int
}

func newPool(c *Cluster, name string) *Pool {
	p := &Pool{
		Cluster: c, Name: name, sharesStale: true, BaseVersion: 1, attributesVersion: 1, ranks: map[rank]int{},
		Reserved: map[string]nodeset.Set{}, booked: map[string]nodeset.Set{}, attributes: map[string]attribute{}, filters: map[string]*filter{},
		shapes: map[string]*Shape{}, queues: make([]*Queue, len(c.State.Queues().Queues())),
	}
	p.Packer = gpupack.New(func(where string, node int) bool { return p.filter(where).nodes().Has(node) })
	return p
}

func (p *Pool) addNode(n *Node) {
	n.Pool, n.Index = p, len(p.Nodes)
	if last := len(p.unused) - 1; last >= 0 {
		n.Index, p.unused = p.unused[last], p.unused[:last]
		p.Nodes[n.Index] = n
		return
	}
	p.Nodes, p.Outlooks = append(p.Nodes, n), append(p.Outlooks, Outlook{})
}

func (p *Pool) removeNode(n *Node) {
	p.unlist(n)
	p.Present.Put(n.Index, false)
	p.Nodes[n.Index], p.unused = nil, append(p.unused, n.Index)
	p.readCapacity()
}

func (p *Pool) readCapacity() {
	p.Capacity, p.sharesStale = p.Cluster.State.Capacity(p.Name), true
	p.Wake()
}

// Root returns the root queue.
func (p *Pool) Root() *Queue { return p.Queue(p.Cluster.State.Queues().Root()) }

// Each yields the nodes of a set.
func (p *Pool) Each(set nodeset.Set) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for index := range set.All() {
			if !yield(p.Nodes[index]) {
				return
			}
		}
	}
}

// AnyRoom reports whether accept takes any open node that may have so much free now.
func (p *Pool) AnyRoom(demand resource.Vector, accept func(*Node) bool) bool {
	for index := range p.free.Select(p.Cluster.selected[:0].Keep(p.Open), demand).All() {
		if n := p.Nodes[index]; MayTake(&n.Free, demand) && accept(n) {
			return true
		}
	}
	return false
}

// MayComeToHave fills in a set with nodes, among them all that have so much free now or once stopping tasks have gone.
func (p *Pool) MayComeToHave(demand resource.Vector, set *nodeset.Set) {
	p.free.Select(p.Cluster.selected[:0].Keep(p.Open), demand).Into(set)
	set.Add(p.Emptying)
}

// BorrowersAnd yields a leaf, and then the others that may be above their guarantees.
func (p *Pool) BorrowersAnd(own *Queue) iter.Seq[*Queue] {
	return func(yield func(*Queue) bool) {
		if !yield(own) {
			return
		}
		for index := range p.borrowers.All() {
			if index != own.Index && !yield(p.queues[index]) {
				return
			}
		}
	}
}

// AnyBorrower reports whether any leaf is above its guarantee, or may have been until
// tasks that are still stopping were evicted. Their room is there to be claimed too.
func (p *Pool) AnyBorrower() bool { return !p.borrowers.Empty() || !p.Emptying.Empty() }

// AnyLeafUnequal reports whether the tasks of any one leaf differ as Unequal says.
func (p *Pool) AnyLeafUnequal() bool { return len(p.ranks) > p.leavesInUse }

// noteBorrowing is called when a leaf's use or guarantee has changed for good.
func (q *Queue) noteBorrowing() { q.Pool.borrowers.Put(q.Index, q.Above(false) != 0) }

func searchLeaves(leaves []*Queue, index int) (at int, found bool) {
	return slices.BinarySearchFunc(leaves, index, func(leaf *Queue, index int) int { return leaf.Index - index })
}

// Unequal reports whether its tasks differ in leaf, tier, priority or a user that counts. While
// they do not, none can evict another.
func (p *Pool) Unequal() bool { return len(p.ranks) > 1 }

// Wake makes the next pass look at all of the pool's waiting work again.
func (p *Pool) Wake() { p.Woken, p.Unsettled = true, true }

// Reshare reads the guarantees and maxima again if they may have changed.
func (p *Pool) Reshare() {
	if p.sharesStale {
		p.setShares(p.Cluster.State.Shares(p.Name))
	}
}

// Suppose gives queues the guarantees that they would have with more resources to
// share, until the next Reshare.
func (p *Pool) Suppose(more resource.Vector) {
	st := p.Cluster.State
	shareable := st.Shareable(p.Name).Clone()
	shareable.Add(more)
	shares := st.Queues().Resolve(p.Name, st.Names(), shareable)
	for i, actual := range st.Shares(p.Name) {
		shares[i].Max = actual.Max
	}
	p.setShares(shares)
	p.sharesStale = true
}

func (p *Pool) setShares(shares []queue.Share) {
	p.sharesStale, p.shares = false, shares
	for _, q := range p.queues {
		if q != nil {
			q.readShare()
		}
	}
}

// GainLog remembers the last few nodes that gained room, so that what failed
// before need only look at those.
type GainLog struct {
	Total uint64
	last  [32]*Node
}

// Add notes that work which did not fit on a node may now, or sooner.
func (g *GainLog) Add(n *Node) {
	g.last[g.Total%uint64(len(g.last))] = n
	g.Total++
}

// Since appends the open nodes that gained after Total was as given, unless it no longer knows.
func (g *GainLog) Since(total uint64, nodes []*Node) ([]*Node, bool) {
	if g.Total-total > uint64(len(g.last)) {
		return nodes, false
	}
	for ; total < g.Total; total++ {
		if n := g.last[total%uint64(len(g.last))]; n.IsOpen() && !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes, true
}
