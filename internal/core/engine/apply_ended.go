package engine

// A batch job's successes count for as long as it runs the same work. Applying it
// with other work runs it all again; with other terms, such as more memory or
// more instances, only what has not succeeded.

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// fingerprint returns that of the job that the submission replaces.
func (s *submission) fingerprint() job.Fingerprint {
	if s.pruned != nil {
		return s.pruned.Fingerprint
	}
	spec := s.state.Spec(s.job, s.job.Definition)
	return spec.Fingerprint()
}

// changesTerms reports whether an instance that failed might now do better.
func (s *submission) changesTerms() bool {
	had := s.state.Config(s.job.Config())
	return s.spec.Fingerprint() != s.fingerprint() || had.Queue != s.spec.Config.Queue || had.Pool != s.spec.Config.Pool
}

// changeEnded applies a batch job that has an outcome.
func (s *submission) changeEnded(p *pipeline) (Action, []string, error) {
	j := s.job
	ended := fmt.Sprintf("%s has ended (%s); run it again with `stint job restart %s`", j.Key, j.Outcome, j.Key)
	if j.Outcome == state.Succeeded {
		ended = fmt.Sprintf("%s has ended (%s); run it again with `stint job restart --all %s`", j.Key, j.Outcome, j.Key)
	}
	switch {
	case s.spec.Fingerprint().Work != s.fingerprint().Work || s.rerunsOlderWork():
		p.noteRun(s, true)
		return Created, nil, s.start(s.instances())
	case s.matches(j.Definition):
		return Unchanged, []string{ended}, nil
	case s.changesTerms() && (j.Outcome != state.Succeeded || len(s.unfinished()) > 0):
		p.noteRun(s, false)
		return Created, nil, s.resume()
	}
	if err := s.admitStorage(); err != nil {
		return "", nil, err
	}
	s.define()
	s.remove(s.surplus())
	return Updated, []string{ended}, nil
}

// changePruned applies a batch job of which only a record is left.
func (s *submission) changePruned(p *pipeline) (Action, []string, error) {
	had, now := s.pruned, s.spec.Fingerprint()
	switch {
	case now.Work != had.Fingerprint.Work:
		p.noteRun(s, true)
		return Created, nil, s.start(s.instances())
	case now.Terms != had.Fingerprint.Terms && len(s.unfinished()) > 0:
		p.noteRun(s, false)
		return Created, nil, s.resume()
	}
	return Unchanged, []string{describePruned(s.state, had)}, nil
}

func describePruned(s *state.State, p *state.PrunedJob) string {
	return fmt.Sprintf("%s ended as %s on %s, and history has dropped the rest; to run it again, apply it with another command or env, or under another name",
		p.Key, p.Outcome, s.Wall(p.EndedAt).UTC().Format(time.DateOnly))
}

// unfinished returns the submitted instances that have not succeeded. In a gang
// that is all or none.
func (s *submission) unfinished() (left job.Instances) {
	if s.pruned == nil {
		left = s.wanted(func(instance state.Instance) bool { return isAbsent(instance) || instance.Outcome != state.Succeeded })
	} else {
		for _, g := range s.groups {
			// Without groups the record has the numbers themselves, which indices may scatter.
			numbers, first := g.instances, uint32(0)
			if g.config.Group != "" {
				numbers, first = job.FirstInstances(g.instances.Len()), g.instances[0].First
			}
			missing := numbers.Without(s.pruned.Succeeded(g.config.Group))
			for i, span := range missing {
				missing[i] = job.Span{First: first + span.First, Last: first + span.Last}
			}
			left = left.With(missing)
		}
	}
	if s.spec.Policy.Gang && len(left) > 0 {
		return s.instances()
	}
	return left
}

// resume begins a run of the instances that have not succeeded.
func (s *submission) resume() error {
	left, pruned := s.unfinished(), s.pruned != nil
	if err := s.start(left); err != nil || !pruned {
		return err
	}
	for _, g := range s.job.Groups {
		if done := g.Instances.Without(left); len(done) > 0 {
			s.must(state.SetInstances{Job: s.job.ID, Instances: done, Config: g.Config}, state.CloseInstances{Job: s.job.ID, Instances: done, Outcome: state.Succeeded})
		}
	}
	return nil
}

// resumeCancelled lets the instances that were cancelled wait again, and leaves the others as they are.
func (s *submission) resumeCancelled() error {
	cancelled := s.wanted(func(instance state.Instance) bool { return instance.Outcome == state.Cancelled })
	if s.job.Outcome != state.Open {
		return s.start(cancelled)
	}
	if err := cmp.Or(s.admitQueue(true), s.admitInstances(cancelled)); err != nil {
		return err
	}
	s.open(cancelled)
	return nil
}
