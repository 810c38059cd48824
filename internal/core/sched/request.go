package sched

import (
	"cmp"
	"iter"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// request is pending tasks that stand at one place in line: all those of a gang,
// or those of a job that are alike and have waited as long. A job of 10,000
// instances is thus one request, of which the first task is tried.
type request struct {
	lists.InBag // of its job
	key         requestKey
	job         *mirror.Job
	tasks       []mirror.Pending // by id
	ragged
	// replaces is set if its task does not exist yet, and is to take over from this one.
	replaces state.TaskID

	// The next are worked out by describe.
	leaf *branch
	// config is that of its tasks. A gang of several is mixed, and goes by its largest.
	config *mirror.Config
	mixed  bool
	// arranged is a gang's tasks in the order in which they are placed.
	arranged []mirror.Pending
	// need is the demand of what starts at once, and since when it has waited.
	need  resource.Vector
	since state.Time

	// bucket is nil while it is not in line: it has room coming, or is a gang that is not whole.
	bucket *bucket
	hold   *hold
	// ownsRoom is set while it has room of its own. It is then listed among its
	// pool's owners, or else parked until its node changes.
	ownsRoom, listed, parked bool
}

// requestKey is what the tasks of one request have in common. A gang's tasks are in
// one request however they differ, so its key has only the job.
type requestKey struct {
	job       state.JobID
	config    state.ConfigID
	since     state.Time
	seniority seniority
	footing   state.Footing
	// own is the instance, if it has room of its own and so stands alone.
	own state.InstanceKey
}

// seniority puts tasks before others of their job that have waited as long.
type seniority int

const (
	firstTask   seniority = iota
	laterTask             // its instance has had a task before
	keptPlace             // it has the place in line of an older task
	replacement           // it does not exist yet, and its instance's task runs
)

// waitingJob is a job that has requests.
type waitingJob struct {
	id       state.JobID
	requests lists.Bag[*request]
	// byKey is nil until it has had two at once, as few jobs do.
	byKey map[requestKey]*request
	// gang is whether its tasks were entered as one, and doubted is set while it
	// is among the gangs to review.
	gang, doubted bool
}

func (r *request) isGang() bool { return r.key.config == 0 }

// group returns the tasks that start at once.
func (r *request) group() mirror.Group {
	if r.isGang() {
		return mirror.Group{Job: r.job, Tasks: r.arranged}
	}
	return mirror.Group{Job: r.job, Tasks: r.tasks[:1]}
}

// size returns how many tasks start at once.
func (r *request) size() int { return len(r.group().Tasks) }

func (r *request) class() *mirror.Class { return r.config.Class }

// split reports whether a gang's tasks are charged to different accounts, as
// they can be in the middle of an edit. It may start then, but neither evicts nor holds.
func (r *request) split() bool {
	return r.mixed && slices.ContainsFunc(r.tasks, func(task mirror.Pending) bool { return task.Config.Class != r.class() })
}

func (a *requestKey) compare(b *requestKey) int {
	return cmp.Or(cmp.Compare(a.job, b.job), cmp.Compare(a.since, b.since), cmp.Compare(b.seniority, a.seniority),
		cmp.Compare(a.config, b.config), cmp.Compare(a.footing.Node, b.footing.Node), cmp.Compare(a.footing.Disk, b.footing.Disk),
		cmp.Compare(a.footing.Obstacle, b.footing.Obstacle), cmp.Compare(a.own, b.own))
}

func (r *request) find(id state.TaskID) (int, bool) {
	switch last := len(r.tasks) - 1; {
	case last < 0 || r.tasks[last].ID < id:
		return last + 1, false
	case r.tasks[0].ID == id:
		return 0, true
	}
	return slices.BinarySearchFunc(r.tasks, id, func(task mirror.Pending, id state.TaskID) int { return cmp.Compare(task.ID, id) })
}

func plainKey(task *state.Task) requestKey {
	key := requestKey{job: task.Job, config: task.Config, since: task.Since}
	if task.Since < task.Created {
		key.seniority = keptPlace
	} else if task.Previous != 0 {
		key.seniority = laterTask
	}
	return key
}

// keyOf returns the key of the request that a task belongs in.
func (s *Scheduler) keyOf(j *mirror.Job, task *state.Task, footing state.Footing) requestKey {
	if j.Gang {
		return requestKey{job: j.ID}
	}
	key := plainKey(task)
	if key.footing = footing; s.cluster.Allocation(task.Key()) != nil {
		key.own = task.Key()
	}
	return key
}

// requests yields all requests, in no set order.
func (s *Scheduler) requests() iter.Seq[*request] {
	return func(yield func(*request) bool) {
		for j := range s.jobs.All() {
			if slices.ContainsFunc(j.requests, func(r *request) bool { return !yield(r) }) {
				return
			}
		}
	}
}

// requestFor returns the request with a key, or nil.
func (s *Scheduler) requestFor(key requestKey) *request {
	j := s.jobs.Get(key.job)
	if j == nil {
		return nil
	}
	if last := j.requests[len(j.requests)-1]; last.key == key {
		return last
	}
	return j.byKey[key]
}

// requestOf returns the request that a task is in and its position there, or nil.
func (s *Scheduler) requestOf(task *state.Task) (*request, int) {
	r := s.apart[task.ID]
	if r == nil {
		r = s.requestFor(plainKey(task))
	}
	if r != nil {
		if len(r.late) > 0 {
			r.tidy()
		}
		if at, found := r.find(task.ID); found && r.tasks[at].Config != nil {
			return r, at
		}
	}
	return nil, 0
}

// enqueue enters a pending task, and returns its configuration, or nil if that has gone.
func (s *Scheduler) enqueue(task *state.Task) *mirror.Config {
	footing := s.state.Footing(task.Key(), task.Config)
	j, config := s.configOf(task.Job, task.Config, footing)
	if config == nil {
		return nil
	}
	defer s.cluster.Release(config)
	key := s.keyOf(j, task, footing)
	r := s.requestFor(key)
	if r == nil {
		r = s.addRequest(j, key)
	}
	if key != plainKey(task) {
		s.apart[task.ID] = r
	}
	s.addTask(r, mirror.Pending{ID: task.ID, Instance: task.Instance, Config: config})
	return config
}

func (s *Scheduler) addRequest(j *mirror.Job, key requestKey) *request {
	waiting := s.jobs.Get(j.ID)
	if waiting == nil {
		waiting = &waitingJob{id: j.ID}
		s.jobs.Put(j.ID, waiting)
	}
	r := &request{key: key, job: j}
	if waiting.byKey == nil && len(waiting.requests) == 1 {
		waiting.byKey = map[requestKey]*request{waiting.requests[0].key: waiting.requests[0]}
	}
	if waiting.byKey != nil {
		waiting.byKey[key] = r
	}
	waiting.gang = j.Gang
	waiting.requests.Add(r)
	return r
}

func (s *Scheduler) addTask(r *request, task mirror.Pending) {
	s.insertTask(r, task)
	s.cluster.Await(r.job, task.Config, 1)
	switch {
	case r.isGang():
		r.withdraw()
		s.doubtGang(s.jobs.Get(r.job.ID))
	case len(r.tasks)+len(r.late) == 1:
		s.admit(r)
	default:
		r.leaf.wake()
	}
	if leaf := r.leaf; leaf != nil && leaf.pool.restEnds > 0 && (r.key.seniority == firstTask || r.job.Service) && task.Config.Shape.HasRoom() {
		leaf.pool.restEnds = 0
	}
}

// dequeue takes out a task that is no longer pending as it was.
func (s *Scheduler) dequeue(task *state.Task) {
	if r, at := s.requestOf(task); r != nil {
		// Work that it outranked may have held back from evicting for its sake.
		if r.leaf != nil {
			r.leaf.wake()
			r.leaf.pool.Unsettled = true
		}
		s.removeTask(r, at)
	}
}

func (s *Scheduler) removeTask(r *request, at int) {
	task := r.tasks[at]
	if r.isGang() || len(r.tasks)-r.gaps == 1 {
		r.withdraw()
	}
	s.cutTask(r, at)
	if len(s.apart) > 0 {
		delete(s.apart, task.ID)
	}
	if len(r.tasks) == 0 {
		j := s.jobs.Get(r.job.ID)
		delete(j.byKey, r.key)
		if j.requests.Remove(r); len(j.requests) == 0 {
			s.jobs.Delete(j.id)
		}
	}
	s.cluster.Await(r.job, task.Config, -1)
}

// refile moves an instance's pending task to the request that it now belongs in,
// after its footing or its allocation has changed.
func (s *Scheduler) refile(key state.InstanceKey) {
	instance := s.state.Instance(key)
	for task := range s.state.TasksOf(instance) {
		if task.State != job.Pending {
			continue
		}
		r, at := s.requestOf(&task)
		if footing := s.state.Footing(key, task.Config); r != nil && (r.key != s.keyOf(r.job, &task, footing) || r.tasks[at].Config.Footing != footing) {
			config := r.tasks[at].Config.Retain()
			s.dequeue(&task)
			s.enqueue(&task)
			s.cluster.Release(config)
		}
	}
}

// admit lets a request compete for room: first of all if it has room of its own, and else in line.
func (s *Scheduler) admit(r *request) {
	s.describe(r)
	if r.ownsRoom = r.key.own != 0 || r.isGang() && r.job.HasAllocations(); r.ownsRoom {
		r.leaf.pool.listOwner(r)
	} else if s.lineUp(r); r.config.EveryNode {
		r.leaf.pool.everyNode = append(r.leaf.pool.everyNode, r)
	}
}

// withdraw undoes admit.
func (r *request) withdraw() {
	if r.hold != nil && !r.leaf.active {
		r.leaf.wake()
	}
	r.stepOut()
	r.ownsRoom, r.parked = false, false
}

func (s *Scheduler) describe(r *request) {
	since := r.key.since
	r.config, r.need = r.tasks[0].Config, r.tasks[0].Config.Vector
	if r.isGang() {
		r.arranged, r.need, since = slices.Clone(r.tasks), nil, never
		mirror.Arrange(r.arranged)
		for _, pending := range r.tasks {
			task, _ := s.state.Task(pending.ID)
			r.need.Add(pending.Config.Vector)
			since = min(since, task.Since)
		}
		r.config = r.arranged[0].Config
		r.mixed = r.config != r.arranged[len(r.arranged)-1].Config
	}
	r.leaf = s.branch(r.class().Leaf)
	r.since = since
}

func (s *Scheduler) doubtGang(j *waitingJob) {
	if j != nil && j.gang && !j.doubted {
		j.doubted, s.gangs = true, append(s.gangs, j)
	}
}

// reviewGangs admits the gangs of which every instance that is still to run is
// pending, and withdraws the others.
func (s *Scheduler) reviewGangs() {
	for _, j := range s.gangs {
		if j.doubted = false; !j.gang || len(j.requests) == 0 {
			continue
		}
		r, record := j.requests[0], s.state.Job(j.id)
		switch {
		case record == nil || len(r.tasks) < record.OpenInstances() || len(r.tasks) != record.ActiveTasks():
			r.withdraw()
		case r.bucket == nil && !r.ownsRoom || r.ownsRoom != r.job.HasAllocations():
			r.withdraw()
			s.admit(r)
		}
	}
	clear(s.gangs)
	s.gangs = s.gangs[:0]
}
