package mirror

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/sched/gpupack"
)

// Learned is what a mirror has gathered over time, of which a new one finds only
// as much as history keeps: the mix of GPU tasks and users' recent use. Of credit it finds nothing.
type Learned struct {
	gpus   map[string]gpupack.Learned // by pool
	recent map[userName]recentUse
	credit map[userName]credit // without a user
}

type userName struct{ pool, leaf, user string }

// Learned returns a copy that another mirror can Recall, once, on any goroutine.
func (c *Cluster) Learned() Learned {
	l := Learned{map[string]gpupack.Learned{}, map[userName]recentUse{}, map[userName]credit{}}
	for _, p := range c.Pools {
		l.gpus[p.Name] = p.Packer.Learned()
		for _, leaf := range p.Leaves {
			if leaf.accrue(); len(leaf.credit.unused) > 0 {
				l.credit[userName{p.Name, leaf.Spec.Path, ""}] = credit{slices.Clone(leaf.credit.unused), leaf.credit.at}
			}
			for name, u := range leaf.users {
				if leaf.Fair() {
					l.recent[userName{p.Name, leaf.Spec.Path, name}] = u.recent
				}
			}
		}
	}
	return l
}

// Recall takes over what another mirror has learned.
func (c *Cluster) Recall(l Learned) {
	for name, gpus := range l.gpus {
		c.Pool(name).Packer.Recall(gpus)
	}
	for name, earned := range l.credit {
		if q := c.State.Queues().Get(name.leaf); q != nil && q.IsLeaf() {
			c.Pool(name.pool).Queue(q).credit = earned
		}
	}
	for name, recent := range l.recent {
		if q := c.State.Queues().Get(name.leaf); q != nil && q.IsLeaf() {
			c.Pool(name.pool).Queue(q).user(name.user).recent = recent
		}
	}
}
