package sched

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// line is what waits in a leaf.
type line struct {
	cohorts     roster[*cohort]
	cohortByKey map[cohortKey]*cohort
	members     map[string]*member
	// waitingUsers counts the members with a lane, and sweepAt is how many members call for a sweep.
	waitingUsers, sweepAt int

	// productionWaiting is the demand of its pending production tasks.
	productionWaiting resource.Vector

	// entered rises when a cohort that had no task to evict gets one.
	entered uint64

	lanes     roster[*lane]
	laneByKey map[laneKey]*lane
	holds     []*hold
	woken     bool
	walk      walk
}

// waiting is a pending task.
type waiting struct {
	id      state.TaskID
	since   state.Time
	variant *variant
	// seniority puts it before others of its job that have waited as long: 1 if its
	// instance has had a task before, and 2 if it has kept the place of an older one.
	seniority int
}

func waitingOf(task *state.Task, v *variant) waiting {
	return waiting{task.ID, task.Since, v, count(task.Previous != 0) + count(task.Since < task.Created)}
}

func (task waiting) post(sign int) {
	task.variant.shape.pool.packer.Await(task.variant.shape.kind(), sign)
	if c := task.variant.cohort; c.tier == production {
		c.leaf.productionWaiting.AddTimes(task.variant.config.Vector, int64(sign))
	}
}

// request is the pending tasks of a job that have the same configuration and
// place in line, or all those of a gang.
type request struct {
	seat // among the claimants
	key  requestKey
	job  *jobEntry
	// variant is that of its tasks. A gang that is mixed goes by its first.
	variant *variant
	mixed   bool
	tasks   []waiting // by id
	// need is what starts at once: one task, or the gang.
	need resource.Vector
	// since is when it began to wait, and rank the time that its place in line goes by.
	since, rank state.Time
	// lane is nil while all its tasks have claims, or a gang is not whole.
	lane   *lane
	claims []*claim
	hold   *hold
}

type requestKey struct {
	job       state.JobID
	config    state.ConfigID
	since     state.Time
	seniority int
}

// size returns how many tasks start at once.
func (r *request) size() int {
	if r.job.gang {
		return len(r.tasks)
	}
	return 1
}

func (r *request) compare(other *request) int {
	if r.rank != other.rank {
		return cmp.Compare(r.rank, other.rank)
	}
	return cmp.Or(cmp.Compare(r.key.job, other.key.job), cmp.Compare(r.key.since, other.key.since),
		other.key.seniority-r.key.seniority, cmp.Compare(r.key.config, other.key.config))
}

// lane is requests of which all can start if one can. Only its first is ever tried.
type lane struct {
	seat // in its leaf
	laneKey
	requests []*request // in order

	// hunted is the round in which it last found nothing to evict.
	hunted uint64
	hunt   *hunt
	// holdable is whether nodes could ever take it, as of the pool's baseVersion given.
	holdable    bool
	baseVersion uint64
}

type laneKey struct {
	cohort *cohort
	shape  *shape
	// length is its time limit, or unknown or never.
	length state.Time
	size   int
	// job is set where what else the job runs decides whether a task may start.
	job state.JobID
}

func (l *lane) first() *request { return l.requests[0] }

// find returns where a request is or belongs. Most join at the end and leave from the front.
func (l *lane) find(r *request) int {
	switch end := len(l.requests); {
	case end == 0 || l.first() == r:
		return 0
	case l.requests[end-1].compare(r) < 0:
		return end
	}
	at, _ := slices.BinarySearchFunc(l.requests, r, (*request).compare)
	return at
}

func requestKeyOf(j *jobEntry, task waiting) requestKey {
	if j.gang {
		return requestKey{job: j.id}
	}
	return requestKey{j.id, task.variant.id, task.since, task.seniority}
}

func (s *Scheduler) requestOf(j *jobEntry, task waiting) *request {
	switch key := requestKeyOf(j, task); {
	case len(j.requests) == 0:
		return nil
	case j.requests[0].key == key:
		return j.requests[0]
	default:
		return s.requests[key]
	}
}

func (s *Scheduler) addRequest(r *request) {
	j := r.job
	if j.requests = append(j.requests, r); len(j.requests) > 1 {
		s.requests[r.key] = r
	}
}

func (s *Scheduler) removeRequest(r *request) {
	j := r.job
	if j.requests = without(j.requests, r); len(j.requests) > 0 {
		delete(s.requests, r.key)
		delete(s.requests, j.requests[0].key)
	}
}

func (r *request) find(id state.TaskID) (int, bool) {
	switch last := len(r.tasks) - 1; {
	case last < 0 || r.tasks[last].id < id:
		return last + 1, false
	case r.tasks[0].id == id:
		return 0, true
	}
	return slices.BinarySearchFunc(r.tasks, id, func(task waiting, id state.TaskID) int { return cmp.Compare(task.id, id) })
}

func (s *Scheduler) enqueue(j *jobEntry, task waiting) {
	r := s.requestOf(j, task)
	if r == nil {
		r = &request{key: requestKeyOf(j, task), job: j}
		s.addRequest(r)
	}
	if j.gang {
		s.withdraw(r)
	}
	at, _ := r.find(task.id)
	r.tasks = slices.Insert(r.tasks, at, task)
	task.variant.users++
	task.post(1)
	if !j.gang && r.lane == nil {
		s.lineUp(r)
	}
}

func (s *Scheduler) dequeue(j *jobEntry, task waiting, placed bool) {
	r := s.requestOf(j, task)
	if r == nil {
		return
	}
	at, found := r.find(task.id)
	if !found {
		return
	}
	r.tasks = cutOut(r.tasks, at)
	task.post(-1)
	if !placed {
		task.variant.cohort.leaf.wake()
	}
	switch {
	case j.gang || len(r.tasks) == 0:
		s.withdraw(r)
	case len(r.claims) > len(r.tasks):
		s.abandon(r.claims[len(r.claims)-1])
	case len(r.claims) == len(r.tasks):
		r.stepOut()
	}
	if len(r.tasks) == 0 {
		s.removeRequest(r)
	}
	s.releaseVariant(task.variant)
}

// lineUp puts a request in its lane.
func (s *Scheduler) lineUp(r *request) {
	v := r.tasks[0].variant
	r.variant, r.since, r.need, r.mixed = v, r.tasks[0].since, v.config.Vector, false
	if r.job.gang {
		r.need = nil
		for _, task := range r.tasks {
			r.need.Add(task.variant.config.Vector)
			r.since, r.mixed = min(r.since, task.since), r.mixed || task.variant != v
		}
	}
	r.rank = s.rank(r)
	key, leaf := laneKey{v.cohort, v.shape, v.endIfPlaced(0), r.size(), 0}, v.cohort.leaf
	if r.mixed || len(v.limits) > 0 || s.running.limited && !r.job.gang && r.job.instances > 1 {
		key.job = r.job.id
	}
	l := leaf.laneByKey[key]
	if l == nil {
		l = &lane{laneKey: key}
		leaf.laneByKey[key] = l
		leaf.lanes.add(l)
		leaf.countLane(v.cohort.member, 1)
	}
	l.requests, r.lane = slices.Insert(l.requests, l.find(r), r), l
	leaf.wake()
}

// stepOut takes a request out of its lane, if it is in one.
func (r *request) stepOut() {
	l := r.lane
	if l == nil {
		return
	}
	if r.hold != nil {
		r.hold.drop()
	}
	l.requests, r.lane = cutOut(l.requests, l.find(r)), nil
	if leaf := l.cohort.leaf; len(l.requests) == 0 {
		delete(leaf.laneByKey, l.laneKey)
		leaf.lanes.remove(l)
		leaf.countLane(l.cohort.member, -1)
	}
}

// withdraw gives up a request's place in line and all its claims.
func (s *Scheduler) withdraw(r *request) {
	if r.hold != nil && !r.variant.cohort.leaf.active {
		r.variant.cohort.leaf.wake()
	}
	r.stepOut()
	for len(r.claims) > 0 {
		s.abandon(r.claims[len(r.claims)-1])
	}
}

func (b *branch) countLane(m *member, change int) {
	b.waitingUsers += count(m.lanes+change > 0) - count(m.lanes > 0)
	m.lanes += change
	b.pool.lanes += change
	b.pool.waitingLeaves += count(len(b.lanes) > 0) - count(len(b.lanes)-change > 0)
}

// wake makes the next pass visit a leaf.
func (b *branch) wake() {
	if !b.woken {
		b.woken, b.pool.woken = true, append(b.pool.woken, b)
	}
}
