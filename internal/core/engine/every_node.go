package engine

import (
	"cmp"

	"github.com/stint-scheduler/stint/internal/core/control"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A submission with everyNode states no instances. It has those that the job has,
// or none if it starts afresh, and package control adds and removes them.

// numberByNodes is submission.number for such a job, and refuses to turn one into another kind.
func (s *submission) numberByNodes() error {
	j, everyNode := s.job, s.spec.Config.EveryNode
	running := j != nil && j.Kind == job.Service && j.Outcome == state.Open
	if running && s.spec.Kind == job.Service && s.state.OnEveryNode(j) != everyNode {
		return refusal.New(refusal.Conflict, "job %s cannot change between everyNode and a number of instances while it runs; kill it first, or use another name", j.Key).At("everyNode")
	}
	if everyNode {
		if s.groups[0].instances = nil; running {
			s.groups[0].instances = j.Instances()
		}
		s.spec.Instances = s.groups[0].instances.Len()
	}
	return nil
}

func refuseEveryNode(j *state.Job) error {
	return refusal.New(refusal.Conflict, "job %s has one instance on every node, so its number follows the nodes; change its constraints instead", j.Key)
}

func (s *submission) draft() *state.Config {
	return s.state.Draft(s.spec.Key.Role, s.user, s.groups[0].config)
}

// admitNodes checks the instances that a job with everyNode is to have beyond those that it keeps.
// If it starts afresh, it keeps none.
func (s *submission) admitNodes(afresh bool) error {
	if !s.spec.Config.EveryNode || !afresh && s.spec.Instances > 0 && s.matches(s.job.Definition) {
		return nil
	}
	nodes := control.NodesFor(s.state, s.draft())
	if nodes == 0 || !afresh && nodes <= s.staying().Len() {
		return nil
	}
	var replaced, asked quota.Use
	if s.job != nil {
		for task := range s.state.ActiveTasks(s.job.ID) {
			replaced.AddTimes(s.state.Config(task.Config).Use(1), 1)
		}
	}
	asked.AddTimes(s.groups[0].each, int64(nodes))
	return cmp.Or(s.admitTasks(max(nodes-s.spec.Instances, 0)), s.admitQuota(replaced, asked))
}

// cover gives a job with everyNode its instances at once, so that the next admission counts them.
func (s *submission) cover() {
	if !s.spec.Config.EveryNode || s.err != nil {
		return
	}
	had := s.state.Job(s.job.ID).Instances()
	s.must(control.Cover(s.state, s.state.Job(s.job.ID))...)
	s.open(s.state.Job(s.job.ID).Instances().Without(had))
}

// planUpdate compares a service's instances with those submitted.
func (s *submission) planUpdate() control.UpdatePlan {
	if !s.spec.Config.EveryNode {
		return control.PlanUpdate(s.state, s.job, s.spec.Instances, s.isCurrent, s.spec.UpdateOnly)
	}
	// Instances on nodes that the new version is not for go once the update has succeeded.
	return control.PlanUpdateOf(s.state, s.job, s.staying(), s.isCurrent, s.spec.UpdateOnly)
}

// staying returns the instances whose nodes the submission is for.
func (s *submission) staying() (staying job.Instances) {
	to := s.draft()
	for number := range s.instances().All() {
		if control.StaysOn(s.state, state.KeyOf(s.job.ID, number), to) {
			staying.Append(number)
		}
	}
	return staying
}
