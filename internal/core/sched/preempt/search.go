// Package preempt chooses who is evicted so that a task can start.
//
// The scheduler makes a Search and calls Next for each task that needs room. It
// gets back a node and victims, and evicts them itself; a search leaves the mirror
// as it found it. rights.go says who may evict whom, victims.go picks the victims
// on one node, this file picks the node, and chain.go makes evictions end.
//
// Weighing every node for every task would be too slow, so nodes are taken in the
// order of their cheapest victim. Say that 10,000 tasks of 1 cpu each want back room
// that tasks of 1 cpu have borrowed. The youngest borrower is the cheapest victim of
// all and is enough, so the search stops there, and the next call goes on from the
// next youngest. Only when the cheapest victim will not do are many nodes compared.
package preempt

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// window is how many nodes that would do are compared, when none does with a
// single victim that costs nothing more.
const window = 16

// Evictor is a task that needs room.
type Evictor struct {
	Job    *mirror.Job
	Config *mirror.Config
	// Need is the demand of all that starts at once, which is what counts against
	// the guarantee. SoFar is that of this task and those of its gang before it.
	Need, SoFar resource.Vector
	// Ceilings are the limits and maxima that Need must fit under.
	Ceilings []mirror.Ceiling
	// Alike counts the tasks that wait for such room, this one included.
	Alike int
	Chain *Chain
	// Room fills in what the task can count on in a node's future.
	Room func(n *mirror.Node, room *state.Room)
}

// Choice is room for one task.
type Choice struct {
	Node *mirror.Node
	// Victims has one member for a whole gang. There is none if tasks that are
	// stopping already leave room.
	Victims []*mirror.Occupant
	// Short is what the task lacks there without them.
	Short mirror.Resources
}

// Search finds victims for tasks of one shape and class, one after another. It is
// good for one pass of the scheduler, and only while all that it chose is evicted.
type Search struct {
	// Steps adds up the work done. ShieldEnds is when the first task that was
	// passed over for its queue's minimum run time loses that shield, or 0.
	Steps      int
	ShieldEnds state.Time

	evictor Evictor
	task    fit.Task
	pool    *mirror.Pool
	cluster *mirror.Cluster
	// spared is set once the evictor's chain has ruled out a victim.
	spared bool
	// promising is what Begin returned.
	promising bool

	// targets are the classes that it may evict from, and largest the most of each
	// resource that one victim could free.
	targets []*mirror.Class
	largest resource.Vector
	stream  stream
	// remote is victims on any node that would make headroom under the ceilings.
	remote []*mirror.Occupant
	// roomy is nodes that may have room without further victims.
	roomy   []*mirror.Node
	weighed nodeset.Set
	// unweighed is nodes that are to be weighed whatever their victims.
	unweighed nodeset.Set
	options   lists.Heap[*option]
	// turn rises with each choice, after which options must be weighed again.
	turn   int
	room   state.Room
	marked []*mirror.Occupant // scratch
}

// Next returns the cheapest way to make room for one more task, or nil.
func (s *Search) Next(e Evictor) *Choice {
	old := &s.evictor
	if !s.Begun() || old.Config.Shape != e.Config.Shape || old.Config.Class != e.Config.Class || s.spared && old.Chain != e.Chain {
		s.Begin(e)
	}
	s.evictor, s.task = e, e.Config.Of(e.Job)
	if !s.promising || e.Chain.exhausts(e.Job.ID) {
		return nil
	}
	best := s.cheapest()
	if best == nil {
		return nil
	}
	s.turn++
	s.roomy = slices.Insert(s.roomy, 0, best.Node)
	for _, victim := range best.Victims {
		for _, member := range victim.Unit() {
			if member.Node != best.Node {
				s.roomy = append(s.roomy, member.Node)
			}
		}
	}
	return &best.Choice
}

// Begun reports whether the search has been begun, and not forgotten.
func (s *Search) Begun() bool { return s.pool != nil }

// Forget must be called if what the search chose is not evicted after all.
func (s *Search) Forget() { s.pool = nil }

// Begin reports whether there is anything that the evictor could have the right
// to evict. Next calls it if need be.
func (s *Search) Begin(e Evictor) bool {
	sh := e.Config.Shape
	*s = Search{Steps: s.Steps + 20, ShieldEnds: s.ShieldEnds, evictor: e, pool: sh.Pool, cluster: sh.Pool.Cluster}
	s.options.Less = func(a, b *option) bool { return a.compare(b) < 0 }
	// Victims for the earlier tasks of a gang may leave room for all.
	s.roomy = s.cluster.Trial.Vacated(nil)
	_, bound := sh.Only()
	if !bound && !s.narrow() {
		return false
	}
	// Where the nodes are few, all are weighed. Then only headroom needs victims from elsewhere.
	few := bound || s.unweighed != nil
	s.findTargets(!few || len(e.Ceilings) > 0)
	if s.promising = len(s.targets)+len(s.roomy) > 0 && sh.FitsAnEmptyNode(); bound || !s.promising {
		return s.promising
	}
	if few {
		s.stream = s.newStream(nil)
	} else {
		s.stream = s.newStream(s.targets)
	}
	for _, nodes := range [...]nodeset.Selection{nodeset.Selection{}.Keep(s.pool.Emptying), sh.Roomy()} {
		for index := range nodes.All() {
			s.Steps++
			if n := s.pool.Nodes[index]; fit.Test(&sh.Task, &n.Node, fit.Room{Room: &n.Future, Lack: fit.Short}).Fits() {
				s.roomy = append(s.roomy, n)
			}
		}
	}
	return true
}

// narrow rules out nodes, and reports whether any is left. If those are few, it leaves them in unweighed.
func (s *Search) narrow() bool {
	// Few of the cheapest victims may be in the rack that is being tried.
	s.unweighed = s.cluster.Trial.Domain
	// A node is of no use unless it has what the task may not evict for.
	demand := s.neverShort()
	if demand == nil || len(s.roomy) > 0 || !s.evictor.Need.Equal(s.evictor.Config.Vector) {
		return true
	}
	var useful nodeset.Set
	if s.pool.MayComeToHave(demand, &useful); useful.Empty() {
		return false
	}
	s.weighed = nodeset.First(len(s.pool.Nodes))
	if s.weighed.Drop(useful); s.unweighed == nil && useful.Len() <= window {
		s.unweighed = useful
	}
	return true
}

// findTargets finds all classes that the task may evict from, or else only enough to show that there are some.
func (s *Search) findTargets(all bool) {
	for leaf := range s.pool.BorrowersAnd(s.evictor.Config.Class.Leaf) {
		s.Steps += 1 + len(leaf.Classes)
		for _, class := range leaf.Classes {
			if class.Youngest != nil && s.couldEvict(class) {
				s.targets = append(s.targets, class)
				s.largest.Raise(class.Largest)
			}
		}
		if !all && len(s.targets) > 0 {
			return
		}
	}
}

func (s *Search) cheapest() *option {
	if !s.findRemote() {
		return nil
	}
	if n, bound := s.evictor.Config.Shape.Only(); bound {
		if !s.usable(n) {
			return nil
		}
		return s.weigh(n, n.Occupants)
	}
	// A node that has room needs victims only for headroom, if at all.
	var roomy *option
	for len(s.roomy) > 0 {
		if n := s.roomy[0]; s.hasRoomOn(n) {
			roomy = s.weigh(n, nil)
			break
		}
		s.roomy = lists.Cut(s.roomy, 0)
	}
	if roomy != nil && len(roomy.Victims) == 0 {
		return roomy
	}
	for n := range s.pool.Each(s.unweighed) {
		s.consider(n)
	}
	s.unweighed = nil
	best := s.cheapestInStream()
	if best == nil || roomy != nil && roomy.compare(best) < 0 {
		return roomy
	}
	if best.quick {
		s.options.Pop()
	}
	return best
}

// usable reports whether room is all that the task lacks on a node.
// One with everyNode may start on a node that is being emptied, but evicts nothing that is left to finish there.
func (s *Search) usable(n *mirror.Node) bool { return n.IsOpen() && fit.Suits(&s.task, &n.Node).Fits() }

func (s *Search) hasRoomOn(n *mirror.Node) bool {
	s.evictor.Room(n, &s.room)
	return fit.Test(&s.task, &n.Node, fit.Room{Room: &s.room, Lack: fit.Short}).Fits()
}

// cheapestInStream weighs nodes until no other could be cheaper, or enough have been.
func (s *Search) cheapestInStream() *option {
	for {
		if !s.options.Empty() && s.options.Top().turn != s.turn {
			s.consider(s.options.Pop().Node)
			continue
		}
		upcoming := s.stream.peek()
		if !s.options.Empty() {
			if best := s.options.Top(); upcoming == nil || s.settlesFor(best, upcoming) {
				return best
			}
		} else if upcoming == nil {
			return nil
		}
		s.stream.advance()
		n := upcoming.Node
		if s.weighed.Has(n.Index) || !s.usable(n) {
			continue
		}
		if quick := s.weigh(n, []*mirror.Occupant{upcoming}); quick != nil && quick.plain() && (!quick.couldServeMore || len(s.options.Items) >= window) {
			quick.quick = true
			s.options.Push(quick)
		} else {
			s.consider(n)
		}
	}
}

// settlesFor reports whether victims from the upcoming one on are not worth weighing against the best so far.
func (s *Search) settlesFor(best *option, upcoming *mirror.Occupant) bool {
	enough := len(s.options.Items) >= window
	if best.plain() && s.victimOrder(best.Victims[0], upcoming) <= 0 {
		return enough || !best.couldServeMore
	}
	return enough && best.tier <= upcoming.Config.Class.Tier && (!best.plain() || best.serves > 1)
}

func (s *Search) consider(n *mirror.Node) {
	if s.weighed.Put(n.Index, true); s.usable(n) {
		if o := s.weigh(n, n.Occupants); o != nil {
			s.options.Push(o)
		}
	}
}

// findRemote gathers victims under each ceiling that the task would pass, and
// reports whether they could be enough.
func (s *Search) findRemote() bool {
	const choice = 32 // victims beyond those that are enough, to pick the fewest from
	s.remote = s.remote[:0]
	for i := range s.evictor.Ceilings {
		c := &s.evictor.Ceilings[i]
		if c.FitsBeside(s.evictor.SoFar, c.Account.Future) {
			continue
		}
		under := slices.DeleteFunc(slices.Clone(s.targets), func(target *mirror.Class) bool { return !target.ChargedTo(c.Account) })
		use, extra := c.Account.Future.Clone(), 0
		for victims := s.newStream(under); victims.peek() != nil && extra < choice; victims.advance() {
			if o := victims.peek(); o.Node.IsOpen() {
				s.remote = append(s.remote, o)
				use.Sub(o.Config.Vector)
				extra += lists.Count(c.FitsBeside(s.evictor.SoFar, use))
			}
		}
		if extra == 0 {
			return false
		}
	}
	return true
}
