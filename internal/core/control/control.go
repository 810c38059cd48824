// Package control drives the state towards what users asked for: it replaces
// tasks, rolls updates, fires cron jobs, drains and gives up on nodes, and
// prunes history. Where to run a task is the scheduler's question, not its own.
//
// A Controller keeps only indexes and timers, which New rebuilds from the state,
// so a new leader carries on at any step. Its work follows the journal: nothing
// is looked at again until it has changed or one of its timers is due.
package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Options are the cluster's timings and bounds.
type Options struct {
	// A task that ends within ShortRun of its start is replaced at once the first
	// time, and then after a wait that doubles from LeastBackOff to MostBackOff.
	ShortRun, LeastBackOff, MostBackOff time.Duration

	// SilentAfter is how long a node may go unheard before its tasks are PARTITIONED.
	SilentAfter time.Duration
	// LeaderGrace is how long a new leader gives all nodes to reconnect.
	LeaderGrace time.Duration
	// The tasks of LostBurst nodes are given up at once, then those of one node
	// each LostEvery: many silent nodes more likely mean a broken network.
	LostBurst int
	LostEvery time.Duration
	// PassingTimeout is how long a task may take to start, or outlast its kill grace.
	PassingTimeout time.Duration
	// DrainTimeout is when a drain that states none evicts what is left; 0 is never.
	DrainTimeout time.Duration

	// HistoryAge is how long ended tasks, ended jobs and lost nodes are kept.
	HistoryAge time.Duration
	// History also keeps only the newest so many.
	EndedJobs, EndedTasks, EndedTasksPerInstance int
	// PrunedJobs bounds the records that batch jobs leave when history drops them.
	PrunedJobs int
}

// DefaultOptions returns the documented defaults.
func DefaultOptions() Options {
	return Options{
		ShortRun: 5 * time.Minute, LeastBackOff: time.Second, MostBackOff: 5 * time.Minute,
		SilentAfter: 15 * time.Second, LeaderGrace: 45 * time.Second,
		LostBurst: 5, LostEvery: 5 * time.Second,
		PassingTimeout: 5 * time.Minute,
		HistoryAge:     7 * 24 * time.Hour, EndedJobs: 100_000, EndedTasks: 200_000, EndedTasksPerInstance: 20, PrunedJobs: 100_000,
	}
}

// Controller holds the controllers of one leadership term.
type Controller struct {
	writer    *state.Writer
	state     *state.State
	journal   *state.Follower
	scheduler Scheduler
	options   Options
	timers    timers
	err       error

	// What is to be looked at in the next round.
	ended     []state.Task
	broken    []state.JobID // gangs that lost a member
	instances []state.InstanceKey
	jobs      []state.JobID
	nodes     []state.NodeID

	// What is postponed, of the jobs that are behind, is looked at in the next step; see inTurn.
	postponed     []state.InstanceKey
	postponedJobs []state.JobID
	behind        []state.JobID
	// unaffordable instances wait for quota, and are tried again once some is freed.
	unaffordable []state.InstanceKey
	quotaFreed   bool
	// reservationsDue is set when any may have to start, end or move.
	reservationsDue bool

	disruptions map[state.JobID]*disruption
	awaiting    map[event]map[state.JobID]bool
	gates       map[state.JobID]*gate
	alarms      map[state.JobID]*alarm
	// covered has the services that are on every node, and staleSecrets those that may lack a secret's newest value.
	covered      map[state.JobID]*coverage
	staleSecrets map[state.JobID]bool
	// succeededOn has the last two nodes on which a job's tasks finished.
	succeededOn map[state.JobID][2]state.NodeID
	// drainsHeld has the draining nodes on which a job's tasks are left to finish.
	drainsHeld map[state.JobID]map[state.NodeID]bool
	links      map[state.NodeID]*link
	// progress has when tasks that are still fetching last got further.
	progress  map[state.TaskID]state.Time
	witnesses map[state.JobID]witness
	// accused has the nodes that are set aside because every task failed there.
	accused    map[state.NodeID]bool
	graceUntil state.Time
	// lostBusyUntil meters the nodes that are given up.
	lostBusyUntil state.Time
	history       history
}

// New takes charge of the writer's state. No node counts as connected.
func New(writer *state.Writer, scheduler Scheduler, options Options) *Controller {
	c := &Controller{
		writer: writer, state: writer.State(), journal: writer.Follow(), scheduler: scheduler, options: options,
		timers:       timers{due: map[timer]state.Time{}},
		disruptions:  map[state.JobID]*disruption{},
		awaiting:     map[event]map[state.JobID]bool{},
		gates:        map[state.JobID]*gate{},
		succeededOn:  map[state.JobID][2]state.NodeID{},
		drainsHeld:   map[state.JobID]map[state.NodeID]bool{},
		alarms:       map[state.JobID]*alarm{},
		links:        map[state.NodeID]*link{},
		progress:     map[state.TaskID]state.Time{},
		witnesses:    map[state.JobID]witness{},
		accused:      map[state.NodeID]bool{},
		covered:      map[state.JobID]*coverage{},
		staleSecrets: map[state.JobID]bool{},
		graceUntil:   writer.Now().Add(options.LeaderGrace),
	}
	for n := range c.state.Nodes() {
		c.nodes = append(c.nodes, n.ID)
		c.recallCleared(n)
	}
	for j := range c.state.Jobs() {
		if j.Ended {
			continue
		}
		c.jobs = append(c.jobs, j.ID)
		atRest := j.OpenInstances() == j.ActiveTasks() && j.Outgoing == 0 && j.Tasks[job.Throttled]+j.Tasks[job.Starting] == 0 && j.Tasks.Sum(job.State.Stopping) == 0
		c.markInstances(j.ID, func(instance state.Instance) bool {
			if instance.Restart || instance.Due || instance.Open() && !atRest {
				return true
			}
			if atRest && j.Tasks[job.Pending] == 0 {
				return false
			}
			task, _ := c.state.Task(instance.Task)
			return isSurplus(instance, task) || isOutdated(j, instance, task) || instance.Held && task.State == job.Pending
		})
	}
	c.reservationsDue = c.state.ReservationCount() > 0
	c.loadHistory()
	c.loadSecrets()
	return c
}

func (c *Controller) markInstances(id state.JobID, match func(state.Instance) bool) {
	for number, instance := range c.state.Instances(id, 0) {
		if match(instance) {
			c.instances = append(c.instances, state.KeyOf(id, number))
		}
	}
}

func (c *Controller) now() state.Time { return c.writer.Now() }

// do applies a controller's command. Each is decided on the very state that it
// is applied to, so a refusal is a bug, and stops all further work.
func (c *Controller) do(commands ...state.Command) {
	for _, command := range commands {
		if c.err != nil {
			return
		}
		if err := c.writer.Do(command); err != nil {
			c.err = fmt.Errorf("control: %T: %w", command, err)
		}
	}
}

// NextTimer returns when Settle next has something to do by itself.
func (c *Controller) NextTimer() (state.Time, bool) {
	if !c.idle() || len(c.behind) > 0 {
		return c.now(), true
	}
	return c.timers.next()
}

func (c *Controller) idle() bool {
	return len(c.ended)+len(c.broken)+len(c.instances)+len(c.jobs)+len(c.nodes) == 0 && !c.quotaFreed && !c.reservationsDue && !c.journal.Behind()
}

// FireTimers marks for Settle all whose timers are due.
func (c *Controller) FireTimers() {
	c.NextTurn()
	for t := range c.timers.expire(c.now()) {
		switch t.kind() {
		case instanceTimer:
			c.instances = append(c.instances, state.InstanceKey(t.id()))
		case jobTimer:
			c.jobs = append(c.jobs, state.JobID(t.id()))
		case nodeTimer:
			c.nodes = append(c.nodes, state.NodeID(t.id()))
		case reservationTimer:
			c.reservationsDue = true
		case historyTimer: // Settle always looks at history
		}
	}
}

// Settle does all that follows from the changes so far. It must run before
// each Flush: an ended task is judged only from the journal, in the same log
// entry as its end, and so exactly once.
func (c *Controller) Settle() error {
	for pruned := false; c.err == nil && (!pruned || !c.idle()); {
		changes := c.journal.Next()
		for i := range changes {
			if c.observe(&changes[i]); len(c.ended) == cap(c.ended) && len(c.ended) > TasksInOneTurn/10 {
				c.ended = slices.Grow(c.ended, len(changes)-i) // in one piece, for a large kill
			}
		}
		// Each kind waits until those above it are at rest, so that a job sees
		// its instances' replacements, and freed quota goes to those first.
		switch {
		case len(c.ended)+len(c.broken) > 0:
			c.judgeEnded()
		case len(c.instances) > 0:
			keys := c.inTurn()
			c.catchUp(keys)
			c.settleInstances(keys)
		case c.quotaFreed:
			c.instances, c.unaffordable, c.quotaFreed = c.unaffordable, nil, false
			for _, key := range c.instances {
				mark(&c.jobs, key.Job())
			}
		case len(c.nodes) > 0:
			for _, id := range takeSorted(&c.nodes) {
				c.settleNode(id)
			}
		case c.reservationsDue:
			c.settleReservations()
		case len(c.jobs) > 0:
			for _, id := range takeSorted(&c.jobs) {
				c.settleJob(id)
			}
		default:
			c.pruneHistory()
			pruned = true
		}
	}
	return c.err
}

func takeSorted[T ~uint32 | ~uint64](marked *[]T) []T {
	taken := *marked
	*marked = nil
	slices.Sort(taken)
	return slices.Compact(taken)
}

// mark adds to a list, unless it is the same as the last: changes come in runs.
func mark[T comparable](marked *[]T, id T) {
	if n := len(*marked); n == 0 || (*marked)[n-1] != id {
		*marked = append(*marked, id)
	}
}

func (c *Controller) observe(change *state.Change) {
	switch change.Kind {
	case state.TaskChanged:
		c.observeTask(change.Task)
	case state.TaskReleased:
		c.listTask(change.Task, c.now())
		mark(&c.instances, change.Instance)
		c.observeVacancy(change.Node)
	case state.InstanceChanged:
		if n := int(change.Following); len(c.instances)+n > cap(c.instances) {
			c.instances = slices.Grow(c.instances, max(n, len(c.instances))) // left to grow by quarters, it is copied five times over
		}
		for i := range state.InstanceKey(change.Following) + 1 {
			mark(&c.instances, change.Instance+i)
		}
		mark(&c.jobs, change.Instance.Job())
	case state.JobChanged:
		mark(&c.jobs, change.Job)
		c.quotaFreed = len(c.unaffordable) > 0
	case state.AllocationChanged:
		if d := c.disruptions[change.Job]; d != nil && len(d.asked) > 0 {
			mark(&c.jobs, change.Job)
		}
	case state.RoleChanged, state.TaskReconfigured:
		c.quotaFreed = len(c.unaffordable) > 0
		c.observeBooked(change.Node)
	case state.ReservationChanged:
		c.reservationsDue = true
		if r := c.state.Reservation(change.Name); r != nil {
			for _, slot := range r.Slots {
				mark(&c.nodes, slot.Node)
			}
		}
	case state.NodeChanged:
		mark(&c.nodes, change.Node)
	case state.VolumeChanged:
		c.quotaFreed = len(c.unaffordable) > 0
		mark(&c.nodes, change.Node)
	case state.RecordChanged:
		c.observeRecord(change.Name)
	}
}

func (c *Controller) observeTask(task state.Task) {
	switch {
	case task.State.Ended():
		c.ended = append(c.ended, task)
		c.quotaFreed = len(c.unaffordable) > 0
		mark(&c.jobs, task.Job)
		c.observeVacancy(task.Node)
	case task.State == job.Throttled:
		mark(&c.instances, task.Key())
	case task.State == job.Running && task.Previous != 0, task.Unhealthy():
		mark(&c.instances, task.Key())
	case task.State.Stopping():
		if j := c.state.Job(task.Job); j != nil && j.Policy.Gang && task.State != job.Killing && task.Reason != job.ReasonGang {
			mark(&c.broken, task.Job)
		}
	}
	if task.State == job.Starting || task.State == job.Running {
		c.announce(event{job: task.Job, kind: taskRuns})
	}
	c.observeOnNode(task)
	if d := c.disruptions[task.Job]; d != nil && (task.State == job.Running || task.Before == job.Running || d.unhealthy[task.ID]) {
		d.observe(c.state, task)
		mark(&c.instances, task.Key())
		mark(&c.jobs, task.Job)
	}
}
