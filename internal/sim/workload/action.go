package workload

import (
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Action is something that a user does, or that befalls the cluster. Its
// string names it in a few words.
type Action interface {
	String() string
}

// Apply submits documents, all or none.
type Apply struct {
	Documents []document.Document
	// Behaviour is that of the jobs among them, in the version that they state.
	Behaviour Behaviour
}

func (a Apply) String() string {
	switch first := a.Documents[0]; {
	case len(a.Documents) > 1:
		return "apply documents"
	case first.Job != nil:
		return "apply " + first.Job.Key.String()
	case first.Quota != nil:
		return "apply quota " + first.Quota.Role
	case first.Reservation != nil:
		return "apply reservation " + first.Reservation.Name
	case first.Role != nil:
		return "apply role " + first.Role.Name
	}
	return "apply queues"
}

// Submit is a batch job of a trace. Traces hold millions, so it is kept small
// and becomes a document only when its time comes.
type Submit struct {
	Job job.Key
	// Group is its user's group, for the rules that map jobs to queues.
	Group       string
	Queue, Pool string
	// CPUs, Mem and GPUs are what each task asks for, with no default added.
	CPUs, Mem, GPUs resource.Amount
	// Models, if any, are the values of the node attribute "model" that it accepts.
	Models    []string
	TimeLimit time.Duration
	// RunsFor has an entry for each instance.
	RunsFor []time.Duration
	// Offered drops the job unless it is placed at once.
	Offered bool
}

// ModelAttribute is the node attribute that names its kind of GPU.
const ModelAttribute = "model"

func (s *Submit) String() string { return "apply " + s.Job.String() }

// Apply returns the job as a user would apply it.
func (s *Submit) Apply() Apply {
	spec := job.NewSpec(s.Job, job.Batch)
	spec.Instances = len(s.RunsFor)
	config := &spec.Config
	config.Queue, config.Pool, config.TimeLimit = s.Queue, s.Pool, s.TimeLimit
	config.Command.Shell = "work"
	config.NoDefaultResources = true
	config.Resources = resource.Quantities{}
	ask := func(name string, amount resource.Amount) {
		if amount > 0 {
			config.Resources[name] = amount
		}
	}
	ask(resource.CPUs, s.CPUs)
	ask(resource.Mem, s.Mem)
	ask(resource.GPUs, s.GPUs)
	if len(s.Models) > 0 {
		config.Constraints = []job.Constraint{{Attribute: ModelAttribute, In: s.Models}}
	}
	return Apply{Documents: []document.Document{{Job: &spec}}, Behaviour: Behaviour{RunsFor: s.RunsFor}}
}

// JobVerb is a command that acts on one job.
type JobVerb string

// The commands, as scenarios spell them.
const (
	Kill     JobVerb = "kill"
	Restart  JobVerb = "restart"
	Scale    JobVerb = "scale"
	RunCron  JobVerb = "cronRun"
	Pause    JobVerb = "pause"
	Resume   JobVerb = "resume"
	Abort    JobVerb = "abort"
	RollBack JobVerb = "rollback"
	Pulse    JobVerb = "pulse"
	Hold     JobVerb = "hold"
	Release  JobVerb = "release"
)

// JobCommand acts on a job or its update.
type JobCommand struct {
	Verb JobVerb
	Job  job.Key
	// Instances narrows a kill, a restart, a hold or a release.
	Instances job.Instances
	// All restarts the instances that succeeded too.
	All bool
	// To is the number of instances after scaling.
	To int
}

func (c JobCommand) String() string { return string(c.Verb) + " " + c.Job.String() }

// NodeVerb is something that is done to nodes, or happens to them.
type NodeVerb string

// What operators do to nodes, as scenarios spell it.
const (
	Schedule NodeVerb = "maintenance"
	Cordon   NodeVerb = "cordon"
	Drain    NodeVerb = "drain"
	Return   NodeVerb = "return"
	Remove   NodeVerb = "nodeRemove"
)

// What happens to nodes, as scenarios spell it.
const (
	Down      NodeVerb = "nodeDown"  // it falls silent, and its tasks run on
	Crash     NodeVerb = "nodeCrash" // it falls silent, and its tasks are gone
	Up        NodeVerb = "nodeUp"
	Broken    NodeVerb = "nodeBroken" // every task that starts on it fails at once
	Revocable NodeVerb = "revocable"  // its estimate of unused resources changes
)

// NodeCommand is an operator's command about nodes.
type NodeCommand struct {
	Verb  NodeVerb
	Nodes []string
	// Timeout is when a drain forces; 0 is the default.
	Timeout time.Duration
}

func (c NodeCommand) String() string { return describeNodes(c.Verb, c.Nodes) }

// NodeChange happens to nodes whether or not there is a leader.
type NodeChange struct {
	Verb  NodeVerb
	Nodes []string
	// Resources, if set, are what a node comes up with, or its revocable estimate.
	Resources resource.Resources
	// Attributes, if set, are those that it comes up with.
	Attributes map[string][]string
}

func (c NodeChange) String() string { return describeNodes(c.Verb, c.Nodes) }

func describeNodes(verb NodeVerb, nodes []string) string {
	text := string(verb) + " " + nodes[0]
	if len(nodes) > 1 {
		text += " and others"
	}
	return text
}

// Unhealthy makes the tasks of a job that run now fail their health checks for a time.
type Unhealthy struct {
	Job job.Key
	// Instances, if set, narrows it.
	Instances job.Instances
	For       time.Duration
}

func (u Unhealthy) String() string { return "unhealthy " + u.Job.String() }

// Failover loses the leader. The next is rebuilt from snapshot and log.
type Failover struct {
	// Gap is how long there is no leader.
	Gap time.Duration
	// Agents come back evenly over ReconnectOver, the first ReconnectAfter the gap.
	ReconnectAfter, ReconnectOver time.Duration
}

func (Failover) String() string { return "failover" }

// SetClock sets the wall clock of the leader, and of those that follow it.
type SetClock struct {
	// Ahead is how far it is from the true time.
	Ahead time.Duration
}

func (SetClock) String() string { return "clock" }

// Snapshot compacts the log, so that the next failover starts from here.
type Snapshot struct{}

func (Snapshot) String() string { return "snapshot" }

// Invalid is an apply that any cluster would refuse.
type Invalid struct{ Err error }

func (Invalid) String() string { return "apply" }
