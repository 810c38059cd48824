package sched

import (
	"maps"
	"math"
	"time"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// What the default ordering assumes in order to compare jobs.
const (
	assumedLength = time.Hour // of a task without a time limit
	memPerCPU     = 4096      // MiB that weigh as much as a cpu
	cpusPerGPU    = 8
)

// rank returns the time by which a request stands in line. The default ordering
// defers a job by its length times the square root of its size, up to a bound:
// short and small work overtakes it, but nothing that comes after the bound.
// A service that waits is down, so it is not deferred.
func (s *Scheduler) rank(r *request) state.Time {
	c := r.variant.config
	if r.variant.cohort.leaf.queue.Ordering != queue.OrderDefault || r.job.service {
		return r.since
	}
	length := c.TimeLimit
	size := max(c.Vector.At(resource.CPUsAt), c.Vector.At(resource.MemAt)/memPerCPU, c.Vector.At(resource.GPUsAt)*cpusPerGPU)
	if length <= 0 {
		length = assumedLength
		// Size alone would sort these tasks, and no order packs devices worse: small
		// shares pair with each other, and none is left to go beside the large ones.
		// Small tasks lose little, since a large one that waits holds only one node.
		if c.Vector.At(resource.GPUsAt) > 0 {
			size = resource.One * cpusPerGPU
		}
	}
	deferral := float64(length) * math.Sqrt(float64(size)/float64(resource.One)*float64(r.job.instances))
	return r.since.Add(time.Duration(min(deferral, float64(s.options.MaxDeferral))))
}

func (b *branch) fair() bool { return b.queue.Ordering == queue.OrderFair }

// inLine orders the lanes of a leaf, or of one user in a fair leaf.
func inLine(a, b *lane) bool {
	if a.cohort.priority != b.cohort.priority {
		return a.cohort.priority > b.cohort.priority
	}
	return a.first().compare(b.first()) < 0
}

// shortestFirst is the order in which the default ordering backfills.
func shortestFirst(a, b *lane) bool {
	if a.cohort.priority == b.cohort.priority && a.length != b.length {
		return a.length < b.length
	}
	return inLine(a, b)
}

// fairly orders the lanes of different users in a fair leaf.
func fairly(a, b *lane) bool {
	mine, theirs := a.cohort.member.usage(), b.cohort.member.usage()
	if a.cohort.priority == b.cohort.priority && mine != theirs {
		return mine < theirs
	}
	return inLine(a, b)
}

// member is a user in a leaf.
type member struct {
	account
	leaf           *branch
	cohorts, lanes int
	recent         recentUse
	// group is its lanes during a walk of a fair leaf.
	group heap[*lane]
}

// recentUse is a decaying average of the dominant share of the pool that a user had.
type recentUse struct {
	share float64
	at    state.Time
}

// forgettable is recent use too small to keep a record for.
const forgettable = 1e-6

func (b *branch) member(user string) *member {
	m := b.members[user]
	if m == nil {
		m = &member{leaf: b, recent: recentUse{at: b.pool.s.now()}}
		b.members[user] = m
	}
	return m
}

// retire is called when a user has no task left in a leaf.
func (b *branch) retire(user string) {
	if !b.fair() {
		delete(b.members, user)
	} else if len(b.members) > b.sweepAt {
		maps.DeleteFunc(b.members, func(_ string, m *member) bool {
			m.age(b.pool.s)
			return m.cohorts == 0 && m.recent.share < forgettable
		})
		b.sweepAt = 2 * len(b.members)
	}
}

// age brings recent use up to the present. It is called before use changes.
func (m *member) age(s *Scheduler) {
	if m.leaf.fair() && m.recent.at < s.now() {
		kept := s.decay(m.recent.at)
		m.recent = recentUse{m.recent.share*kept + m.leaf.pool.dominantShare(m.used)*(1-kept), s.now()}
	}
}

// decay returns how much of the use at an earlier time still counts.
func (s *Scheduler) decay(since state.Time) float64 {
	return math.Exp2(-float64(s.now()-since) / float64(max(s.options.UsageHalfLife.Milliseconds(), 1)))
}

// usage counts present use beside recent use, so that users also take turns within one instant.
func (m *member) usage() float64 {
	m.age(m.leaf.pool.s)
	return m.recent.share + m.leaf.pool.dominantShare(m.future)
}

func (p *pool) dominantShare(use resource.Vector) (share float64) {
	for i, amount := range use {
		if whole := p.capacity.At(i); whole > 0 && amount > 0 {
			share = max(share, float64(amount)/float64(whole))
		}
	}
	return share
}

// recallRecentUse works out recent use from the tasks that history keeps.
func (s *Scheduler) recallRecentUse() {
	fair := map[string]*queue.Queue{}
	for _, leaf := range s.state.Queues().Leaves() {
		if leaf.Ordering == queue.OrderFair {
			fair[leaf.Path] = leaf
		}
	}
	if len(fair) == 0 {
		return
	}
	for task := range s.state.Tasks(0) {
		c := s.state.Config(task.Config)
		if task.Node == 0 || fair[c.Queue] == nil {
			continue
		}
		ended := s.now()
		if task.State.Ended() {
			ended = task.Changed
		}
		p := s.pool(c.Pool)
		p.branch(fair[c.Queue]).member(c.User).recent.share += p.dominantShare(c.Vector) * (s.decay(ended) - s.decay(task.PlacedAt))
	}
}
