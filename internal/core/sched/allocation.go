package sched

import (
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// An allocation is room on a node that belongs to one instance. Unlike a hold, it
// is in the log, binds all other work and needs no task. An instance gets one by
// evicting (evict.go), by having had that room before a restart (keep.go), or when
// its task is about to be replaced (replace.go).
//
// A task that has room of its own does not stand in line. It is served before all
// others, and waits only for the tasks that are stopping there. To the task itself
// that room must look free, so every trial for it begins with liftOwnRoom.

// allocationLife is how long an allocation is kept if no task takes it up. It is
// longer than any back-off, and enough for a gang's node to reboot.
const allocationLife = 15 * time.Minute

// roomOf returns what a task of a request has as its own: its allocation, or the task that it replaces.
func (s *Scheduler) roomOf(r *request, task mirror.Pending) *mirror.Occupant {
	switch {
	case !r.ownsRoom:
		return nil
	case r.replaces != 0:
		return s.cluster.Task(r.replaces)
	}
	return s.cluster.Allocation(state.KeyOf(r.job.ID, task.Instance))
}

// covers reports whether a task asks for no more than the room that it has.
func covers(own *mirror.Occupant, task mirror.Pending) bool {
	return task.Config.FitsInRoomOf(own.Config.Config)
}

// ownsRoomForAll reports whether starting a request adds to nobody's use.
func (s *Scheduler) ownsRoomForAll(r *request) bool {
	return r.ownsRoom && !slices.ContainsFunc(r.group().Tasks, func(task mirror.Pending) bool {
		own := s.roomOf(r, task)
		return own == nil || !covers(own, task) || own.Config.Class.User != task.Config.Class.User
	})
}

// liftOwnRoom begins a trial in which a request's own room is free.
func (s *Scheduler) liftOwnRoom(r *request) mirror.Mark {
	mark := s.trial().Mark()
	for i := 0; r.ownsRoom && i < r.size(); i++ {
		if own := s.roomOf(r, r.group().Tasks[i]); own != nil {
			s.trial().Lift(own)
		}
	}
	return mark
}

func (p *pool) listOwner(r *request) {
	if p.Woken, r.parked = true, false; !r.listed {
		r.listed, p.owners = true, append(p.owners, r)
	}
}

// serveOwners starts the tasks whose room has come, there or elsewhere, and
// sends into line those whose room will not do.
func (p *pool) serveOwners() {
	s := p.s
	// stuck is a configuration that has just found no room elsewhere.
	var stuck *mirror.Config
	for i, listed := 0, len(p.owners); i < listed && s.budget > 0; i++ {
		r := p.owners[i]
		// An evictor starts only once its eviction is in the log, together with its allocation.
		if !r.ownsRoom || r.parked || s.hasJustEvicted(r) || s.deferred[r.job.ID] {
			continue
		}
		coming, there := s.roomIsComing(r)
		if (!coming || there || r.config != stuck && r.config.Shape.HasRoom()) && s.start(r, true) {
			continue
		}
		if coming {
			stuck = r.config
			if r.stepOut(); !there {
				p.park(r)
			}
			continue
		}
		if s.dropUseless(r); r.ownsRoom && r.bucket == nil {
			s.lineUp(r)
		}
	}
	p.owners = slices.DeleteFunc(p.owners, func(r *request) bool {
		r.listed = r.ownsRoom && !r.parked
		return !r.listed
	})
	p.startParkedElsewhere()
}

// park sets a request aside until one of its nodes changes, so that thousands of
// evictors are not looked at again whenever one victim exits.
func (p *pool) park(r *request) {
	s, sh := p.s, r.config.Shape
	for _, task := range r.group().Tasks {
		if n := s.roomOf(r, task).Node; !slices.Contains(s.parked[n], r) {
			s.parked[n] = append(s.parked[n], r)
		}
	}
	if _, known := p.parked[sh]; !known {
		p.parkedShapes = append(p.parkedShapes, sh)
	}
	r.parked, p.parked[sh] = true, append(p.parked[sh], r)
}

func (s *Scheduler) unpark(n *mirror.Node) {
	if len(s.parked) == 0 {
		return
	}
	for _, r := range s.parked[n] {
		if r.parked {
			r.leaf.pool.listOwner(r)
		}
	}
	delete(s.parked, n)
}

// startParkedElsewhere tries the parked requests of each shape in turn, while other room is to be had.
func (p *pool) startParkedElsewhere() {
	p.parkedShapes = slices.DeleteFunc(p.parkedShapes, func(sh *mirror.Shape) bool {
		waiting := p.parked[sh]
		for len(waiting) > 0 && (!waiting[0].parked || p.s.budget > 0 && sh.HasRoom() && p.s.start(waiting[0], true)) {
			waiting = waiting[1:]
		}
		if p.parked[sh] = waiting; len(waiting) == 0 {
			delete(p.parked, sh)
		}
		return len(waiting) == 0
	})
}

func (s *Scheduler) hasJustEvicted(r *request) bool {
	own := s.roomOf(r, r.tasks[0])
	return own != nil && own.Firm && own.Draft > 0
}

// roomIsComing reports whether waiting will bring a request its room, and whether the room is free already.
// It leaves siblings aside, among which the allocation itself counts; start does not.
func (s *Scheduler) roomIsComing(r *request) (coming, there bool) {
	if r.replaces != 0 {
		return false, false
	}
	there = true
	for _, task := range r.group().Tasks {
		own := s.roomOf(r, task)
		if own == nil || !covers(own, task) {
			return false, false
		}
		n := own.Node
		switch reason := fit.Test(&task.Config.Shape.Task, &n.Node, fit.Room{Room: &n.Free, Lack: fit.Short}); {
		case reason.Rule == fit.Disconnected:
			// After a failover no node is connected yet.
			coming, there = true, false
		case !reason.Suits():
			return false, false
		default:
			coming, there = coming || n.Leaving > 0, there && reason.Fits()
		}
	}
	if coming {
		return true, there
	}
	defer s.trial().Undo(s.liftOwnRoom(r))
	s.ceilings = r.class().Ceilings(s.ceilings[:0], r.need)
	return slices.ContainsFunc(s.ceilings, func(c mirror.Ceiling) bool { return c.AwaitsExits(r.need) }), there
}

// dropUseless gives up the allocations of a request that cannot start in them. Room
// that an instance has had stays its own while it could use the node, to fall back on or
// to build on. A gang keeps even a node that is lost, in case it comes back.
func (s *Scheduler) dropUseless(r *request) {
	for _, task := range slices.Clone(r.group().Tasks) {
		own := s.roomOf(r, task)
		if own == nil || !own.IsAllocation() || s.isForRollback(own.Allocation.Allocation) {
			continue
		}
		reason := fit.Suits(&task.Config.Shape.Task, &own.Node.Node)
		usable := reason.Fits() || reason.Rule == fit.Disconnected || reason.Rule == fit.Silent && r.isGang() ||
			reason.Rule == fit.NoVolume && task.Config.Footing.Obstacle == state.VolumeInUse
		if !own.Allocation.Kept || !usable {
			s.draftDeallocation(own)
		}
	}
	s.reviewGangs()
}

// allocationTerms are an allocation's Kept, and its occupant's Firm.
type allocationTerms struct{ kept, firm bool }

// draftAllocations gives a request's tasks room, in place of any that they had.
func (s *Scheduler) draftAllocations(r *request, placements []mirror.Placement, terms allocationTerms) {
	for _, p := range placements {
		s.allocate(r.job, p, terms)
	}
	switch key := state.KeyOf(r.job.ID, placements[0].Instance); {
	case r.replaces != 0:
		s.dropReplacement(key)
	case r.ownsRoom || r.isGang():
		r.withdraw()
		s.admit(r)
	default:
		s.refile(key)
	}
}

func (s *Scheduler) allocate(j *mirror.Job, p mirror.Placement, terms allocationTerms) {
	key := state.KeyOf(j.ID, p.Instance)
	if old := s.cluster.Allocation(key); old != nil {
		s.cluster.Remove(old)
	}
	a := state.Allocation{Instance: key, Node: p.Node.ID, Config: p.Config.ID, GPUs: p.GPUs, Kept: terms.kept, Until: s.now().Add(allocationLife)}
	o := s.cluster.Allocate(j, p.Config, a, s.now())
	o.Firm, o.Draft = terms.firm, 1
	s.draft.reallocated = append(s.draft.reallocated, key)
}

func (s *Scheduler) draftDeallocation(o *mirror.Occupant) {
	s.cluster.Remove(o)
	s.draft.reallocated = append(s.draft.reallocated, o.Key())
	s.instances = append(s.instances, o.Key())
	s.refile(o.Key())
	s.doubtGang(s.jobs.Get(o.Job.ID))
}

func (s *Scheduler) logAllocations(allocate state.Allocate, dropped []state.InstanceKey) error {
	if len(dropped) > 0 {
		if err := s.writer.Do(state.Deallocate{Instances: dropped}); err != nil {
			return fmt.Errorf("giving up room: %w", err)
		}
	}
	if len(allocate.Allocations)+len(allocate.Victims) > 0 {
		if err := s.writer.Do(allocate); err != nil {
			return fmt.Errorf("allocating room: %w", err)
		}
	}
	return nil
}

// followAllocation makes the mirror's allocation for an instance the state's.
func (s *Scheduler) followAllocation(key state.InstanceKey) {
	a, logged := s.state.Allocation(key)
	footing := state.Footing{Disk: s.state.Footing(key, a.Config).Disk}
	if o := s.cluster.Allocation(key); o != nil {
		if o.Allocation.Allocation == a && o.Allocation.Beside == s.cluster.TaskIn(a) && o.Config.Footing.Disk == footing.Disk {
			return
		}
		s.cluster.Remove(o)
	}
	if s.doubtGang(s.jobs.Get(key.Job())); !logged {
		return
	}
	j, config := s.configOf(key.Job(), a.Config, footing)
	if config != nil {
		defer s.cluster.Release(config)
	}
	// If the queue was removed, or the node moved to another pool, Settle gives it up.
	if n := s.cluster.Node(a.Node); config != nil && n.Pool == config.Shape.Pool {
		s.cluster.Allocate(j, config, a, a.Until-state.Time(allocationLife.Milliseconds())).Firm = !a.Kept
		n.Pool.Wake()
	}
}
