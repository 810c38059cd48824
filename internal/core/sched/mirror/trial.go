package mirror

import (
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Trial tries out changes on the mirror itself, and takes them back. Whoever asks
// "what if?" takes a Mark, makes changes, calls the fit test, which sees them like
// any others, and undoes them. Trials nest. Nothing may be changed for good, and
// no failure remembered, until all are undone.
type Trial struct {
	steps []step
	// Domain, if set, is the nodes in which a gang with a topology is being tried.
	Domain nodeset.Set
}

// Mark is a point that a trial can go back to.
type Mark int

// step is one change: an occupant evicted or lifted, or else a task put on a node.
type step struct {
	occupant *Occupant
	lifted   bool

	job     *Job
	put     Placement
	indexed bool
}

// Mark returns the present point.
func (t *Trial) Mark() Mark { return Mark(len(t.steps)) }

// Undo takes back all changes since a mark.
func (t *Trial) Undo(mark Mark) {
	for i := len(t.steps) - 1; i >= int(mark); i-- {
		switch s := &t.steps[i]; {
		case s.lifted:
			s.occupant.lift(-1)
		case s.occupant != nil:
			s.occupant.setLeaving(false)
		default:
			s.post(-1)
		}
	}
	clear(t.steps[mark:])
	t.steps = t.steps[:mark]
}

// Evict supposes that an occupant is stopping, with the rest of its gang.
func (t *Trial) Evict(victim *Occupant) {
	for _, o := range victim.Unit() {
		if !o.Leaving {
			o.setLeaving(true)
			t.steps = append(t.steps, step{occupant: o})
		}
	}
}

// Lift supposes that an occupant has gone already. A task that is to take over
// from it must not find it in its way.
func (t *Trial) Lift(o *Occupant) {
	if !o.Leaving {
		o.lift(1)
		t.steps = append(t.steps, step{occupant: o, lifted: true})
	}
}

func (o *Occupant) lift(sign int) {
	o.Leaving = sign > 0
	o.postFuture(-sign)
	o.postPresent(-sign)
	o.Node.reindex()
	if o.End == Never {
		o.Node.reindexBase()
	}
}

// Put supposes that a job's task has a node.
func (t *Trial) Put(j *Job, p Placement) {
	t.steps = append(t.steps, step{job: j, put: p})
	t.steps[len(t.steps)-1].post(1)
}

// Victims appends the occupants that were evicted since a mark.
func (t *Trial) Victims(victims []*Occupant, since Mark) []*Occupant {
	for _, s := range t.steps[since:] {
		if s.occupant != nil && !s.lifted {
			victims = append(victims, s.occupant)
		}
	}
	return victims
}

// Vacated appends the nodes on which the trial has freed room.
func (t *Trial) Vacated(nodes []*Node) []*Node {
	for _, s := range t.steps {
		if s.occupant != nil {
			nodes = append(nodes, s.occupant.Node)
		}
	}
	return nodes
}

// post enters a task into all of its node's rooms, so that it counts at whatever
// moment the next task of its gang is tested for.
func (s *step) post(sign int) {
	n, post, config := s.put.Node, postingOf(sign), s.put.Config.Config
	post(&n.Free, config, s.put.GPUs, s.put.Ports)
	for _, room := range [...]*state.Room{&n.Whole, &n.Base, &n.Future} {
		post(room, config, s.put.GPUs, nil)
	}
	s.job.note(n, sign)
	if n.Version++; s.indexed {
		n.reindex()
	}
}
