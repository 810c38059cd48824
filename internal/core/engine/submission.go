package engine

import (
	"reflect"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// MaxActiveTasks bounds a cluster. With resource.MaxPerHolder it keeps every
// ledger inside an int64.
const MaxActiveTasks = 4_000_000

// submission is a job on its way in, resolved against the cluster. Its admit
// methods only check; nothing changes before define.
type submission struct {
	*Engine
	spec job.Spec
	user string
	leaf *queue.Queue
	// job is the one that the submission replaces, or nil.
	job   *state.Job
	names resource.Names
	// each is what one of its tasks is charged.
	each   quota.Use
	digest state.Digest
}

// resolve gives a spec its leaf, pool and priority, and checks the caller's rights.
func (e *Engine) resolve(caller access.Caller, spec job.Spec) (*submission, error) {
	if err := caller.RequireMember(e.state, spec.Key.Role); err != nil {
		return nil, err
	}
	leaf, err := e.state.Queues().Map(caller.User, caller.Groups, spec.Config.Queue)
	if err != nil {
		return nil, err
	}
	// The queue's own default needs no right, even above its maxPriority.
	asked := spec.Config.Priority
	if spec.UseQueuePriority {
		spec.Config.Priority, asked = int(leaf.DefaultPriority), int(leaf.MaxPriority)
	}
	if err := caller.RequireSubmit(leaf, asked); err != nil {
		return nil, err
	}
	if spec.Config.Pool == "" {
		spec.Config.Pool = leaf.DefaultPool
	}
	return e.submit(caller.User, spec, leaf)
}

// resubmit returns the submission of a definition that a job already has.
func (e *Engine) resubmit(caller access.Caller, j *state.Job, d *state.Definition) (*submission, error) {
	spec := e.state.Spec(j, d)
	if err := caller.RequireJob(e.state, j); err != nil {
		return nil, err
	}
	leaf, err := e.state.Queues().Leaf(spec.Config.Queue)
	if err != nil {
		return nil, err
	}
	if err := caller.RequireSubmit(leaf, int(leaf.MaxPriority)); err != nil {
		return nil, err
	}
	return e.submit(e.state.Config(d.Config).User, spec, leaf)
}

func (e *Engine) submit(user string, spec job.Spec, leaf *queue.Queue) (*submission, error) {
	spec.Config.Queue = leaf.Path
	if user == "" {
		user = spec.Key.Role
	}
	if !leaf.CanUsePool(spec.Config.Pool) {
		return nil, refusal.New(refusal.Denied, "queue %s may not use pool %s; choose another, or add it to the queue's poolAccess", leaf.Path, spec.Config.Pool).At("pool")
	}
	names, err := e.state.Names().With(spec.Config.Resources)
	if err != nil {
		return nil, refusal.New(refusal.Exhausted, "%v", err).At("resources")
	}
	s := &submission{Engine: e, spec: spec, user: user, leaf: leaf, job: e.state.JobByKey(spec.Key), names: names}
	config := &s.spec.Config
	s.each[quota.ClassOf(config)], s.digest = config.DemandIn(names), state.DigestOf(config)
	return s, nil
}

// isCurrent reports whether a stored configuration is the submitted one,
// whoever submitted it.
func (s *submission) isCurrent(id state.ConfigID) bool { return s.state.Config(id).Digest == s.digest }

func (s *submission) matches(d *state.Definition) bool {
	a, b := s.spec.Policy, d.Policy
	sameAfter := slices.Equal(a.After, b.After)
	a.After, b.After = nil, nil
	return s.job.Kind == s.spec.Kind && d.Instances == s.spec.Instances && sameAfter && reflect.DeepEqual(a, b) && s.isCurrent(d.Config)
}

// define makes the submission the job's definition, unless it already is.
func (s *submission) define() {
	if s.job != nil && s.matches(s.job.Definition) {
		return
	}
	config := s.state.ConfigByDigest(s.spec.Key.Role, s.user, s.digest)
	if s.job != nil && s.isCurrent(s.job.Config) {
		config = s.job.Config
	} else if config == 0 {
		s.must(state.DefineConfig{Role: s.spec.Key.Role, User: s.user, Config: s.spec.Config})
		config = s.state.Counters().LastConfig
	}
	s.must(state.PutJob{Key: s.spec.Key, JobKind: s.spec.Kind, Config: config, Instances: s.spec.Instances, Policy: s.spec.Policy})
	s.job = s.state.JobByKey(s.spec.Key)
}

// admitQueue refuses new work in a stopped queue, and a further job in a full one.
func (s *submission) admitQueue(newWork bool) error {
	current := ""
	if s.job != nil && !s.job.Ended {
		current = s.state.Config(s.job.Config).Queue
	}
	if s.leaf.Stopped && (newWork || current != s.leaf.Path) {
		return refusal.New(refusal.Conflict, "queue %s is stopped and takes no new work; choose another, or have its state set to running", s.leaf.Path).At("queue")
	}
	for q := s.leaf; q != nil && !strings.HasPrefix(current+".", q.Path+"."); q = q.Parent {
		if q.MaxJobs != queue.NoLimit && s.state.JobsIn(q.Path).Jobs >= q.MaxJobs {
			return refusal.New(refusal.Exhausted, "queue %s has reached its limit of %d jobs; wait for one to end, or have its maxJobs raised", q.Path, q.MaxJobs).At("queue")
		}
	}
	return nil
}

func (s *submission) admitTasks(n int) error {
	if active := s.state.TaskCounts().Sum(job.State.Active); active+n > MaxActiveTasks {
		return refusal.New(refusal.Exhausted, "the cluster has %d active tasks, and %d more would pass its limit of %d; wait for some to end", active, n, MaxActiveTasks).At("instances")
	}
	return nil
}

// admitQuota checks the role's use with asked in place of replaced. Only
// production work on shared nodes is checked.
func (s *submission) admitQuota(replaced, asked quota.Use) error {
	if quota.ClassOf(&s.spec.Config) != quota.ProdShared {
		return nil
	}
	role := s.spec.Key.Role
	used := s.state.RoleAccount(role).Charged[quota.ProdShared].Clone()
	used.Sub(replaced[quota.ProdShared])
	return quota.Admit(role, s.state.Role(role).Quota, s.names, used, asked[quota.ProdShared])
}

// admitInstances checks instances that are to run the submitted configuration.
// One that still has a task runs the new only after it, so is charged the larger.
func (s *submission) admitInstances(instances job.Instances) error {
	var replaced, asked quota.Use
	fresh := instances.Len()
	if s.job != nil && s.job.ActiveTasks() > 0 {
		for number := range instances.All() {
			if task, active := s.state.ActiveTask(state.KeyOf(s.job.ID, number)); active {
				old := s.state.Config(task.Config).Use(1)
				replaced.AddTimes(old, 1)
				asked.AddTimes(quota.Larger(old, s.each), 1)
				fresh--
			}
		}
	}
	asked.AddTimes(s.each, int64(fresh))
	if err := s.admitTasks(fresh); err != nil || len(instances) == 0 {
		return err
	}
	return s.admitQuota(replaced, asked)
}

// admitAfter refuses a dependency that is unknown, can never succeed, or closes a cycle.
func (s *submission) admitAfter(together map[job.Key]*job.Spec) error {
	lookUp := func(key job.Key) (job.Kind, []job.Key) {
		if spec := together[key]; spec != nil {
			return spec.Kind, spec.Policy.After
		}
		if j := s.state.JobByKey(key); j != nil {
			return j.Kind, j.Policy.After
		}
		return "", nil
	}
	// via holds, for each job reached, the one that comes after it.
	via := map[job.Key]job.Key{}
	for next := []job.Key{s.spec.Key}; len(next) > 0; next = next[1:] {
		_, after := lookUp(next[0])
		if next[0] == s.spec.Key {
			after = s.spec.Policy.After
		}
		for _, key := range after {
			if key == s.spec.Key {
				return cycleRefusal(key, next[0], via)
			}
			if _, seen := via[key]; !seen {
				via[key] = next[0]
				next = append(next, key)
			}
		}
	}
	for _, key := range s.spec.Policy.After {
		switch kind, _ := lookUp(key); {
		case kind == "" && (s.job == nil || !slices.Contains(s.job.Policy.After, key)):
			return refusal.New(refusal.NotFound, "job %s comes after %s, which does not exist; apply that first, or both together", s.spec.Key, key).At("after")
		case kind != "" && kind != job.Batch:
			return refusal.Field("after", "job %s is a %s job, which never succeeds; only a batch job can be waited for", key, kind)
		}
	}
	return nil
}

func cycleRefusal(first, last job.Key, via map[job.Key]job.Key) error {
	path := []string{first.String()}
	for key := last; key != first; key = via[key] {
		path = append(path, key.String())
	}
	path = append(path, first.String())
	slices.Reverse(path)
	return refusal.Field("after", "these jobs form a cycle: %s; remove one of the dependencies", strings.Join(path, " after "))
}
