package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Sync takes in the writer's journal.
func (s *Scheduler) Sync() {
	changes := s.journal.Next()
	for i := range changes {
		if s.reshapes(&changes[i]) {
			// With other guarantees, what was a loop may be a rightful claim.
			clear(s.chains.byInstance)
			memory := s.Memory()
			s.rebuild()
			s.Recall(memory)
			return
		}
	}
	if names := len(s.state.Names()); names != s.names {
		s.names = names
		for _, p := range s.pools {
			p.sharesStale = true
		}
		for _, r := range s.roles {
			r.readLimit(s.state)
		}
	}
	for i := range changes {
		s.follow(&changes[i])
	}
	// Not sooner, so that a job whose only task was replaced keeps what is known of it.
	for _, j := range s.idle {
		if j.idle() {
			delete(s.jobs, j.id)
		}
	}
	clear(s.idle)
	s.idle = s.idle[:0]
	s.reviewGangs()
}

// reshapes reports whether a change is one of the rare ones after which it is
// simplest to start again from the state.
func (s *Scheduler) reshapes(change *state.Change) bool {
	if change.Kind == state.NodeChanged {
		known, now := s.nodes[change.Node], s.state.Node(change.Node)
		return known != nil && now != nil && known.pool.name != now.Pool
	}
	return change.Kind == state.QueuesChanged
}

func (s *Scheduler) follow(change *state.Change) {
	switch change.Kind {
	case state.TaskChanged:
		s.followTask(&change.Task, change.From)
	case state.TaskReconfigured:
		was := change.Task
		was.Config, was.State = change.Was, job.Killed
		s.followTask(&was, change.From)
		s.followTask(&change.Task, 0)
	case state.TaskReleased:
		if n := s.nodes[change.Task.Node]; n != nil {
			n.release(change.Task.ID)
		}
	case state.NodeChanged:
		s.followNode(change.Node)
	case state.JobChanged:
		if j, record := s.jobs[change.Job], s.state.Job(change.Job); j != nil && record != nil {
			s.redefine(j, record)
		}
	case state.InstanceChanged:
		s.doubtGang(s.jobs[change.Instance.Job()])
	case state.RoleChanged:
		if r := s.roles[change.Name]; r != nil {
			r.readLimit(s.state)
			s.wakeAll()
		}
	}
}

// followTask mirrors a task's move from one state to the next. The state may be
// ahead of the journal; a task whose job or configuration has gone from it has
// ended by the journal's end, and is passed over.
func (s *Scheduler) followTask(task *state.Task, from job.State) {
	if from.Placed() && task.State.Placed() && from.Stopping() == task.State.Stopping() {
		return
	}
	j := s.job(task.Job)
	if j == nil {
		return
	}
	s.doubtGang(j)
	if v := s.variant(task.Config, j.service); v != nil {
		v.users++
		switch {
		case task.State == job.Pending:
			s.enqueue(j, waitingOf(task, v))
			v.see()
		case from == job.Pending:
			s.dequeue(j, waitingOf(task, v), task.State.Placed())
		case from == 0 && task.State.Placed():
			v.see()
		}
		s.followPlaced(task, from, j, v)
		s.releaseVariant(v)
	}
	if j.idle() {
		s.idle = append(s.idle, j)
	}
}

func (s *Scheduler) followPlaced(task *state.Task, from job.State, j *jobEntry, v *variant) {
	n := s.nodes[task.Node]
	if n == nil {
		return
	}
	if !from.Placed() {
		if task.State.Placed() {
			s.occupy(&occupant{id: task.ID, job: j, variant: v, node: n, gpus: task.GPUs, placed: task.PlacedAt}, task.State.Stopping())
		}
		return
	}
	at, found := n.find(v.endIfPlaced(task.PlacedAt), task.ID)
	switch {
	case !found:
	case task.State.Ended():
		s.vacate(n.occupants[at])
		if task.Lingering {
			n.linger(task.ID, v.config, task.GPUs)
		}
	default:
		n.occupants[at].stop()
	}
}

func (s *Scheduler) rebuild() {
	s.mirror = mirror{
		nodes: map[state.NodeID]*node{}, jobs: map[state.JobID]*jobEntry{}, variants: map[variantKey]*variant{},
		requests: map[requestKey]*request{}, roles: map[string]*role{}, names: len(s.state.Names()),
		running: newRunningJobs(s.state.Queues()),
	}
	for n := range s.state.Nodes() {
		s.followNode(n.ID)
	}
	s.loading = true
	for task := range s.state.Tasks(0) {
		if task.State == job.Pending || task.State.Placed() {
			s.followTask(&task, 0)
		} else if task.Lingering {
			s.nodes[task.Node].linger(task.ID, s.state.Config(task.Config), task.GPUs)
		}
	}
	s.loading = false
	for _, p := range s.pools {
		for _, n := range p.nodes {
			n.rebased()
			n.changed()
		}
		for _, leaf := range p.leaves {
			for _, c := range leaf.cohorts {
				c.sortByAge()
			}
		}
	}
	s.recallRecentUse()
	s.reviewGangs()
}

// sortByAge restores the order that placing tasks one after another gives.
func (c *cohort) sortByAge() {
	var all []*occupant
	for o := c.youngest; o != nil; o = o.older {
		all = append(all, o)
	}
	slices.SortFunc(all, func(a, b *occupant) int { return cmp.Or(cmp.Compare(a.placed, b.placed), cmp.Compare(a.id, b.id)) })
	c.youngest = nil
	for _, o := range all {
		c.link(o)
	}
}
