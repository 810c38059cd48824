package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// jobEntry is a job that has pending or placed tasks.
type jobEntry struct {
	id            state.JobID
	service, gang bool
	instances     int

	requests  []*request
	occupants roster[*occupant]
	// leaving counts its occupants that are, and claims those of all its requests.
	leaving, claims int
	limits          []*valueLimit
	// spread holds the nodes that a service's latest tasks went to.
	spread []*node

	// home is by its present configuration, and runsIn where it is counted as a
	// running job, if it is. They are kept only if running jobs are limited.
	home, runsIn home
	// doubted is set while it is among the scheduler's gangs to review.
	doubted bool
}

// home is the leaf and the user that a job belongs to.
type home struct {
	leaf *queue.Queue
	user string
}

// job returns nil if the job has gone from the state.
func (s *Scheduler) job(id state.JobID) *jobEntry {
	j := s.jobs[id]
	if j != nil && !j.idle() {
		return j
	}
	record := s.state.Job(id)
	if record == nil {
		return nil
	}
	if j == nil {
		j = &jobEntry{id: id}
		s.jobs[id] = j
	}
	j.service = record.Kind == job.Service
	s.redefine(j, record)
	return j
}

func (j *jobEntry) idle() bool { return len(j.requests) == 0 && len(j.occupants) == 0 }

func (s *Scheduler) redefine(j *jobEntry, record *state.Job) {
	j.instances = record.Size()
	if s.running.limited {
		c := s.state.Config(record.Config())
		j.home = home{s.running.tree.Get(c.Queue), c.User}
		if s.countRunning(j) {
			s.wakeAll()
		}
	}
	if j.gang != record.Policy.Gang {
		var tasks []waiting
		for _, r := range j.requests {
			tasks = append(tasks, r.tasks...)
		}
		for _, task := range tasks {
			task.variant.users++
			s.dequeue(j, task, false)
		}
		j.gang = record.Policy.Gang
		for _, task := range tasks {
			s.enqueue(j, task)
			s.releaseVariant(task.variant)
		}
	}
	s.doubtGang(j)
}

// note counts a task or claim of the job onto a node, or off it.
func (j *jobEntry) note(n *node, change int) {
	j.noteLimits(n, change)
	if !j.service {
		return
	}
	switch at := slices.Index(j.spread, n); {
	case change < 0 && at >= 0:
		j.spread = cutOut(j.spread, at)
	case change > 0 && (at >= 0 || len(j.spread) == spreadWidth):
		j.spread = append(j.spread[:0], n)
	case change > 0:
		j.spread = append(j.spread, n)
	}
}

func (j *jobEntry) noteLimits(n *node, change int) {
	for _, l := range j.limits {
		l.note(n, change)
	}
}

// atRisk reports whether losing a task would break a service's availability. Only
// the state knows which tasks are RUNNING, and only the mirror the victims of this pass.
func (s *Scheduler) atRisk(o *occupant) bool {
	if !o.job.service {
		return false
	}
	record := s.state.Job(o.job.id)
	victims := o.job.leaving - record.Tasks.Sum(job.State.Stopping)
	if record.Down()+victims < record.AllowedDown() {
		return false
	}
	task, _ := s.state.Task(o.id)
	return task.State == job.Running
}

func (s *Scheduler) doubtGang(j *jobEntry) {
	if j != nil && j.gang && !j.doubted {
		j.doubted, s.gangs = true, append(s.gangs, j)
	}
}

// reviewGangs puts in line the gangs of which every instance that is still to
// run is pending, and takes out the others.
func (s *Scheduler) reviewGangs() {
	for _, j := range s.gangs {
		j.doubted = false
		if !j.gang || len(j.requests) == 0 {
			continue
		}
		r, record := j.requests[0], s.state.Job(j.id)
		if record == nil || len(r.tasks) < record.OpenInstances() || len(r.tasks) != record.ActiveTasks() {
			s.withdraw(r)
		} else if r.lane == nil && len(r.claims) == 0 {
			s.lineUp(r)
		}
	}
	clear(s.gangs)
	s.gangs = s.gangs[:0]
}

// runningJobs counts the jobs that have a placed task or a claim.
type runningJobs struct {
	tree    *queue.Tree
	byQueue []int
	byUser  map[string]int
	// limited is set if the tree caps any of these.
	limited bool
}

func newRunningJobs(tree *queue.Tree) runningJobs {
	limited := slices.ContainsFunc(tree.Queues(), func(q *queue.Queue) bool { return q.MaxRunningJobs != queue.NoLimit })
	return runningJobs{tree, make([]int, len(tree.Queues())), map[string]int{}, limited || len(tree.Config().UserMaxRunningJobs) > 0}
}

// countRunning is called when a job's tasks, claims or home have changed, and
// reports whether that changes where it is counted.
func (s *Scheduler) countRunning(j *jobEntry) bool {
	var runsIn home
	if len(j.occupants)+j.claims > 0 {
		runsIn = j.home
	}
	if runsIn == j.runsIn {
		return false
	}
	s.running.post(j.runsIn, -1)
	s.running.post(runsIn, 1)
	j.runsIn = runsIn
	return true
}

func (r *runningJobs) post(h home, change int) {
	if h.leaf == nil {
		return
	}
	for q := h.leaf; q != nil; q = q.Parent {
		r.byQueue[q.Index] += change
	}
	if r.byUser[h.user] += change; r.byUser[h.user] == 0 {
		delete(r.byUser, h.user)
	}
}

// jobLimit is a cap on running jobs that is reached: a queue's, or else a user's.
type jobLimit struct {
	queue            *queue.Queue
	running, allowed int
}

// stops returns the cap that keeps a request's job from starting to run.
func (r *runningJobs) stops(request *request) (jobLimit, bool) {
	if !r.limited || request.job.runsIn.leaf != nil {
		return jobLimit{}, false
	}
	c := request.variant.cohort
	for q := c.leaf.queue; q != nil; q = q.Parent {
		if r.byQueue[q.Index] >= q.MaxRunningJobs {
			return jobLimit{q, r.byQueue[q.Index], q.MaxRunningJobs}, true
		}
	}
	limit := jobLimit{nil, r.byUser[c.user], r.tree.UserMaxRunningJobs(c.user)}
	return limit, limit.running >= limit.allowed
}
