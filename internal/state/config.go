package state

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/stint-scheduler/stint/internal/job"
	"github.com/stint-scheduler/stint/internal/quota"
	"github.com/stint-scheduler/stint/internal/resource"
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
	Class  quota.Class     `cbor:"-"`

	digest string
	// queues is the leaf's path and then each of its ancestors'.
	queues []string
	// useAccounts are those of queues, in that order, then the user's and the role's.
	useAccounts []string
	jobAccounts []string
}

// Digest identifies a configuration by its content. It is not stored, and may
// differ between releases.
func Digest(role, user string, config *job.Config) string {
	hash := sha256.New()
	// Encoding cannot fail: a configuration is plain strings and integers.
	_ = json.NewEncoder(hash).Encode([]any{role, user, config})
	return string(hash.Sum(nil))
}

// Config returns a configuration, or nil.
func (s *State) Config(id ConfigID) *Config { return s.configs.at(id) }

// Configs yields the configurations in order of id.
func (s *State) Configs() iter.Seq[*Config] { return s.configs.values(0) }

// ConfigByDigest returns the configuration with that content, or 0.
func (s *State) ConfigByDigest(digest string) ConfigID { return s.configByDigest.at(digest) }

// Use returns what n tasks are charged.
func (c *Config) Use(n int) quota.Use { return quota.Of(c.Class, c.Vector, n) }

func (s *State) addConfig(c *Config) {
	c.Vector = s.names.Vector(c.Demand())
	c.Class = quota.ClassOf(&c.Config)
	c.digest = Digest(c.Role, c.User, &c.Config)
	for path := c.Queue; path != ""; path = path[:max(strings.LastIndexByte(path, '.'), 0)] {
		c.queues = append(c.queues, path)
		c.useAccounts = append(c.useAccounts, queueAccount(path, c.Pool))
		c.jobAccounts = append(c.jobAccounts, jobsAccount(path, ""))
	}
	c.useAccounts = append(c.useAccounts, userAccount(c.Queue, c.Pool, c.User), roleAccount(c.Role))
	c.jobAccounts = append(c.jobAccounts, jobsAccount(c.Queue, c.User), jobsAccount("", c.User))
	s.configs.Set(c.ID, c)
	s.configByDigest.Set(c.digest, c.ID)
}

// retain counts n more users of a configuration, or fewer.
func (s *State) retain(id ConfigID, n int) {
	if id == 0 || n == 0 {
		return
	}
	if users := s.configUsers.at(id) + n; users > 0 {
		s.configUsers.Set(id, users)
		return
	}
	s.configUsers.Delete(id)
	if c, ok := s.configs.Delete(id); ok && s.configByDigest.at(c.digest) == id {
		s.configByDigest.Delete(c.digest)
	}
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
}

func (DefineConfig) Kind() Kind { return kindDefineConfig }

func (c DefineConfig) apply(s *State) error {
	if leaf := s.queues.Get(c.Config.Queue); leaf == nil || !leaf.IsLeaf() {
		return fmt.Errorf("queue %q is not a leaf", c.Config.Queue)
	}
	if c.User == "" {
		return fmt.Errorf("a configuration of role %s has no user", c.Role)
	}
	names, err := s.names.With(c.Config.Resources)
	if err != nil {
		return err
	}
	s.setNames(names)
	s.counters.LastConfig++
	s.addConfig(&Config{ID: s.counters.LastConfig, Role: c.Role, User: c.User, Config: c.Config})
	return nil
}
