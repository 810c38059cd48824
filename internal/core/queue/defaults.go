package queue

import (
	"maps"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Defaults are what a queue gives the jobs that leave it out. They are never written to.
type Defaults struct {
	// TimeLimit is for batch and cron jobs. Where it is 0, the queue's maximum stands in.
	TimeLimit time.Duration       `cbor:"1,keyasint,omitempty"`
	Resources resource.Quantities `cbor:"2,keyasint,omitempty"`
}

// settleDefaults inherits resource by resource, and cuts an inherited time limit down to the queue's maximum.
func (q *Queue) settleDefaults() error {
	spec, d := q.Spec, Defaults{}
	override(&d, q.Defaults)
	override(&d.TimeLimit, spec.DefaultTimeLimit)
	override(&q.MaxTimeLimit, spec.MaxTimeLimit)
	switch tooLong := q.MaxTimeLimit > 0 && d.TimeLimit > q.MaxTimeLimit; {
	case q.MaxTimeLimit < 0 || q.MaxTimeLimit > job.MaxDuration:
		return q.refuse("maxTimeLimit", "maxTimeLimit is %s; use up to ten years, or 0 for no limit", q.MaxTimeLimit)
	case d.TimeLimit < 0 || d.TimeLimit > job.MaxDuration:
		return q.refuse("defaultTimeLimit", "defaultTimeLimit is %s; use up to ten years, or 0 for none", d.TimeLimit)
	case tooLong && spec.DefaultTimeLimit != nil:
		return q.refuse("defaultTimeLimit", "defaultTimeLimit %s is above maxTimeLimit %s; lower the one or raise the other", d.TimeLimit, q.MaxTimeLimit)
	case tooLong:
		d.TimeLimit = q.MaxTimeLimit
	}
	if len(spec.DefaultResources) > 0 {
		all := maps.Clone(spec.DefaultResources)
		for name, amount := range d.Resources {
			if _, stated := all[name]; !stated {
				all[name] = amount
			}
		}
		if err := job.CheckResources(all); err != nil {
			return q.refuse("defaultResources", "%v", err)
		}
		d.Resources = all
	}
	if q.Defaults = nil; d.TimeLimit != 0 || d.Resources != nil {
		q.Defaults = &d
	}
	return nil
}
