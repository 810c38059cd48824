package slurm

// An array whose members each need several nodes is a series: a gang for each
// index, named ARRAY_INDEX. An id that names such an array, or some members of it,
// is turned into the members' own ids, and from there on they are plain jobs.

import (
	"context"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// seriesOf returns the id of the array that a job is a member of, or 0, and its index.
func seriesOf(key string) (array uint64, index uint32) {
	if !strings.Contains(key, "/"+environment+"/") {
		return 0, 0
	}
	return job.SeriesOf(key)
}

// ownNumber is what a job sees as SLURM_JOB_ID. The first of a series leaves its number to the whole.
func ownNumber(number, array uint64) uint64 {
	if number == array {
		return number + 1
	}
	return number
}

// place returns the id of the array in whose series a job is, or 0, and its index.
func (j *listedJob) place() (array uint64, index uint32) { return seriesOf(j.GetJob()) }

func (j *listedJob) inSeries() bool {
	array, _ := j.place()
	return array != 0
}

// members returns the ids of the jobs of a series that an id names, or else the id itself.
func (l listing) members(id syntax.ID) (ids []syntax.ID) {
	series, isSeries := l.series[id.Number]
	if !isSeries {
		return []syntax.ID{id}
	}
	for _, i := range series {
		if array, index := l.jobs[i].place(); id.Indices == nil || id.Indices.Contains(index) {
			ids = append(ids, syntax.ID{Number: ownNumber(l.jobs[i].GetNumber(), array)})
		}
	}
	return ids
}

// withoutEndedMembers lets a series be steered when it is partly done, as any array can be.
// If nothing else is left they stay, so that the caller hears why nothing changes.
func withoutEndedMembers(rows []row) []row {
	done := func(r row) bool { return r.inSeries() && r.state.ended() }
	if !slices.ContainsFunc(rows, func(r row) bool { return !done(r) }) {
		return rows
	}
	return slices.DeleteFunc(rows, done)
}

// awaitSeries waits until every member has ended.
func (c *command) awaitSeries(ctx context.Context, first string, indices job.Instances) (succeeded bool, err error) {
	prefix, succeeded := first[:strings.LastIndexByte(first, '_')+1], true
	for index := range indices.All() {
		ok, err := c.awaitJob(ctx, prefix+job.OneInstance(index).String())
		if err != nil {
			return false, err
		}
		succeeded = succeeded && ok
	}
	return succeeded, nil
}
