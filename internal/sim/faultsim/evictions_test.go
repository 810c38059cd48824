package faultsim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// evictedFor begins a victim's message, and the evictor's job follows.
const evictedFor = "preempted for "

func isEviction(task state.Task) bool {
	return task.State == job.Preempting && task.Reason == job.ReasonPreempted
}

// checkEvictions holds that each victim's message names a job that had the right to evict it.
func (s *step) checkEvictions() error {
	victims := s.tasks(func(change state.Change) bool { return isEviction(change.Task) })
	for _, victim := range victims {
		if strings.HasPrefix(s.now.Detail(victim.ID).Message, "moved to ") {
			if err := s.checkMove(victim); err != nil {
				return fmt.Errorf("move: %s: %w", s.before().name(victim), err)
			}
			continue
		}
		if message := s.now.Detail(victim.ID).Message; strings.HasPrefix(message, bookedFor) {
			if err := s.checkEvictedForBooking(victim, message); err != nil {
				return err
			}
			continue
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(s.now.Detail(victim.ID).Message, evictedFor), ":")
		name, _, _ = strings.Cut(name, ",")
		evictors := those(s.gainers(), func(w work) bool { return w.ID == 0 && w.Job != victim.Job && s.now.Job(w.Job).Key.String() == name })
		if err := s.checkEviction(victim, evictors); err != nil {
			return fmt.Errorf("eviction: %s, for %s: %w", s.before().name(victim), name, err)
		}
		// A replacement must wait if another task of its service is evicted in the same command.
		waits := s.now.Job(evictors[0].Job).Kind == job.Service && slices.ContainsFunc(victims, func(w work) bool { return w.Job == evictors[0].Job })
		s.evictions = append(s.evictions, &eviction{victim: victim, evictors: evictors, excused: waits})
	}
	return nil
}

// checkMove holds that a task which is moved is not shielded, and has room on another node.
func (s *step) checkMove(victim work) error {
	count := s.before()
	if leaf := count.queue(victim.config.Queue); leaf.NoPreemption || victim.Changed.Sub(victim.PlacedAt) < leaf.MinRunTime || count.policy(victim.Job).Gang {
		return errors.New("it may not be moved")
	}
	if a, kept := s.now.Allocation(victim.Key()); !kept || a.Node == victim.Node {
		return errors.New("no other room is kept for it")
	}
	s.seen["was moved"]++
	return nil
}

func (s *step) checkEviction(victim work, evictors []work) error {
	count := s.before()
	if leaf := count.queue(victim.config.Queue); leaf.NoPreemption || victim.Changed.Sub(victim.PlacedAt) < leaf.MinRunTime {
		return fmt.Errorf("%s shields it", leaf.Path)
	}
	// A gang goes as one, for any of its members.
	members := []work{victim}
	if count.policy(victim.Job).Gang {
		members = those(count.placed, func(w work) bool { return w.Job == victim.Job })
	}
	err := errors.New("no room is kept for its evictor")
	for _, w := range evictors {
		for _, member := range members {
			if err = s.checkRight(w, member.config); err == nil {
				return nil
			}
		}
	}
	return err
}

// outranks reports whether work may evict other work of its own leaf.
func outranks(a, b *config) bool {
	return a.Tier == job.Production && b.Tier != job.Production || a.Tier == b.Tier && a.Role == b.Role && (a.EveryNode || a.Priority > b.Priority) && !b.EveryNode
}

// sideOf returns the child, towards a task's leaf, of its lowest common ancestor with another's.
func (c *census) sideOf(own, other *config) *queue.Queue {
	side := c.queue(own.Queue)
	for !under(side.Parent, other) {
		side = side.Parent
	}
	return side
}

func (s *step) checkRight(evictor work, victim *config) error {
	own := evictor.config
	if own.Queue == victim.Queue {
		if outranks(own, victim) {
			return nil
		}
		return errors.New("its evictor does not outrank it")
	}
	s.seen["took back a guarantee"]++
	// Only tasks that really run make a queue a borrower.
	count := s.before()
	leaf, pool := count.queue(victim.Queue), victim.Pool
	err := fmt.Errorf("it borrows nothing that its evictor in %s asks for", own.Queue)
	for _, name := range victim.demand.Names() {
		if own.demand[name] == 0 || count.borrowed(leaf, pool, name) <= 0 || count.borrowed(count.sideOf(victim, own), pool, name) <= 0 ||
			victim.Tier == job.Production && count.productionBorrowed(leaf, pool, name) <= 0 {
			continue
		}
		if s.isInside(evictor, victim, name) {
			return nil
		}
		err = fmt.Errorf("its evictor would take %s above its guarantee of %s", count.sideOf(own, victim).Path, name)
	}
	return err
}

// isInside reports whether a task's side, itself counted, is inside its guarantee
// of a resource. It goes by the least that the side has used in the pass.
func (s *step) isInside(w work, other *config, name string) bool {
	end := s.passEnd()
	least := s.passStart().keeping(s.keptThroughout()).without(func(old work) bool {
		return old.Key() == w.Key() || s.willStop(old) || old.ID != 0 && end.hasRoomKept(old.Key())
	})
	side := least.sideOf(w.config, other)
	over := least.borrowed(side, w.config.Pool, name) + w.config.demand[name]
	// A gang keeps the rights that it had with the nodes that it has lost.
	hadRoomOn := func(node *state.Node) bool {
		return slices.ContainsFunc(s.passStart().kept, func(kept work) bool { return kept.Job == w.Job && kept.Node == node.ID })
	}
	if over > 0 && least.policy(w.Job).Gang {
		names, with := s.now.Names(), least.shareable(w.config.Pool, func(node *state.Node) bool { return node.Counts() || hadRoomOn(node) })
		was := share{guarantee: s.now.Queues().Resolve(w.config.Pool, names, names.Vector(with))[side.Index].Guarantee.At(names.Index(name))}
		over -= corrected(was, s.truth.share).guarantee - least.share(side, w.config.Pool, name).guarantee
	}
	return over <= 0
}
