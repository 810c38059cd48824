package sched

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Borrowing is a leaf whose production work, placed and pending, is more than
// its guarantee. Other queues may evict the excess.
type Borrowing struct {
	Queue string
	// In Shortfalls, Allowed is the guarantee.
	Shortfalls []Shortfall
}

// JobBorrowing reports whether a production job, at its full size and present
// configuration, takes its leaf's production work above the guarantee.
func (s *Scheduler) JobBorrowing(id state.JobID) (Borrowing, bool) {
	s.Sync()
	record := s.state.Job(id)
	c := s.state.Config(record.Config())
	q := s.state.Queues().Get(c.Queue)
	if c.Tier != job.Production || c.Dedicated() || s.state.ReservationOf(c) != nil || record.Outcome != state.Open || q == nil {
		return Borrowing{}, false
	}
	leaf := s.cluster.Pool(c.Pool).Queue(q)
	var asked resource.Vector
	for _, g := range record.Groups {
		asked.AddTimes(s.state.Config(g.Config).Vector, int64(g.Instances.Len()))
	}
	others := allProduction(leaf)
	counted := func(config *mirror.Config) bool {
		return config.Class.Leaf == leaf && config.Class.Tier == mirror.Production
	}
	if j := s.cluster.KnownJob(id); j != nil {
		for _, o := range j.Occupants {
			if !o.Leaving && counted(o.Config) {
				o.PostShared(&others, -1)
			}
		}
	}
	for i := 0; s.jobs.Get(id) != nil && i < len(s.jobs.Get(id).requests); i++ {
		for _, task := range s.jobs.Get(id).requests[i].tasks {
			if counted(task.Config) && !task.Config.Dedicated() {
				others.Sub(task.Config.Vector)
			}
		}
	}
	return borrowing(leaf, asked, others)
}

// QueueBorrowing returns every leaf whose production work is above its guarantee.
func (s *Scheduler) QueueBorrowing() (all []Borrowing) {
	s.Sync()
	for _, p := range s.cluster.Pools {
		for _, leaf := range p.Leaves {
			if b, borrows := borrowing(leaf, allProduction(leaf), nil); borrows {
				all = append(all, b)
			}
		}
	}
	return all
}

// BorrowingWithout returns the leaves of a pool whose production work would be
// above its guarantee if the queues had so much less to share.
func (s *Scheduler) BorrowingWithout(pool string, less resource.Vector) (all []Borrowing) {
	s.Sync()
	left := s.state.Shareable(pool).Clone()
	for i, amount := range left {
		left[i] = max(amount-less.At(i), 0)
	}
	shares := s.state.Queues().Resolve(pool, s.state.Names(), left)
	for _, leaf := range s.cluster.Pool(pool).Leaves {
		if b, borrows := borrowingUnder(shares, leaf, allProduction(leaf), nil); borrows {
			all = append(all, b)
		}
	}
	return all
}

func allProduction(leaf *mirror.Queue) resource.Vector {
	all := leaf.Production.Clone()
	all.Add(leaf.ProductionWaiting)
	return all
}

func borrowing(leaf *mirror.Queue, asked, others resource.Vector) (Borrowing, bool) {
	return borrowingUnder(leaf.Pool.Cluster.State.Shares(leaf.Pool.Name), leaf, asked, others)
}

// borrowingUnder leaves out resources that the leaf is guaranteed all of, as there is none to borrow.
func borrowingUnder(shares []queue.Share, leaf *mirror.Queue, asked, others resource.Vector) (Borrowing, bool) {
	st := leaf.Pool.Cluster.State
	b, share, root := Borrowing{Queue: leaf.Spec.Path}, shares[leaf.Spec.Index], shares[st.Queues().Root().Index]
	for i, amount := range asked {
		guarantee := share.Guarantee.At(i)
		if amount > 0 && amount+others.At(i) > guarantee && guarantee < min(root.Guarantee.At(i), share.Max.At(i)) {
			b.Shortfalls = append(b.Shortfalls, Shortfall{st.Names()[i], amount, others.At(i), guarantee})
		}
	}
	return b, len(b.Shortfalls) > 0
}
