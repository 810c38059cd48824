package engine

// A program that chooses nodes itself asks for Vacancies, and then makes a Launch.
// Nothing is kept for it in between. Its jobs are admitted like any others and
// stand in line for the length of one pass, so they overtake nobody; those that
// the pass leaves without room are killed in the same log entry.

import (
	"cmp"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Vacancies is what some work could start now.
type Vacancies = sched.Vacancies

// FindRoom returns the leaf that a role's work would go to, and its room on some nodes.
func (e *Engine) FindRoom(caller access.Caller, role, queue, pool string, nodes []state.NodeID) (leaf string, _ Vacancies, _ error) {
	spec := job.NewSpec(job.Key{Role: role}, job.Batch)
	spec.Config.Queue, spec.Config.Pool = queue, pool
	s, err := e.resolve(caller, spec)
	if err != nil {
		return "", Vacancies{}, err
	}
	return s.leaf.Path, s.vacancies(nodes), nil
}

func (s *submission) vacancies(nodes []state.NodeID) Vacancies {
	if s.Paused() != PauseNothing || s.admitQueue(true) != nil || len(nodes) == 0 {
		return Vacancies{}
	}
	asksNothing := job.Config{Scheduling: s.spec.Config.Scheduling, Template: job.Template{NoDefaultResources: true}}
	return s.scheduler.Vacancies(s.state.Draft(s.spec.Key.Role, s.user, asksNothing), nodes)
}

// Launch is batch jobs of one instance that start now on one node, all or none.
type Launch struct {
	Node string
	Jobs []job.Spec
}

// Check is the part of a launch's admission that needs no engine.
func (l Launch) Check() error {
	for i := range l.Jobs {
		spec := &l.Jobs[i]
		if err := (document.Document{Job: spec}).Validate(); err != nil {
			return err
		}
		if spec.Kind != job.Batch || spec.Instances != 1 || len(spec.Groups)+len(spec.Policy.After) > 0 || spec.Policy.Gang || spec.Config.Tier == job.Revocable {
			return refusal.New(refusal.Invalid, "job %s cannot be launched; only a batch job of one instance can, without gang, groups, after or tier revocable", spec.Key)
		}
	}
	return nil
}

// passesForALaunch bounds how much other work is served while a launch waits for its turn.
const passesForALaunch = 4

// Launch makes launches that have passed Check, and returns a refusal or nil for each.
func (e *Engine) Launch(caller access.Caller, launches []Launch) []error {
	refusals := make([]error, len(launches))
	for i, l := range launches {
		refusals[i] = e.admitLaunch(caller, l)
	}
	waiting := func() bool {
		for i, l := range launches {
			if refusals[i] == nil && e.withoutRoom(l) != nil {
				return true
			}
		}
		return false
	}
	for range passesForALaunch {
		if at, due := e.NextStep(); !due || at > e.Now() || !waiting() || e.Step() != nil {
			break
		}
	}
	for i, l := range launches {
		refusals[i] = cmp.Or(refusals[i], e.err)
		if refusals[i] == nil {
			refusals[i] = e.conclude(e.settleLaunch(l))
		}
	}
	return refusals
}

func (e *Engine) admitLaunch(caller access.Caller, l Launch) error {
	n, err := FindNode(e.state, l.Node)
	if err = cmp.Or(e.RequireScheduler(), err); err != nil {
		return err
	}
	// Most launches that have lost their room are refused here, and leave no job behind.
	var need resource.Vector
	var s *submission
	for _, spec := range l.Jobs {
		if s, err = e.resolve(caller, spec); err != nil {
			return err
		}
		if err := s.admitQueue(true); err != nil {
			return err
		}
		need.Add(s.spec.Config.DemandIn(s.names))
	}
	if s == nil {
		return nil
	}
	if short := shortOf(s.vacancies([]state.NodeID{n.ID}), need); short >= 0 {
		return refusal.New(refusal.Exhausted, "node %s has too little %s that queue %s could use now; look for room again", n.Name, s.names[short], s.leaf.Path)
	}
	return e.conclude(e.writer.Atomically(func() error {
		for _, spec := range l.Jobs {
			if err := e.startOn(caller, spec, n); err != nil {
				return err
			}
		}
		return nil
	}))
}

// shortOf returns the position of a resource that need has more of than the vacancy, or -1.
func shortOf(v Vacancies, need resource.Vector) int {
	if len(v.Nodes) == 0 {
		return resource.CPUsAt
	}
	room := v.Nodes[0]
	for i, amount := range need {
		if i != resource.PortsAt && amount > max(min(room.Free.At(i), v.Headroom.At(i)), min(room.Reclaimable.At(i), v.Guaranteed.At(i))) {
			return i
		}
	}
	return -1
}

func (e *Engine) startOn(caller access.Caller, spec job.Spec, n *state.Node) error {
	s, err := e.resolve(caller, spec)
	if err != nil {
		return err
	}
	if s.job != nil && (!s.job.Ended || s.job.Kind != job.Batch) {
		return refusal.New(refusal.Conflict, "job %s already exists; launch it under another name", spec.Key).At("job")
	}
	if err := cmp.Or(s.start(s.instances()), s.err); err != nil {
		return err
	}
	return e.writer.Do(state.Bind{Instance: state.KeyOf(s.job.ID, 0), Node: n.ID})
}

// withoutRoom returns a job of the launch that has neither a node nor room coming, or nil.
func (e *Engine) withoutRoom(l Launch) *state.Job {
	for _, spec := range l.Jobs {
		if j := e.state.JobByKey(spec.Key); Stranded(e.state, j) {
			return j
		}
	}
	return nil
}

// Stranded reports whether a job of one instance waits, and has no room coming.
func Stranded(s *state.State, j *state.Job) bool {
	_, coming := s.Allocation(state.KeyOf(j.ID, 0))
	return j.Tasks.Sum(job.State.Waiting) > 0 && !coming
}

// settleLaunch kills the jobs of a launch unless all have room.
func (e *Engine) settleLaunch(l Launch) error {
	for _, spec := range l.Jobs {
		if j := e.state.JobByKey(spec.Key); Stranded(e.state, j) {
			task, _ := e.state.ActiveTask(state.KeyOf(j.ID, 0))
			e.err = cmp.Or(e.err, e.scheduler.ClaimVacated(task))
		}
	}
	unplaced := e.withoutRoom(l)
	if unplaced == nil {
		return nil
	}
	refused := refusal.New(refusal.Exhausted, "job %s cannot start on node %s now", unplaced.Key, l.Node)
	if causes, _ := e.scheduler.Why(unplaced.ID); len(causes) > 0 {
		refused.Message += ": " + causes[0].Message
	}
	for _, spec := range l.Jobs {
		id, only := e.state.JobByKey(spec.Key).ID, job.OneInstance(0)
		e.must(state.CloseInstances{Job: id, Instances: only, Outcome: state.Killed}, control.Kill(id, only, job.ReasonKilled, refused.Message),
			state.EndJob{Job: id, Outcome: state.Killed, Message: refused.Message})
	}
	return refused
}
