package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// An update that removes instances does so last, unless they are what is in the
// way. Going from six tasks of 2 cpus to three of 4 on full nodes, each larger task
// needs the room of one that is to go anyway; so does one whose new `limit` they would break.

// surplusChoices is how many nodes are compared for the fewest tasks that must go.
const surplusChoices = 16

// InTheWay returns those of a job's surplus tasks that must go for an instance's
// next task to have room, and allocates that room to the instance. The caller must
// stop them. It returns none, and gives no command, if the task has room as it is or
// would have none without them either.
//
// The next task is the instance's pending one, or else replaces its placed one.
func (s *Scheduler) InTheWay(key state.InstanceKey, next state.ConfigID, isSurplus func(state.InstanceKey) bool) ([]state.TaskID, error) {
	s.Sync()
	j, config := s.configOf(key.Job(), next, s.state.Footing(key, next))
	if config == nil {
		return nil, nil
	}
	defer s.cluster.Release(config)
	config.Shape.Pool.Reshare()
	search := surplusSearch{trial: s.trial(), job: j, config: config, task: config.Of(j), isSurplus: isSurplus}
	a, going := search.run(s.cluster.Task(s.state.Instance(key).Task), s.cluster.Allocation(key))
	if len(going) == 0 {
		return nil, nil
	}
	s.replacing[key] = next
	a.Instance, a.Config, a.Kept, a.Until = key, next, true, s.now().Add(allocationLife)
	ids := make([]state.TaskID, len(going))
	for i, o := range going {
		ids[i] = o.Task
	}
	slices.Sort(ids)
	return ids, s.logAllocations(state.Allocate{Allocations: []state.Allocation{a}}, nil)
}

type surplusSearch struct {
	trial     *mirror.Trial
	config    *mirror.Config
	task      fit.Task
	job       *mirror.Job
	isSurplus func(state.InstanceKey) bool
}

// run returns the node and devices for the task, and the surplus that must go.
// What the instance has of its own may be nil.
func (s *surplusSearch) run(task, allocation *mirror.Occupant) (room state.Allocation, going []*mirror.Occupant) {
	defer s.trial.Undo(s.lift([]*mirror.Occupant{task, allocation}))
	if len(s.nodesWithRoom(1)) > 0 {
		return room, nil
	}
	consider := func(n *mirror.Node, surplus []*mirror.Occupant) {
		fewest := s.fewestFor(n, surplus)
		defer s.trial.Undo(s.lift(fewest))
		if s.fits(n) && (going == nil || len(fewest) < len(going)) {
			room, going = state.Allocation{Node: n.ID, GPUs: n.LaterDevices(&n.Future, s.config.Config)}, fewest
		}
	}
	// Most often one node's surplus is enough, and a large job need not be gone through.
	if task != nil {
		consider(task.Node, s.among(task.Node.Occupants))
	}
	for i, tried := len(s.job.Occupants)-1, 0; going == nil && i >= 0 && tried < surplusChoices; i-- {
		if o := s.job.Occupants[i]; s.goes(o) {
			consider(o.Node, s.among(o.Node.Occupants))
			tried++
		}
	}
	if going == nil {
		surplus := s.among(s.job.Occupants)
		mark := s.lift(surplus)
		nodes := s.nodesWithRoom(surplusChoices)
		s.trial.Undo(mark)
		for _, n := range nodes {
			consider(n, surplus)
		}
	}
	return room, going
}

func (s *surplusSearch) goes(o *mirror.Occupant) bool {
	return o.Job == s.job && !o.Leaving && !o.IsAllocation() && s.isSurplus(o.Key())
}

func (s *surplusSearch) among(occupants []*mirror.Occupant) []*mirror.Occupant {
	return slices.DeleteFunc(slices.Clone(occupants), func(o *mirror.Occupant) bool { return !s.goes(o) })
}

func (s *surplusSearch) lift(occupants []*mirror.Occupant) mirror.Mark {
	mark := s.trial.Mark()
	for _, o := range occupants {
		if o != nil {
			s.trial.Lift(o)
		}
	}
	return mark
}

func (s *surplusSearch) fits(n *mirror.Node) bool {
	need := s.config.Vector
	return fit.Test(&s.task, &n.Node, fit.Room{Room: &n.Future, Lack: fit.Short}).Fits() && mirror.WillAdmit(s.config.Class.Ceilings(nil, need), need)
}

func (s *surplusSearch) nodesWithRoom(most int) (nodes []*mirror.Node) {
	for index := range s.config.Shape.BesideServices().All() {
		if n := s.config.Shape.Pool.Nodes[index]; s.fits(n) {
			if nodes = append(nodes, n); len(nodes) == most {
				break
			}
		}
	}
	return nodes
}

// fewestFor returns surplus that leaves room on a node, and of which none could stay;
// or all of it, if that leaves none.
func (s *surplusSearch) fewestFor(n *mirror.Node, surplus []*mirror.Occupant) []*mirror.Occupant {
	var here, elsewhere []*mirror.Occupant
	for _, o := range surplus {
		if o.Node == n {
			here = append(here, o)
		} else {
			elsewhere = append(elsewhere, o)
		}
	}
	// rest is lifted from its start until the task fits. The last one lifted is
	// needed, and the next is looked for among those before it.
	var needed []*mirror.Occupant
	for rest := slices.Concat(here, elsewhere); ; {
		mark, lifted := s.lift(needed), 0
		for ; lifted < len(rest) && !s.fits(n); lifted++ {
			s.trial.Lift(rest[lifted])
		}
		if s.trial.Undo(mark); lifted == 0 {
			return needed
		}
		needed, rest = append(needed, rest[lifted-1]), rest[:lifted-1]
	}
}
