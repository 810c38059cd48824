// Package document lists the things that a user can apply to a cluster.
package document

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// MaxPerRequest bounds the documents that are applied together.
const MaxPerRequest = 10_000

// Document has exactly one field set.
type Document struct {
	Job    *job.Spec
	Queues *queue.Config
	Quota  *Quota
	Role   *Role

	Reservation *Reservation
}

// Quota replaces a role's quota and limit.
type Quota struct {
	Role string
	// Quota admits production work. Beyond cpus, mem and disk it covers just the
	// resources that it names, so a stated zero is kept.
	Quota resource.Limits
	// Limit caps all that the role runs at once.
	Limit resource.Limits
	// KeepQuota and KeepLimit leave that half as it stands.
	KeepQuota, KeepLimit bool
}

// Role replaces a role's members, account and bounds.
type Role struct {
	Name string
	// Members are users, or groups written as group:NAME.
	Members []string
	// Account is the Unix account that its tasks run as.
	Account string
	// These bound what it keeps on the servers, the last in bytes. Zero is the default.
	MaxTasks, MaxJobs int
	MaxStorage        int64
}
