package sched

import (
	"math/bits"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/estimate"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A line can have 100,000 requests, and most are alike. So requests of which all
// can start if one can share a bucket, and only a bucket's first is ever tried:
// when one job of 4 cpus finds no node, the 999 like it are passed over unseen.

// line is what waits in a leaf.
type line struct {
	// woken is set while the next pass is to visit it, and changed until a visit has begun since.
	woken, changed bool
	buckets        lists.Bag[*bucket]
	holds          []*hold
	visit          visit
	bucketByKey    map[bucketKey]*bucket
	backlogs       lists.Bag[*backlog]
	backlogOf      map[backlogKey]*backlog
}

// bucket is requests of which all can start if one can.
type bucket struct {
	lists.InBag // of its leaf
	bucketKey
	requests []*request // in order

	// These are set by appraise. Its backlog has it in entries.
	demand   demand
	typical  time.Duration
	deferral state.Time
	backlog  *backlog
	entries  [orders]entry

	// tried is the visit in which it last could not start.
	tried uint64
	// movesTried is above the pool's gains while there have been none since moves were looked for in vain.
	movesTried uint64
	// failedRound is the round in which it last found nothing to evict.
	failedRound uint64
	// search goes on from one of its tasks to the next, within one visit and while searchInTurn stays as it is.
	search       *preempt.Search
	searchedIn   uint64
	searchInTurn bool
	// holdable is the answer of couldFit, as of the pool's BaseVersion given.
	holdable    bool
	baseVersion uint64
}

type bucketKey struct {
	class *mirror.Class
	shape *mirror.Shape
	// work is what its estimates go by. Of its jobs' instances, size start at once.
	work            estimate.Work
	service         bool
	size, instances int
	// volumeDisk and noRerun decide whether it may start on room that is booked for later.
	volumeDisk resource.Amount
	noRerun    bool
	// job is set where what else the job runs decides whether a task may start,
	// and only where the request is like no other.
	job  state.JobID
	only *request
}

func (b *bucket) first() *request { return b.requests[0] }

// mayHaveRoom is a quick test of whether its first request is worth trying to start.
func (b *bucket) mayHaveRoom() bool { return b.first().ownsRoom || b.shape.HasRoom() }

// find returns where a request is or belongs. Most join at the end and leave from the front.
func (b *bucket) find(r *request) int {
	switch end := len(b.requests); {
	case end == 0 || b.first() == r:
		return 0
	case b.requests[end-1].compare(r) < 0:
		return end
	}
	at, _ := slices.BinarySearchFunc(b.requests, r, (*request).compare)
	return at
}

// lineUp puts a request in line.
func (s *Scheduler) lineUp(r *request) {
	leaf := r.leaf
	key := bucketKey{class: r.class(), shape: r.config.Shape, work: r.config.Work(r.job), service: r.job.Service, size: r.size()}
	if s.state.ReservationCount() > 0 {
		record := s.state.Job(r.job.ID)
		key.volumeDisk, key.noRerun = r.config.Footing.Disk, record != nil && record.Policy.NoRerun
	}
	if leaf.Spec.Ordering == queue.OrderDefault && !r.job.Service {
		key.instances = r.job.Instances
	}
	if r.mixed || r.ownsRoom {
		key.only = r
	} else if fit.ReadsSiblings(r.config.Config) || s.cluster.Running.Limited && (!r.isGang() && r.job.Instances > 1 || !r.job.AtHome(r.class())) {
		key.job = r.job.ID
	}
	b := leaf.bucketByKey[key]
	if b == nil {
		b = &bucket{bucketKey: key, requests: []*request{r}, backlog: leaf.backlog(r.config)}
		leaf.bucketByKey[key], r.bucket = b, b
		leaf.buckets.Add(b)
		leaf.countBucket(b, 1)
		s.appraise(b)
		if p := leaf.pool; p.buckets == 1 {
			p.least, p.mayStrand = b.demand, r.isLarge()
		} else {
			p.least.lower(&b.demand)
			p.mayStrand = p.mayStrand || r.isLarge()
		}
		b.backlog.file(b)
	} else {
		r.bucket = b
		at := b.find(r)
		if b.requests = slices.Insert(b.requests, at, r); at == 0 {
			b.backlog.unfile(b)
			b.backlog.file(b)
		}
	}
	leaf.wake()
}

func (leaf *branch) backlog(c *mirror.Config) *backlog {
	key := backlogKey{c.Class, bits.Len64(uint64(c.Shape.Demand.CPUs)), bits.Len64(uint64(c.Shape.Demand.GPUs))}
	l := leaf.backlogOf[key]
	if l == nil {
		l = &backlog{backlogKey: key, learned: c.Class.Learn(), scale: leaf.pool.scaleVersion}
		leaf.backlogOf[key] = l
		leaf.backlogs.Add(l)
	}
	return l
}

// stepOut takes a request out of line, if it is in line.
func (r *request) stepOut() {
	b := r.bucket
	if b == nil {
		return
	}
	if r.hold != nil {
		r.hold.drop()
	}
	at := b.find(r)
	if b.requests, r.bucket = lists.Cut(b.requests, at), nil; at > 0 {
		return
	}
	if b.backlog.unfile(b); len(b.requests) > 0 {
		b.backlog.file(b)
		return
	}
	delete(r.leaf.bucketByKey, b.bucketKey)
	r.leaf.buckets.Remove(b)
	r.leaf.countBucket(b, -1)
}

func (leaf *branch) countBucket(b *bucket, change int) {
	if b.backlog.buckets += change; b.backlog.buckets == 0 {
		delete(leaf.backlogOf, b.backlog.backlogKey)
		leaf.backlogs.Remove(b.backlog)
	}
	b.class.User.CountWaiting(change)
	leaf.pool.buckets += change
	leaf.pool.waitingLeaves += lists.Count(len(leaf.buckets) > 0) - lists.Count(len(leaf.buckets)-change > 0)
}
