package mirror

import (
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Supposed returns a job that does not exist, with a configuration that is not
// stored, to ask questions about. The caller must Release the configuration.
func (c *Cluster) Supposed(draft *state.Config) (*Job, *Config) {
	p, leaf := c.Pool(draft.Pool), c.State.Queues().Get(draft.Queue)
	config := &Config{Config: draft, Shape: p.shape(fit.Task{Config: draft}), Class: p.Queue(leaf).class(draft)}
	config.Shape.users++
	config.Class.users++
	return &Job{cluster: c, Instances: 1, home: home{leaf, draft.User}}, config.Retain()
}
