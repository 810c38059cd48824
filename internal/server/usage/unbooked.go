package usage

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// unbooked is all that it takes to work out the usage since the last booking.
// Its slices and map are never written in place, so a copy stays as it is.
type unbooked struct {
	view  *state.State
	since state.Time
	// ended are the tasks that left a node since, which history may have dropped.
	ended []run
	// moved has when tasks that still run came to their present owner, if since.
	moved map[state.TaskID]state.Time
	// regimes are the guarantees that have held since, oldest first.
	regimes []regime
}

// run is the time that an ended task held a node.
type run struct {
	config *state.Config
	// It counts until to, which may be before the cluster learnt of its end.
	from, to, learnt state.Time
	preempted        bool
}

func runOf(task state.Task, config *state.Config, endedAt state.Time) run {
	preempted := task.Before == job.Preempting || task.Reason == job.ReasonPreempted || task.Reason == job.ReasonRevoked
	return run{config, task.PlacedAt, cmp.Or(endedAt, task.Changed), task.Changed, preempted}
}

func leftNode(task state.Task) bool { return task.Before.Placed() && task.State.Ended() }

// regime is the queues' guarantees from some time on.
type regime struct {
	from     state.Time
	tree     *queue.Tree
	capacity map[string]resource.Vector
	shares   func() map[string][]queue.Share
}

// regimeResolution merges changes of guarantee that come closer together, as
// when nodes join by the thousand.
const regimeResolution state.Time = 1000

func regimeOf(view *state.State, from state.Time) regime {
	tree, names, capacity := view.Queues(), view.Names(), map[string]resource.Vector{}
	for _, pool := range view.Pools() {
		capacity[pool] = view.Shareable(pool)
	}
	return regime{from, tree, capacity, sync.OnceValue(func() map[string][]queue.Share {
		shares := map[string][]queue.Share{}
		for pool, total := range capacity {
			shares[pool] = tree.Resolve(pool, names, total)
		}
		return shares
	})}
}

func (r regime) guarantee(in share) resource.Vector {
	if q, shares := r.tree.Get(in.leaf), r.shares()[in.pool]; q != nil && shares != nil {
		return shares[q.Index].Guarantee
	}
	return nil
}

// resume finds what an earlier leader left unbooked.
func resume(view *state.State) (unbooked, error) {
	since, err := bookedUntil(view)
	u := unbooked{view: view, since: since, regimes: []regime{regimeOf(view, 0)}}
	for task := range view.Tasks(0) {
		if leftNode(task) && task.Changed >= since {
			u.ended = append(u.ended, runOf(task, view.Config(task.Config), 0))
		}
	}
	return u, err
}

// urgency is how soon a booking is needed.
type urgency int

const (
	noHurry urgency = iota
	// soon keeps what is unbooked small.
	soon
	// atOnce is for what a new leader could not work out from the state.
	atOnce
)

// follow moves on by one committed entry.
func (u *unbooked) follow(entry state.Entry, changes []state.Change, view *state.State) (need urgency) {
	before, reshared, late := u.view, false, lateEnds(entry)
	u.view = view
	moved := u.followMoves(changes, before)
	for i := range changes {
		switch change := &changes[i]; {
		case change.Kind == state.NodeChanged, change.Kind == state.QueuesChanged:
			reshared = true
		case change.Kind == state.RecordChanged && change.Name == bookedKind+"/":
			u.dropBooked()
			// A preemption at the very moment of a booking is left to the next.
			if slices.ContainsFunc(u.ended, func(r run) bool { return r.preempted && r.learnt == u.since }) {
				need = atOnce
			}
		case change.Kind != state.TaskChanged || change.From.Placed() == change.Task.State.Placed():
		case leftNode(change.Task):
			// A task that was not placed before this entry ran for no time at all.
			if was, _ := before.Task(change.Task.ID); was.State.Placed() {
				r := runOf(change.Task, cmp.Or(view.Config(change.Task.Config), before.Config(was.Config)), late[was.ID])
				r.from = max(r.from, u.moved[was.ID])
				r.to = max(r.to, r.from)
				u.ended = append(u.ended, r)
			}
			fallthrough
		default:
			need = max(need, soon)
		}
	}
	if reshared && u.noteRegime() && u.any() || len(late) > 0 || moved || u.forgetsUnbooked(entry, before) {
		return atOnce
	}
	return need
}

// followMoves closes the runs of tasks that an entry gave another queue or user
// in place, and reports whether there were any.
func (u *unbooked) followMoves(changes []state.Change, before *state.State) bool {
	var moved map[state.TaskID]state.Time
	for i := range changes {
		if changes[i].Kind != state.TaskReconfigured {
			continue
		}
		was, _ := before.Task(changes[i].Task.ID)
		from, to, now := before.Config(was.Config), u.view.Config(changes[i].Task.Config), u.view.Now()
		if !was.State.Placed() || to == nil || ownerOf(from) == ownerOf(to) || moved[was.ID] == now {
			continue
		}
		if moved == nil {
			moved = map[state.TaskID]state.Time{}
			maps.Copy(moved, u.moved)
		}
		u.ended = append(u.ended, run{config: from, from: max(was.PlacedAt, moved[was.ID]), to: now, learnt: now})
		moved[was.ID] = now
	}
	if moved != nil {
		u.moved = moved
	}
	return moved != nil
}

// lateEnds returns when the tasks ended that an entry learns of late.
func lateEnds(entry state.Entry) map[state.TaskID]state.Time {
	late := map[state.TaskID]state.Time{}
	for _, command := range entry.Commands {
		move, _ := command.(state.Move)
		for _, t := range move.Transitions {
			if t.EndedAt != 0 {
				late[t.Task] = t.EndedAt
			}
		}
	}
	return late
}

func (u unbooked) any() bool { return len(u.ended) > 0 || anyPlaced(u.view) }

func anyPlaced(view *state.State) bool { return view.TaskCounts().Sum(job.State.Placed) > 0 }

func (u *unbooked) forgetsUnbooked(entry state.Entry, before *state.State) bool {
	for _, command := range entry.Commands {
		if forget, ok := command.(state.ForgetTasks); ok && slices.ContainsFunc(forget.Tasks, func(id state.TaskID) bool {
			task, _ := before.Task(id)
			return task.State.Placed() || leftNode(task) && task.Changed >= u.since
		}) {
			return true
		}
	}
	return false
}

// noteRegime reports whether the guarantees have changed.
func (u *unbooked) noteRegime() bool {
	kept, next := u.regimes, regimeOf(u.view, u.view.Now())
	last := kept[len(kept)-1]
	switch {
	case last.tree == next.tree && maps.EqualFunc(last.capacity, next.capacity, resource.Vector.Equal):
		return false
	case !u.any():
		kept = nil
	case next.from < last.from+regimeResolution:
		kept, next.from = kept[:len(kept)-1], last.from
	}
	u.regimes = append(slices.Clip(kept), next)
	return true
}

func (u *unbooked) dropBooked() {
	u.since, _ = bookedUntil(u.view) // this leader wrote it
	u.ended = slices.DeleteFunc(slices.Clone(u.ended), func(r run) bool { return r.learnt < u.since })
	if len(u.ended) < cap(u.ended)/2 {
		u.ended = slices.Clone(u.ended)
	}
	u.moved = maps.Clone(u.moved)
	maps.DeleteFunc(u.moved, func(_ state.TaskID, at state.Time) bool { return at <= u.since })
	for len(u.regimes) > 1 && u.regimes[1].from <= u.since {
		u.regimes = u.regimes[1:]
	}
}
