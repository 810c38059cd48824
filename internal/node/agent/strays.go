package agent

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// join ties the node to a cluster, or to a new restore of its own. That cluster
// cannot know of tasks that were started without it, so its silence about them
// is no order to stop: they become strays.
func (a *Agent) join(welcome *stintv1.AgentWelcome, keep map[state.TaskID]bool) error {
	joined := identity{Version: identityVersion, Node: a.config.Name, Cluster: welcome.GetClusterId(), Restore: welcome.GetRestore()}
	for _, t := range a.tasks {
		if !keep[t.id] && t.phase != ended && !t.stopping {
			joined.Strays = append(joined.Strays, t.id)
		}
	}
	if err := joined.save(a.path(identityFile)); err != nil {
		return fmt.Errorf("record the node's cluster: %w", err)
	}
	if len(joined.Strays) > 0 {
		a.log.Warn("the cluster was restored without some tasks that run here; they are left running: see `stint node strays`", "tasks", len(joined.Strays))
	}
	a.identity = joined
	return nil
}

var (
	errStraysChanged = errors.New("what the node's strays take has changed")
	errStraysHaveIt  = errors.New("its room on the node is taken by tasks that are newer than the restored backup; see `stint node strays`")
)

// offer returns the node's resources less what strays take, which the cluster
// cannot count. The caller holds the lock.
func (a *Agent) offer() resource.Resources {
	offered := slices.Clone(a.node.Load().resources)
	for _, id := range a.identity.Strays {
		t := a.tasks[id]
		if t == nil || t.phase == ended {
			continue
		}
		demand := maps.Clone(t.Config.Demand())
		if t.Config.Tier == job.Revocable {
			demand[resource.CPUs], demand[resource.Mem] = 0, 0
		}
		if len(t.GPUs) > 0 {
			// GPUs are offered by their count, so only those below its first are left.
			demand[resource.GPUs] = max(offered.Quantities()[resource.GPUs]-resource.Amount(slices.Min(t.GPUs))*resource.One, 0)
		}
		for i := range offered {
			r := &offered[i]
			taken := min(r.Scalar, demand[r.Name])
			if r.Scalar, demand[r.Name] = r.Scalar-taken, demand[r.Name]-taken; r.Name == resource.Ports {
				for _, number := range t.Ports {
					r.Ranges = r.Ranges.Sub(resource.NewRanges(resource.Range{Begin: uint64(number), End: uint64(number)}))
				}
			}
		}
	}
	return offered
}

// straysHaveRoomOf reports whether a task that has yet to start would take what
// a stray has, as one can that was placed before the cluster had the node's offer.
func (a *Agent) straysHaveRoomOf(l launch) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.identity.Strays) == 0 {
		return false
	}
	var beside bool
	var memory resource.Amount
	for _, t := range a.tasks {
		if t.phase == ended {
			continue
		} else if t.Config.Tier != job.Revocable {
			memory += t.Config.Resources[resource.Mem]
		}
		if a.isStray(t) {
			if beside = true; slices.ContainsFunc(t.GPUs, func(gpu int) bool { return slices.Contains(l.GPUs, gpu) }) {
				return true
			}
		}
	}
	return beside && l.Config.Resources[resource.Mem] > 0 && memory > a.node.Load().resources.Quantities()[resource.Mem]
}

func (a *Agent) isStray(t *task) bool { return slices.Contains(a.identity.Strays, t.id) }

// claimStray makes a task an ordinary one again if the cluster now wants it here.
func (a *Agent) claimStray(t *task) {
	if !a.isStray(t) {
		return
	}
	a.identity.Strays = slices.DeleteFunc(a.identity.Strays, func(id state.TaskID) bool { return id == t.id })
	if err := a.identity.save(a.path(identityFile)); err != nil {
		a.log.Warn("cannot record that a task is no longer a stray", "task", t.id, "error", err)
	}
	a.report(t, t.status)
}

// strays lists the strays that a call asks for, and stops them if it says so.
func (a *Agent) strays(call *stintv1.AgentStraysCall) []*stintv1.AgentStray {
	a.mu.Lock()
	defer a.mu.Unlock()
	var strays []*stintv1.AgentStray
	for _, id := range a.identity.Strays {
		t := a.tasks[id]
		if t == nil || t.phase == ended || call.GetJob() != "" && call.GetJob() != t.Job {
			continue
		}
		strays = append(strays, &stintv1.AgentStray{Task: uint64(id), Job: t.Job, Instance: uint32(t.Instance), Pid: int64(t.pid)})
		if call.GetStop() {
			a.stop(t)
		}
	}
	return strays
}
