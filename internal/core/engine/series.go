package engine

import (
	"slices"
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

const (
	// maxSeries lets one job come after a whole series.
	maxSeries = job.MaxDependencies
	// maxSeriesWaits bounds the dependencies that keep a series under its cap.
	maxSeriesWaits = 20_000
)

// CreateSeries creates a job like spec for each index, or none, and returns the
// first. It is how to sweep over gangs, whose instances are their members.
//
// The series is known by the first job's number. That job takes a number for each
// of its instances, so that a gang has another by which to name it alone.
func (e *Engine) CreateSeries(caller access.Caller, spec job.Spec, indices job.Instances, maxRunning int) (*job.Spec, Outcome, error) {
	size := indices.Len()
	switch {
	case size == 0 || size > maxSeries:
		return nil, Outcome{}, refusal.Field("indices", "a job is made for each of the %d indices; give from 1 to %d at a time", size, maxSeries)
	case maxRunning < 0 || spec.Kind != job.Batch:
		return nil, Outcome{}, refusal.Field("numbered", "a series is of batch jobs, and its maxRunning is not negative")
	case maxRunning > 0 && size*(size-1)/2/maxRunning > maxSeriesWaits:
		return nil, Outcome{}, refusal.Field("maxRunning", "%d jobs, %d at a time, would wait for each other more than %d times; give fewer indices, or raise the cap",
			size, maxRunning, maxSeriesWaits)
	}
	number := e.state.Counters().LastJob + 1
	documents := make([]document.Document, 0, size)
	for index := range indices.All() {
		one := spec
		one.Key.Name, one.NumberInstances = job.SeriesPrefix(uint64(number))+strconv.Itoa(int(index)), len(documents) == 0
		if e.knows(one.Key) {
			return nil, Outcome{}, refusal.New(refusal.Conflict, "job %s already exists; submit any other job first, and the series gets another number", one.Key)
		}
		// To wait for the nearest alone would break the cap when that one is killed before its turn.
		one.Policy.After = slices.Clone(spec.Policy.After)
		for i := len(documents) - maxRunning; maxRunning > 0 && i >= 0; i -= maxRunning {
			one.Policy.After = append(one.Policy.After, job.Dependency{Key: documents[i].Job.Key, When: job.OnEither})
		}
		documents = append(documents, document.Document{Job: &one})
	}
	outcomes, err := e.Apply(caller, documents)
	if err != nil {
		return nil, Outcome{}, err
	}
	return documents[0].Job, outcomes[0], nil
}
