package engine

// Work in progress is never thrown away for an edit. A task that waits takes the
// whole of it and keeps its place in line. One that has started takes the
// scheduling attributes, if it can stay where it is, and keeps its template.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// changeBatch edits a batch job that has not ended.
func (s *submission) changeBatch(p *pipeline) (Action, []string, error) {
	j := s.job
	if s.rerunsOlderWork() {
		p.noteRun(s, true)
		return Updated, nil, s.start(s.instances())
	}
	if s.matches(j.Definition) {
		return Unchanged, nil, nil
	}
	alike := j.Policy.Gang == s.spec.Policy.Gang && slices.EqualFunc(s.groups, j.Groups, func(g group, had state.Group) bool {
		return slices.Equal(g.instances, had.Instances) && g.digest.Template == s.state.Config(had.Config).Digest.Template
	})
	gang, changed := j.Policy.Gang || s.spec.Policy.Gang, s.spec.Fingerprint().Work != s.fingerprint().Work
	switch {
	case !j.Begun() || alike || !changed && !gang:
	case s.spec.IfStarted == job.Rerun:
		p.noteRun(s, changed)
		return Updated, nil, s.start(s.instances())
	case gang:
		return "", nil, refusal.New(refusal.Conflict, "job %s has started, and a gang changes only as a whole; apply with --rerun to start it again", j.Key).At("job")
	case s.spec.IfStarted != job.KeepStarted:
		return "", nil, refusal.New(refusal.Conflict, "job %s has started, and this changes what it runs; apply with --rerun to run every instance again, "+
			"or with --keep-started to keep the %d that succeeded and the %d that run as they are", j.Key, j.Outcomes[state.Succeeded], j.PlacedTasks()).At("job")
	}
	if !j.AwaitsJobs && len(s.spec.Policy.After) > 0 && !slices.Equal(j.Policy.After, s.spec.Policy.After) {
		return "", nil, refusal.New(refusal.Conflict, "job %s no longer waits for other jobs; kill it first to give it new ones to come after", j.Key).At("after")
	}
	stale := s.state.InstancesWhere(j.ID, func(number uint32, instance state.Instance) bool {
		i := slices.IndexFunc(s.groups, func(g group) bool { return g.instances.Contains(number) })
		return instance.Open() && i >= 0 && s.state.Config(instance.Config).Digest != s.groups[i].digest
	})
	// Instances that have failed get another try on new terms, as they would once the job had ended.
	retry := s.changesTerms() && !gang && !s.edits
	added, surplus := s.wanted(func(i state.Instance) bool { return isAbsent(i) || retry && i.Outcome == state.Failed }), s.surplus()
	if err := cmp.Or(s.admitQueue(len(added) > 0), s.admitInstances(stale.With(added))); err != nil {
		return "", nil, err
	}
	if changed || retry && j.Outcomes[state.Failed] > 0 {
		p.reruns = append(p.reruns, rerun{j.Key, changed, s.spec.IfStarted})
	}
	s.define()
	s.redefineRun(added)
	var warnings []string
	if behind := s.tasksBehind(); behind > 0 && len(stale) > 0 {
		warnings = []string{fmt.Sprintf("%d tasks of %s have started and keep their configuration; replace them with `stint job restart %s`", behind, j.Key, j.Key)}
	}
	if len(added)+len(surplus) > 0 && len(stale) == 0 {
		return Scaled, warnings, nil
	}
	return Updated, warnings, nil
}

// rerunsOlderWork reports whether a rerun is asked of a job that kept started instances through a change.
func (s *submission) rerunsOlderWork() bool {
	return s.spec.IfStarted == job.Rerun && control.OlderWork(s.state, s.job) > 0
}

// changeCron edits a cron job. A run that only waits takes the edit; one that
// has begun goes on with the templates that it began with.
func (s *submission) changeCron() error {
	if err := s.admitCron(); err != nil {
		return err
	}
	switch s.define(); {
	case s.err != nil || s.job.OpenInstances() == 0:
	case s.job.Begun():
		s.retune(func(state.Task) bool { return true }, true)
	default:
		s.redefineRun(s.wanted(isAbsent))
	}
	return nil
}

// redefineRun brings the present run to the job's new definition, and opens the added instances.
func (s *submission) redefineRun(added job.Instances) {
	if s.err != nil {
		return
	}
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
		first, later := s.atOnce(waiting)
		s.mustFor(first, state.Reconfigure{Job: s.job.ID, Instances: first, Config: g.Config})
		s.chargeAhead(later)
	}
	if s.state.Job(s.job.ID).PlacedTasks() > 0 {
		s.retune(func(task state.Task) bool { return task.State.Placed() }, false)
	}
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
	users := map[state.ConfigID]*job.Instances{}
	var last state.ConfigID
	var ofLast *job.Instances
	for number, instance := range s.state.Instances(s.job.ID, 0) {
		if task, _ := s.state.Task(instance.Task); instance.Open() && task.State.Active() && chosen(task) {
			if task.Config != last { // neighbours are mostly alike
				if last, ofLast = task.Config, users[task.Config]; ofLast == nil {
					ofLast = new(job.Instances)
					configs, users[last] = append(configs, last), ofLast
				}
			}
			ofLast.Append(number)
		}
	}
	stay := fit.NewStay(s.state, s.job.ID)
	for _, id := range configs {
		// A number may no longer be its group's. The job was admitted by the new numbering, which has paid for no other.
		i := s.groupOf(id)
		if i < 0 {
			continue
		}
		to, ok := s.retuned(s.state.Config(id))
		if !ok {
			continue
		}
		if staying := stay.Among(users[id].Within(s.groups[i].instances), to); len(staying) > 0 {
			stored := s.store(&to.Config, to.Digest)
			// The controller can bring a task only to its instance's configuration.
			if !retries && s.job.Has(stored) {
				var later job.Instances
				staying, later = s.atOnce(staying)
				s.mustFor(later, state.SetDue{Job: s.job.ID, Instances: later, Due: true})
			}
			if s.mustFor(staying, state.Reconfigure{Job: s.job.ID, Instances: staying, Config: stored}); retries {
				s.must(state.SetInstances{Job: s.job.ID, Instances: staying, Config: stored, KeepFailures: true})
			}
		}
	}
}

// retuned returns a configuration with its group's new scheduling attributes,
// unless that changes nothing or takes quota that the job was not admitted for.
func (s *submission) retuned(from *state.Config) (*state.Config, bool) {
	g := &s.groups[s.groupOf(from.ID)]
	to := s.state.Draft(from.Role, s.user, job.Config{Scheduling: g.config.Scheduling, Template: from.Template})
	admitted := to.Class != quota.ProdShared || from.Class == to.Class || g.each.Covers(to.Use(1))
	return to, admitted && to.Digest != from.Digest
}

// tasksBehind counts the tasks that run something else than their instances' next ones would.
func (s *submission) tasksBehind() (behind int) {
	if s.state.Job(s.job.ID).PlacedTasks() == 0 {
		return 0
	}
	for _, instance := range s.state.Instances(s.job.ID, 0) {
		if !instance.Open() || instance.Due {
			continue
		}
		if task, _ := s.state.Task(instance.Task); task.State.Placed() && s.state.Config(task.Config).Digest != s.state.Config(instance.Config).Digest {
			behind++
		}
	}
	return behind
}
