package state

import (
	"strconv"
	"time"
)

// Time is milliseconds since 1970. In the state it is elapsed time, which never
// jumps, unless a field says that it is by the wall clock. Show it through State.Wall.
type Time int64

// TimeOf converts a wall-clock time.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// UTC returns the time as a wall-clock time.
func (t Time) UTC() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Add returns the time a duration later, rounded up so that a timer is never early.
func (t Time) Add(d time.Duration) Time {
	ms := d / time.Millisecond
	if d%time.Millisecond > 0 {
		ms++
	}
	return t + Time(ms)
}

// Sub returns the duration since an earlier time.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t-earlier) * time.Millisecond }

// Ids count from 1 and are never used twice; 0 is none.
type (
	TaskID   uint64
	JobID    uint64
	ConfigID uint64
	NodeID   uint32
)

// String returns the id as users see it.
func (id TaskID) String() string { return "t" + strconv.FormatUint(uint64(id), 10) }

// ParseTaskID reads what TaskID.String wrote.
func ParseTaskID(text string) (TaskID, bool) {
	if len(text) < 2 || text[0] != 't' {
		return 0, false
	}
	id, err := strconv.ParseUint(text[1:], 10, 64)
	return TaskID(id), err == nil && id > 0
}

const (
	// MaxTaskID is the last id that a task can have.
	MaxTaskID TaskID = 1<<40 - 1
	maxNodeID NodeID = 1<<24 - 1

	instanceBits = 20
)

// InstanceKey names one instance of one job. Keys sort by job, then number.
type InstanceKey uint64

// KeyOf returns the key of a job's instance.
func KeyOf(job JobID, instance uint32) InstanceKey {
	return InstanceKey(job)<<instanceBits | InstanceKey(instance)
}

// Job returns the instance's job.
func (k InstanceKey) Job() JobID { return JobID(k >> instanceBits) }

// Number returns the instance's number in its job.
func (k InstanceKey) Number() uint32 { return uint32(k & (1<<instanceBits - 1)) }
