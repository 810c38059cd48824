package schema

import "slices"

// ResponseCode is how a call went.
type ResponseCode int32

// The response codes.
const (
	InvalidRequest ResponseCode = iota
	OK
	Error
	Warning
	AuthFailed
	JobUpdatingError
	ErrorTransient
)

// CronCollisionPolicy is what a cron job does when it is due while its last run goes on.
type CronCollisionPolicy int32

// The collision policies.
const (
	KillExisting CronCollisionPolicy = iota
	CancelNew
	RunOverlap
)

// Mode is whether a volume may be written to.
type Mode int32

// The modes.
const (
	ReadWrite Mode = iota + 1
	ReadOnly
)

// JobUpdateAction is what an update did to an instance.
type JobUpdateAction int32

// The actions.
const (
	InstanceUpdated JobUpdateAction = iota + 1
	InstanceRolledBack
	InstanceUpdating
	InstanceRollingBack
	InstanceUpdateFailed
	InstanceRollbackFailed
)

// JobUpdatePulseStatus is whether an update wants further pulses.
type JobUpdatePulseStatus int32

// The answers to a pulse.
const (
	PulseOK JobUpdatePulseStatus = iota + 1
	PulseFinished
)

// These enums have the names of Stint's own states, and so go by Name and Named.
type (
	MaintenanceMode int32
	ScheduleStatus  int32
	JobUpdateStatus int32
)

var (
	responseCodes     = []string{"INVALID_REQUEST", "OK", "ERROR", "WARNING", "AUTH_FAILED", "JOB_UPDATING_ERROR", "ERROR_TRANSIENT"}
	collisionPolicies = []string{"KILL_EXISTING", "CANCEL_NEW", "RUN_OVERLAP"}
	modes             = []string{1: "RW", "RO"}
	updateActions     = []string{
		1: "INSTANCE_UPDATED", "INSTANCE_ROLLED_BACK", "INSTANCE_UPDATING", "INSTANCE_ROLLING_BACK", "INSTANCE_UPDATE_FAILED", "INSTANCE_ROLLBACK_FAILED",
	}
	pulseStatuses    = []string{1: "OK", "FINISHED"}
	maintenanceModes = []string{1: "NONE", "SCHEDULED", "DRAINING", "DRAINED"}
	scheduleStatuses = []string{
		"PENDING", "STARTING", "RUNNING", "FINISHED", "FAILED", "KILLED", "KILLING", "LOST",
		9: "ASSIGNED", 11: "INIT", "RESTARTING", "PREEMPTING", 16: "THROTTLED", "DRAINING", "PARTITIONED",
	}
	updateStatuses = []string{
		"ROLLING_FORWARD", "ROLLING_BACK", "ROLL_FORWARD_PAUSED", "ROLL_BACK_PAUSED", "ROLLED_FORWARD", "ROLLED_BACK",
		"ABORTED", "ERROR", "FAILED", "ROLL_FORWARD_AWAITING_PULSE", "ROLL_BACK_AWAITING_PULSE",
	}
)

func (ResponseCode) names() []string         { return responseCodes }
func (CronCollisionPolicy) names() []string  { return collisionPolicies }
func (Mode) names() []string                 { return modes }
func (JobUpdateAction) names() []string      { return updateActions }
func (JobUpdatePulseStatus) names() []string { return pulseStatuses }
func (MaintenanceMode) names() []string      { return maintenanceModes }
func (ScheduleStatus) names() []string       { return scheduleStatuses }
func (JobUpdateStatus) names() []string      { return updateStatuses }

// Enum is any of the enums. Decoding admits only values that have a name.
type Enum interface {
	~int32
	names() []string
}

// Name returns the name of a value that has one.
func Name[E Enum](value E) string { return value.names()[value] }

// Named returns the value with a name, or -1.
func Named[E Enum](name string) E { return E(slices.Index(E(0).names(), name)) }
