package engine

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// admitQueue refuses new work in a stopped queue, and a further job in a full one.
func (s *submission) admitQueue(newWork bool) error {
	current := ""
	if s.job != nil && !s.job.Ended {
		current = s.state.Config(s.job.Config()).Queue
	}
	if s.leaf.Stopped && (newWork || current != s.leaf.Path) {
		return refusal.New(refusal.Conflict, "queue %s is stopped and takes no new work; choose another, or have its state set to running", s.leaf.Path).At("queue")
	}
	for q := s.leaf; q != nil && !s.within(q); q = q.Parent {
		if q.MaxJobs != queue.NoLimit && s.state.JobsIn(q.Path).Jobs >= q.MaxJobs {
			return refusal.New(refusal.Exhausted, "queue %s has reached its limit of %d jobs; wait for one to end, or have its maxJobs raised", q.Path, q.MaxJobs).At("queue")
		}
		// The scheduler keeps this limit as jobs start, which one that moves in has done.
		if q.MaxRunningJobs != queue.NoLimit && current != "" && s.job.PlacedTasks() > 0 && s.runningIn(q) >= q.MaxRunningJobs {
			return refusal.New(refusal.Exhausted, "queue %s already runs its limit of %d jobs, and %s is running; wait for one to end, or have its maxRunningJobs raised", q.Path, q.MaxRunningJobs, s.job.Key).At("queue")
		}
	}
	return nil
}

func (s *submission) runningIn(q *queue.Queue) (running int) {
	for j := range s.state.Jobs() {
		if j.PlacedTasks() > 0 && q.Includes(s.state.Config(j.Config()).Queue) {
			running++
		}
	}
	return running
}

// admitQuota checks the role's use with asked in place of replaced. Only
// production work on shared nodes is checked.
func (s *submission) admitQuota(replaced, asked quota.Use) error {
	if !slices.ContainsFunc(s.groups, func(g group) bool { return quota.ClassOf(&g.config) == quota.ProdShared }) {
		return nil
	}
	role := s.spec.Key.Role
	used := s.state.QuotaUsed(role, s.usesVolume).Clone()
	used.Sub(replaced[quota.ProdShared])
	return quota.Admit(role, s.state.Role(role).Quota, s.names, used, asked[quota.ProdShared])
}

// admitInstances checks instances that are to run their groups' configurations.
// One that still has a task runs the new only after it, so is charged the larger.
func (s *submission) admitInstances(instances job.Instances) error {
	var replaced, asked quota.Use
	tasks := 0
	for _, g := range s.groups {
		members := g.instances.Within(instances)
		fresh := members.Len()
		if s.job != nil && s.job.ActiveTasks()+s.job.OpenInstances() > 0 {
			// charged is what the instances count as now, and staying the tasks that go on beside the edit.
			charged, staying := map[state.ConfigID]int64{}, map[state.ConfigID]int64{}
			for number := range members.All() {
				instance := s.state.Instance(state.KeyOf(s.job.ID, number))
				switch task, _ := s.state.Task(instance.Task); {
				case instance.Due && instance.Open():
					if charged[instance.Config]++; task.State.Placed() {
						staying[task.Config]++
						fresh--
					} else {
						tasks--
					}
				case task.State.Active() && !instance.Due:
					charged[task.Config]++
					staying[task.Config]++
					fresh--
				case instance.Open():
					tasks-- // it is counted already, and about to get its task
				}
			}
			for id, n := range charged {
				replaced.AddTimes(s.state.Config(id).Use(1), n)
			}
			for id, n := range staying {
				asked.AddTimes(quota.Larger(s.state.Config(id).Use(1), g.each), n)
			}
		}
		asked.AddTimes(g.each, int64(fresh))
		tasks += fresh
	}
	if err := s.admitTasks(tasks); err != nil || len(instances) == 0 {
		return err
	}
	return s.admitQuota(replaced, asked)
}

func (s *submission) admitCron() error {
	var replaced, tasks, template quota.Use
	added := s.spec.Instances
	if s.job != nil && s.job.Kind == job.Cron {
		replaced, tasks = s.state.Claim(s.job), s.job.ClaimedTasks()
		added -= s.job.WantedTasks()
	}
	for _, g := range s.groups {
		template.AddTimes(g.each, int64(g.instances.Len()))
	}
	return cmp.Or(s.admitQueue(s.job == nil || s.job.Outcome != state.Open), s.admitTasks(max(added, 0)), s.admitQuota(replaced, quota.Larger(template, tasks)))
}
