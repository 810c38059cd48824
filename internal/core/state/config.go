package state

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Config is a task configuration with its owner. It is stored once, however
// many jobs and tasks use it, never changes, and goes with its last user.
type Config struct {
	ID         ConfigID `cbor:"1,keyasint"`
	Role       string   `cbor:"2,keyasint"`
	User       string   `cbor:"3,keyasint,omitempty"`
	job.Config `cbor:"4,keyasint"`

	// Vector is Demand by position.
	Vector resource.Vector `cbor:"-"`
	// Charge is what quota counts for one task.
	Charge resource.Vector `cbor:"-"`
	Class  quota.Class     `cbor:"-"`
	Digest Digest          `cbor:"-"`

	// useAccounts are those of the leaf and each of its ancestors, then the role's.
	useAccounts, jobAccounts []accountID
}

func (c *Config) roleAccount() accountID { return c.useAccounts[len(c.useAccounts)-1] }

// Config returns a configuration, or nil.
func (s *State) Config(id ConfigID) *Config { return s.configs.at(id) }

// Configs yields the configurations in order of id.
func (s *State) Configs() iter.Seq[*Config] { return s.configs.values(0) }

// configContent is all that tells configurations apart, but for their ids.
type configContent struct {
	role, user string
	digest     Digest
}

func (c *Config) content() configContent { return configContent{c.Role, c.User, c.Digest} }

// ConfigByDigest returns a user's configuration in a role with that content, or 0.
func (s *State) ConfigByDigest(role, user string, digest Digest) ConfigID {
	content := configContent{role, user, digest}
	for _, id := range s.configByContent.candidates(content) {
		if s.Config(id).content() == content {
			return id
		}
	}
	return 0
}

// Use returns what n tasks are charged.
func (c *Config) Use(n int) quota.Use { return quota.Of(c.Class, c.Charge, n) }

// Draft returns a configuration that is not stored, to ask questions about.
func (s *State) Draft(role, user string, config job.Config) *Config {
	c := &Config{Role: role, User: user, Config: config}
	c.Vector, c.Class, c.Digest = c.DemandIn(s.names), quota.ClassOf(&c.Config), DigestOf(&c.Config)
	c.Charge = ChargeOf(&c.Config, c.Vector)
	return c
}

func (s *State) addConfig(id ConfigID, c *Config) {
	c.ID = id
	accounts := strings.Count(c.Queue, ".") + 2
	c.useAccounts, c.jobAccounts = make([]accountID, 0, accounts), make([]accountID, 0, accounts)
	for path := c.Queue; path != ""; path = path[:max(strings.LastIndexByte(path, '.'), 0)] {
		c.useAccounts = append(c.useAccounts, s.openAccount(queueAccount(path, c.Pool)))
		c.jobAccounts = append(c.jobAccounts, s.openAccount(jobsAccount(path)))
	}
	c.useAccounts = append(c.useAccounts, s.openAccount(roleAccount(c.Role)))
	edit(&s.accounts, c.roleAccount()).Bytes += ConfigBytes(&c.Config)
	s.configs.set(c.ID, c)
	s.configByContent.add(c.content(), c.ID)
}

// retain counts n more users of a configuration, or fewer.
func (s *State) retain(id ConfigID, n int) {
	if id == 0 || n == 0 {
		return
	}
	users := s.configUsers.slot(id)
	if *users += n; *users > 0 {
		return
	}
	s.configUsers.remove(id)
	c, _ := s.configs.remove(id)
	s.configByContent.remove(c.content(), id)
	edit(&s.accounts, c.roleAccount()).Bytes -= ConfigBytes(&c.Config)
	s.closeAccounts(c.useAccounts)
	s.closeAccounts(c.jobAccounts)
}

func (s *State) configOfRole(id ConfigID, role string) (*Config, error) {
	c := s.Config(id)
	if c == nil || c.Role != role {
		return nil, fmt.Errorf("role %s has no configuration %d", role, id)
	}
	return c, nil
}

// DefineConfig stores a configuration under the next id, for the commands
// that follow to refer to. Its queue is a leaf's full path.
type DefineConfig struct {
	Role   string     `cbor:"1,keyasint"`
	User   string     `cbor:"2,keyasint"`
	Config job.Config `cbor:"3,keyasint"`
	// Named are those of its resources that are to have a position though no node has them.
	Named resource.Quantities `cbor:"4,keyasint,omitempty"`
}

func (DefineConfig) Kind() Kind { return kindDefineConfig }

func (c DefineConfig) apply(s *State) error {
	if leaf := s.queues.Get(c.Config.Queue); leaf == nil || !leaf.IsLeaf() {
		return fmt.Errorf("queue %q is not a leaf", c.Config.Queue)
	}
	if c.User == "" {
		return fmt.Errorf("a configuration of role %s has no user", c.Role)
	}
	names, err := s.names.With(c.Named)
	if err != nil {
		return err
	}
	if names.Lacks(c.Config.Resources) != nil && names.Index(resource.Lacking) < 0 {
		names = append(slices.Clip(names), resource.Lacking)
	}
	if err := s.setNames(names); err != nil {
		return err
	}
	s.counters.LastConfig++
	s.addConfig(s.counters.LastConfig, s.Draft(c.Role, c.User, c.Config))
	return nil
}
