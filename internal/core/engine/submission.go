package engine

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// submission is a job on its way in, resolved against the cluster. Its admit
// methods only check; nothing changes before define.
type submission struct {
	*Engine
	spec  job.Spec
	user  string
	leaf  *queue.Queue
	asked state.Asked
	// job is the one that the submission replaces, and pruned what is left of one; either may be nil.
	pruned *state.PrunedJob
	job    *state.Job
	names  resource.Names
	groups []group
	// edits is set for an Edit, which gives no failed instance another try.
	edits bool
	// by is who asks, where that may be another than the user.
	by string
}

// group is one group of a submission, with the numbers that its instances get.
type group struct {
	config    job.Config
	digest    state.Digest
	instances job.Instances
	// each is what one of its tasks is charged.
	each quota.Use
}

// resolve gives a spec its leaf, pool and priority, and checks the caller's rights.
// What the user has left to the queue tree stays as it was filled in for the job,
// so that the same document is no change, whoever applies it and whenever.
func (e *Engine) resolve(caller access.Caller, spec job.Spec) (*submission, error) {
	if err := caller.RequireMember(e.state, spec.Key.Role); err != nil {
		return nil, err
	}
	if err := e.bindSecrets(&spec); err != nil {
		return nil, err
	}
	asked := state.Asked{Known: true, Queue: spec.Config.Queue, Pool: spec.Config.Pool != "", Priority: !spec.UseQueuePriority}
	j := e.state.JobByKey(spec.Key)
	if j != nil && !j.Asked.Known {
		// Only a document that then matches in full shows what was left out.
		guess := asked
		if guess.Queue != "" && !e.state.Queues().Config().MappingsOverride {
			guess.Queue = ""
		}
		if s, err := e.fillIn(caller, spec, asked, guess, e.state.Config(j.Config())); err == nil && s.matches(j.Definition) {
			return s, nil
		}
	}
	if j == nil || !j.Asked.Known {
		return e.fillIn(caller, spec, asked, state.Asked{}, nil)
	}
	return e.fillIn(caller, spec, asked, j.Asked, e.state.Config(j.Config()))
}

// fillIn takes what is not asked for from had, which may be nil, if it was not
// asked for then either; and otherwise from the queue tree.
func (e *Engine) fillIn(caller access.Caller, spec job.Spec, asked, then state.Asked, had *state.Config) (*submission, error) {
	tree := e.state.Queues()
	leaf, err := caller.Leaf(tree, spec.Config.Queue)
	if had != nil && asked.Queue == then.Queue {
		// A stopped queue takes no new work, which the mappings may since send elsewhere.
		if kept := tree.Get(had.Queue); kept != nil && kept.IsLeaf() && (!kept.Stopped || !e.state.JobByKey(spec.Key).Ended) {
			leaf, err = kept, nil
		}
	}
	if err != nil {
		return nil, err
	}
	stays := had != nil && had.Queue == leaf.Path
	// The queue's own default needs no right, even above its maxPriority.
	needed := spec.Config.Priority
	if !asked.Priority {
		if spec.Config.Priority, needed = int(leaf.DefaultPriority), int(leaf.MaxPriority); stays && !then.Priority {
			spec.Config.Priority = had.Priority
		}
	}
	if err := caller.RequireSubmit(leaf, needed); err != nil {
		return nil, err
	}
	if !asked.Pool {
		if spec.Config.Pool = leaf.DefaultPool; stays && !then.Pool && leaf.CanUsePool(had.Pool) {
			spec.Config.Pool = had.Pool
		}
	}
	// The defaults that it has had are kept, unless their time limit is one that the queue now refuses.
	if asked.Defaults = then.Defaults; stays {
		if s, err := e.submit(caller.User, withDefaults(spec, asked.Defaults), leaf, asked); err == nil {
			return s, nil
		}
	}
	asked.Defaults = defaultsOf(leaf)
	return e.submit(caller.User, withDefaults(spec, asked.Defaults), leaf, asked)
}

// resubmit returns the submission of a definition that a job already has.
func (e *Engine) resubmit(caller access.Caller, j *state.Job, d *state.Definition) (*submission, error) {
	spec := e.state.Spec(j, d)
	if j.Outcome != state.Open {
		if err := e.bindSecrets(&spec); err != nil {
			return nil, err
		}
	}
	return e.resubmitAs(caller, j, d, spec)
}

// resubmitAs submits a spec in the name of a definition's user.
func (e *Engine) resubmitAs(caller access.Caller, j *state.Job, d *state.Definition, spec job.Spec) (*submission, error) {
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
	s, err := e.submit(e.state.Config(d.Config()).User, spec, leaf, d.Asked)
	if err == nil {
		s.by = caller.User
	}
	return s, err
}

func (e *Engine) submit(user string, spec job.Spec, leaf *queue.Queue, asked state.Asked) (*submission, error) {
	spec.Config.Queue = leaf.Path
	if user == "" {
		user = spec.Key.Role
	}
	if !leaf.CanUsePool(spec.Config.Pool) {
		return nil, refusal.New(refusal.Denied, "queue %s may not use pool %s; choose another, or add it to the queue's poolAccess", leaf.Path, spec.Config.Pool).At("pool")
	}
	s := &submission{Engine: e, spec: spec, user: user, leaf: leaf, asked: asked, job: e.state.JobByKey(spec.Key), pruned: e.state.Pruned(spec.Key), names: e.state.Names()}
	members := spec.Members()
	s.groups = make([]group, len(members))
	for i, m := range members {
		var err error
		if s.names, err = s.names.With(s.inQuota(&m.Config)); err != nil {
			return nil, refusal.New(refusal.Exhausted, "%v", err).At("resources")
		}
		g := &s.groups[i]
		g.config = m.Config
		g.each[quota.ClassOf(&g.config)], g.digest = state.ChargeOf(&g.config, g.config.DemandIn(s.names)), state.DigestOf(&g.config)
	}
	if s.number(members); s.instances().Len() != spec.Instances {
		return nil, refusal.Field("groups", "one group cannot grow into the instances that another gives up at the same time; shrink the one, then grow the other")
	}
	return s, cmp.Or(s.admitReservation(), s.admitTimeLimit(), s.numberByNodes(), s.admitVolumes())
}

// number gives the groups their instances, in order from 0. But while a batch job
// keeps the names of its groups, each keeps its numbers and grows into ones that
// no other had, so that no instance turns into another. A gang only ever changes
// as a whole, and its members count on numbers without gaps.
func (s *submission) number(members []job.Members) {
	if len(members) == 1 {
		if s.groups[0].instances = s.spec.Indices; s.spec.Indices == nil {
			s.groups[0].instances = job.FirstInstances(members[0].Count)
		}
		return
	}
	free := job.FirstInstances(job.MaxInstances)
	if j := s.job; j != nil && j.Kind == job.Batch && !s.spec.Policy.Gang && len(j.Groups) == len(members) &&
		!slices.ContainsFunc(j.Groups, func(had state.Group) bool { return s.groupOf(had.Config) < 0 }) {
		for _, had := range j.Groups {
			i := s.groupOf(had.Config)
			s.groups[i].instances = had.Instances.Lowest(members[i].Count)
		}
		free = free.Without(j.Instances())
	}
	for i, m := range members {
		g := &s.groups[i]
		added := free.Lowest(m.Count - g.instances.Len())
		g.instances, free = g.instances.With(added), free.Without(added)
	}
}

// groupOf returns the position of the group that a stored configuration is of, or -1.
func (s *submission) groupOf(id state.ConfigID) int {
	name := s.state.Config(id).Group
	return slices.IndexFunc(s.groups, func(g group) bool { return g.config.Group == name })
}

// instances returns those of all its groups.
func (s *submission) instances() job.Instances {
	all := s.groups[0].instances
	for _, g := range s.groups[1:] {
		all = all.With(g.instances)
	}
	return all
}

// isCurrent reports whether a stored configuration is one of those submitted,
// whoever submitted it.
func (s *submission) isCurrent(id state.ConfigID) bool {
	digest := s.state.Config(id).Digest
	return slices.ContainsFunc(s.groups, func(g group) bool { return g.digest == digest })
}

func (s *submission) matches(d *state.Definition) bool {
	a, b := s.spec.Policy, d.Policy
	sameAfter := slices.Equal(a.After, b.After)
	a.After, b.After = nil, nil
	return s.job.Kind == s.spec.Kind && sameAfter && reflect.DeepEqual(a, b) && slices.EqualFunc(s.groups, d.Groups, func(g group, had state.Group) bool {
		return slices.Equal(g.instances, had.Instances) && s.state.Config(had.Config).Digest == g.digest
	})
}

// define makes the submission the job's definition, unless it already is.
func (s *submission) define() {
	if s.job != nil && s.matches(s.job.Definition) {
		return
	}
	by := cmp.Or(s.by, s.user)
	// A job that keeps its configurations keeps its user, whoever scales it or sets its policy.
	if j := s.job; j != nil && len(j.Groups) == len(s.groups) && !slices.ContainsFunc(j.Groups, func(had state.Group) bool { return !s.isCurrent(had.Config) }) {
		s.user = s.state.Config(j.Config()).User
	}
	groups := make([]state.Group, len(s.groups))
	for i := range s.groups {
		g := &s.groups[i]
		groups[i] = state.Group{Config: s.store(&g.config, g.digest), Instances: g.instances}
	}
	var numbers uint32
	if s.spec.NumberInstances {
		numbers = uint32(s.spec.Instances)
	}
	if by == s.user {
		by = ""
	}
	s.must(state.PutJob{Numbers: numbers, Key: s.spec.Key, JobKind: s.spec.Kind, Groups: groups, Policy: s.spec.Policy, Asked: s.asked, By: by})
	s.job = s.state.JobByKey(s.spec.Key)
}

// store returns the id of the submitter's configuration with that content. One
// that is new lasts only if something comes to use it.
func (s *submission) store(config *job.Config, digest state.Digest) state.ConfigID {
	if id := s.state.ConfigByDigest(s.spec.Key.Role, s.user, digest); id != 0 {
		return id
	}
	s.must(state.DefineConfig{Role: s.spec.Key.Role, User: s.user, Config: *config, Named: s.inQuota(config)})
	return s.state.Counters().LastConfig
}
