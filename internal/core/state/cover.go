package state

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// OnEveryNode reports whether a job's instances follow the nodes.
func (s *State) OnEveryNode(j *Job) bool {
	return j.Kind == job.Service && s.Config(j.Config()).EveryNode
}

// Cover changes which nodes a service that runs on every node has instances on.
// Nodes come and go without anyone's having changed the job, so it makes no new
// version, and it can happen in the middle of an update. It stops no task.
type Cover struct {
	Job    JobID         `cbor:"1,keyasint"`
	Remove job.Instances `cbor:"2,keyasint,omitempty"`
	Add    []Posting     `cbor:"3,keyasint,omitempty"`
}

// Posting is a new instance on a node.
type Posting struct {
	Instance uint32   `cbor:"1,keyasint,omitempty"`
	Node     NodeID   `cbor:"2,keyasint"`
	Config   ConfigID `cbor:"3,keyasint"`
	// Then, if set, is what the active update is to take it to, after all others.
	Then ConfigID `cbor:"4,keyasint,omitempty"`
}

func (Cover) Kind() Kind { return kindCover }

// check returns the instances that the job will have.
func (c Cover) check(s *State) (job.Instances, error) {
	j, err := s.findInstances(c.Job, c.Remove)
	if err != nil {
		return nil, err
	}
	if !s.OnEveryNode(j) || j.Outcome != Open {
		return nil, fmt.Errorf("job %s does not run on every node", j.Key)
	}
	kept, u := j.Instances().Without(c.Remove), j.ActiveUpdate()
	var added job.Instances
	for i, p := range c.Add {
		if _, err := s.configOfRole(p.Config, j.Key.Role); err != nil {
			return nil, err
		}
		_, err := s.configOfRole(p.Then, j.Key.Role)
		if p.Instance >= job.MaxInstances || i > 0 && p.Instance <= c.Add[i-1].Instance || kept.Contains(p.Instance) || s.Node(p.Node) == nil ||
			s.Covered(j, p.Instance) || p.Then != 0 && (err != nil || u == nil || u.State.Backward()) {
			return nil, fmt.Errorf("job %s cannot have instance %d on node %d", j.Key, p.Instance, p.Node)
		}
		added.Append(p.Instance)
	}
	return kept.With(added), nil
}

func (c Cover) apply(s *State) error {
	instances, err := c.check(s)
	if err != nil {
		return err
	}
	s.changeJob(c.Job, func(j *Job) {
		j.Versions = slices.Clone(j.Versions)
		for i, d := range j.Versions {
			if s.Config(d.Config()).EveryNode {
				covering := *d
				covering.Groups, j.Versions[i] = []Group{{d.Config(), instances}}, &covering
			}
		}
		if j.Definition = j.VersionNumbered(j.Current); j.ActiveUpdate() != nil {
			c.chargeTasks(s, j, -1)
			c.changeSteps(s, j.ActiveUpdate())
			j.editClaim().update = s.sidesOf(j)
			c.chargeTasks(s, j, 1)
		}
	})
	s.changeInstances(c.Job, c.Remove, func(instance *Instance) { *instance = Instance{Task: instance.Task, Outgoing: instance.Outgoing} })
	for _, p := range c.Add {
		s.changeInstances(c.Job, job.OneInstance(p.Instance), func(instance *Instance) {
			*instance = Instance{Task: instance.Task, Outgoing: instance.Outgoing, Config: p.Config, Node: p.Node, Held: s.Job(c.Job).Held}
		})
	}
	return nil
}

// chargeTasks charges the tasks of the instances that may gain or lose a step, or takes that back.
func (c Cover) chargeTasks(s *State, j *Job, sign int) {
	var added job.Instances
	for _, p := range c.Add {
		added.Append(p.Instance)
	}
	for number := range added.With(c.Remove).All() {
		for task := range s.TasksOf(s.Instance(KeyOf(j.ID, number))) {
			s.countTasks(j, number, s.Config(task.Config), sign)
		}
	}
}

// changeSteps keeps an update's steps in line with the instances. A step that was
// begun still counts towards its batch, but has nothing left to do in either direction.
func (c Cover) changeSteps(s *State, u *Update) {
	for number := range c.Remove.All() {
		step, planned := s.steps.remove(KeyOf(c.Job, number))
		if !planned {
			continue
		}
		s.retain(step.From, -1)
		s.retain(step.To, -1)
		if u.Steps[step.Status]--; step.Taken == 0 {
			continue
		}
		if step.From, step.To = 0, 0; step.Status < StepDone {
			step.Status, step.Since, u.Progressed = StepDone, s.Now(), s.Now()
		}
		u.Steps[step.Status]++
		s.steps.set(KeyOf(c.Job, number), step)
	}
	for _, p := range c.Add {
		if p.Then != 0 {
			s.retain(p.Config, 1)
			s.retain(p.Then, 1)
			s.steps.set(KeyOf(c.Job, p.Instance), Step{From: p.Config, To: p.Then, Rank: job.MaxInstances + p.Instance, Since: s.Now()})
			u.Steps[StepWaiting]++
		}
	}
}
