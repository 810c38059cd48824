package job

import "slices"

// State is where a task is in its life.
type State uint8

// The states of a task. Their numbers are stored.
const (
	Throttled State = iota + 1 // is not in line yet; its reason says why
	Pending
	Assigned
	Starting
	Running
	Partitioned
	Preempting
	Restarting
	Draining
	Killing
	Finished
	Failed
	Killed
	Lost

	// NumStates is the length of an array indexed by State.
	NumStates = iota + 1
)

var stateNames = [NumStates]string{
	"", "THROTTLED", "PENDING", "ASSIGNED", "STARTING", "RUNNING", "PARTITIONED",
	"PREEMPTING", "RESTARTING", "DRAINING", "KILLING", "FINISHED", "FAILED", "KILLED", "LOST",
}

func (s State) String() string {
	if !s.Valid() {
		return "UNKNOWN"
	}
	return stateNames[s]
}

// ParseState returns the state with the given upper-case name.
func ParseState(name string) (State, bool) {
	i := slices.Index(stateNames[:], name)
	return State(max(i, 0)), i > 0
}

// Valid reports whether s is one of the states.
func (s State) Valid() bool { return Throttled <= s && s <= Lost }

// Waiting reports whether the task has no node yet.
func (s State) Waiting() bool { return s == Throttled || s == Pending }

// Placed reports whether the task has a node and has not ended.
func (s State) Placed() bool { return Assigned <= s && s <= Killing }

// Stopping reports whether the task has been told to stop.
func (s State) Stopping() bool { return Preempting <= s && s <= Killing }

// Active reports whether the task has not ended.
func (s State) Active() bool { return Throttled <= s && s <= Killing }

// Ended reports whether the state is final.
func (s State) Ended() bool { return Finished <= s && s <= Lost }

// CanBecome reports whether the state machine has an edge from s to next.
func (s State) CanBecome(next State) bool {
	switch {
	case s == next || !next.Valid() || !s.Active():
		return false
	case s.Waiting():
		return next == s+1 || next == Killed
	case s.Stopping():
		return next == Killing || next == Killed || next == Failed || next == Lost
	case s == Partitioned:
		return next >= Assigned
	case s == Running && next == Starting: // it fails its health check
		return true
	}
	return next > s
}

// Reason is why a task is in its state.
type Reason uint8

// The reasons. Their numbers are stored.
const (
	NoReason Reason = iota
	ReasonExited
	ReasonStartFailed
	ReasonTimeLimit
	ReasonOutOfMemory
	ReasonDiskLimit
	ReasonUnhealthy
	ReasonLeaseExpired
	ReasonAgentStopped
	ReasonMissing   // its node does not know it
	ReasonNodeFault // the node, not the job, kept it from starting
	ReasonNodeLost
	ReasonTimedOut // it stayed too long in a passing state
	ReasonKilled
	ReasonScaledDown
	ReasonRestarted
	ReasonUpdated
	ReasonPreempted
	ReasonRevoked
	ReasonDrained
	ReasonGang
	ReasonOverlap
	ReasonDependency
	ReasonBackOff
	ReasonMisplaced // its node no longer passes its constraints
	ReasonHeld
	ReasonBegin // its job's time to begin has not come
	ReasonMaxRunning
	ReasonLeaderEnded
	ReasonLeader // its job's leading task is yet to start, or to start again

	numReasons = iota
)

var reasonNames = [numReasons]string{
	"", "exited", "start-failed", "time-limit", "out-of-memory", "disk-limit", "unhealthy",
	"lease-expired", "agent-stopped", "missing", "node-fault", "node-lost", "timed-out", "killed",
	"scaled-down", "restarted", "updated", "preempted", "revoked", "drained", "gang", "overlap",
	"dependency", "back-off", "misplaced", "held", "begin", "max-running", "leader-ended", "leader",
}

// Valid reports whether r is one of the reasons.
func (r Reason) Valid() bool { return r < numReasons }

func (r Reason) String() string {
	if !r.Valid() {
		return "unknown"
	}
	return reasonNames[r]
}
