package sched

import (
	"math"
	"time"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// What the default ordering assumes in order to compare jobs.
const (
	assumedLength = time.Hour // of a task whose end is unknown
	memPerCPU     = 4096      // MiB that weigh as much as a cpu
	cpusPerGPU    = 8
)

// rank returns the time by which a request stands in line. The default ordering
// defers a job by its length times the square root of its size, up to a bound:
// short and small work overtakes it, but nothing that comes after the bound.
// A service that waits is down, so it is not deferred.
func (s *Scheduler) rank(r *request, since state.Time) state.Time {
	if r.leaf.Spec.Ordering != queue.OrderDefault || r.job.Service {
		return since
	}
	length, size := s.lengthAndSize(r.job, r.config)
	if size *= float64(r.job.Instances); r.mixed {
		size = 0
		for _, part := range mirror.Parts(r.arranged) {
			partLength, each := s.lengthAndSize(r.job, part[0].Config)
			length, size = max(length, partLength), size+each*float64(len(part))
		}
	}
	return since.Add(time.Duration(min(float64(length)*math.Sqrt(size), float64(s.options.MaxDeferral))))
}

// lengthAndSize returns how long a task is taken to run, and how many cpus it weighs.
func (s *Scheduler) lengthAndSize(j *mirror.Job, c *mirror.Config) (time.Duration, float64) {
	size := max(c.Vector.At(resource.CPUsAt), c.Vector.At(resource.MemAt)/memPerCPU, c.Vector.At(resource.GPUsAt)*cpusPerGPU)
	if end := s.cluster.ExpectedEnd(j, c, 0); end < unknown {
		return end.Sub(0), float64(size) / float64(resource.One)
	}
	// Size alone would sort these tasks, and no order packs devices worse: small
	// shares pair with each other, and none is left to go beside the large ones.
	// Small tasks lose little, since a large one that waits holds only one node.
	if c.Vector.At(resource.GPUsAt) > 0 {
		return assumedLength, cpusPerGPU
	}
	return assumedLength, float64(size) / float64(resource.One)
}

// inLine orders the buckets of a leaf, or of one user in a fair leaf.
func inLine(a, b *bucket) bool {
	if a.class.Priority != b.class.Priority {
		return a.class.Priority > b.class.Priority
	}
	return a.first().compare(b.first()) < 0
}

// shortestFirst is the order in which the default ordering backfills.
func shortestFirst(a, b *bucket) bool {
	if a.class.Priority == b.class.Priority && a.length != b.length {
		return a.length < b.length
	}
	return inLine(a, b)
}

// fairly orders the buckets of different users in a fair leaf.
func fairly(a, b *bucket) bool {
	mine, theirs := a.class.User.Usage(), b.class.User.Usage()
	if a.class.Priority == b.class.Priority && mine != theirs {
		return mine < theirs
	}
	return inLine(a, b)
}
