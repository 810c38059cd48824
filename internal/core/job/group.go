package job

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// MaxGroups bounds the groups of one job.
const MaxGroups = 64

// NoGroupsInAService is why only batch and cron jobs have groups.
const NoGroupsInAService = "a service is updated and kept available as one set of like instances; make each group a service of its own"

// ErrInstancesBesideGroups is for a reader, which alone knows what was stated.
var ErrInstancesBesideGroups = refusal.Field("instances", "a job with groups has as many instances as they have together; remove instances here, and state it in each group")

// Group is like instances of a job, such as the workers beside a head. It
// states only how they differ from the job's Config: maps and constraints add
// to the job's, and any other field that is set replaces the job's.
//
// Queue, pool, tier and priority are always the job's, so that a job, and
// above all a gang, stands in one line.
type Group struct {
	Name        string
	Instances   int
	Resources   resource.Quantities
	Command     Command
	Env         map[string]string
	Ports       []string
	FixedPorts  []FixedPort
	Image       string
	Constraints []Constraint
	TimeLimit   time.Duration
	Leads       bool
}

// Members is one group with its whole configuration.
type Members struct {
	Count  int
	Config Config
}

// SetGroups gives a job its groups, and their instances.
func (s *Spec) SetGroups(groups []Group) {
	s.Groups, s.Instances = groups, 0
	for _, g := range groups {
		s.Instances += min(max(g.Instances, 0), MaxInstances+1)
	}
}

// Members returns each group with its whole configuration. A job that states
// no groups is one group without a name.
func (s *Spec) Members() []Members {
	if len(s.Groups) == 0 {
		return []Members{{s.Instances, s.Config}}
	}
	members := make([]Members, len(s.Groups))
	for i, g := range s.Groups {
		members[i] = Members{g.Instances, g.over(s.Config)}
	}
	return members
}

func (g Group) over(c Config) Config {
	c.Group, c.Image, c.TimeLimit = g.Name, cmp.Or(g.Image, c.Image), cmp.Or(g.TimeLimit, c.TimeLimit)
	c.Leads = g.Leads
	c.Resources, c.Env = merged(c.Resources, g.Resources), merged(c.Env, g.Env)
	c.Constraints = slices.Concat(c.Constraints, g.Constraints)
	if !g.Command.IsZero() {
		c.Command = g.Command
	}
	if len(g.Ports) > 0 {
		c.Ports, c.FixedPorts = g.Ports, g.FixedPorts
	}
	return c
}

func merged[M ~map[string]V, V any](base, over M) M {
	if len(over) == 0 {
		return base
	}
	all := make(M, len(base)+len(over))
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// SetMembers is the inverse of Members. What all groups share is stated once,
// for the job.
func (s *Spec) SetMembers(members []Members) {
	shared := members[0].Config
	if shared.Group == "" {
		s.Instances, s.Config, s.Groups = members[0].Count, shared, nil
		return
	}
	shared.Group, shared.Leads = "", false
	for _, m := range members[1:] {
		shared.keepShared(&m.Config)
	}
	groups := make([]Group, len(members))
	for i, m := range members {
		c := &m.Config
		groups[i] = Group{
			Name: c.Group, Instances: m.Count, Resources: entries(c.Resources, shared.Resources, false), Env: entries(c.Env, shared.Env, false),
			Command: ifEqual(c.Command, shared.Command, false), Ports: ifEqual(c.Ports, shared.Ports, false),
			Image: ifEqual(c.Image, shared.Image, false), TimeLimit: ifEqual(c.TimeLimit, shared.TimeLimit, false),
			Constraints: c.Constraints[len(shared.Constraints):], Leads: c.Leads,
		}
		if groups[i].Ports != nil {
			groups[i].FixedPorts = c.FixedPorts
		}
	}
	s.Config = shared
	s.SetGroups(groups)
}

// keepShared clears all that a group can state and that other does not share.
func (c *Config) keepShared(other *Config) {
	c.Resources, c.Env = entries(c.Resources, other.Resources, true), entries(c.Env, other.Env, true)
	c.Command, c.Ports = ifEqual(c.Command, other.Command, true), ifEqual(c.Ports, other.Ports, true)
	if c.Ports == nil || !slices.Equal(c.FixedPorts, other.FixedPorts) {
		c.Ports, c.FixedPorts = nil, nil
	}
	c.Image, c.TimeLimit = ifEqual(c.Image, other.Image, true), ifEqual(c.TimeLimit, other.TimeLimit, true)
	same := 0
	for same < min(len(c.Constraints), len(other.Constraints)) && reflect.DeepEqual(c.Constraints[same], other.Constraints[same]) {
		same++
	}
	c.Constraints = c.Constraints[:same]
}

// entries returns those of a map that the other has too, or those that it has not.
func entries[M ~map[string]V, V comparable](m, other M, shared bool) M {
	kept := maps.Clone(m)
	maps.DeleteFunc(kept, func(key string, value V) bool {
		theirs, has := other[key]
		return (has && theirs == value) != shared
	})
	return kept
}

// ifEqual returns a value if its being equal to the other is as wanted, and else zero.
func ifEqual[T any](value, other T, wanted bool) (zero T) {
	if reflect.DeepEqual(value, other) == wanted {
		return value
	}
	return zero
}

// GroupBytes returns the size of the text that is stored for a job's groups,
// each of which has its own copy of the job's.
func (s *Spec) GroupBytes() (size int) {
	shared := s.Config.TextBytes()
	for _, g := range s.Groups {
		own := g.over(Config{})
		size += shared + own.TextBytes()
	}
	return size
}

func (s *Spec) validateGroups() error {
	if len(s.Groups) == 0 {
		return s.Config.validate(s.Key.Role)
	}
	if s.Kind == Service {
		return refusal.Field("groups", NoGroupsInAService)
	}
	if err := checkCount("groups", len(s.Groups), MaxGroups); err != nil {
		return err
	}
	variables := make([]string, len(s.Groups))
	for i, g := range s.Groups {
		field := item("groups", i)
		if err := cmp.Or(CheckName(field+".name", "group name", g.Name), checkRange(field+".instances", g.Instances, 1, MaxInstances)); err != nil {
			return err
		}
		variables[i] = VariableName(g.Name)
		if at := slices.Index(variables[:i], variables[i]); at >= 0 {
			if other := s.Groups[at].Name; other != g.Name {
				return refusal.Field(field+".name", "groups %s and %s would share the names of their variables; rename one", other, g.Name)
			}
			return refusal.Field(field+".name", "two groups are named %s; rename one", g.Name)
		}
		if at := slices.IndexFunc(g.Constraints, func(c Constraint) bool { return c.Limit != 0 }); at >= 0 {
			return refusal.Field(item(field+".constraints", at)+".limit", "a limit counts all of a job's tasks; move this one to the job's own constraints")
		}
		if err := g.validate(s, field); err != nil {
			return err
		}
	}
	return nil
}

// validate checks the group's whole configuration. A fault that the job's own
// fields show too is reported there, and any other in the group.
func (g Group) validate(s *Spec, field string) error {
	whole := g.over(s.Config)
	err := whole.validate(s.Key.Role)
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	shared := s.Config
	if shared.Command.IsZero() {
		shared.Command.Shell = "true"
	}
	if own := shared.validate(s.Key.Role); own != nil && own.Error() == err.Error() {
		return err
	}
	return refusal.Field(field, "group %s: %v", g.Name, refused)
}
