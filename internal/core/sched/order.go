package sched

import (
	"cmp"
	"math"
	"math/bits"
	"time"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/estimate"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// This file says in which order a leaf's work is tried. The default ordering defers
// a job by its typical length times the root of its share of the pool, up to a bound:
// short and small work overtakes it, but nothing that comes after the bound. So a user
// who teaches the scheduler that their jobs are short gains at most that.

// deferralFactor is how many times its length a job that needs the whole pool is deferred.
const deferralFactor = 20

// order is one in which buckets are tried.
type order int

const (
	inLine order = iota
	shortestFirst
	orders
)

func backfillOrder(leaf *mirror.Queue) order {
	if leaf.Spec.Ordering == queue.OrderDefault {
		return shortestFirst
	}
	return inLine
}

// place is where a request stands among those of its priority.
type place struct {
	nice int
	// length is set only for shortestFirst.
	length time.Duration
	rank   state.Time
	key    *requestKey
}

func (r *request) place(o order) place {
	p := place{nice: r.config.Nice, rank: r.since, key: &r.key}
	if b := r.bucket; b != nil {
		if p.rank += b.deferral; o == shortestFirst {
			p.length = b.typical
		}
	}
	return p
}

func (p *place) compare(other *place) int {
	if p.nice != other.nice || p.length != other.length || p.rank != other.rank {
		return cmp.Or(cmp.Compare(p.nice, other.nice), cmp.Compare(p.length, other.length), cmp.Compare(p.rank, other.rank))
	}
	return p.key.compare(other.key)
}

func (r *request) compare(other *request) int {
	mine, theirs := r.place(inLine), other.place(inLine)
	return mine.compare(&theirs)
}

// before orders a leaf's backlogs by their next buckets.
func (l *backlog) before(other *backlog) bool {
	a, b := l.class, other.class
	if a.Priority != b.Priority {
		return a.Priority > b.Priority
	}
	if a.Leaf.Fair() {
		if mine, theirs := a.User.Usage(), b.User.Usage(); mine != theirs {
			return mine < theirs
		}
	}
	return l.nextAt.compare(&other.nextAt) < 0
}

// appraise works out what a bucket's requests ask for, how long they run, and how
// far they are deferred. A service that waits is down, so it is not deferred.
func (s *Scheduler) appraise(b *bucket) {
	r := b.first()
	a := s.attempt(r, true)
	ends := a.lastEnd()
	b.demand, b.typical, b.deferral = demand{limit: s.until(ends.Latest), learned: s.until(ends.Learned)}, estimate.Unbounded, 0
	if !r.ownsRoom && !b.shape.Task.Booked && !r.config.EveryNode {
		copy(b.demand.room[:], b.shape.Ordinary())
	}
	if r.job.Service || r.leaf.Spec.Ordering != queue.OrderDefault {
		return
	}
	p := r.leaf.pool
	share := p.shareOf(r.config) * float64(r.job.Instances)
	if b.typical = r.config.Estimate(r.job).Typical; r.mixed {
		share = 0
		for _, part := range mirror.Parts(r.arranged) {
			b.typical, share = max(b.typical, part[0].Config.Estimate(r.job).Typical), share+p.shareOf(part[0].Config)*float64(len(part))
		}
	}
	b.deferral = b.deferral.Add(time.Duration(min(deferralFactor*float64(b.typical)*math.Sqrt(min(share, 1)), float64(s.options.MaxDeferral))))
}

func (s *Scheduler) until(end state.Time) state.Time {
	if end >= unknown {
		return end
	}
	return end - s.now()
}

// shareOf returns the dominant share of the pool that a task counts as. One with GPUs
// counts as one GPU. Size would sort such tasks, and no order packs devices worse:
// small shares pair with each other, and none is left to go beside the large ones.
func (p *pool) shareOf(c *mirror.Config) (share float64) {
	if c.Vector.At(resource.GPUsAt) > 0 {
		return float64(resource.One) / float64(max(p.scale.At(resource.GPUsAt), resource.One))
	}
	for i, amount := range c.Vector {
		if amount > 0 && i != resource.PortsAt {
			share = max(share, float64(amount)/float64(max(p.scale.At(i), 1)))
		}
	}
	return share
}

// rescale rounds the pool's capacity to four bits, so that lines are not sorted again for each node that comes or goes.
func (p *pool) rescale() {
	for i, amount := range p.Capacity {
		dropped := max(bits.Len64(uint64(amount))-4, 0)
		if amount = amount >> dropped << dropped; amount != p.scale.At(i) {
			p.scale.Set(i, amount)
			p.scaleVersion++
		}
	}
}

// reappraise takes in what the class's user has run since, and the pool's size.
func (l *backlog) reappraise(p *pool) {
	learned := l.class.Learn()
	if learned == l.learned && l.scale == p.scaleVersion {
		return
	}
	var memory [8]*bucket
	buckets := l.trees[inLine].all(memory[:0])
	l.trees, l.learned, l.scale = [orders]*entry{}, learned, p.scaleVersion
	for _, b := range buckets {
		p.s.appraise(b)
		l.file(b)
	}
}
