// Package access decides what a caller may do. Rights come from three places
// only: being an administrator of the cluster, membership of a role, and the
// ACLs of queues.
package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Caller is who makes a request, as authentication established it.
type Caller struct {
	User   string
	Groups []string
	// Admin may do everything.
	Admin bool
	// Task is set if the caller is a task, which acts for the user of its job.
	Task *Task
}

// Task is a task as a caller. Whatever its user may do, it is a member of its own
// role only, and administers nothing.
type Task struct {
	ID state.TaskID
	// Queue is open to it even if its user came in through a group.
	Role, Queue string
	// Submits is unset if it may only read.
	Submits bool
	// EntriesOf, if set, is its job. It is then a member of no role, and may touch only that job's entries in its driver.
	EntriesOf *job.Key
}

// String names the caller in the audit trail.
func (c Caller) String() string {
	if c.Task != nil {
		return c.User + " (task " + c.Task.ID.String() + ")"
	}
	return c.User
}

// Leaf returns the queue for a job of the caller's that names the given one, or none.
func (c Caller) Leaf(tree *queue.Tree, named string) (*queue.Queue, error) {
	if c.Task != nil {
		if own, err := tree.Leaf(cmp.Or(named, c.Task.Queue)); err == nil && own.Path == c.Task.Queue {
			return own, nil
		}
	}
	return tree.Map(c.User, c.Groups, named)
}

// IsMember reports whether the caller may act as a role.
func (c Caller) IsMember(s *state.State, role string) bool {
	if c.Task != nil {
		return role == c.Task.Role && c.Task.EntriesOf == nil
	}
	return c.Admin || slices.ContainsFunc(s.Role(role).Members, func(member string) bool {
		if group, isGroup := strings.CutPrefix(member, "group:"); isGroup {
			return slices.Contains(c.Groups, group)
		}
		return member == c.User || member == "*"
	})
}

// Administers reports whether the caller may administer a queue, which may be nil.
func (c Caller) Administers(q *queue.Queue) bool {
	return c.Admin || c.Task == nil && q != nil && q.CanAdminister(c.User, c.Groups)
}

// RequireAdmin refuses anyone but an administrator of the cluster.
func (c Caller) RequireAdmin(action string) error {
	if c.Admin {
		return nil
	}
	return refusal.New(refusal.Denied, "user %s may not %s; ask an administrator of the cluster", c.User, action)
}

// RequireMember refuses anyone who may not act as a role.
func (c Caller) RequireMember(s *state.State, role string) error {
	if c.IsMember(s, role) {
		return nil
	} else if c.Task != nil {
		return refusal.New(refusal.Denied, "the token of task %s is for role %s, not %s; name a job of that role", c.Task.ID, c.Task.Role, role).At("job")
	}
	return refusal.New(refusal.Denied, "user %s is not a member of role %s; ask an administrator to add them to its members", c.User, role).At("job")
}

// RequireSubmit refuses anyone who may not submit to a leaf at a priority.
func (c Caller) RequireSubmit(leaf *queue.Queue, priority int) error {
	switch {
	case c.Administers(leaf):
		return nil
	case !leaf.CanSubmit(c.User, c.Groups) && (c.Task == nil || c.Task.Queue != leaf.Path):
		return refusal.New(refusal.Denied, "user %s may not submit to queue %s; choose another (`stint queue acls`) or ask to be added to its submit list",
			c.User, leaf.Path).At("queue")
	case priority > int(leaf.MaxPriority):
		return refusal.New(refusal.Denied, "priority %d is above the maxPriority %d of queue %s, which only its administrators may pass; lower it",
			priority, leaf.MaxPriority, leaf.Path).At("priority")
	}
	return nil
}

// RequireJob refuses anyone but the members of a job's role and the
// administrators of its queue, who alone may stop it or see inside it.
func (c Caller) RequireJob(s *state.State, j *state.Job) error {
	path := s.Config(j.Config()).Queue
	if c.IsMember(s, j.Key.Role) || c.Administers(s.Queues().Get(path)) {
		return nil
	} else if c.Task != nil {
		return c.RequireMember(s, j.Key.Role)
	}
	return refusal.New(refusal.Denied, "user %s is neither a member of role %s nor an administrator of queue %s; ask one of them", c.User, j.Key.Role, path)
}
