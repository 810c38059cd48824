package engine

// What the servers keep in memory is bounded for each role, so that a role can
// use up only its own. Work that adds nothing is never refused, so a role that is
// above a bound can always shrink.

import (
	"cmp"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	// MaxActiveTasks bounds a cluster. With resource.MaxPerHolder it keeps every
	// ledger inside an int64.
	MaxActiveTasks = 4_000_000
	// The last spareTasks of those are for roles that stay within smallRole, so
	// that several large roles together cannot shut the others out either.
	spareTasks = 400_000
	smallRole  = 10_000
)

// within reports whether the job that is replaced counts in a queue already.
func (s *submission) within(q *queue.Queue) bool {
	return s.job != nil && !s.job.Ended && q.Includes(s.state.Config(s.job.Config()).Queue)
}

// admitTasks checks the bounds of the role, the queues and the cluster, for a job
// that is to have n more tasks.
func (s *submission) admitTasks(n int) error {
	role, refuse := s.spec.Key.Role, func(format string, args ...any) error {
		return refusal.New(refusal.Exhausted, format, args...).At("instances")
	}
	has, most := s.state.RoleAccount(role).Tasks, s.state.BoundsOf(role).Tasks
	if n > 0 && has+n > most {
		return refuse("role %s has %d unfinished tasks, and %d more would pass its limit of %d; wait for some to end, kill some, or have its maxTasks raised", role, has, n, most)
	}
	for q := s.leaf; q != nil; q = q.Parent {
		if q.MaxTasks == queue.NoLimit {
			continue
		}
		added := n
		if s.job != nil && !s.within(q) {
			added = max(n, min(n+s.job.WantedTasks(), s.spec.Instances))
		}
		if there := s.state.JobsIn(q.Path).Tasks; added > 0 && there+added > q.MaxTasks {
			return refuse("queue %s has %d unfinished tasks, and %d more would pass its limit of %d; wait for some to end, or have its maxTasks raised", q.Path, there, added, q.MaxTasks)
		}
	}
	all, limit := s.state.JobsIn(queue.RootName).Tasks, MaxActiveTasks
	if has+n > smallRole {
		limit -= spareTasks
	}
	if n > 0 && all+n > limit {
		return refuse("the cluster has %d unfinished tasks, and %d more would pass the %d up to which it takes them from a role of this size; wait for some to end", all, n, limit)
	}
	return cmp.Or(s.admitJob(), s.admitStorage())
}

func (s *submission) admitJob() error {
	role := s.spec.Key.Role
	account, most := s.state.RoleAccount(role), s.state.BoundsOf(role)
	if (s.job == nil || s.job.Ended) && account.Jobs >= most.Jobs {
		return refusal.New(refusal.Exhausted, "role %s has reached its limit of %d unfinished jobs; wait for one to end, make many alike into instances of one, or have its maxJobs raised", role, most.Jobs).At("job")
	}
	return nil
}

// admitStorage checks the memory that a role's jobs take.
func (s *submission) admitStorage() error {
	role := s.spec.Key.Role
	account, most := s.state.RoleAccount(role), s.state.BoundsOf(role)
	var added int64
	instances := s.spec.Instances
	if s.job != nil {
		instances -= s.job.Size()
	}
	added += int64(max(instances, 0)) * state.InstanceBytes
	if s.job == nil || len(s.spec.Policy.After) > 0 && !s.matches(s.job.Definition) {
		added += state.VersionBytes(&s.spec.Policy)
	}
	for i := range s.groups {
		if g := &s.groups[i]; s.state.ConfigByDigest(role, s.user, g.digest) == 0 {
			added += state.ConfigBytes(&g.config)
		}
	}
	if added > 0 && account.Bytes+added > most.Bytes {
		return refusal.New(refusal.Exhausted, "the jobs of role %s take %d KiB on the servers, and %d KiB more would pass its limit of %d KiB; kill jobs and wait a minute, move large files to downloads, or have its maxStorage raised",
			role, account.Bytes>>10, (added+1023)>>10, most.Bytes>>10).At("job")
	}
	return nil
}
