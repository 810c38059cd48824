// Package access decides what a caller may do. Rights come from three places
// only: being an administrator of the cluster, membership of a role, and the
// ACLs of queues.
package access

import (
	"slices"
	"strings"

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
}

// IsMember reports whether the caller may act as a role.
func (c Caller) IsMember(s *state.State, role string) bool {
	return c.Admin || slices.ContainsFunc(s.Role(role).Members, func(member string) bool {
		if group, isGroup := strings.CutPrefix(member, "group:"); isGroup {
			return slices.Contains(c.Groups, group)
		}
		return member == c.User || member == "*"
	})
}

// Administers reports whether the caller may administer a queue, which may be nil.
func (c Caller) Administers(q *queue.Queue) bool {
	return c.Admin || q != nil && q.CanAdminister(c.User, c.Groups)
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
	}
	return refusal.New(refusal.Denied, "user %s is not a member of role %s; ask an administrator to add them to its members", c.User, role).At("job")
}

// RequireSubmit refuses anyone who may not submit to a leaf at a priority.
func (c Caller) RequireSubmit(leaf *queue.Queue, priority int) error {
	switch {
	case c.Administers(leaf):
		return nil
	case !leaf.CanSubmit(c.User, c.Groups):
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
	}
	return refusal.New(refusal.Denied, "user %s is neither a member of role %s nor an administrator of queue %s; ask one of them", c.User, j.Key.Role, path)
}
