package state

import (
	"maps"
	"strings"
	"sync"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// pool is the capacity of the nodes of one pool. It never changes: the map of
// pools is replaced instead. Shares are worked out when first needed, since
// nodes often come and go by the thousand.
type pool struct {
	// shareable is the part of total that is neither on dedicated nodes nor in a Part.
	total, shareable resource.Vector
	shares           func() []queue.Share
}

// newPool divides only what is shareable into guarantees, since no queue could
// take back the rest. Maxima are of all that there is, as all use counts against them.
func (s *State) newPool(name string, total, shareable resource.Vector) *pool {
	tree, names := s.queues, s.names
	return &pool{total, shareable, sync.OnceValue(func() []queue.Share {
		shares := tree.Resolve(name, names, total)
		if !shareable.Equal(total) {
			for i, shared := range tree.Resolve(name, names, shareable) {
				for at, guarantee := range shared.Guarantee {
					shares[i].Guarantee[at] = min(guarantee, shares[i].Max[at])
				}
			}
		}
		return shares
	})}
}

func (s *State) reshareAll() {
	pools := make(map[string]*pool, len(s.pools))
	for name, p := range s.pools {
		pools[name] = s.newPool(name, p.total, p.shareable)
	}
	s.pools = pools
}

// postCapacity adds sign times a node's capacity to its pool. A silent or
// draining node still counts, because its tasks do.
func (s *State) postCapacity(n *Node, sign int64) {
	if !n.Counts() {
		return
	}
	total, shareable := s.Capacity(n.Pool).Clone(), s.Shareable(n.Pool).Clone()
	total.AddTimes(n.Total, sign)
	shareable.AddTimes(n.Shareable(), sign)
	pools := make(map[string]*pool, len(s.pools)+1)
	maps.Copy(pools, s.pools)
	if pools[n.Pool] = s.newPool(n.Pool, total, shareable); total.IsZero() {
		delete(pools, n.Pool)
	}
	s.pools = pools
}

// Queues returns the queue tree.
func (s *State) Queues() *queue.Tree { return s.queues }

// Pools returns the sorted names of the pools that have capacity; "" is the default.
func (s *State) Pools() []string { return resource.SortedKeys(s.pools) }

// Capacity returns what the nodes of a pool have in all.
func (s *State) Capacity(pool string) resource.Vector {
	if p := s.pools[pool]; p != nil {
		return p.total
	}
	return nil
}

// Shareable returns the part of a pool's capacity that queues' guarantees divide.
func (s *State) Shareable(pool string) resource.Vector {
	if p := s.pools[pool]; p != nil {
		return p.shareable
	}
	return nil
}

// Shareable returns what a node has for any role's work.
func (n *Node) Shareable() resource.Vector {
	if strings.Trim(n.Attributes[job.DedicatedAttribute], ", ") != "" {
		return nil
	}
	return n.unreserved()
}

// Shares returns each queue's guarantee and maximum in a pool, by Queue.Index.
func (s *State) Shares(pool string) []queue.Share {
	if p := s.pools[pool]; p != nil {
		return p.shares()
	}
	return s.queues.Resolve(pool, s.names, nil)
}

// SetQueues replaces the queue tree.
type SetQueues struct {
	Config queue.Config `cbor:"1,keyasint"`
}

func (SetQueues) Kind() Kind { return kindSetQueues }

func (c SetQueues) apply(s *State) error {
	tree, err := queue.Build(c.Config)
	if err != nil {
		return err
	}
	if err := s.checkJobsKeepLeaves(tree); err != nil {
		return err
	}
	s.queues = tree
	s.reshareAll()
	s.note(Change{Kind: QueuesChanged})
	s.emit(Event{Kind: QueuesEvent, Status: "CHANGED"})
	return nil
}

func (s *State) checkJobsKeepLeaves(tree *queue.Tree) error {
	isLeaf := func(path string) bool {
		q := tree.Get(path)
		return q != nil && q.IsLeaf()
	}
	homeless := map[ConfigID]bool{}
	for c := range s.Configs() {
		if !isLeaf(c.Queue) {
			homeless[c.ID] = true
		}
	}
	if len(homeless) == 0 {
		return nil
	}
	for j := range s.Jobs() {
		for id := range s.configsInUse(j) {
			if !homeless[id] {
				continue
			}
			path, change := s.Config(id).Queue, "removed"
			if tree.Get(path) != nil {
				change = "given children"
			}
			return refusal.New(refusal.Conflict,
				"queue %s cannot be %s while it has jobs, such as %s; set its state to stopped and let them end, or kill them first",
				path, change, j.Key).At("queues")
		}
	}
	return nil
}
