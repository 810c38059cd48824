package sched

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A task whose volumes have yet to be made asks for their disk as if it were its
// own, so holds and evictions need know nothing of volumes. Once it is placed, that
// disk is its node's no more: it is missing from all of the node's rooms, whether
// or not a task runs, and the instance's later tasks ask only for that node.

// handOverDisk is called when the state has made the volumes of a task that the mirror has already.
func (s *Scheduler) handOverDisk(o *mirror.Occupant) {
	task, _ := s.state.Task(o.Task)
	s.volumesOn, s.instances = append(s.volumesOn, task.Node), append(s.instances, task.Key())
	if o.Config.Footing.Disk > 0 {
		s.cluster.Remove(o)
		s.occupy(&task)
		s.cluster.Task(task.ID).Firm = o.Firm
	}
}

// noteVolumesFreed has those looked at again that may have waited for a task's volumes:
// its own instance, and for a volume of its role any other.
func (s *Scheduler) noteVolumesFreed(task *state.Task) {
	s.instances = append(s.instances, task.Key())
	if c := s.state.Config(task.Config); c == nil || slices.ContainsFunc(c.Volumes, func(v job.Volume) bool { return v.From != "" }) {
		s.footingsStale = true
	}
}

// followVolumes takes in the changes to volumes since it was last called.
func (s *Scheduler) followVolumes() {
	slices.Sort(s.volumesOn)
	for _, id := range slices.Compact(s.volumesOn) {
		s.cluster.FollowVolumes(id)
	}
	if s.volumesOn = nil; !s.footingsStale {
		return
	}
	var stale []state.InstanceKey
	for r := range s.requests() {
		r.tidy()
		for _, task := range r.tasks {
			if len(task.Config.Volumes) == 0 {
				break // the groups of a job have the same
			}
			stale = append(stale, state.KeyOf(r.job.ID, task.Instance))
		}
	}
	for a := range s.state.Allocations() {
		if len(s.state.Config(a.Config).Volumes) > 0 {
			stale = append(stale, a.Instance)
		}
	}
	slices.Sort(stale)
	s.instances, s.footingsStale = append(s.instances, stale...), false
}

// explainBinding reports whether a task waits for the node that it is bound to,
// or for its volumes there, and says why.
func (t *nodeTally) explainBinding(cause *Cause) bool {
	footing, s := t.config.Footing, t.s.state
	if footing.Node == 0 && footing.Obstacle == 0 || len(t.config.Volumes) == 0 {
		return false
	}
	tasks := t.request.group().Tasks
	number := tasks[slices.IndexFunc(tasks, func(task mirror.Pending) bool { return task.Config == t.config })].Instance
	var names []string
	var volumes []*state.Volume
	for _, use := range t.config.Volumes {
		name := state.VolumeName(s.Job(t.request.job.ID).Key, number, use)
		if names = append(names, name); s.Volume(name) != nil {
			volumes = append(volumes, s.Volume(name))
		}
	}
	subject, node := "volume "+strings.Join(names, " and "), s.NodeName(footing.Node)
	anew := fmt.Sprintf("or give up the data with `stint volume delete %s`, and it starts empty", names[0])
	reason := fit.Reason{Rule: fit.OtherPool}
	if n := t.s.cluster.Node(footing.Node); n != nil {
		reason = fit.Suits(&t.task, &n.Node)
	}
	switch missing := slices.IndexFunc(volumes, func(v *state.Volume) bool { return v.Missing }); {
	case reason.Suits():
		return false
	case missing >= 0:
		cause.Message = fmt.Sprintf("volume %s is missing: node %s came back without it", volumes[missing].Name, node)
		cause.Remedy = fmt.Sprintf("put volumes/%s back into the data directory of the node's agent, or start empty after `stint volume delete %s`", volumes[missing].ID, volumes[missing].Name)
	case footing.Node == 0:
		cause.Message, cause.Remedy = subject+" does not exist", "create it with `stint volume create`"
	case footing.Obstacle == state.VolumesApart:
		cause.Message, cause.Remedy = "its volumes are not all on node "+node, "`stint volume list` shows where they are; move or delete those that are elsewhere"
	case reason.Rule == fit.NoVolume:
		cause.Message = fmt.Sprintf("%s on node %s may still be in use by an earlier task", subject, node)
		cause.Remedy = "nothing is needed: it starts when the node says that the task's processes are gone"
	case s.Node(footing.Node).Status == state.NodeRemoved:
		cause.Message, cause.Remedy = fmt.Sprintf("its %s is on node %s, which was removed", subject, node), "join the node again under that name, "+anew
	default:
		cause.Message = fmt.Sprintf("its %s is on node %s, which cannot take it: %s", subject, node, reason.Words(s, &t.task, &t.s.cluster.Node(footing.Node).Node))
		cause.Remedy = "bring the node back into service, copy the data to another for `stint volume move`, " + anew
		if !reason.SiblingsAllow() {
			cause.Remedy = "change the job so that it suits that node, " + anew
		}
	}
	cause.Kind = Volume
	return true
}
