package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Bounds on nodes.
const (
	MaxNodes      = 200_000
	maxAttributes = 256
	maxNotes      = 32
	maxTextBytes  = 1024
)

// ErrStaleEpoch is returned for word from an agent whose node has since
// connected again or been removed.
var ErrStaleEpoch = errors.New("the node has connected again or was removed")

// Hello is what an agent says when it connects.
type Hello struct {
	state.Machine
	// Tasks is every task that the agent knows.
	Tasks []Report
	// Volumes is every volume that it has.
	Volumes []VolumeReport
}

// Connect registers a node and reconciles its tasks with what its agent knows.
func (e *Engine) Connect(hello Hello) (*state.Node, error) {
	if err := checkMachine(&hello.Machine); err != nil {
		return nil, err
	}
	if e.state.NodeByName(hello.Name) == nil && e.state.NodeCount() >= MaxNodes {
		return nil, refusal.New(refusal.Exhausted, "the cluster has reached its limit of %d nodes; remove those that are gone", MaxNodes)
	}
	if err := e.writer.Do(state.PutNode{Machine: hello.Machine}); err != nil {
		return nil, err
	}
	id := e.state.NodeByName(hello.Name).ID
	e.control.Connected(id)
	e.scheduler.SetReachable(id, true)
	e.reconcile(id, hello.Tasks)
	e.reconcileVolumes(id, hello.Volumes)
	if err := e.settle(); err != nil {
		return nil, err
	}
	return e.state.Node(id), nil
}

func checkMachine(m *state.Machine) error {
	if err := cmp.Or(job.CheckName("name", "node name", m.Name), m.Resources.Validate()); err != nil {
		return err
	}
	if m.Pool != "" {
		if err := job.CheckName("pool", "pool", m.Pool); err != nil {
			return err
		}
	}
	tooLong := func(text string) bool { return len(text) > maxTextBytes }
	if len(m.Attributes) > maxAttributes || len(m.Notes) > maxNotes || tooLong(m.Address) ||
		slices.ContainsFunc(m.Notes, tooLong) || slices.ContainsFunc(slices.Collect(maps.Values(m.Attributes)), tooLong) {
		return refusal.Field("attributes", "node %s may have %d attributes and %d notes of %d bytes each; shorten them", m.Name, maxAttributes, maxNotes, maxTextBytes)
	}
	for _, name := range resource.SortedKeys(m.Attributes) {
		if err := job.CheckAttribute("attributes", name); err != nil {
			return err
		}
	}
	return checkNodeResources(m)
}

func checkNodeResources(m *state.Machine) error {
	if gpus := resource.KnownNames().Total(m.Resources).At(resource.GPUsAt); gpus%resource.One != 0 || gpus > state.MaxDevices*resource.One {
		return refusal.Field("resources", "node %s has %s gpus; give it a whole number up to %d", m.Name, gpus, state.MaxDevices)
	}
	for _, r := range m.Resources {
		outside := func(span resource.Range) bool { return span.Begin == 0 || span.End > 65535 }
		if r.Name == resource.Ports && (r.Kind != resource.KindRanges || slices.ContainsFunc(r.Ranges, outside)) {
			return refusal.Field("resources", "the ports of node %s must be ranges from 1 to 65535, such as ports:[20000-32000]", m.Name)
		}
	}
	return nil
}

func (e *Engine) isCurrent(id state.NodeID, epoch uint64) bool {
	n := e.state.Node(id)
	return n != nil && n.Epoch == epoch && n.Status == state.NodeUp
}

// Disconnect records that an agent's stream has ended.
func (e *Engine) Disconnect(id state.NodeID, epoch uint64, lastHeard state.Time) {
	if e.isCurrent(id, epoch) && e.control.IsConnected(id) {
		e.control.Disconnected(id, lastHeard)
		e.scheduler.SetReachable(id, false)
	}
}

// SetRevocable records a node's estimate of what its tasks leave unused.
func (e *Engine) SetRevocable(id state.NodeID, epoch uint64, estimate resource.Quantities) error {
	if !e.isCurrent(id, epoch) {
		return ErrStaleEpoch
	}
	n, offered := e.state.Node(id), resource.Quantities{}
	for _, i := range []int{resource.CPUsAt, resource.MemAt} {
		name := e.state.Names()[i]
		if amount := min(estimate[name], n.Total.At(i)); amount > 0 && (i == resource.CPUsAt || n.RevocableMem) {
			offered[name] = amount
		}
	}
	if offered.Equal(n.Revocable) {
		return nil
	}
	return e.Do(state.SetRevocable{Node: id, Revocable: offered})
}

// FindNode returns a node, or the refusal of an unknown one.
func FindNode(s *state.State, name string) (*state.Node, error) {
	if n := s.NodeByName(name); n != nil {
		return n, nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no node %.200q; `stint node list` shows those that exist", name)
}

// SetMaintenance schedules, cordons, drains or returns nodes, all or none. A drain evicts
// what is left after timeout; 0 is the cluster's default, which is mostly never.
// A drain gives jobs that state no availability the one that it keeps.
func (e *Engine) SetMaintenance(caller access.Caller, names []string, mode state.Mode, timeout time.Duration, keeps job.Availability) error {
	if err := cmp.Or(caller.RequireAdmin("maintain nodes"), keeps.Validate()); err != nil {
		return err
	}
	if mode == state.Drained || mode >= state.NumModes || timeout < 0 || timeout > job.MaxDuration {
		return refusal.New(refusal.Invalid, "a node can be returned, scheduled, cordoned, or drained within up to ten years; not %s within %s", mode, timeout)
	}
	var commands []state.Command
	for _, name := range names {
		n, err := FindNode(e.state, name)
		if err != nil {
			return err
		}
		set := state.SetMaintenance{Node: n.ID, Mode: mode}
		if mode == state.Draining {
			if timeout := cmp.Or(timeout, e.options.Control.DrainTimeout); timeout > 0 {
				set.DrainBy = e.Now().Add(timeout)
			}
			if keeps != (job.Availability{}) {
				set.DrainKeeps = &keeps
			}
		}
		// Draining again changes only a timeout or an availability that is stated.
		if already := n.Mode == mode && (mode != state.Draining || timeout == 0 && set.DrainKeeps == nil) || n.Mode == state.Drained && mode == state.Draining; !already {
			commands = append(commands, set)
		}
	}
	e.must(commands...)
	return e.settle()
}

// RemoveNode drops a node that is empty, or whose agent is gone for good; its
// tasks are then LOST at once.
func (e *Engine) RemoveNode(caller access.Caller, name string) error {
	n, err := FindNode(e.state, name)
	if err := cmp.Or(caller.RequireAdmin("remove nodes"), err); err != nil {
		return err
	}
	if n.Status == state.NodeUp && n.ActiveTasks > 0 {
		return refusal.New(refusal.Conflict, "node %s runs %d tasks; drain it first with `stint node drain %s`", name, n.ActiveTasks, name)
	}
	for task := range e.state.NodeTasks(n.ID) {
		if config := e.state.Config(task.Config); task.State.Active() && config.AtMostOnce && e.Now() < n.StatusSince.Add(config.LostAfter) {
			return refusal.New(refusal.Conflict, "node %s may still run the at-most-once task %s; try again in %s, when its lease has run out",
				name, task.ID, n.StatusSince.Add(config.LostAfter).Sub(e.Now()).Round(time.Second))
		}
	}
	e.control.Disconnected(n.ID, e.Now())
	e.scheduler.SetReachable(n.ID, false)
	e.must(control.RemoveNode(e.state, n.ID)...)
	return e.settle()
}

// Blocker is a job that keeps tasks on a draining node.
type Blocker = control.Blocker

// DrainBlockers returns the jobs that keep tasks on a draining node.
func DrainBlockers(s *state.State, node state.NodeID, now state.Time) []Blocker {
	return control.DrainBlockers(s, node, now)
}

// Misplaced reports whether a task's node would not take it today.
func Misplaced(s *state.State, task state.Task) bool { return control.Misplaced(s, task) }

// GivenUp says which instance of a service no longer runs, and why; or returns "".
func GivenUp(s *state.State, j *state.Job) string { return control.GivenUp(s, j) }
