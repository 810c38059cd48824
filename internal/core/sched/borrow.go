package sched

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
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
	if c.Tier != job.Production || record.Outcome != state.Open || q == nil {
		return Borrowing{}, false
	}
	leaf := s.pool(c.Pool).branch(q)
	var asked resource.Vector
	for _, g := range record.Groups {
		asked.AddTimes(s.state.Config(g.Config).Vector, int64(g.Instances.Len()))
	}
	others := leaf.allProduction()
	discount := func(v *variant) {
		if v.cohort.leaf == leaf && v.cohort.tier == production {
			others.Sub(v.config.Vector)
		}
	}
	if j := s.jobs[id]; j != nil {
		for _, o := range j.occupants {
			if !o.leaving {
				discount(o.variant)
			}
		}
		for _, r := range j.requests {
			for _, task := range r.tasks {
				discount(task.variant)
			}
		}
	}
	return leaf.borrowing(asked, others)
}

// QueueBorrowing returns every leaf whose production work is above its guarantee.
func (s *Scheduler) QueueBorrowing() (all []Borrowing) {
	s.Sync()
	for _, p := range s.pools {
		for _, leaf := range p.leaves {
			if borrowing, borrows := leaf.borrowing(leaf.allProduction(), nil); borrows {
				all = append(all, borrowing)
			}
		}
	}
	return all
}

func (b *branch) allProduction() resource.Vector {
	all := b.production.Clone()
	all.Add(b.productionWaiting)
	return all
}

// borrowing leaves out resources that the leaf is guaranteed all of, as there is none to borrow.
func (b *branch) borrowing(asked, others resource.Vector) (Borrowing, bool) {
	p := b.pool
	p.reshare()
	borrowing := Borrowing{Queue: b.queue.Path}
	for i, amount := range asked {
		guarantee := b.share.Guarantee.At(i)
		if amount > 0 && amount+others.At(i) > guarantee && guarantee < min(p.capacity.At(i), b.share.Max.At(i)) {
			borrowing.Shortfalls = append(borrowing.Shortfalls, Shortfall{p.s.state.Names()[i], amount, others.At(i), guarantee})
		}
	}
	return borrowing, len(borrowing.Shortfalls) > 0
}
