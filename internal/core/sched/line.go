package sched

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file serves the line of one leaf. Its requests are tried in order until
// one cannot start. That one gets a hold, and the rest may then backfill.
//
// A line can have 100,000 requests, and most are alike. So requests of which all
// can start if one can share a bucket, and only a bucket's first is ever tried:
// when one job of 4 cpus finds no node, the 999 like it are passed over unseen.

// line is what waits in a leaf.
type line struct {
	buckets     lists.Bag[*bucket]
	bucketByKey map[bucketKey]*bucket
	holds       []*hold
	woken       bool
	visit       visit
}

// bucket is requests of which all can start if one can.
type bucket struct {
	lists.InBag // of its leaf
	bucketKey
	requests []*request // in order

	// failedRound is the round in which it last found nothing to evict.
	failedRound uint64
	// search goes on from one of its tasks to the next, while searchInTurn stays as it is.
	search       *preempt.Search
	searchInTurn bool
	// holdable is the answer of couldFit, as of the pool's BaseVersion given.
	holdable    bool
	baseVersion uint64
}

type bucketKey struct {
	class *mirror.Class
	shape *mirror.Shape
	// length is how long its tasks are expected to run, or unknown or never.
	length state.Time
	size   int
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
	key := bucketKey{class: r.class(), shape: r.config.Shape, length: s.cluster.ExpectedEnd(r.job, r.config, 0), size: r.size()}
	if r.mixed || r.ownsRoom {
		key.only = r
	} else if fit.ReadsSiblings(r.config.Config) || s.cluster.Running.Limited && (!r.isGang() && r.job.Instances > 1 || !r.job.AtHome(r.class())) {
		key.job = r.job.ID
	}
	b := leaf.bucketByKey[key]
	if b == nil {
		b = &bucket{bucketKey: key}
		leaf.bucketByKey[key] = b
		leaf.buckets.Add(b)
		leaf.countBucket(b, 1)
	}
	b.requests, r.bucket = slices.Insert(b.requests, b.find(r), r), b
	leaf.wake()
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
	if b.requests, r.bucket = lists.Cut(b.requests, b.find(r)), nil; len(b.requests) == 0 {
		delete(r.leaf.bucketByKey, b.bucketKey)
		r.leaf.buckets.Remove(b)
		r.leaf.countBucket(b, -1)
	}
}

func (leaf *branch) countBucket(b *bucket, change int) {
	b.class.User.CountWaiting(change)
	leaf.pool.buckets += change
	leaf.pool.waitingLeaves += lists.Count(len(leaf.buckets) > 0) - lists.Count(len(leaf.buckets)-change > 0)
}

// visit is how far a pass has got through a leaf's line.
type visit struct {
	open bool
	// stale is set when an eviction has changed the line, so that it must begin again.
	stale bool
	// backfill is set once the leaf's hold is made, and work may only go ahead of it.
	backfill bool
	// progress is set once anything has started.
	progress bool
	// heaps has the buckets that are still to be tried: in one heap, or in a fair
	// leaf in one for each user.
	heaps  lists.Heap[*bucketHeap]
	all    bucketHeap
	byUser map[*mirror.User]*bucketHeap
}

type bucketHeap = lists.Heap[*bucket]

// step starts, or evicts for, the next task or gang of a leaf, and reports whether there was one.
func (leaf *branch) step() bool {
	s, v := leaf.pool.s, &leaf.visit
	if !v.open || v.stale {
		leaf.beginVisit()
	}
	for !v.heaps.Empty() {
		b := v.heaps.Top().Top()
		if s.serve(b, !v.backfill) {
			leaf.noteUserLimits()
			if v.progress = true; !v.stale {
				v.settleTop(len(b.requests) > 0)
			}
			return true
		}
		b.search = nil
		v.settleTop(false)
		if !v.backfill && s.holdFor(b) {
			leaf.beginBackfill()
		}
	}
	leaf.dropUnconfirmedHolds()
	v.open = false
	// A user's limit grows with what others start and as they cease to wait.
	return v.progress && leaf.Spec.HasUserLimit()
}

// serve starts a bucket's first task or gang, or else evicts for it.
func (s *Scheduler) serve(b *bucket, inTurn bool) bool {
	r := b.first()
	if _, stopped := s.cluster.Running.Stops(r.job); stopped {
		return false
	}
	return b.mayHaveRoom() && s.start(r, inTurn) || b.mayEvict() && s.evictFor(b, inTurn)
}

func (leaf *branch) beginVisit() {
	v := &leaf.visit
	v.close()
	leaf.pool.s.effort += 2 + len(leaf.buckets)
	v.open, v.stale, v.backfill, v.progress = true, false, false, false
	v.heaps.Less = func(a, b *bucketHeap) bool { return fairly(a.Top(), b.Top()) }
	for _, h := range leaf.holds {
		h.confirmed = false
	}
	for _, b := range leaf.buckets {
		if b.search = nil; !b.mayHaveRoom() && !b.couldFit() && !b.mayEvict() {
			continue
		}
		heap := &v.all
		if leaf.Fair() {
			heap = v.heapOf(b.class.User)
		}
		if heap.Empty() {
			v.heaps.Items = append(v.heaps.Items, heap)
		}
		heap.Items = append(heap.Items, b)
	}
	v.order(inLine)
}

func (v *visit) heapOf(user *mirror.User) *bucketHeap {
	if v.byUser == nil {
		v.byUser = map[*mirror.User]*bucketHeap{}
	}
	if v.byUser[user] == nil {
		v.byUser[user] = &bucketHeap{}
	}
	return v.byUser[user]
}

func (leaf *branch) beginBackfill() {
	v := &leaf.visit
	v.backfill = true
	leaf.dropUnconfirmedHolds()
	for _, heap := range v.heaps.Items {
		heap.Items = slices.DeleteFunc(heap.Items, func(b *bucket) bool { return !b.mayHaveRoom() && !b.mayEvict() })
	}
	v.heaps.Items = slices.DeleteFunc(v.heaps.Items, (*bucketHeap).Empty)
	if leaf.Spec.Ordering == queue.OrderDefault {
		v.order(shortestFirst)
	} else {
		v.order(inLine)
	}
}

func (v *visit) order(less func(a, b *bucket) bool) {
	for _, heap := range v.heaps.Items {
		heap.Less = less
		heap.Order()
	}
	v.heaps.Order()
}

// settleTop moves the first bucket to its new place, or drops it.
func (v *visit) settleTop(keep bool) {
	heap := v.heaps.Top()
	heap.SettleTop(keep)
	v.heaps.SettleTop(!heap.Empty())
}

func (v *visit) close() {
	clear(v.all.Items)
	clear(v.byUser)
	v.open, v.all.Items, v.heaps.Items = false, v.all.Items[:0], v.heaps.Items[:0]
}
