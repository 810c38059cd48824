package state

import (
	"fmt"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
)

// keptVersions is how many definitions, updates and firings a job remembers.
const keptVersions = 20

// Outcome is how a job, a cron run or an instance ended.
type Outcome uint8

// The outcomes. Their numbers are stored.
const (
	Open Outcome = iota // it has not ended
	Succeeded
	Failed
	Killed
	Cancelled // a job that it came after did not succeed

	numOutcomes = iota
)

func (o Outcome) String() string {
	return nameOf(o, "ACTIVE", "SUCCEEDED", "FAILED", "KILLED", "CANCELLED")
}

func nameOf[N ~uint8](n N, names ...string) string {
	if int(n) < len(names) {
		return names[n]
	}
	return "UNKNOWN"
}

// TaskCounts are numbers of tasks by state.
type TaskCounts [job.NumStates]int32

// Sum returns the number of tasks in the states that match, such as job.State.Active.
func (c *TaskCounts) Sum(match func(job.State) bool) int {
	sum := 0
	for state, n := range c {
		if n != 0 && match(job.State(state)) {
			sum += int(n)
		}
	}
	return sum
}

// Job is a job with its current Definition and its history.
type Job struct {
	owned
	*Definition `cbor:"-"`

	ID   JobID    `cbor:"1,keyasint"`
	Key  job.Key  `cbor:"2,keyasint"`
	Kind job.Kind `cbor:"3,keyasint"`
	// Numbers, if set, is how many ids from its own upwards stand for its instances.
	Numbers uint32 `cbor:"18,keyasint,omitempty"`
	// Versions are oldest first. Current is the Version of the one in force.
	Versions []*Definition `cbor:"4,keyasint"`
	Current  int           `cbor:"5,keyasint"`
	// Submitted is when its present run began.
	Submitted Time `cbor:"6,keyasint,omitempty"`
	// AwaitsJobs holds its tasks THROTTLED until the jobs it comes after have done what it waits for.
	AwaitsJobs bool `cbor:"7,keyasint,omitempty"`
	// Held is what Instance.Held is for an instance that opens.
	Held bool `cbor:"16,keyasint,omitempty"`
	// Told is the last occasion of its present run that its user was told of.
	Told job.Occasion `cbor:"17,keyasint,omitempty"`
	// Outcome is set when the job is to end, and Ended once its last task has.
	Outcome Outcome `cbor:"8,keyasint,omitempty"`
	Ended   bool    `cbor:"9,keyasint,omitempty"`
	EndedAt Time    `cbor:"10,keyasint,omitempty"`
	Message string  `cbor:"11,keyasint,omitempty"`
	// Updates and Firings are oldest first.
	Updates []Update `cbor:"12,keyasint,omitempty"`
	Firings []Firing `cbor:"13,keyasint,omitempty"`
	// FiredUpTo is the time up to which its schedule has been dealt with.
	FiredUpTo Time `cbor:"14,keyasint,omitempty"`
	// Fired is read through HasFired.
	Fired Stretches `cbor:"15,keyasint,omitempty"`

	tally `cbor:"-"`
}

// tally is a job's ledger.
type tally struct {
	// Tasks counts its tasks, ended ones as far as history keeps them.
	Tasks TaskCounts
	// Outcomes counts the instances that it wants by their Outcome.
	Outcomes [numOutcomes]int32
	// Outgoing counts its outgoing tasks that have not ended.
	Outgoing int32

	// claim is nil for the many jobs that have never had a schedule or an update.
	claim *claim
}

// claim is what a job is charged as a whole in place of some of its tasks.
type claim struct {
	// tasks is the use of the active tasks that it stands for.
	tasks quota.Use
	// update is what the active update is charged.
	update quota.Use
}

func (j *Job) editClaim() *claim {
	if j.claim == nil {
		j.claim = new(claim)
	}
	return j.claim
}

func (j *Job) unshare() {
	j.Updates, j.Firings = slices.Clone(j.Updates), slices.Clone(j.Firings)
	if j.claim != nil {
		j.claim = &claim{j.claim.tasks.Clone(), j.claim.update}
	}
}

// ClaimedTasks returns the use of a cron job's active tasks, or of those of
// the instances that an active update covers.
func (j *Job) ClaimedTasks() quota.Use {
	if j.claim == nil {
		return quota.Use{}
	}
	return j.claim.tasks
}

// ActiveTasks returns the number of its tasks that have not ended.
func (j *Job) ActiveTasks() int { return j.Tasks.Sum(job.State.Active) }

// PlacedTasks returns the number of its tasks that hold a node and have not ended.
func (j *Job) PlacedTasks() int { return j.Tasks.Sum(job.State.Placed) }

// OpenInstances returns the number of instances that are still to run.
func (j *Job) OpenInstances() int { return int(j.Outcomes[Open]) }

// Begun reports whether any instance of its present run has a node or has run to an end.
// One that was killed may never have started, and leaves nothing to lose.
func (j *Job) Begun() bool {
	return j.PlacedTasks() > 0 || j.Outcomes[Succeeded]+j.Outcomes[Failed] > 0
}

// VersionNumbered returns one of the definitions that the job remembers, or nil.
func (j *Job) VersionNumbered(version int) *Definition {
	if i := slices.IndexFunc(j.Versions, func(d *Definition) bool { return d.Version == version }); i >= 0 {
		return j.Versions[i]
	}
	return nil
}

// Job returns a job, or nil.
func (s *State) Job(id JobID) *Job { return s.jobs.at(id) }

// JobByKey returns a job, or nil.
func (s *State) JobByKey(key job.Key) *Job { return s.Job(s.jobByKey.at(key.String())) }

// JobNumbered returns the job that has an id, as its own or as that of an instance, or nil.
func (s *State) JobNumbered(id JobID) *Job {
	if j := s.Job(id); j != nil {
		return j
	}
	// The nearest job below is the least distance from which a search upwards finds one.
	from := func(distance int) *Job {
		for j := range s.jobs.values(id - JobID(distance)) {
			if j.ID < id {
				return j
			}
			break
		}
		return nil
	}
	farthest := int(min(id, job.MaxInstances))
	if j := from(sort.Search(farthest, func(distance int) bool { return from(distance) != nil })); j != nil && id < j.ID+JobID(j.Numbers) {
		return j
	}
	return nil
}

// Jobs yields the jobs in the order in which they were first submitted.
func (s *State) Jobs() iter.Seq[*Job] { return s.jobs.values(0) }

// JobsNamed yields the jobs whose key starts with prefix and sorts after the
// key given, in order of key.
func (s *State) JobsNamed(prefix, after string) iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		for key, id := range s.jobByKey.from(max(prefix, after+"\x00")) {
			if !strings.HasPrefix(key, prefix) || !yield(s.Job(id)) {
				return
			}
		}
	}
}

// JobCount returns the number of jobs, ended ones included.
func (s *State) JobCount() int { return s.jobs.size }

// configsInUse yields each configuration that a job runs or may yet run.
func (s *State) configsInUse(j *Job) iter.Seq[ConfigID] {
	return func(yield func(ConfigID) bool) {
		inGroups := func(d *Definition) bool {
			return d == nil || !slices.ContainsFunc(d.Groups, func(g Group) bool { return !yield(g.Config) })
		}
		if j.Ended || !inGroups(j.Definition) {
			return
		}
		for task := range s.ActiveTasks(j.ID) {
			if !yield(task.Config) {
				return
			}
		}
		for number, instance := range s.Instances(j.ID, 0) {
			step, _ := s.Step(KeyOf(j.ID, number))
			allocation, _ := s.Allocation(KeyOf(j.ID, number))
			if instance.Open() && !yield(instance.Config) || !yield(allocation.Config) || j.ActiveUpdate() != nil && !yield(step.From) {
				return
			}
		}
		if u := j.ActiveUpdate(); u != nil {
			inGroups(j.VersionNumbered(u.From))
		}
	}
}

func (s *State) findJob(id JobID) (*Job, error) {
	if j := s.Job(id); j != nil {
		return j, nil
	}
	return nil, fmt.Errorf("there is no job %d", id)
}

// postJob enters a job as a whole into the ledgers, or takes it out.
func (s *State) postJob(j *Job, sign int) {
	s.postFootprint(j, sign)
	if !j.Ended {
		s.postJobs(s.Config(j.Config()), sign, sign*count(j.PlacedTasks() > 0))
	}
	if j.Kind == job.Cron || j.ActiveUpdate() != nil {
		s.charged(s.Config(j.Config())).AddTimes(s.Claim(j), int64(sign))
	}
}

// changeJob edits a job and keeps the ledgers in step with what changed.
func (s *State) changeJob(id JobID, change func(*Job)) {
	j := edit(&s.jobs, id)
	s.postJob(j, -1)
	change(j)
	s.postJob(j, 1)
	s.note(Change{Kind: JobChanged, Job: id})
}

// endIfStopped ends a job that has an outcome and no active task.
func (s *State) endIfStopped(j *Job) {
	if j.Outcome == Open || j.Ended || j.ActiveTasks() > 0 {
		return
	}
	s.changeJob(j.ID, func(j *Job) { j.Ended, j.EndedAt = true, s.Now() })
	s.emit(Event{Kind: JobEvent, Job: j.ID, Status: j.Outcome.String(), Message: j.Message})
}
