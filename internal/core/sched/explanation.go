package sched

import (
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Explanation says why a job's tasks wait.
type Explanation struct {
	Job job.Key
	// Summary is one line.
	Summary         string
	Waiting, Placed int
	// Causes come with the one that holds most tasks first, but a job's cap last while it has tasks in line.
	Causes []Cause
	// ExpectedStart is when the next task should start; 0 if nothing tells.
	// EarliestStart and LatestStart are that if tasks run short and long. The latter may be 0 by itself.
	ExpectedStart, EarliestStart, LatestStart state.Time
}

// CauseKind names what holds tasks back.
type CauseKind = string

// The kinds of cause.
const (
	Quota         CauseKind = "quota"
	BackOff       CauseKind = "back-off"
	Dependency    CauseKind = "dependency"
	Held          CauseKind = "held"
	Begin         CauseKind = "begin"
	Leader        CauseKind = "leader"
	MaxRunning    CauseKind = "max-running"
	Gang          CauseKind = "gang"
	QueueMaximum  CauseKind = "queue-maximum"
	UserLimit     CauseKind = "user-limit"
	RoleLimit     CauseKind = "role-limit"
	RunningJobs   CauseKind = "running-jobs"
	Line          CauseKind = "line"
	Hold          CauseKind = "hold"
	Preempting    CauseKind = "preempting"
	NoNodes       CauseKind = "no-nodes"
	Impossible    CauseKind = "impossible"
	Constraints   CauseKind = "constraints"
	Resources     CauseKind = "resources"
	Fragmentation CauseKind = "fragmentation"
	Topology      CauseKind = "topology"
	Reservation   CauseKind = "reservation"
	Port          CauseKind = "port"
	Volume        CauseKind = "volume"
	Starting      CauseKind = "starting"
)

// Cause is one thing that holds back some of a job's tasks.
type Cause struct {
	Kind  CauseKind
	Tasks int
	// Message is a sentence with the numbers, and Remedy what would free the tasks.
	Message, Remedy string
	Queue           string
	// Position is their place in their leaf's line, from 1; 0 if they are not in it.
	Position   int
	Shortfalls []Shortfall
	// Nodes counts the nodes by the first thing that keeps the tasks off each.
	Nodes []NodeCount
}

// Shortfall is a resource of which Asked does not fit beside Used in Allowed.
type Shortfall struct {
	Resource             string
	Asked, Used, Allowed resource.Amount
}

// NodeCount is how many nodes fail for one reason.
type NodeCount struct {
	Reason string
	Count  int
}
