package engine

// Work in progress is never thrown away for an edit. A task that waits takes the
// whole of it and keeps its place in line. One that has started takes the
// scheduling attributes, if it can stay where it is, and keeps its template.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// begun reports whether any instance of a job's present run has a node or an outcome.
func begun(j *state.Job) bool {
	return j.PlacedTasks() > 0 || j.Outcomes[state.Succeeded]+j.Outcomes[state.Failed]+j.Outcomes[state.Killed] > 0
}

// changeBatch edits a batch job that has not ended.
func (s *submission) changeBatch() (Action, []string, error) {
	j := s.job
	if s.matches(j.Definition) {
		return Unchanged, nil, nil
	}
	alike := j.Policy.Gang == s.spec.Policy.Gang && slices.EqualFunc(s.groups, j.Groups, func(g group, had state.Group) bool {
		return slices.Equal(g.instances, had.Instances) && g.digest.Template == s.state.Config(had.Config).Digest.Template
	})
	if (j.Policy.Gang || s.spec.Policy.Gang) && begun(j) && !alike {
		return "", nil, refusal.New(refusal.Conflict, "job %s has started, and a gang changes only as a whole; kill it first with `stint job kill %s`", j.Key, j.Key).At("job")
	}
	if !j.AwaitsJobs && len(s.spec.Policy.After) > 0 && !slices.Equal(j.Policy.After, s.spec.Policy.After) {
		return "", nil, refusal.New(refusal.Conflict, "job %s no longer waits for other jobs; kill it first to give it new ones to come after", j.Key).At("after")
	}
	stale := s.state.InstancesWhere(j.ID, func(number uint32, instance state.Instance) bool {
		i := slices.IndexFunc(s.groups, func(g group) bool { return g.instances.Contains(number) })
		return instance.Open() && i >= 0 && s.state.Config(instance.Config).Digest != s.groups[i].digest
	})
	added, surplus := s.wanted(isAbsent), s.surplus()
	if err := cmp.Or(s.admitQueue(len(added) > 0), s.admitInstances(stale.With(added))); err != nil {
		return "", nil, err
	}
	s.define()
	s.redefineRun()
	var warnings []string
	if behind := s.tasksBehind(); behind > 0 && len(stale) > 0 {
		warnings = []string{fmt.Sprintf("%d tasks of %s have started and keep their configuration; replace them with `stint job restart %s`", behind, j.Key, j.Key)}
	}
	if len(added)+len(surplus) > 0 && len(stale) == 0 {
		return Scaled, warnings, nil
	}
	return Updated, warnings, nil
}

// changeCron edits a cron job. A run that only waits takes the edit; one that
// has begun goes on with the templates that it began with.
func (s *submission) changeCron() error {
	if err := s.admitCron(); err != nil {
		return err
	}
	switch s.define(); {
	case s.err != nil || s.job.OpenInstances() == 0:
	case begun(s.job):
		s.retune(func(state.Task) bool { return true }, true)
	default:
		s.redefineRun()
	}
	return nil
}

// redefineRun brings the present run to the job's new definition.
func (s *submission) redefineRun() {
	if s.err != nil {
		return
	}
	added := s.wanted(isAbsent)
	s.remove(s.surplus())
	for _, g := range s.job.Groups {
		var retemplated, retuned, waiting job.Instances
		for number := range g.Instances.All() {
			key := state.KeyOf(s.job.ID, number)
			switch instance := s.state.Instance(key); {
			case !instance.Open() || instance.Config == g.Config:
				continue
			case s.state.Config(instance.Config).Digest.Template == s.state.Config(g.Config).Digest.Template:
				retuned.Append(number)
			default:
				retemplated.Append(number)
			}
			if task, _ := s.state.ActiveTask(key); task.State.Waiting() {
				waiting.Append(number)
			}
		}
		s.mustFor(retemplated, state.SetInstances{Job: s.job.ID, Instances: retemplated, Config: g.Config})
		s.mustFor(retuned, state.SetInstances{Job: s.job.ID, Instances: retuned, Config: g.Config, KeepFailures: true})
		s.mustFor(waiting, state.Reconfigure{Job: s.job.ID, Instances: waiting, Config: g.Config})
	}
	s.retune(func(task state.Task) bool { return task.State.Placed() }, false)
	s.open(added)
}

func (s *submission) mustFor(instances job.Instances, command state.Command) {
	if len(instances) > 0 {
		s.must(command)
	}
}

// retune gives the chosen tasks of open instances their groups' scheduling
// attributes, each with the template that it has; with retries, their
// instances' later tasks too.
func (s *submission) retune(chosen func(state.Task) bool, retries bool) {
	var configs []state.ConfigID
	users := map[state.ConfigID]job.Instances{}
	for number, instance := range s.state.Instances(s.job.ID, 0) {
		if task, _ := s.state.Task(instance.Task); instance.Open() && task.State.Active() && chosen(task) && s.job.ConfigOf(number) != 0 {
			instances := users[task.Config]
			if instances == nil {
				configs = append(configs, task.Config)
			}
			instances.Append(number)
			users[task.Config] = instances
		}
	}
	stay := fit.NewStay(s.state, s.job.ID)
	for _, id := range configs {
		to, ok := s.retuned(s.state.Config(id))
		if !ok {
			continue
		}
		if staying := stay.Among(users[id], to); len(staying) > 0 {
			stored := s.store(&to.Config, to.Digest)
			if s.must(state.Reconfigure{Job: s.job.ID, Instances: staying, Config: stored}); retries {
				s.must(state.SetInstances{Job: s.job.ID, Instances: staying, Config: stored, KeepFailures: true})
			}
		}
	}
}

// retuned returns a configuration with its group's new scheduling attributes,
// unless that changes nothing or takes quota that the job was not admitted for.
func (s *submission) retuned(from *state.Config) (*state.Config, bool) {
	i := s.groupOf(from.ID)
	if i < 0 {
		return nil, false
	}
	g := &s.groups[i]
	to := s.state.Draft(from.Role, s.user, job.Config{Scheduling: g.config.Scheduling, Template: from.Template})
	admitted := to.Class != quota.ProdShared || from.Class == to.Class || g.each.Covers(to.Use(1))
	return to, admitted && to.Digest != from.Digest
}

// tasksBehind counts the tasks that run something else than their instances' next ones would.
func (s *submission) tasksBehind() (behind int) {
	for task := range s.state.ActiveTasks(s.job.ID) {
		if instance := s.state.Instance(task.Key()); instance.Open() && s.state.Config(task.Config).Digest != s.state.Config(instance.Config).Digest {
			behind++
		}
	}
	return behind
}
