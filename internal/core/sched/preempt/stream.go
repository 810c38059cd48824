package preempt

import (
	"cmp"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
)

// victimOrder ranks victims by all that does not depend on the others chosen.
func (s *Search) victimOrder(a, b *mirror.Occupant) int {
	x, y, own := a.Config.Class, b.Config.Class, s.evictor.Config.Class.Leaf
	return cmp.Or(cmp.Compare(x.Tier, y.Tier), lists.Count(x.Leaf == own)-lists.Count(y.Leaf == own), losesLess(a, b))
}

// losesLess orders victims by lowest priority, then least loss. Priority comes
// first because a victim of higher priority would go on to evict the lower.
func losesLess(a, b *mirror.Occupant) int {
	if a.Config.Class.Priority != b.Config.Class.Priority {
		return cmp.Compare(a.Config.Class.Priority, b.Config.Class.Priority)
	}
	if a.Config.Checkpoint != nil || b.Config.Checkpoint != nil {
		if order := cmp.Compare(Loss(a), Loss(b)); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(b.Placed, a.Placed), cmp.Compare(b.Task, a.Task))
}

// Loss returns the work that a task would lose: all since its start, or if it saves a checkpoint when warned, the time of that.
func Loss(o *mirror.Occupant) time.Duration {
	ran := o.Node.Pool.Cluster.Now().Sub(o.Placed)
	if o.Config.Checkpoint != nil {
		return min(ran, job.LongestNotice)
	}
	return ran
}

// stream yields the occupants of some classes in victimOrder, except that within
// a tier it leaves for last those whose service cannot spare them.
type stream struct {
	search *Search
	// cursors has the next occupant of each class.
	cursors lists.Heap[*mirror.Occupant]
	atRisk  []*mirror.Occupant
}

func (s *Search) newStream(classes []*mirror.Class) stream {
	st := stream{search: s, cursors: lists.Heap[*mirror.Occupant]{Less: func(a, b *mirror.Occupant) bool { return s.victimOrder(a, b) < 0 }}}
	for _, c := range classes {
		if c.Youngest != nil {
			st.cursors.Items = append(st.cursors.Items, c.Youngest)
		}
	}
	s.Steps += len(classes)
	st.cursors.Order()
	return st
}

func (st *stream) peek() *mirror.Occupant {
	s := st.search
	for !st.riskIsDue() && !st.cursors.Empty() {
		s.Steps++
		switch o := st.cursors.Top(); {
		case !s.couldEvict(o.Config.Class):
			st.cursors.Pop()
		case !s.exposed(o):
			st.step()
		case s.cluster.AtRisk(o):
			st.atRisk = append(st.atRisk, o)
			st.step()
		default:
			return o
		}
	}
	if len(st.atRisk) == 0 {
		return nil
	}
	spent := func(o *mirror.Occupant) bool { return o.Leaving || !s.couldEvict(o.Config.Class) }
	if !spent(st.atRisk[0]) {
		return st.atRisk[0]
	}
	st.atRisk = slices.DeleteFunc(st.atRisk, spent)
	return st.peek()
}

func (st *stream) riskIsDue() bool {
	return len(st.atRisk) > 0 && (st.cursors.Empty() || st.cursors.Top().Config.Class.Tier > st.atRisk[0].Config.Class.Tier)
}

// advance passes the occupant that peek returned.
func (st *stream) advance() {
	if st.riskIsDue() {
		st.atRisk = st.atRisk[1:]
	} else {
		st.step()
	}
}

func (st *stream) step() {
	older := st.cursors.Top().Older
	if older != nil {
		st.cursors.Items[0] = older
	}
	st.cursors.SettleTop(older != nil)
}
