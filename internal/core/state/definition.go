package state

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/quota"
)

// Definition is one version of a job.
type Definition struct {
	Version int `cbor:"1,keyasint"`
	// Groups has at least one, and no instance is in two.
	Groups []Group    `cbor:"6,keyasint"`
	Policy job.Policy `cbor:"4,keyasint,omitzero"`
	At     Time       `cbor:"5,keyasint,omitempty"`
	Asked  Asked      `cbor:"7,keyasint,omitzero"`
	// By is who made this version, if that was not the job's user.
	By string `cbor:"8,keyasint,omitempty"`
}

// Asked is what a job's user wrote of the fields that the queue tree fills in,
// so that the same document stays the same job when the tree changes.
type Asked struct {
	// Known is false for a definition that was stored without this.
	Known bool   `cbor:"1,keyasint,omitempty"`
	Queue string `cbor:"2,keyasint,omitempty"`
	// Pool and Priority are set if they were stated.
	Pool     bool `cbor:"3,keyasint,omitempty"`
	Priority bool `cbor:"4,keyasint,omitempty"`
	// Defaults are its queue's as they were when the job entered it.
	Defaults *queue.Defaults `cbor:"5,keyasint,omitempty"`
}

// Group is like instances of a job. Their numbers are listed, not counted, so
// that one group can grow or shrink while the others keep theirs.
type Group struct {
	// Config is what the instances' new tasks get.
	Config    ConfigID      `cbor:"1,keyasint"`
	Instances job.Instances `cbor:"2,keyasint,omitempty"`
}

// OneGroup returns the groups of a job whose instances are all alike.
func OneGroup(config ConfigID, instances int) []Group {
	return []Group{{config, job.FirstInstances(instances)}}
}

// Config returns the first group's configuration. It stands for the job in all
// that groups share: the user, queue, pool, tier and priority.
func (d *Definition) Config() ConfigID { return d.Groups[0].Config }

// ConfigOf returns what an instance is to run, or 0 if it is in no group.
func (d *Definition) ConfigOf(instance uint32) ConfigID {
	for _, g := range d.Groups {
		if g.Instances.Contains(instance) {
			return g.Config
		}
	}
	return 0
}

// Has reports whether one of the groups has a configuration.
func (d *Definition) Has(config ConfigID) bool {
	return slices.ContainsFunc(d.Groups, func(g Group) bool { return g.Config == config })
}

// Size returns the number of instances in all groups.
func (d *Definition) Size() (instances int) {
	for _, g := range d.Groups {
		instances += g.Instances.Len()
	}
	return instances
}

// Instances returns the instances of all groups.
func (d *Definition) Instances() job.Instances {
	all := d.Groups[0].Instances
	for _, g := range d.Groups[1:] {
		all = all.With(g.Instances)
	}
	return all
}

// UseOf returns what one task of each of a definition's instances is charged.
func (s *State) UseOf(d *Definition) (use quota.Use) {
	for _, g := range d.Groups {
		use.AddTimes(s.Config(g.Config).Use(g.Instances.Len()), 1)
	}
	return use
}

// Spec returns one of a job's definitions as a user would state it.
func (s *State) Spec(j *Job, d *Definition) job.Spec {
	members := make([]job.Members, len(d.Groups))
	for i, g := range d.Groups {
		members[i] = job.Members{Count: g.Instances.Len(), Config: s.Config(g.Config).Config}
	}
	spec := job.Spec{Key: j.Key, Kind: j.Kind, Policy: d.Policy}
	if spec.SetMembers(members); spec.Groups == nil {
		spec.SetIndices(d.Groups[0].Instances)
	}
	return spec
}

func (s *State) checkGroups(key job.Key, groups []Group) error {
	if len(groups) == 0 {
		return fmt.Errorf("job %s has no group", key)
	}
	for _, g := range groups {
		if _, err := s.configOfRole(g.Config, key.Role); err != nil {
			return err
		}
		if !g.Instances.Valid() {
			return fmt.Errorf("job %s cannot have the instances %s", key, g.Instances)
		}
	}
	if d := (Definition{Groups: groups}); d.Instances().Len() != d.Size() {
		return fmt.Errorf("job %s has an instance in two groups", key)
	}
	return nil
}

func (s *State) retainGroups(groups []Group, n int) {
	for _, g := range groups {
		s.retain(g.Config, n)
	}
}

// Leader returns the instance that the others of a job which is no gang gather
// around: the first of its first leading group.
func (s *State) Leader(j *Job) (number uint32, led bool) {
	if len(j.Groups) == 1 || j.Policy.Gang {
		return 0, false
	}
	for _, g := range j.Groups {
		if s.Config(g.Config).Leads && len(g.Instances) > 0 {
			return g.Instances[0].First, true
		}
	}
	return 0, false
}
