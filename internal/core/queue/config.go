// Package queue is the tree through which teams share a cluster: its
// configuration, and the guarantees and maxima that follow from it. It uses
// only integers, and its types are stored: a field keeps its cbor number for ever.
package queue

import (
	"maps"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// RootName is the name, and the path, of the queue that is the whole cluster.
const RootName = "root"

// Any stands for everyone in an ACL or a mapping, and for every pool in Access.
const Any = "*"

// Config is a whole queue tree as an operator states it. Comments give each
// field's name in documents, which is also its name in refusals.
type Config struct {
	// Root has no name, capacity or max. Its fields stand at the top of a document.
	Root Spec `cbor:"1,keyasint"`
	// Mappings (mappings) are tried in order when a job names no queue.
	Mappings []Mapping `cbor:"2,keyasint,omitempty"`
	// MappingsOverride (mappingsOverride) tries them even when it names one.
	MappingsOverride bool `cbor:"3,keyasint,omitempty"`
	// UserMaxRunningJobs (userMaxRunningJobs) caps each user's running jobs
	// over the whole cluster. The key Any stands for users who are not listed.
	UserMaxRunningJobs map[string]int32 `cbor:"4,keyasint,omitempty"`
}

// Spec is one queue and those below it. What is nil or zero is not stated.
type Spec struct {
	Name string `cbor:"1,keyasint,omitempty"`
	// Capacity (capacity) is its part of the parent's guarantee; unstated, 1w.
	Capacity Capacity `cbor:"2,keyasint,omitempty"`
	// Max (max) is its part of the parent's maximum; unstated, 100%.
	Max Capacity `cbor:"3,keyasint,omitempty"`
	// Queues (queues) are its children.
	Queues []Spec `cbor:"4,keyasint,omitempty"`
	// Stopped (state: stopped) refuses new jobs, here and below.
	Stopped bool `cbor:"5,keyasint,omitempty"`
	// Submit (submit) and Administer (administer) list users, group:NAME or Any.
	Submit     []string `cbor:"6,keyasint,omitempty"`
	Administer []string `cbor:"7,keyasint,omitempty"`
	// Pools (pools) holds its capacity and max in node pools, by pool.
	Pools map[string]PoolShare `cbor:"8,keyasint,omitempty"`
	// MaxJobs (maxJobs) and MaxRunningJobs (maxRunningJobs) count the jobs in
	// the queue and all below it.
	MaxJobs        *int32 `cbor:"9,keyasint,omitempty"`
	MaxRunningJobs *int32 `cbor:"10,keyasint,omitempty"`
	// MaxTasks (maxTasks) counts their unfinished tasks likewise.
	MaxTasks *int32 `cbor:"24,keyasint,omitempty"`

	// The rest is inherited where it is not stated.

	// Access (poolAccess) lists the pools that it may use; at root, all.
	Access *Access `cbor:"11,keyasint,omitempty"`
	// DefaultPool (defaultPool) takes the jobs that name none; "" is no pool.
	DefaultPool *string `cbor:"12,keyasint,omitempty"`
	// Ordering (ordering) ranks work of equal priority.
	Ordering *Ordering `cbor:"13,keyasint,omitempty"`
	// MaxPriority (maxPriority) is the highest that needs no right to administer.
	MaxPriority *int32 `cbor:"14,keyasint,omitempty"`
	// DefaultPriority (defaultPriority) is that of jobs that state none.
	DefaultPriority *int32 `cbor:"15,keyasint,omitempty"`
	// MinUserLimitPercent (minUserLimitPercent) and UserLimitFactor
	// (userLimitFactor) bound one user's use; see Queue.UserCap. 0 is no bound.
	MinUserLimitPercent *Decimal `cbor:"16,keyasint,omitempty"`
	UserLimitFactor     *Decimal `cbor:"17,keyasint,omitempty"`
	// MinRunTime (minRunTime) shields a young task from preemption.
	MinRunTime *time.Duration `cbor:"18,keyasint,omitempty"`
	// DefaultTimeLimit (defaultTimeLimit) is that of batch work that states none,
	// and MaxTimeLimit (maxTimeLimit) the longest that it may have. 0 is none.
	DefaultTimeLimit *time.Duration `cbor:"25,keyasint,omitempty"`
	MaxTimeLimit     *time.Duration `cbor:"26,keyasint,omitempty"`
	// DefaultResources (defaultResources) are given to tasks that leave them out.
	DefaultResources resource.Quantities `cbor:"27,keyasint,omitempty"`
	// Preemptible (preemptible), when false, shields all tasks and ends borrowing.
	Preemptible *bool `cbor:"19,keyasint,omitempty"`
	// PreemptUsers (preemptUsers) lets a user take their part of a leaf back from others; see Queue.UserPart.
	PreemptUsers *bool `cbor:"28,keyasint,omitempty"`
}

// PoolShare is a queue's capacity and max on the nodes of one pool.
type PoolShare struct {
	Capacity Capacity `cbor:"1,keyasint,omitempty"`
	Max      Capacity `cbor:"2,keyasint,omitempty"`
}

// Access lists pools by name, or holds Any. Nodes in no pool are open to all.
type Access struct {
	Pools []string `cbor:"1,keyasint,omitempty"`
}

// Mapping sends the jobs of a user (user, which may be Any) or of a group's
// members (group) to a leaf (queue). Parts of Queue may be placeholders; the
// rule then applies only if the leaf that results exists.
type Mapping struct {
	User  string `cbor:"1,keyasint,omitempty"`
	Group string `cbor:"2,keyasint,omitempty"`
	Queue string `cbor:"3,keyasint"`
}

// Default returns the tree of a cluster that was given none: root.default has
// everything, and takes jobs from the members of any role.
func Default() Config {
	return Config{Root: Spec{Queues: []Spec{{Name: "default", Capacity: Percent(100 * Whole), Submit: []string{Any}}}}}
}

// Equal reports whether the two state the same things in the same order.
func (c Config) Equal(other Config) bool {
	return c.Root.equal(other.Root) && slices.Equal(c.Mappings, other.Mappings) &&
		c.MappingsOverride == other.MappingsOverride && maps.Equal(c.UserMaxRunningJobs, other.UserMaxRunningJobs)
}

func (s Spec) equal(o Spec) bool {
	samePool := func(a, b PoolShare) bool { return a.Capacity.Equal(b.Capacity) && a.Max.Equal(b.Max) }
	sameAccess := s.Access == o.Access || s.Access != nil && o.Access != nil && slices.Equal(s.Access.Pools, o.Access.Pools)
	return s.Name == o.Name && s.Capacity.Equal(o.Capacity) && s.Max.Equal(o.Max) && s.Stopped == o.Stopped &&
		slices.Equal(s.Submit, o.Submit) && slices.Equal(s.Administer, o.Administer) &&
		maps.EqualFunc(s.Pools, o.Pools, samePool) && sameAccess && same(s.DefaultPool, o.DefaultPool) &&
		same(s.MaxJobs, o.MaxJobs) && same(s.MaxTasks, o.MaxTasks) && same(s.MaxRunningJobs, o.MaxRunningJobs) && same(s.Ordering, o.Ordering) &&
		same(s.MaxPriority, o.MaxPriority) && same(s.DefaultPriority, o.DefaultPriority) &&
		same(s.MinUserLimitPercent, o.MinUserLimitPercent) && same(s.UserLimitFactor, o.UserLimitFactor) &&
		same(s.MinRunTime, o.MinRunTime) && same(s.Preemptible, o.Preemptible) && same(s.PreemptUsers, o.PreemptUsers) &&
		same(s.DefaultTimeLimit, o.DefaultTimeLimit) && same(s.MaxTimeLimit, o.MaxTimeLimit) && maps.Equal(s.DefaultResources, o.DefaultResources) &&
		slices.EqualFunc(s.Queues, o.Queues, Spec.equal)
}

func same[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }
