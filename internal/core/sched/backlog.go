package sched

import (
	"math/bits"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Where every job asks for something else, a line has as many buckets as jobs, and
// a pass must not look at each. So the buckets of a class are kept in order in a
// tree, in which each subtree knows the least that any of its buckets asks for. If
// 2 GiB come free and nothing in a subtree needs less than 3, it is passed over whole.

// backlogKey has the cpus and GPUs to within a factor of two. In one tree, tasks of
// few cpus and others of little memory would together look as if they fitted anywhere.
type backlogKey struct {
	class      *mirror.Class
	cpus, gpus int
}

// backlog is the buckets of one class that are about as large.
type backlog struct {
	lists.InBag // of its leaf
	backlogKey
	buckets int
	// trees has them in each order that the leaf uses.
	trees [orders]*entry
	// learned is the class's and scale the pool's, when the buckets were appraised.
	learned int
	scale   uint64
	// next is the bucket that the leaf's visit is to try next, as it stood when the visit came to it.
	next   *bucket
	nextAt place
}

// entry is a bucket in a treap: a search tree by place, and a heap by a weight that looks random.
type entry struct {
	place
	bucket      *bucket
	weight      uint64
	least       demand
	left, right *entry
}

// demand is what a bucket's first task asks for, or the least of several.
type demand struct {
	// room has the resources that most often run out. It is zero for work that is always worth a try.
	room [max(resource.CPUsAt, resource.MemAt, resource.GPUsAt) + 1]resource.Amount
	// limit is how long it may run, and learned how long it is expected to by past runs.
	limit, learned state.Time
}

func (d *demand) lower(other *demand) {
	for i, amount := range other.room {
		d.room[i] = min(d.room[i], amount)
	}
	d.limit, d.learned = min(d.limit, other.limit), min(d.learned, other.learned)
}

// file enters a bucket into the trees by its first request.
func (l *backlog) file(b *bucket) {
	// The finalizer of SplitMix64.
	weight := (uint64(b.first().job.ID)<<20 + uint64(b.first().tasks[0].Instance) + 1) * 0xbf58476d1ce4e5b9
	weight = bits.RotateLeft64(weight, 31) * 0x94d049bb133111eb
	for o := range backfillOrder(l.class.Leaf) + 1 {
		e := &b.entries[o]
		*e = entry{place: b.first().place(o), bucket: b, weight: weight}
		l.trees[o] = l.trees[o].insert(e)
	}
}

func (l *backlog) unfile(b *bucket) {
	for o := range backfillOrder(l.class.Leaf) + 1 {
		l.trees[o] = l.trees[o].remove(&b.entries[o])
	}
}

func (t *entry) sum() *entry {
	t.least = t.bucket.demand
	for _, child := range [...]*entry{t.left, t.right} {
		if child != nil {
			t.least.lower(&child.least)
		}
	}
	return t
}

func (t *entry) insert(e *entry) *entry {
	switch {
	case t == nil || e.weight > t.weight:
		e.left, e.right = t.split(&e.place)
		return e.sum()
	case e.compare(&t.place) < 0:
		t.left = t.left.insert(e)
	default:
		t.right = t.right.insert(e)
	}
	return t.sum()
}

func (t *entry) split(at *place) (before, after *entry) {
	switch {
	case t == nil:
		return nil, nil
	case t.compare(at) < 0:
		t.right, after = t.right.split(at)
		return t.sum(), after
	}
	before, t.left = t.left.split(at)
	return before, t.sum()
}

func (t *entry) remove(e *entry) *entry {
	switch {
	case t == e:
		return t.left.join(t.right)
	case e.compare(&t.place) < 0:
		t.left = t.left.remove(e)
	default:
		t.right = t.right.remove(e)
	}
	return t.sum()
}

func (t *entry) join(after *entry) *entry {
	switch {
	case t == nil:
		return after
	case after == nil:
		return t
	case t.weight > after.weight:
		t.right = t.right.join(after)
		return t.sum()
	}
	after.left = t.join(after.left)
	return after.sum()
}

// find returns the first entry from a place on whose bucket has not been tried in
// a visit and has a demand that passes a test. If a demand passes, so must any that is less.
func (t *entry) find(from *place, visit uint64, passes func(*demand) bool) *entry {
	if t == nil || !passes(&t.least) {
		return nil
	}
	if from == nil || t.compare(from) >= 0 {
		if found := t.left.find(from, visit, passes); found != nil {
			return found
		}
		if from = nil; t.bucket.tried != visit && (t.bucket.demand == t.least || passes(&t.bucket.demand)) {
			return t
		}
	}
	return t.right.find(from, visit, passes)
}

// all appends the buckets in order.
func (t *entry) all(buckets []*bucket) []*bucket {
	if t == nil {
		return buckets
	}
	return t.right.all(append(t.left.all(buckets), t.bucket))
}
