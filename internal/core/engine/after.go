package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// pipeline is the graph of `after` as one request would leave it.
type pipeline struct {
	*Engine
	// together has the request's jobs, which stand in for those of their names.
	together map[job.Key]*job.Spec
	// acyclic has the jobs from which no cycle is reached, so that a request reads each edge once.
	acyclic map[job.Key]bool
	// started has the jobs that the request has begun a run of, and reruns those
	// of them that have dependents to look after.
	started map[job.Key]bool
	reruns  []rerun
}

// rerun is a batch job that runs again.
type rerun struct {
	key job.Key
	// changed is set if it runs something else now, which outdates the results of
	// the jobs after it. ifStarted is then for those that are under way.
	changed   bool
	ifStarted job.IfStarted
}

func (p *pipeline) lookUp(key job.Key) (job.Kind, []job.Dependency) {
	if spec := p.together[key]; spec != nil {
		return spec.Kind, spec.Policy.After
	}
	if j := p.state.JobByKey(key); j != nil {
		return j.Kind, j.Policy.After
	}
	if p.state.Pruned(key) != nil {
		return job.Batch, nil
	}
	return "", nil
}

// admitAfter refuses a dependency that is unknown, can never succeed, or closes a cycle.
func (p *pipeline) admitAfter(s *submission) error {
	after := s.spec.Policy.After
	if len(after) == 0 || s.job != nil && slices.Equal(after, s.job.Policy.After) {
		return nil
	}
	if cycle := p.findCycle(s.spec.Key, after); cycle != nil {
		return refusal.Field("after", "these jobs form a cycle: %s; remove one of the dependencies", strings.Join(cycle, " after "))
	}
	for _, d := range after {
		key := d.Key
		switch kind, _ := p.lookUp(key); {
		case kind == "" && (s.job == nil || !slices.Contains(s.job.Policy.After, d)) && p.state.Pruned(s.spec.Key) == nil:
			return refusal.New(refusal.NotFound, "job %s comes after %s, which does not exist; apply that first, or both together", s.spec.Key, key).At("after")
		case kind == job.Cron:
			return refusal.Field("after", "job %s is a cron job, which never succeeds; only a batch job or a service can be waited for", key)
		case kind == job.Service && (d.Instances != "" || d.When != job.OnSuccess && d.When != job.OnStart):
			return refusal.Field("after", "job %s is a service, which does not end; name it alone to wait until it is up, or use when: start", key)
		}
	}
	return nil
}

// findCycle searches depth first, without recursion, since a chain may be very long.
func (p *pipeline) findCycle(first job.Key, after []job.Dependency) []string {
	type visit struct {
		key  job.Key
		left []job.Dependency
	}
	if p.acyclic == nil {
		p.acyclic = map[job.Key]bool{}
	}
	path, at := []visit{{first, after}}, map[job.Key]int{first: 0}
	for len(path) > 0 {
		top := &path[len(path)-1]
		if len(top.left) == 0 || p.acyclic[top.key] {
			p.acyclic[top.key], path = true, path[:len(path)-1]
			continue
		}
		key := top.left[0].Key
		top.left = top.left[1:]
		if i, met := at[key]; met && !p.acyclic[key] {
			var cycle []string
			for _, v := range path[i:] {
				cycle = append(cycle, v.key.String())
			}
			return append(cycle, key.String())
		} else if !p.acyclic[key] {
			_, next := p.lookUp(key)
			at[key], path = len(path), append(path, visit{key, next})
		}
	}
	return nil
}

// noteRun is called for a job that begins a run, or a batch job that changes what it runs.
func (p *pipeline) noteRun(s *submission, changed bool) {
	p.noteStarted(s.spec.Key)
	p.reruns = append(p.reruns, rerun{s.spec.Key, changed, s.spec.IfStarted})
}

func (p *pipeline) noteStarted(key job.Key) {
	if p.started == nil {
		p.started = map[job.Key]bool{}
	}
	p.started[key] = true
}

// dependents returns the batch jobs and cancelled services that come after each job. It reads all jobs,
// which only a request that runs a job again asks for.
func (p *pipeline) dependents() map[job.Key][]job.Key {
	dependents := map[job.Key][]job.Key{}
	add := func(key job.Key, after []job.Dependency) {
		for _, before := range after {
			dependents[before.Key] = append(dependents[before.Key], key)
		}
	}
	for j := range p.state.Jobs() {
		if j.Kind == job.Batch && j.Outcome != state.Killed || j.Kind == job.Service && j.Outcome == state.Cancelled {
			add(j.Key, j.Policy.After)
		}
	}
	var pruned []job.Key
	for key := range p.together {
		if record := p.state.Pruned(key); record != nil && record.Outcome != state.Killed {
			pruned = append(pruned, key)
		}
	}
	slices.SortFunc(pruned, job.Key.Compare)
	for _, key := range pruned {
		add(key, p.together[key].Policy.After)
	}
	return dependents
}

// followReruns lets the jobs after those that run again wait for them again: the
// ones that were cancelled or have yet to start, and after a change all but those that were killed.
// It tells of each job that it starts, or would have.
func (p *pipeline) followReruns(caller access.Caller, tell func(key job.Key, started bool, text string)) error {
	if len(p.reruns) == 0 {
		return nil
	}
	dependents, seen := p.dependents(), map[rerun]bool{}
	for next := p.reruns; len(next) > 0; next = next[1:] {
		for _, key := range dependents[next[0].key] {
			r := rerun{key, next[0].changed, next[0].ifStarted}
			if seen[r] {
				continue
			}
			seen[r] = true
			follows, err := p.follow(caller, r, next[0].key, tell)
			if err != nil {
				return err
			}
			if follows {
				next = append(next, r)
			}
		}
	}
	return nil
}

// follow deals with one dependent, and reports whether its own must follow it.
func (p *pipeline) follow(caller access.Caller, r rerun, parent job.Key, tell func(job.Key, bool, string)) (bool, error) {
	j := p.state.JobByKey(r.key)
	var outcome state.Outcome
	if j != nil {
		outcome = j.Outcome
	} else {
		outcome = p.state.Pruned(r.key).Outcome
	}
	// Anyone may undo a cancellation, which only gives a job's owner what they asked for.
	// An administrator's right to another role's job is no wish to run it again.
	own := j == nil || (r.key.Role == parent.Role || p.together[r.key] != nil) && caller.RequireJob(p.state, j) == nil
	underWay := outcome == state.Open && j.Begun() && !p.started[r.key]
	// Instance by instance, a job may be cancelled in part.
	partly := j != nil && outcome != state.Cancelled && j.Outcomes[state.Cancelled] > 0 && !r.changed
	switch {
	case j != nil && j.Kind == job.Service && outcome != state.Cancelled:
		return false, nil
	case outcome == state.Cancelled, partly:
	case outcome == state.Open && !j.AwaitsJobs && !j.Begun() && !p.started[r.key]:
		// It only waited for room, and must not start on results that are being replaced.
	case !r.changed:
		return false, nil
	case outcome == state.Open && j.AwaitsJobs && !j.Begun():
		return true, nil
	case !own || underWay && r.ifStarted == job.KeepStarted:
		tell(r.key, false, fmt.Sprintf("%s comes after %s, which has changed, and does not run again; `stint job restart --all %[1]s` makes it", r.key, parent))
		return false, nil
	case underWay && r.ifStarted != job.Rerun:
		return false, refusal.New(refusal.Conflict, "job %s has started, and comes after %s, which would run again; "+
			"apply with --rerun to start it again too, or with --keep-started to let it go on", r.key, parent).At("job")
	}
	s, err := p.submitDependent(caller, r.key, j)
	if err == nil {
		switch {
		case r.changed && own:
			err = s.start(s.instances())
		case partly:
			err = s.resumeCancelled()
		default:
			err = s.resume()
		}
	}
	if err != nil && p.err == nil && (!own || !r.changed) {
		tell(r.key, false, fmt.Sprintf("%s comes after %s, but cannot wait for it again: %v", r.key, parent, err))
		return false, nil
	}
	if err == nil {
		p.noteStarted(r.key)
		tell(r.key, true, fmt.Sprintf("%s runs again, as it comes after %s", r.key, parent))
	}
	return true, err
}

func (p *pipeline) submitDependent(caller access.Caller, key job.Key, j *state.Job) (*submission, error) {
	if j == nil {
		return p.resolve(caller, *p.together[key])
	}
	return p.resubmit(access.Caller{User: caller.User, Admin: true}, j, j.Definition)
}

// change runs a request that may start batch jobs again, and then those after
// them, all or none. Whatever it has to tell becomes warnings.
func (e *Engine) change(caller access.Caller, request func(*pipeline) error) (warnings []string, err error) {
	p := &pipeline{Engine: e}
	err = e.writer.Atomically(func() error {
		if err := request(p); err != nil {
			return err
		}
		return p.followReruns(caller, func(_ job.Key, _ bool, text string) { warnings = append(warnings, text) })
	})
	return warnings, err
}
