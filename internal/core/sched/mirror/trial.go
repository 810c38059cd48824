package mirror

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Trial tries out changes on the mirror itself, and takes them back. Whoever asks
// "what if?" takes a Mark, makes changes, calls the fit test, which sees them like
// any others, and undoes them. Trials nest. Nothing may be changed for good, and
// no failure remembered, until all are undone.
type Trial struct{ steps []step }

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

// Pending is a task that wants a node.
type Pending struct {
	// ID is 0 for a task that does not exist yet.
	ID       state.TaskID
	Instance uint32
	Config   *Config
}

// Placement is a node for a task.
type Placement struct {
	Pending
	Node  *Node
	GPUs  uint64
	Ports []uint16
}

// Group is tasks of one job that start together: a gang, or a single task.
type Group struct {
	Job *Job
	// Tasks has those of one configuration side by side, as Arrange leaves them.
	Tasks []Pending
	// Indexed has each task entered into the pool's indexes as well, for a Chooser
	// that ranks nodes by them.
	Indexed bool
}

// Chooser fills in the node for one task, which must pass the fit test there, and
// reports whether it found one. It may evict on the trial. The task has so many of
// the group before it; at 0 the chooser must forget what it has chosen so far.
type Chooser func(p *Placement, before int) bool

// PlaceGroup finds a node for every task of a group, and reports whether it did.
// It returns the placements in the memory given, after a failure only those that
// were found. The caller undoes the trial either way.
//
// Starting, evicting, holding and explaining differ only in their Chooser. Each
// task is put on the trial before the next is chosen for, so that the next sees
// the room that it takes and counts it for limits.
//
// Tasks of several shapes are tried largest first, or a head of 1 cpu might take
// the only node that has the 8 which a worker needs. Size is not all that makes a
// task hard to place, as the head may be tied to one rack, so tasks that found no
// node go first in another try. There are as many tries as shapes.
func (t *Trial) PlaceGroup(g Group, memory []Placement, choose Chooser) (placements []Placement, placed bool) {
	mark, tasks := t.Mark(), g.Tasks
	for tries := 1; ; tries++ {
		placements = memory[:0]
		for i, task := range tasks {
			if i > 0 {
				t.steps = append(t.steps, step{job: g.Job, put: placements[i-1], indexed: g.Indexed})
				t.steps[len(t.steps)-1].post(1)
			}
			if placements = append(placements, Placement{Pending: task}); !choose(&placements[i], i) {
				placements = placements[:i]
				break
			}
		}
		if len(placements) == len(tasks) {
			return placements, true
		}
		parts := Parts(tasks)
		stuck := slices.IndexFunc(parts, func(part []Pending) bool { return part[0].Config == tasks[len(placements)].Config })
		if stuck == 0 || tries == len(parts) {
			return placements, false
		}
		t.Undo(mark)
		memory, tasks = placements, slices.Concat(parts[stuck], slices.Concat(parts[:stuck]...), slices.Concat(parts[stuck+1:]...))
	}
}

// Parts splits a group's tasks into those of each configuration.
func Parts(tasks []Pending) (parts [][]Pending) {
	for len(tasks) > 0 {
		end := 1
		for end < len(tasks) && tasks[end].Config == tasks[0].Config {
			end++
		}
		parts, tasks = append(parts, tasks[:end]), tasks[end:]
	}
	return parts
}

// Arrange sorts a gang's tasks into the order in which PlaceGroup first tries
// them: those that are bound to a node, and then the largest.
func Arrange(tasks []Pending) {
	size := func(c *Config) float64 { return c.Shape.Pool.DominantShare(c.Vector) }
	slices.SortStableFunc(tasks, func(x, y Pending) int {
		a, b := x.Config, y.Config
		if a == b {
			return 0
		}
		return cmp.Or(cmp.Compare(b.Bound, a.Bound), cmp.Compare(b.Vector.At(resource.GPUsAt), a.Vector.At(resource.GPUsAt)),
			cmp.Compare(size(b), size(a)), cmp.Compare(a.ID, b.ID))
	})
}
