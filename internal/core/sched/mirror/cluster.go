// Package mirror is the scheduler's picture of the cluster: nodes with their
// room, queues with their use, and what occupies them. It chooses no node and no victim.
//
// The state holds the same facts, but in a form made for the log. The mirror adds
// indexes for finding nodes and victims quickly, knows what each node will have
// once stopping tasks have gone, and can be changed on a Trial and changed back.
// All of it can be rebuilt from the state, which is what a new leader does.
package mirror

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Cluster mirrors one state.
type Cluster struct {
	State *state.State
	// Pools is sorted by name.
	Pools   []*Pool
	Running RunningJobs
	Trial   Trial
	// OnChange is called when the room of a node changes for good.
	OnChange func(*Node)

	writer  *state.Writer
	options Options

	nodes       map[state.NodeID]*Node
	jobs        lists.Table[state.JobID, Job]
	configs     map[configKey]*Config
	roles       map[string]*role
	tasks       lists.Table[state.TaskID, Occupant]
	allocations map[state.InstanceKey]*Occupant
	// due has the occupants that will outlive an estimate or lapse, soonest first.
	due lists.Heap[deadline]

	// borrowingKnown is unset while the tasks placed up to loadedAt have yet to be judged by BeganBorrowing.
	borrowingKnown bool
	loadedAt       state.Time

	// loading is set while Load enters the tasks, and nodes are not yet indexed.
	loading bool
	// names is how many resource names the state had when they were last read.
	names int
	// idle jobs may have no task left, and unsorted classes have lost their order of age.
	idle     []*Job
	unsorted []*Class
	// selected and scratch are memory for one search at a time.
	selected nodeset.Selection
	scratch  nodeset.Set
}

// New returns an empty mirror, to be filled by Load.
func New(w *state.Writer, options Options) *Cluster {
	return &Cluster{
		State: w.State(), Running: newRunningJobs(w.State().Queues()), writer: w, options: options,
		nodes: map[state.NodeID]*Node{}, jobs: lists.Table[state.JobID, Job]{}, configs: map[configKey]*Config{}, roles: map[string]*role{},
		tasks: lists.Table[state.TaskID, Occupant]{}, allocations: map[state.InstanceKey]*Occupant{},
		due:   lists.Heap[deadline]{Less: func(a, b deadline) bool { return a.at < b.at }},
		names: len(w.State().Names()), selected: make(nodeset.Selection, 0, 32),
	}
}

// Load calls enter to bring in the state's tasks, and indexes the nodes only afterwards.
func (c *Cluster) Load(enter func()) {
	c.loading = true
	enter()
	c.loading, c.loadedAt, c.borrowingKnown = false, c.Now(), len(c.tasks) == 0
	for _, n := range c.nodes {
		n.rebased()
		n.changed()
	}
	c.recallRecentUse()
}

// Now returns the scheduler's time.
func (c *Cluster) Now() state.Time { return c.writer.Now() }

// Pool returns the pool of a name, which it adds if need be.
func (c *Cluster) Pool(name string) *Pool {
	i, found := slices.BinarySearchFunc(c.Pools, name, func(p *Pool, name string) int { return cmp.Compare(p.Name, name) })
	if !found {
		c.Pools = slices.Insert(c.Pools, i, newPool(c, name))
	}
	return c.Pools[i]
}

// Node returns a node, or nil.
func (c *Cluster) Node(id state.NodeID) *Node { return c.nodes[id] }

// WakeAll makes the next pass look at all waiting work again.
func (c *Cluster) WakeAll() {
	for _, p := range c.Pools {
		p.Wake()
	}
}

// FollowNames takes in resource names that are new to the state.
func (c *Cluster) FollowNames() {
	if names := len(c.State.Names()); names != c.names {
		c.names = names
		for _, p := range c.Pools {
			p.sharesStale = true
		}
		for _, r := range c.roles {
			r.readLimit(c.State)
		}
	}
}

// Tidy ends a run of changes. It forgets the jobs that have no task left only
// now, so that one whose only task was replaced keeps what is known of it.
func (c *Cluster) Tidy() {
	for _, j := range c.idle {
		if j.idle() {
			c.jobs.Delete(j.ID)
		}
	}
	for _, class := range c.unsorted {
		class.sortByAge()
	}
	clear(c.idle)
	c.idle, c.unsorted = c.idle[:0], nil
}
