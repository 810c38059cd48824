package fit

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// Stay decides which of one job's tasks can take a new configuration where they
// are. It reads only the state, and counts those that it has let stay.
type Stay struct {
	state *state.State
	job   state.JobID
	// counts has, for each attribute with a new limit, the tasks by its values.
	counts map[string]map[string]int
	nodes  map[state.NodeID]*Node
}

// NewStay starts with no task counted.
func NewStay(s *state.State, id state.JobID) *Stay {
	return &Stay{s, id, map[string]map[string]int{}, map[state.NodeID]*Node{}}
}

// Among returns those of the instances whose current task can take a
// configuration in place: it waits, or its node and its new queue would take it.
func (st *Stay) Among(instances job.Instances, to *state.Config) (staying job.Instances) {
	moved := map[string]resource.Vector{}
	for number := range instances.All() {
		task, active := st.state.ActiveTask(state.KeyOf(st.job, number))
		if active && (task.State.Waiting() || st.admit(task, to, moved)) {
			staying.Append(number)
		}
	}
	return staying
}

func (st *Stay) admit(task state.Task, to *state.Config, moved map[string]resource.Vector) bool {
	from, n := st.state.Config(task.Config), st.node(task.Node)
	if from.Digest.Template != to.Digest.Template || !from.TakesRoomOf(to) {
		return false
	}
	// The task has its room already, and is counted for the limits that it had.
	var others newLimits
	for _, c := range to.Constraints {
		if c.Limit > 0 && !hasLimit(from, c) {
			if others == nil {
				others = newLimits{}
			}
			others[c.Attribute] = st.countsBy(c)
		}
	}
	if reason := Suits(&Task{Config: to, Siblings: others}, n); !reason.Fits() && reason.Rule != TooSmall && reason.Rule != Booked || !st.enterQueues(from, to, moved) {
		return false
	}
	for attribute, counts := range others {
		for _, value := range n.Values(attribute) {
			counts[value]++
		}
	}
	return true
}

// newLimits counts a job's tasks by attribute and value, for limits that are new to one of them.
type newLimits map[string]map[string]int

func (l newLimits) On(attribute, value string) int { return l[attribute][value] }

func (newLimits) Apart(state.NodeID) bool { return false }

func (st *Stay) node(id state.NodeID) *Node {
	if st.nodes[id] == nil {
		st.nodes[id] = new(NewNode(st.state, st.state.Node(id)))
	}
	return st.nodes[id]
}

func hasLimit(config *state.Config, limit job.Constraint) bool {
	return slices.ContainsFunc(config.Constraints, func(c job.Constraint) bool {
		return c.Attribute == limit.Attribute && c.Limit > 0 && c.Limit <= limit.Limit
	})
}

// countsBy begins with the tasks that are under the limit already.
func (st *Stay) countsBy(limit job.Constraint) map[string]int {
	if st.counts[limit.Attribute] == nil {
		counts := map[string]int{}
		for task := range st.state.ActiveTasks(st.job) {
			if task.State.Placed() && hasLimit(st.state.Config(task.Config), limit) {
				for _, value := range st.node(task.Node).Values(limit.Attribute) {
					counts[value]++
				}
			}
		}
		st.counts[limit.Attribute] = counts
	}
	return st.counts[limit.Attribute]
}

// enterQueues counts a task into the queues that it is not in yet, unless that
// passes a maximum.
func (st *Stay) enterQueues(from, to *state.Config, moved map[string]resource.Vector) bool {
	var entered []string
	for q := st.state.Queues().Get(to.Queue); !q.Includes(from.Queue); q = q.Parent {
		used, most := st.state.QueueAccount(q.Path, to.Pool).Used, st.state.Shares(to.Pool)[q.Index].Max
		for i, amount := range to.Vector {
			if amount > 0 && used.At(i)+moved[q.Path].At(i)+amount > most[i] {
				return false
			}
		}
		entered = append(entered, q.Path)
	}
	for _, path := range entered {
		use := moved[path]
		use.Add(to.Vector)
		moved[path] = use
	}
	return true
}
