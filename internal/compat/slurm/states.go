package slurm

import (
	"fmt"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// state is one of Slurm's, in the order in which squeue lists them.
type state uint8

const (
	completing state = iota
	pending
	running
	completed
	cancelled
	failed
	timeout
	outOfMemory
	nodeFail
	preempted
)

var (
	stateNames = [...]string{"COMPLETING", "PENDING", "RUNNING", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED"}
	stateCodes = [...]string{"CG", "PD", "R", "CD", "CA", "F", "TO", "OOM", "NF", "PR"}
)

// unusedStates are Slurm's others, which a filter may name and no job has.
const unusedStates = `BF BOOT_FAIL CF CONFIGURING DL DEADLINE RD RESV_DEL_HOLD RF REQUEUE_FED RH REQUEUE_HOLD RQ REQUEUED RS RESIZING RV REVOKED
	SI SIGNALING SE SPECIAL_EXIT SO STAGE_OUT ST STOPPED S SUSPENDED`

func (s state) String() string { return stateNames[s] }

func (s state) ended() bool { return s >= completed }

// stateOf never ends an instance that will run again, which tools would take for its outcome.
func stateOf(task *stintv1.InstanceSummary) state {
	own, _ := job.ParseState(task.GetState())
	switch {
	case own.Stopping():
		return completing
	case own.Placed():
		return running
	case own.Waiting() || task.GetOpen():
		return pending
	case own == job.Finished:
		return completed
	}
	switch task.GetReason() {
	case job.ReasonTimeLimit.String():
		return timeout
	case job.ReasonOutOfMemory.String():
		return outOfMemory
	case job.ReasonPreempted.String(), job.ReasonRevoked.String():
		return preempted
	case job.ReasonDrained.String(), job.ReasonNodeLost.String(), job.ReasonAgentStopped.String(), job.ReasonLeaseExpired.String():
		return nodeFail
	}
	switch own {
	case job.Killed:
		return cancelled
	case job.Lost:
		return nodeFail
	}
	return failed
}

// reason is why a row waits or has failed.
func (r *row) reason() string {
	switch r.state {
	case pending:
	case failed:
		switch {
		case !r.exitIsKnown():
			return "None"
		case r.task.GetSignal() != 0:
			return "RaisedSignal"
		case r.task.GetReason() == job.ReasonStartFailed.String():
			return "JobLaunchFailure"
		}
		return "NonZeroExitCode"
	case timeout:
		return "TimeLimit"
	case outOfMemory:
		return "OutOfMemory"
	case nodeFail:
		return "NodeDown"
	default:
		return "None"
	}
	switch r.task.GetReason() {
	case "held":
		return "JobHeldUser"
	case "begin", "back-off":
		return "BeginTime"
	case "dependency":
		return "Dependency"
	case "max-running":
		return "JobArrayTaskLimit"
	}
	return "Resources"
}

type stateSet uint16

const (
	activeStates stateSet = 1<<completing | 1<<pending | 1<<running
	allStates    stateSet = 1<<len(stateNames) - 1
)

func (set stateSet) has(s state) bool { return set&(1<<s) != 0 }

// parseStates reads names and codes, and returns unset given none.
func parseStates(names []string, unset stateSet) (set stateSet, err error) {
	if len(names) == 0 {
		return unset, nil
	}
	for _, name := range names {
		name = strings.ToUpper(name)
		switch i := max(slices.Index(stateNames[:], name), slices.Index(stateCodes[:], name)); {
		case name == "ALL":
			set = allStates
		case i >= 0:
			set |= 1 << i
		case !slices.Contains(strings.Fields(unusedStates), name):
			return 0, fmt.Errorf("Invalid job state specified: %.40q; use all, or some of %s", name, strings.Join(stateNames[:], ", ")) //nolint:staticcheck // Slurm's words
		}
	}
	return set, nil
}
