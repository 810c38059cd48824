package engine

// This file has the requests that say what to do, where a document says what should be.

import (
	"cmp"
	"errors"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Bounds on the text that callers attach to their requests.
const (
	MaxNoteBytes             = 1024
	MaxUpdateAnnotationBytes = 64 << 10
)

func checkNote(note string) error {
	if len(note) > MaxNoteBytes {
		return refusal.Field("note", "the note is %d bytes long; shorten it to %d", len(note), MaxNoteBytes)
	}
	return nil
}

// Create starts a job that is new, has ended or has nothing to run. Unlike
// Apply it changes no job that is going on, and runs all of a batch job again, changed or not.
func (e *Engine) Create(caller access.Caller, spec job.Spec) (Outcome, error) {
	if err := cmp.Or(document.Document{Job: &spec}.Validate(), caller.RequireMember(e.state, spec.Key.Role)); err != nil {
		return Outcome{}, err
	}
	if j := e.state.JobByKey(spec.Key); j != nil && j.Outcome == state.Open && (j.Kind != job.Service || j.OpenInstances() > 0 || j.ActiveUpdate() != nil) {
		return Outcome{}, cmp.Or[error](refuseDuringUpdate(j), refusal.New(refusal.Conflict, "job %s already exists; update it, or kill it first", j.Key).At("job"))
	}
	var outcome Outcome
	create := func(p *pipeline) (err error) {
		if spec.Kind != job.Batch || !e.knows(spec.Key) {
			outcome, err = p.applyJob(caller, spec)
			return err
		}
		s, err := e.resolve(caller, spec)
		if err != nil {
			return err
		}
		if s.job != nil && s.job.Kind != job.Batch {
			outcome, err = s.apply(caller, p)
			return err
		}
		if err := p.admitAfter(s); err != nil {
			return err
		}
		p.noteRun(s, false)
		if err := s.start(s.instances()); err != nil {
			return err
		}
		outcome = Outcome{Kind: string(spec.Kind), Name: spec.Key.String(), Action: Created, Job: s.job.ID}
		return nil
	}
	warnings, err := e.change(caller, create)
	outcome.Warnings = append(outcome.Warnings, warnings...)
	return outcome, e.conclude(err)
}

var errNoSteps = errors.New("no instance has to change")

// StartUpdate takes a service to a spec step by step, from no instances if it is
// new or has ended. It returns false, and changes nothing, if there is no step to take.
func (e *Engine) StartUpdate(caller access.Caller, spec job.Spec, note string, annotations map[string]string) (started bool, err error) {
	size := 0
	for name, value := range annotations {
		size += len(name) + len(value) + 2
	}
	switch {
	case spec.Kind != job.Service:
		return false, refusal.Field("kind", "only a service is updated step by step; apply the job instead")
	case spec.Config.EveryNode && (e.state.JobByKey(spec.Key) == nil || e.state.JobByKey(spec.Key).Outcome != state.Open):
		return false, refusal.Field("everyNode", "a job with everyNode starts on all nodes at once, not step by step; apply it instead")
	case size > MaxUpdateAnnotationBytes:
		return false, refusal.Field("annotations", "the update's annotations are %d bytes, above the limit of %d; shorten them", size, MaxUpdateAnnotationBytes)
	}
	if err := cmp.Or(document.Document{Job: &spec}.Validate(), checkNote(note)); err != nil {
		return false, err
	}
	err = e.writer.Atomically(func() error {
		if j := e.state.JobByKey(spec.Key); j == nil || j.Outcome != state.Open || j.Kind != job.Service {
			empty := spec
			empty.Instances, empty.UpdateOnly = 0, nil
			if _, err := (&pipeline{Engine: e}).applyJob(caller, empty); err != nil {
				return err
			}
		}
		s, err := e.resolve(caller, spec)
		if err != nil {
			return err
		}
		if err := s.supersedeUpdate(); err != nil {
			return err
		}
		plan := s.planUpdate()
		if len(plan.Groups) == 0 {
			return errNoSteps
		}
		if _, err := s.startUpdate(caller, plan); err != nil {
			return err
		}
		e.must(state.NoteUpdate{Job: s.job.ID, User: caller.User, Note: note, Annotations: annotations})
		return nil
	})
	if errors.Is(err, errNoSteps) {
		return false, e.err
	}
	return err == nil, e.conclude(err)
}

// SteerUpdate runs steer, such as PauseUpdate, if the job's active update has the
// given number or that is 0, and records in its history who changed it and why.
func (e *Engine) SteerUpdate(caller access.Caller, key job.Key, number uint64, note string, steer func(*Engine, access.Caller, job.Key) error) error {
	return e.onUpdate(caller, key, func(j *state.Job, u *state.Update) error {
		if number != 0 && number != uint64(u.Number) {
			return refusal.New(refusal.Conflict, "update %d of job %s is not active; update %d is", number, key, u.Number)
		}
		if err := checkNote(note); err != nil {
			return err
		}
		id, change := j.ID, u.NextChange()
		if err := steer(e, caller, key); err != nil {
			return err
		}
		if e.state.Job(id).LastUpdate().NextChange() > change {
			e.must(state.NoteUpdate{Job: id, Change: change, User: caller.User, Note: note})
		}
		return nil
	})
}

// AddInstances adds copies of one instance above the highest that is still to run.
func (e *Engine) AddInstances(caller access.Caller, key job.Key, like uint32, count int) error {
	return e.onJob(caller, key, func(j *state.Job) error {
		template := e.state.Instance(state.KeyOf(j.ID, min(like, job.MaxInstances)))
		switch {
		case j.Kind == job.Cron || j.Policy.Gang:
			return refusal.New(refusal.Conflict, "job %s is a cron job or a gang, whose instances start together; apply it with more", key)
		case e.state.OnEveryNode(j):
			return refuseEveryNode(j)
		case len(j.Groups) > 1:
			return refuseGroups(j)
		case !slices.Equal(j.Instances(), job.FirstInstances(j.Size())):
			return refuseIndices(j)
		case j.ActiveUpdate() != nil:
			return refuseDuringUpdate(j)
		case !template.Open():
			return refusal.New(refusal.NotFound, "job %s has no active instance %d to copy; `stint task list %[1]s` shows those that it has", key, like)
		}
		open := e.state.InstancesWhere(j.ID, func(_ uint32, instance state.Instance) bool { return instance.Open() })
		first := int(open[len(open)-1].Last) + 1
		if count < 1 || count > job.MaxInstances-first {
			return refusal.Field("count", "count is %d; job %s can take from 1 to %d more instances", count, key, job.MaxInstances-first)
		}
		added := job.Instances{{First: uint32(first), Last: uint32(first + count - 1)}}
		s, err := e.resubmit(caller, j, &state.Definition{Groups: state.OneGroup(template.Config, first+count)})
		if err != nil {
			return err
		}
		if err := cmp.Or(s.admitQueue(true), s.admitInstances(added)); err != nil {
			return err
		}
		if first+count > j.Size() {
			e.must(state.PutJob{Key: key, JobKind: j.Kind, Groups: state.OneGroup(j.Config(), first+count), Policy: j.Policy, Asked: j.Asked, By: caller.User})
		}
		e.must(state.SetInstances{Job: j.ID, Instances: added, Config: template.Config})
		return nil
	})
}

// Unschedule takes a cron job's schedule away. The job ends once no run is going on.
func (e *Engine) Unschedule(caller access.Caller, key job.Key) error {
	return e.onJob(caller, key, func(j *state.Job) error {
		if err := requireSchedule(j); err != nil {
			return err
		}
		policy := j.Policy
		policy.Cron.Schedule = ""
		e.must(state.PutJob{Key: key, JobKind: j.Kind, Groups: j.Groups, Policy: policy, Asked: j.Asked, By: caller.User})
		return nil
	})
}

// Forget drops from history those of the tasks that have ended and gone, and returns how many.
func (e *Engine) Forget(caller access.Caller, ids []state.TaskID) (int, error) {
	if err := caller.RequireAdmin("prune history"); err != nil {
		return 0, err
	}
	ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id state.TaskID) bool {
		task, _ := e.state.Task(id)
		return !task.State.Ended() || task.Lingering
	})
	if len(ids) > 0 {
		e.must(state.ForgetTasks{Tasks: ids})
	}
	return len(ids), e.settle()
}
