package control

// A service with everyNode has one instance bound to each node that it could run
// on. Instances are added and removed as nodes come, change and go; all else is as
// in any service.
//
// While an update rolls forward, the job stays on the nodes of its old version, so
// a rollback finds it where it was. A node that joins meanwhile gets the old version
// and a step at the end of the update, so a paused canary does not spread.

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// coverage is where a job has its instances. It is good while the job stands as it was read.
type coverage struct {
	byNode map[state.NodeID]uint32
	read   standing
}

// standing is all of a job that decides which nodes it is for.
type standing struct {
	definition *state.Definition
	update     int
}

func standingOf(j *state.Job) standing {
	if u := j.ActiveUpdate(); u != nil {
		return standing{j.Definition, u.Number}
	}
	return standing{definition: j.Definition}
}

// cover works out one change to a job's instances.
type cover struct {
	*coverage
	state *state.State
	job   *state.Job
	add   []state.Posting
	// removed has the instances that go, by why.
	removed map[job.Reason][]job.Span
	// taken has the numbers that add has, and no number below lowest is free.
	taken  map[uint32]bool
	lowest uint32
	// charged is what add raises the charge of an update by.
	charged resource.Vector
	// endsAStep is set if an update was at work on one that goes.
	endsAStep bool
}

func newCover(s *state.State, j *state.Job, known *coverage) *cover {
	return &cover{coverage: known, state: s, job: j, removed: map[job.Reason][]job.Span{}, taken: map[uint32]bool{}}
}

// Cover returns the commands that bring a job's instances in line with all nodes.
func Cover(s *state.State, j *state.Job) []state.Command { return coverAll(s, j).commands() }

func coverAll(s *state.State, j *state.Job) *cover {
	c := newCover(s, j, &coverage{byNode: map[state.NodeID]uint32{}})
	for number := range j.Instances().All() {
		node := s.Instance(state.KeyOf(j.ID, number)).Node
		if _, twice := c.byNode[node]; twice || s.Node(node) == nil {
			c.remove(number, job.ReasonScaledDown)
		} else {
			c.byNode[node] = number
		}
	}
	for n := range s.Nodes() {
		c.consider(n, new(fit.NewNode(s, n)))
	}
	return c
}

// NodesFor returns how many nodes would now have an instance of a configuration.
func NodesFor(s *state.State, config *state.Config) (nodes int) {
	for n := range s.Nodes() {
		if WouldCover(s, config, n) {
			nodes++
		}
	}
	return nodes
}

// WouldCover reports whether a node would now have an instance of a configuration.
func WouldCover(s *state.State, config *state.Config, n *state.Node) bool {
	return gone(s, n) == job.NoReason && isFor(config, new(fit.NewNode(s, n)))
}

// StaysOn reports whether an instance's node is one for a configuration.
func StaysOn(s *state.State, key state.InstanceKey, config *state.Config) bool {
	n := s.Node(s.Instance(key).Node)
	return n != nil && isFor(config, new(fit.NewNode(s, n)))
}

func isFor(config *state.Config, n *fit.Node) bool {
	return fit.Ever(&fit.Task{Config: config}, n).Matches()
}

// gone returns why a node is to have no instance of any such job, or NoReason.
func gone(s *state.State, n *state.Node) job.Reason {
	if n.Status >= state.NodeLost {
		return job.ReasonNodeLost
	}
	if slices.ContainsFunc(n.Bookings, func(b state.Booking) bool { return b.InForce && b.Spec.TakesWholeNodes() }) {
		return job.ReasonPreempted
	}
	if n.Mode != state.Draining && n.Mode != state.Drained {
		return job.NoReason
	}
	for task := range s.NodeTasks(n.ID) {
		if task.State.Active() && !s.Config(task.Config).EveryNode {
			return job.NoReason
		}
	}
	return job.ReasonDrained
}

func (c *cover) remove(number uint32, reason job.Reason) {
	step, _ := c.state.Step(state.KeyOf(c.job.ID, number))
	c.endsAStep = c.endsAStep || step.Status == state.StepInFlight
	c.removed[reason] = append(c.removed[reason], job.Span{First: number, Last: number})
}

// consider adds or removes the instance of one node.
func (c *cover) consider(n *state.Node, facts *fit.Node) {
	reason := gone(c.state, n)
	if number, has := c.byNode[n.ID]; has {
		if reason == job.NoReason && c.stays(state.KeyOf(c.job.ID, number), facts) {
			return
		}
		c.remove(number, cmp.Or(reason, job.ReasonMisplaced))
		delete(c.byNode, n.ID)
	}
	p := state.Posting{Node: n.ID, Config: c.job.Config()}
	if u := c.job.ActiveUpdate(); u != nil && !u.State.Backward() {
		if !u.Partial {
			p.Then = p.Config
		}
		p.Config = c.job.VersionNumbered(u.From).Config()
	}
	if reason != job.NoReason || n.Status != state.NodeUp || !c.suits(facts, p.Config, p.Then) || p.Then != 0 && !c.affords(p) {
		return
	}
	if number, free := c.numberFor(n); free {
		p.Instance, c.byNode[n.ID], c.taken[number] = number, number, true
		c.add = append(c.add, p)
	}
}

// affords reports whether the role's quota has room for one more step of an update,
// whose tasks are not checked again. If not, the node waits until the update has ended.
func (c *cover) affords(p state.Posting) bool {
	more := quota.Larger(c.state.Config(p.Config).Use(1), c.state.Config(p.Then).Use(1))[quota.ProdShared]
	if more.IsZero() {
		return true
	}
	// It may be the first for which the update is charged its surge.
	c.charged.AddTimes(more, int64(1+min(c.job.ActiveUpdate().Surge, 1)))
	role := c.job.Key.Role
	return len(quota.Lacking(c.state.Role(role).Quota, c.state.Names(), c.state.QuotaUsed(role, nil), c.charged)) == 0
}

func (c *cover) suits(n *fit.Node, configs ...state.ConfigID) bool {
	return !slices.ContainsFunc(configs, func(id state.ConfigID) bool { return id != 0 && !isFor(c.state.Config(id), n) })
}

func (c *cover) stays(key state.InstanceKey, n *fit.Node) bool {
	instance := c.state.Instance(key)
	if instance.Config == 0 || !c.suits(n, instance.Config) {
		return false
	}
	if step, _ := c.state.Step(key); c.state.Covered(c.job, key.Number()) {
		return c.suits(n, step.From, step.To)
	}
	task, _ := c.state.ActiveTask(key)
	return c.suits(n, c.job.Config()) || c.job.ActiveUpdate() != nil && task.State.Placed()
}

// numberFor returns the number of the instance whose volumes or last task a node
// has, or else the lowest that has neither anywhere. It returns false if the node
// must wait for its number until an update has ended.
func (c *cover) numberFor(n *state.Node) (uint32, bool) {
	s, j := c.state, c.job
	isFree := func(number uint32) bool {
		holder := s.Instance(state.KeyOf(j.ID, number)).Node
		return !c.taken[number] && (j.ConfigOf(number) == 0 || holder == n.ID)
	}
	for _, v := range s.NodeVolumes(n.ID) {
		if key, number, _, own := v.Owner(); own && key == j.Key && v.Usable() && isFree(number) {
			return number, !s.Covered(j, number)
		}
	}
	isUnused := func(number uint32) bool {
		if !isFree(number) || s.Covered(j, number) {
			return false
		}
		for v := range s.Volumes(state.InstanceName(j.Key, number)+"/", "") {
			if v.Usable() {
				return false
			}
		}
		return true
	}
	for task := range s.NodeTasks(n.ID) {
		if task.Job == j.ID && isUnused(task.Instance) {
			return task.Instance, true
		}
	}
	if first := j.Instances(); len(first) > 0 && first[0].First == 0 {
		c.lowest = max(c.lowest, first[0].Last+1)
	}
	for ; c.lowest < job.MaxInstances; c.lowest++ {
		if _, stopping := s.ActiveTask(state.KeyOf(j.ID, c.lowest)); !stopping && isUnused(c.lowest) {
			return c.lowest, true
		}
	}
	return 0, false
}

func (c *cover) commands() []state.Command {
	if len(c.add)+len(c.removed) == 0 {
		return nil
	}
	slices.SortFunc(c.add, func(a, b state.Posting) int { return cmp.Compare(a.Instance, b.Instance) })
	change, kills := state.Cover{Job: c.job.ID, Add: c.add}, []state.Command(nil)
	for _, reason := range slices.Sorted(maps.Keys(c.removed)) {
		instances, _ := job.NewInstances(c.removed[reason]) // they are the job's
		change.Remove, kills = change.Remove.With(instances), append(kills, Kill(c.job.ID, instances, reason, ""))
	}
	return append([]state.Command{change}, kills...)
}

// settleCover looks at all nodes for a job, if it has changed in a way that matters.
func (c *Controller) settleCover(j *state.Job) {
	if known := c.covered[j.ID]; !c.state.OnEveryNode(j) {
		delete(c.covered, j.ID)
	} else if known == nil || known.read != standingOf(j) {
		c.applyCover(coverAll(c.state, j))
	}
}

// nodeStanding is all of a node that decides which jobs are for it.
type nodeStanding struct {
	epoch  uint64
	status state.NodeStatus
	gone   job.Reason
}

// coverNode looks at all such jobs for a node, if it has changed in a way that matters.
func (c *Controller) coverNode(n *state.Node, l *link) {
	before := l.covered
	if l.covered = (nodeStanding{n.Epoch, n.Status, gone(c.state, n)}); l.covered == before || len(c.covered) == 0 {
		return
	}
	facts := fit.NewNode(c.state, n)
	for _, id := range slices.Sorted(maps.Keys(c.covered)) {
		switch j := c.state.Job(id); {
		case j == nil || j.Outcome != state.Open:
		case c.covered[id].read != standingOf(j):
			c.settleCover(j)
		default:
			change := newCover(c.state, j, c.covered[id])
			change.consider(c.state.Node(n.ID), &facts)
			c.applyCover(change)
		}
	}
}

func (c *Controller) applyCover(change *cover) {
	id := change.job.ID
	c.do(change.commands()...)
	change.read, c.covered[id] = standingOf(c.state.Job(id)), change.coverage
	if d := c.disruptions[id]; d != nil && d.rollout != nil {
		for _, p := range change.add {
			if p.Then != 0 {
				d.rollout.todo, d.rollout.down = append(d.rollout.todo, p.Instance), append(d.rollout.down, p.Instance)
			}
		}
		d.rollout.stepEnded = d.rollout.stepEnded || change.endsAStep
	}
}
