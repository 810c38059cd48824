package agent

import (
	"fmt"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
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
