package sched

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// draft is the decisions of the present pass. The mirror has them at once, and
// the state only at the end. So a task that is placed and then evicted in one pass,
// as by production work that stands behind it in line, just goes back in line.
type draft struct {
	placed  []drafted
	victims []state.Transition
	// reallocated are the instances whose allocation the mirror has made or dropped.
	reallocated []state.InstanceKey
	// contested is set when anything is evicted.
	contested bool
}

type drafted struct {
	// occupant is nil if it was evicted.
	occupant *mirror.Occupant
	job      state.JobID
	// number is its occupant's Draft.
	number int32
	// last is set if no other task of a gang follows.
	last bool
}

// draftPlacements starts tasks, in place of any room that was kept for them.
func (s *Scheduler) draftPlacements(r *request, placements []mirror.Placement) {
	if s.budget -= len(placements); r.hold != nil {
		r.hold.promised, r.hold.planned, r.hold.paidSince = unknown, false, 0
	}
	if r.replaces != 0 {
		s.draftAllocations(r, placements, allocationTerms{kept: true})
		return
	}
	for i, p := range placements {
		o := &mirror.Occupant{
			Task: p.ID, Instance: p.Instance, Job: r.job, Config: p.Config, Node: p.Node, GPUs: p.GPUs, Ports: p.Ports,
			Placed: s.now(), Draft: int32(len(s.draft.placed) + 1),
		}
		own := s.roomOf(r, p.Pending)
		if own != nil {
			s.takeUp(own, o)
		}
		if s.cluster.Add(o); own != nil {
			s.keepForRollback(o, own.Allocation.Allocation)
		}
		s.draft.placed = append(s.draft.placed, drafted{o, r.job.ID, o.Draft, i == len(placements)-1})
	}
	for range placements {
		s.removeTask(r, 0)
	}
}

// takeUp ends the allocation of a task that is being placed.
func (s *Scheduler) takeUp(own, task *mirror.Occupant) {
	task.Firm, s.draft.reallocated = own.Firm, append(s.draft.reallocated, own.Key())
	if own.Node == task.Node && own.Config.Vector.Equal(task.Config.Vector) {
		s.cluster.Discard(own)
	} else {
		s.cluster.Remove(own)
	}
}

// draftEviction allocates room to a request, and evicts what has that room.
func (s *Scheduler) draftEviction(r *request, e *eviction) {
	s.budget -= len(e.placements)
	// It takes a turn even without victims, so that no task gains and loses room for ever.
	class, chain, firm := r.class(), s.chains.of(r).Then(r.job.ID, e.short), false
	s.setChain(state.KeyOf(r.job.ID, r.tasks[0].Instance), chain)
	s.draft.contested = s.draft.contested || len(e.victims) > 0
	for i, o := range e.victims {
		s.setChain(o.Key(), chain)
		if around := s.cluster.Allocation(o.Key()); around != nil && !o.IsAllocation() && around.Allocation.Beside == o.Task {
			s.takeBack(around)
		}
		if o.Provisional() {
			// An instance that loses kept room has lost something, so the evictor must start for that too.
			firm = firm || o.IsAllocation() && o.Allocation.Kept && o.Draft == 0
			s.takeBack(o)
			continue
		}
		message := "preempted for " + s.state.Job(r.job.ID).Key.String() + preempt.Cause(class, o.Config.Class)
		if e.moves != nil {
			message = "moved to " + e.moves[i].to.Node.Name + " to make room for " + s.state.Job(r.job.ID).Key.String()
		}
		s.draft.victims = append(s.draft.victims, state.Transition{Task: o.Task, To: job.Preempting, Reason: job.ReasonPreempted, Message: message})
		o.Stop()
		firm, s.instances = true, append(s.instances, o.Key())
	}
	for _, m := range e.moves {
		s.allocate(m.task.Job, m.to, allocationTerms{firm: true})
	}
	s.draftAllocations(r, e.placements, allocationTerms{firm: firm})
	s.reviewGangs()
}

// takeBack evicts what has no process yet: a task of the draft, or an allocation.
func (s *Scheduler) takeBack(o *mirror.Occupant) {
	leaf := s.branch(o.Config.Class.Leaf)
	if o.IsAllocation() {
		if leaf.visit.stale = true; s.cluster.Allocation(o.Key()) == o {
			s.draftDeallocation(o)
		}
		return
	}
	task, _ := s.state.Task(o.Task)
	s.draft.placed[o.Draft-1].occupant = nil
	s.terms.End(o.Task)
	s.enqueue(&task)
	s.cluster.Remove(o)
	// The leaf's visit may have passed the place that a new request has in line.
	r, _ := s.requestOf(&task)
	leaf.visit.stale = leaf.visit.stale || len(r.tasks) == 1
}

// publish hands the draft to the state. Room is given up and evicted for before
// any task is placed, since a placement may count on either.
func (s *Scheduler) publish() error {
	d := &s.draft
	slices.Sort(d.reallocated)
	slices.SortFunc(d.victims, func(a, b state.Transition) int { return cmp.Compare(a.Task, b.Task) })
	allocate, dropped := state.Allocate{Victims: d.victims}, []state.InstanceKey(nil)
	var around state.Allocate
	for _, key := range slices.Compact(d.reallocated) {
		// Placing a task ends its allocation.
		task := s.cluster.Task(s.state.Instance(key).Task)
		placed := task != nil && task.Draft > 0
		_, logged := s.state.Allocation(key)
		switch o := s.cluster.Allocation(key); {
		case o != nil && placed:
			around.Allocations = append(around.Allocations, o.Allocation.Allocation)
		case o != nil:
			allocate.Allocations = append(allocate.Allocations, o.Allocation.Allocation)
			o.Draft, o.Node.Pool.Woken = 0, true
		case logged && !placed:
			dropped = append(dropped, key)
		}
	}
	d.victims, d.reallocated = nil, d.reallocated[:0]
	if err := cmp.Or(s.logAllocations(allocate, dropped), s.publishPlacements(), s.logAllocations(around, nil)); err != nil {
		return err
	}
	s.journal.Next() // The mirror has these changes already.
	s.catchUp()
	return nil
}

// publishPlacements gives one command for each task or gang. It goes job by job, since
// queues take turns task by task, and each job's records would else be fetched from memory again for each.
func (s *Scheduler) publishPlacements() error {
	slices.SortFunc(s.draft.placed, func(a, b drafted) int { return cmp.Or(cmp.Compare(a.job, b.job), int(a.number-b.number)) })
	placements, first := make([]state.Placement, 0, len(s.draft.placed)), 0
	s.writer.Expect(len(s.draft.placed))
	for _, d := range s.draft.placed {
		o := d.occupant
		if o == nil {
			continue
		}
		if o.Confirm(); len(s.chains.byInstance) > 0 {
			delete(s.chains.byInstance, o.Key())
		}
		placements = append(placements, state.Placement{Task: o.Task, Node: o.Node.ID, Epoch: o.Node.Epoch, GPUs: o.GPUs, Ports: o.Ports})
		if end := len(placements); d.last {
			if err := s.writer.Do(state.Place{Placements: placements[first:end:end]}); err != nil {
				return fmt.Errorf("placing a task: %w", err)
			}
			first = end
		}
	}
	for _, d := range s.draft.placed {
		if d.occupant != nil && len(d.occupant.Config.Volumes) > 0 {
			s.handOverDisk(d.occupant)
		}
	}
	clear(s.draft.placed)
	s.draft.placed = s.draft.placed[:0]
	return nil
}
