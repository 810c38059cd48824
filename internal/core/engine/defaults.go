package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// defaultsOf returns what a leaf gives a job that enters it now, or nil.
func defaultsOf(leaf *queue.Queue) *queue.Defaults {
	if leaf.MaxTimeLimit == 0 {
		return leaf.Defaults
	}
	d := *cmp.Or(leaf.Defaults, &queue.Defaults{})
	d.TimeLimit = cmp.Or(d.TimeLimit, leaf.MaxTimeLimit)
	return &d
}

// withDefaults fills in what a job leaves out. What its groups state still comes first.
func withDefaults(spec job.Spec, d *queue.Defaults) job.Spec {
	if d == nil {
		return spec
	}
	if spec.Kind != job.Service {
		spec.Config.TimeLimit = cmp.Or(spec.Config.TimeLimit, d.TimeLimit)
	}
	if len(d.Resources) > 0 && !spec.Config.NoDefaultResources {
		all := maps.Clone(d.Resources)
		maps.Copy(all, spec.Config.Resources)
		spec.Config.Resources = all
	}
	return spec
}

// admitTimeLimit holds batch work to its queue's maximum. A job that was in the
// queue before that maximum keeps the limit that it has.
func (s *submission) admitTimeLimit() error {
	most := s.leaf.MaxTimeLimit
	if most == 0 || s.spec.Kind == job.Service || s.job != nil && s.matches(s.job.Definition) {
		return nil
	}
	for _, g := range s.groups {
		limit := g.config.TimeLimit
		had := s.within(s.leaf) && slices.ContainsFunc(s.job.Groups, func(had state.Group) bool {
			c := s.state.Config(had.Config)
			return c.Group == g.config.Group && c.TimeLimit == limit
		})
		switch {
		case had:
		case limit == 0:
			return refusal.Field("timeLimit", "the job would have no time limit, and queue %s has a maxTimeLimit of %s; give it one up to that", s.leaf.Path, most)
		case limit > most:
			return refusal.Field("timeLimit", "a time limit of %s is above the maxTimeLimit of queue %s, which is %s; shorten it, or choose another queue", limit, s.leaf.Path, most)
		}
	}
	return nil
}
