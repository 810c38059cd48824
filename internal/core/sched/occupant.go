package sched

import (
	"github.com/stint-scheduler/stint/internal/core/state"
)

// occupant is a placed task.
type occupant struct {
	seat    // in its job
	id      state.TaskID
	job     *jobEntry
	variant *variant
	node    *node
	gpus    uint64
	// end is by its time limit, or unknown or never.
	placed, end state.Time
	// older and younger link its cohort, until it stops.
	older, younger *occupant
	// leaving is set once it is stopping, or while a search tries it as a victim.
	leaving bool
	// drafted is its position in the draft, from 1, until that is published.
	drafted int32
}

func (s *Scheduler) occupy(o *occupant, stopping bool) {
	c := o.variant.cohort
	o.variant.users++
	o.node.add(o)
	o.job.occupants.add(o)
	s.countRunning(o.job)
	c.member.age(s)
	for _, a := range c.accounts {
		a.post(o, 1)
	}
	if c.youngest == nil {
		c.leaf.entered++
	}
	c.link(o)
	c.leaf.pool.unsettle()
	if stopping {
		o.stop()
	}
}

func (s *Scheduler) vacate(o *occupant) {
	c := o.variant.cohort
	if !o.leaving {
		c.unlink(o)
	}
	c.member.age(s)
	for _, a := range c.accounts {
		a.post(o, -1)
	}
	o.node.remove(o)
	o.node.gained()
	o.job.occupants.remove(o)
	o.job.leaving -= count(o.leaving)
	s.countRunning(o.job)
	c.leaf.pool.wake()
	if c.role.limit != nil || s.running.limited {
		s.wakeAll()
	}
	s.releaseVariant(o.variant)
}

// stop notes that the task has been told to stop.
func (o *occupant) stop() {
	o.setLeaving(true)
	o.variant.cohort.unlink(o)
	if n := o.node; o.end == never {
		n.base.Give(o.variant.config, o.gpus, nil)
		n.rebased()
	}
	o.node.changed()
	o.node.gained()
}

// setLeaving moves the task out of the future of its node and accounts, or back in.
func (o *occupant) setLeaving(leaving bool) {
	n, sign, post := o.node, 1, (*state.Room).Give
	if !leaving {
		sign, post = -1, (*state.Room).Take
	}
	o.leaving = leaving
	o.job.leaving += sign
	n.leaving += sign
	n.passing -= sign * count(o.end != never)
	n.version++
	post(&n.future, o.variant.config, o.gpus, nil)
	for _, a := range o.variant.cohort.accounts {
		a.postStaying(o, -sign)
	}
}

func (c *cohort) link(o *occupant) {
	o.older, o.younger = c.youngest, nil
	if o.older != nil {
		o.older.younger = o
	}
	c.youngest = o
}

// unlink leaves o.older as it is, so that a search that stands at o can go on.
func (c *cohort) unlink(o *occupant) {
	if o.older != nil {
		o.older.younger = o.younger
	}
	if o.younger != nil {
		o.younger.older = o.older
	} else {
		c.youngest = o.older
	}
}
