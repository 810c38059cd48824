package document

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/stint-scheduler/stint/internal/core/cron"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// MaxMembers bounds the members of a role.
const MaxMembers = 5000

// maxBound is the most tasks, jobs or MiB that a role can be allowed.
const maxBound = 1_000_000_000

// Subject names what the document replaces.
func (d Document) Subject() string {
	switch {
	case d.Job != nil:
		return "job " + d.Job.Key.String()
	case d.Quota != nil:
		return "the quota of role " + d.Quota.Role
	case d.Role != nil:
		return "role " + d.Role.Name
	case d.Reservation != nil:
		return "reservation " + d.Reservation.Name
	}
	return "the queue tree"
}

// Validate checks all that does not depend on a cluster, but for a queue tree,
// which queue.Build checks.
func (d Document) Validate() error {
	switch {
	case d.Job != nil:
		if err := d.Job.Validate(); err != nil || d.Job.Kind != job.Cron {
			return err
		}
		_, err := cron.Parse(d.Job.Policy.Cron.Schedule, d.Job.Policy.Cron.TimeZone)
		return err
	case d.Quota != nil:
		return cmp.Or(job.CheckName("role", "role", d.Quota.Role), checkLimits("quota", d.Quota.Quota), checkLimits("limit", d.Quota.Limit))
	case d.Role != nil:
		return d.Role.validate()
	case d.Reservation != nil:
		return d.Reservation.validate()
	case d.Queues == nil:
		return refusal.Field("kind", "the document is empty; give it a job, queues, a quota, a role or a reservation")
	}
	return nil
}

func checkLimits(field string, limits resource.Limits) error {
	if len(limits) > resource.MaxNames {
		return refusal.Field(field, "%s names %d resources; the limit is %d", field, len(limits), resource.MaxNames)
	}
	for _, name := range limits.Names() {
		if err := resource.CheckName(name); err != nil {
			return refusal.Field(field+"."+name, "%v", err)
		}
		if amount := limits[name]; amount < 0 || amount > resource.MaxAmount {
			return refusal.Field(field+"."+name, "a %s of %s %s is negative or too large; it must be from 0 to %s", field, amount, name, resource.MaxAmount)
		}
	}
	return nil
}

func (r *Role) validate() error {
	if len(r.Members) > MaxMembers {
		return refusal.Field("members", "role %.60q has %d members, above the limit of %d; use groups", r.Name, len(r.Members), MaxMembers)
	}
	for i, member := range r.Members {
		name := strings.TrimPrefix(member, "group:")
		if name == "" || len(name) > 256 || strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }) {
			return refusal.Field(fmt.Sprintf("members[%d]", i), "%.60q is not a member; write a user's name, or group:NAME", member)
		}
	}
	for i, bound := range []int64{int64(r.MaxTasks), int64(r.MaxJobs), r.MaxStorage >> 20} {
		if field := [...]string{"maxTasks", "maxJobs", "maxStorage"}[i]; bound < 0 || bound > maxBound {
			return refusal.Field(field, "%s is negative or too large; write up to %d, or leave it out for the default", field, maxBound)
		}
	}
	return cmp.Or(checkOptionalName("account", r.Account), job.CheckName("role", "role", r.Name))
}
