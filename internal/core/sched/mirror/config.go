package mirror

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Config is a task configuration in use, split into what it needs of a node and
// who is charged for it.
type Config struct {
	*state.Config
	Service bool
	// Footing is that of its tasks. Its demand includes the disk that their volumes have yet to take.
	Footing state.Footing
	Shape   *Shape
	// Class hides the configuration's class of quota, which the scheduler does not use.
	Class *Class
	// users counts its pending tasks and occupants.
	users int
}

type configKey struct {
	id      state.ConfigID
	service bool
	footing state.Footing
}

// Use returns a configuration, and keeps it until Release. It returns nil if the
// configuration or its queue has gone from the state.
func (c *Cluster) Use(id state.ConfigID, service bool, footing state.Footing) *Config {
	key := configKey{id, service, footing}
	if config := c.configs[key]; config != nil {
		return config.Retain()
	}
	record := c.State.Config(id)
	if record == nil {
		return nil
	}
	q := c.State.Queues().Get(record.Queue)
	if q == nil || !q.IsLeaf() {
		return nil
	}
	p, record := c.Pool(record.Pool), record.WithDisk(footing.Disk)
	task := fit.Task{Config: record, Bound: footing.Node, Obstacle: footing.Obstacle, Booked: c.State.ReservationOf(record) != nil}
	config := &Config{Config: record, Service: service, Footing: footing, Shape: p.shape(task), Class: p.Queue(q).class(record)}
	config.Shape.users++
	config.Class.users++
	config.Class.Largest.Raise(record.Vector)
	c.configs[key] = config
	return config.Retain()
}

// Retain keeps a configuration for one more user, until Release.
func (config *Config) Retain() *Config {
	config.users++
	return config
}

// Release undoes Use or Retain.
func (c *Cluster) Release(config *Config) {
	if config.users--; config.users > 0 {
		return
	}
	if key := (configKey{config.ID, config.Service, config.Footing}); c.configs[key] == config {
		delete(c.configs, key)
	}
	sh := config.Shape
	if sh.users--; sh.users == 0 {
		delete(sh.Pool.shapes, sh.key)
		sh.Pool.revocableShapes -= lists.Count(config.Tier == job.Revocable)
	}
	if config.Class.users--; config.Class.users == 0 {
		config.Class.disband()
	}
}

// Of returns what the fit test needs to know of one of a job's tasks.
func (config *Config) Of(j *Job) fit.Task {
	return fit.Task{Config: config.Config, Bound: config.Footing.Node, Obstacle: config.Footing.Obstacle, Booked: config.Shape.Task.Booked, Siblings: j}
}
