package mirror

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Job is a job that has pending tasks or occupants.
type Job struct {
	ID            state.JobID
	Service, Gang bool
	Instances     int
	Occupants     lists.Bag[*Occupant]

	cluster   *Cluster
	record    *state.Job
	estimated estimated
	// pending counts its tasks that wait, leaving those that are stopping.
	pending, leaving, allocations int
	// onNode is kept for a service, and once a task's fit depends on its siblings.
	onNode  map[*Node]int
	byValue []*valueCounts

	// home is by its present configuration, and runsIn where it is counted as a
	// running job, if it is. They are kept only if running jobs are limited.
	home, runsIn home
}

// home is the leaf and the user that a job belongs to.
type home struct {
	leaf *queue.Queue
	user string
}

// KnownJob returns a job that is in the mirror, or nil.
func (c *Cluster) KnownJob(id state.JobID) *Job { return c.jobs.Get(id) }

// Job returns a job, which it adds if need be, or nil if it has gone from the state.
func (c *Cluster) Job(id state.JobID) *Job {
	j := c.jobs.Get(id)
	if j != nil && !j.idle() {
		return j
	}
	record := c.State.Job(id)
	if record == nil {
		return nil
	}
	if j == nil {
		j = &Job{ID: id, cluster: c}
		c.jobs.Put(id, j)
	}
	if j.Service = record.Kind == job.Service; j.Service {
		j.countByNode()
	}
	c.Redefine(j, record)
	c.noteIdle(j)
	return j
}

func (j *Job) idle() bool { return j.pending == 0 && len(j.Occupants) == 0 }

func (c *Cluster) noteIdle(j *Job) {
	if j.idle() {
		c.idle = append(c.idle, j)
	}
}

// Redefine takes in a job's present definition.
func (c *Cluster) Redefine(j *Job, record *state.Job) {
	j.Instances, j.Gang = record.Size(), record.Policy.Gang
	j.record, j.estimated.config = record, nil
	if c.Running.Limited {
		config := c.State.Config(record.Config())
		was := j.home
		j.home = home{c.Running.tree.Get(config.Queue), config.User}
		if c.countRunning(j) || was.leaf != nil && was != j.home {
			c.WakeAll()
		}
	}
}

// Await counts a task into those that wait, or with -1 out of them.
func (c *Cluster) Await(j *Job, config *Config, change int) {
	j.pending += change
	config.Shape.Pool.Packer.Await(config.Shape.Kind(), change)
	if config.Class.Tier == Production && !config.Class.dedicated {
		config.Class.Leaf.ProductionWaiting.AddTimes(config.Vector, int64(change))
	}
	if change < 0 {
		c.noteIdle(j)
		c.Release(config)
		return
	}
	if config.Retain(); fit.ReadsSiblings(config.Config) {
		j.countByNode()
	}
}

// HasAllocations reports whether room is kept for any of the job's instances.
func (j *Job) HasAllocations() bool { return j.allocations > 0 }

// AtRisk reports whether losing a task would break a service's availability. Only
// the state knows which tasks are RUNNING, and only the mirror the victims of this pass.
func (c *Cluster) AtRisk(o *Occupant) bool {
	if !o.Job.Service || o.IsAllocation() {
		return false
	}
	if o.Config.EveryNode || len(o.Config.Volumes) > 0 {
		return true // it can start nowhere else
	}
	record := c.State.Job(o.Job.ID)
	victims := o.Job.leaving - record.Tasks.Sum(job.State.Stopping)
	if record.Down()+victims < record.AllowedDown() {
		return false
	}
	task, _ := c.State.Task(o.Task)
	return task.State == job.Running
}

// RunningJobs counts the jobs that have an occupant.
type RunningJobs struct {
	// Limited is set if the tree caps any of these counts.
	Limited bool
	tree    *queue.Tree
	byQueue []int
	byUser  map[string]int
}

func newRunningJobs(tree *queue.Tree) RunningJobs {
	limited := slices.ContainsFunc(tree.Queues(), func(q *queue.Queue) bool { return q.MaxRunningJobs != queue.NoLimit })
	return RunningJobs{limited || len(tree.Config().UserMaxRunningJobs) > 0, tree, make([]int, len(tree.Queues())), map[string]int{}}
}

// countRunning is called when a job's occupants or home have changed, and
// reports whether that changes where it is counted.
func (c *Cluster) countRunning(j *Job) bool {
	var runsIn home
	if len(j.Occupants) > 0 {
		runsIn = j.home
	}
	if runsIn == j.runsIn {
		return false
	}
	c.Running.post(j.runsIn, -1)
	c.Running.post(runsIn, 1)
	j.runsIn = runsIn
	return true
}

func (r *RunningJobs) post(h home, change int) {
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

// JobLimit is a cap on running jobs that is reached: a queue's, or else a user's.
type JobLimit struct {
	Queue            *queue.Queue
	Running, Allowed int
}

// AtHome reports whether a class has the leaf and user under which the job counts as running.
func (j *Job) AtHome(class *Class) bool { return j.home == home{class.Leaf.Spec, class.User.Name} }

// Stops returns the cap that keeps a job from starting to run.
func (r *RunningJobs) Stops(j *Job) (JobLimit, bool) {
	if !r.Limited || j.runsIn.leaf != nil {
		return JobLimit{}, false
	}
	for q := j.home.leaf; q != nil; q = q.Parent {
		if r.byQueue[q.Index] >= q.MaxRunningJobs {
			return JobLimit{q, r.byQueue[q.Index], q.MaxRunningJobs}, true
		}
	}
	limit := JobLimit{nil, r.byUser[j.home.user], r.tree.UserMaxRunningJobs(j.home.user)}
	return limit, limit.Running >= limit.Allowed
}
