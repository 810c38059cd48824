package mirror

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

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
	// Survey is set if the tasks have a topology.
	Survey *Survey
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
// node go first in another try. There are as many tries as shapes, and for a small gang
// a last one with the shapes mixed: two of 4 cpus and four of 3 fill two nodes of 10 only so.
func (t *Trial) PlaceGroup(g Group, memory []Placement, choose Chooser) (placements []Placement, placed bool) {
	if g.Survey != nil {
		return t.placeInDomains(g, memory, choose)
	}
	return t.placeInSomeOrder(g, memory, choose)
}

func (t *Trial) placeInSomeOrder(g Group, memory []Placement, choose Chooser) (placements []Placement, placed bool) {
	mark, tasks := t.Mark(), g.Tasks
	placements, placed = t.placeInOrder(g, tasks, memory, choose)
	if placed || tasks[0].Config == tasks[len(tasks)-1].Config {
		return placements, placed
	}
	for parts, tries := Parts(tasks), 1; !placed && tries < len(parts); tries++ {
		stuck := slices.IndexFunc(parts, func(part []Pending) bool { return part[0].Config == tasks[len(placements)].Config })
		if stuck == 0 {
			return placements, false
		}
		t.Undo(mark)
		parts = slices.Concat(parts[stuck:stuck+1], parts[:stuck], parts[stuck+1:])
		tasks = slices.Concat(parts...)
		placements, placed = t.placeInOrder(g, tasks, placements, choose)
	}
	if placed || len(tasks) > maxInterleaved {
		return placements, placed
	}
	t.Undo(mark)
	return t.placeInOrder(g, interleave(g.Tasks), placements, choose)
}

func (t *Trial) placeInOrder(g Group, tasks []Pending, memory []Placement, choose Chooser) ([]Placement, bool) {
	placements := memory[:0]
	for i, task := range tasks {
		if i > 0 {
			t.steps = append(t.steps, step{job: g.Job, put: placements[i-1], indexed: g.Indexed})
			t.steps[len(t.steps)-1].post(1)
		}
		if placements = append(placements, Placement{Pending: task}); !choose(&placements[i], i) {
			return placements[:i], false
		}
	}
	return placements, true
}

// maxInterleaved is small because a chooser begins its search again at each change of shape.
const maxInterleaved = 32

// interleave spreads the tasks of each configuration evenly over the order.
func interleave(tasks []Pending) []Pending {
	position := map[Pending]float64{}
	for _, part := range Parts(tasks) {
		for i, task := range part {
			position[task] = (float64(i) + 0.5) / float64(len(part))
		}
	}
	return slices.SortedStableFunc(slices.Values(tasks), func(a, b Pending) int { return cmp.Compare(position[a], position[b]) })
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
		return cmp.Or(cmp.Compare(b.Footing.Node, a.Footing.Node), cmp.Compare(b.Vector.At(resource.GPUsAt), a.Vector.At(resource.GPUsAt)),
			cmp.Compare(size(b), size(a)), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Footing.Obstacle, b.Footing.Obstacle))
	})
}
