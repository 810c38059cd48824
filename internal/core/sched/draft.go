package sched

import (
	"fmt"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// draft is the decisions of the present pass. The mirror has them at once and
// the state at the end. So a task that the same pass would evict goes back in
// line instead and never starts, and a victim can still be spared.
type draft struct {
	entries []drafted
	// victims are marked as leaving.
	victims []victim
	// contested is set when anything is evicted or taken back.
	contested bool
	// ports has the state's rooms with the drafted tasks that take ports, since
	// only those rooms know port numbers.
	ports map[*node]*state.Room
}

type drafted struct {
	// occupant is nil if the placement was taken back.
	occupant *occupant
	task     waiting
	ports    []uint16
	// last is set if no other task of a gang follows.
	last bool
}

type victim struct {
	*occupant
	evictor *request
	chain   *link
}

// portsOn returns a room, not to be changed, that knows which of a node's ports are taken.
func (s *Scheduler) portsOn(n *node) *state.Room {
	if room := s.draft.ports[n]; room != nil {
		return room
	}
	return &s.state.Node(n.id).Room
}

func (s *Scheduler) postPorts(d *drafted, post posting) {
	if o := d.occupant; len(d.ports) > 0 {
		if s.draft.ports[o.node] == nil {
			s.draft.ports[o.node] = s.portsOn(o.node).Clone()
		}
		post(s.draft.ports[o.node], o.variant.config, o.gpus, d.ports)
	}
}

// place enters into the mirror the draft's last so many entries, which start together.
func (s *Scheduler) place(tasks int) {
	entries := s.draft.entries
	for i := len(entries) - tasks; i < len(entries); i++ {
		o := entries[i].occupant
		o.drafted = int32(i + 1)
		o.variant.users++
		s.dequeue(o.job, entries[i].task, true)
		s.occupy(o, false)
		o.variant.users--
	}
	entries[len(entries)-1].last = true
	s.budget -= tasks
}

func (s *Scheduler) evict(v victim) {
	s.draft.contested = true
	if v.drafted > 0 {
		s.setChain(v.id, v.chain)
		s.takeBack(v.occupant)
		return
	}
	s.draft.victims = append(s.draft.victims, v)
	v.setLeaving(true)
	v.node.changed()
	v.node.gained()
}

// takeBack returns a drafted task to its place in line.
func (s *Scheduler) takeBack(o *occupant) {
	d, leaf := &s.draft.entries[o.drafted-1], o.variant.cohort.leaf
	s.postPorts(d, (*state.Room).Give)
	s.enqueue(o.job, d.task)
	s.vacate(o)
	s.doubtGang(o.job)
	// Searches that have yet to come to it must pass it over.
	d.occupant, o.leaving = nil, true
	leaf.walk.stale = leaf.walk.stale || len(s.requestOf(o.job, d.task).tasks) == 1
}

// confirm makes a drafted task count against its queue's running ones.
func (o *occupant) confirm() {
	for _, a := range o.variant.cohort.accounts {
		a.postDrafted(o, -1)
	}
	o.drafted = 0
	o.node.pool.unsettle()
}

// publish hands the draft to the state.
func (s *Scheduler) publish() error {
	if err := s.publishPlacements(); err != nil {
		return err
	}
	s.spareNeedless()
	transitions := make([]state.Transition, len(s.draft.victims))
	for i, v := range s.draft.victims {
		transitions[i] = state.Transition{Task: v.id, To: job.Preempting, Reason: job.ReasonPreempted, Message: s.evictionCause(v.evictor, v.occupant)}
		s.setChain(v.id, v.chain)
		v.setLeaving(false) // The journal sets it for good.
	}
	s.draft.victims = nil
	return s.move(transitions)
}

// publishPlacements gives one command for each task or gang.
func (s *Scheduler) publishPlacements() error {
	placements, first := make([]state.Placement, 0, len(s.draft.entries)), 0
	s.writer.Expect(len(s.draft.entries))
	for _, d := range s.draft.entries {
		o := d.occupant
		if o == nil {
			continue
		}
		o.confirm()
		placements = append(placements, state.Placement{Task: o.id, Node: o.node.id, Epoch: o.node.epoch, GPUs: o.gpus, Ports: d.ports})
		if end := len(placements); d.last {
			if err := s.writer.Do(state.Place{Placements: placements[first:end:end]}); err != nil {
				return fmt.Errorf("placing a task: %w", err)
			}
			first = end
		}
	}
	clear(s.draft.entries)
	clear(s.draft.ports)
	s.draft.entries = s.draft.entries[:0]
	// The mirror has these changes already.
	changes := s.journal.Next()
	for i := 0; i < len(changes) && len(s.chains.byInstance) > 0; i++ {
		delete(s.chains.byInstance, changes[i].Task.Key())
	}
	return nil
}
