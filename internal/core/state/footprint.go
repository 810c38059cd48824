package state

import (
	"cmp"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Bounds are the most that a role may keep in the state. Zero is the default.
type Bounds struct {
	Tasks int   `cbor:"1,keyasint,omitempty"`
	Jobs  int   `cbor:"2,keyasint,omitempty"`
	Bytes int64 `cbor:"3,keyasint,omitempty"`
}

// The bounds of a role that states none. They leave room beside the largest job.
const (
	DefaultRoleTasks = 1_200_000
	DefaultRoleJobs  = 200_000
	DefaultRoleBytes = 512 << 20
)

// BoundsOf returns a role's bounds, with defaults filled in.
func (s *State) BoundsOf(role string) Bounds {
	b := s.Role(role).Bounds
	return Bounds{cmp.Or(b.Tasks, DefaultRoleTasks), cmp.Or(b.Jobs, DefaultRoleJobs), cmp.Or(b.Bytes, DefaultRoleBytes)}
}

// What things count towards Account.Bytes, beside their text: about their memory.
const (
	InstanceBytes = 64
	recordBytes   = 256
	keyBytes      = 128
)

// ConfigBytes returns what a stored configuration counts.
func ConfigBytes(c *job.Config) int64 {
	return int64(recordBytes*(1+len(c.Resources)/8) + c.TextBytes())
}

// VersionBytes returns what one version of a job counts, without its configurations.
func VersionBytes(p *job.Policy) int64 {
	return int64(recordBytes + keyBytes*len(p.After) + len(p.Cron.Schedule) + len(p.Title))
}

func (j *Job) instanceBytes() (size int64) {
	for _, n := range j.Outcomes {
		size += int64(n) * InstanceBytes
	}
	return size
}

func (j *Job) historyBytes() (size int64) {
	for _, d := range j.Versions {
		size += VersionBytes(&d.Policy)
	}
	for i := range j.Updates {
		size += int64(recordBytes*(1+len(j.Updates[i].History)) + annotationBytes(j.Updates[i].Annotations))
	}
	return size
}

// annotationBytes does not read a long list, since it runs at each change of a job.
func annotationBytes(annotations map[string]string) (size int) {
	const long, each = 16, 4 << 10
	if len(annotations) > long {
		return long*each + keyBytes*len(annotations)
	}
	for name, value := range annotations {
		size += len(name) + len(value)
	}
	return size
}

// WantedTasks returns how many tasks a job has or may come to have unasked: a
// cron job counts between its runs too, and a service all that an update will add.
func (j *Job) WantedTasks() int {
	if j.Kind == job.Batch || j.Outcome != Open {
		return j.OpenInstances()
	}
	return max(j.OpenInstances(), j.Size())
}

// postFootprint enters what a job counts towards the bounds of its role and
// queues, or takes it out.
func (s *State) postFootprint(j *Job, sign int) {
	role := edit(&s.accounts, s.Config(j.Config()).roleAccount())
	role.Jobs += sign * count(!j.Ended)
	role.Bytes += int64(sign) * j.historyBytes()
	s.postInstances(j, sign)
}

// postInstances is the part of postFootprint that follows a job's instances.
func (s *State) postInstances(j *Job, sign int) {
	c, tasks := s.Config(j.Config()), sign*j.WantedTasks()
	role := edit(&s.accounts, c.roleAccount())
	role.Tasks += tasks
	role.Bytes += int64(sign) * j.instanceBytes()
	if tasks != 0 {
		for _, id := range c.jobAccounts {
			edit(&s.accounts, id).Tasks += tasks
		}
	}
}
