package hub

import (
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// A message takes no more tasks once it has maxMessageTasks, or its templates
// have maxMessageBytes.
const (
	maxMessageTasks = 5000
	maxMessageBytes = 1 << 20
)

func mustStop(task state.Task) bool { return task.State.Stopping() || task.Lingering }

// route marks, in each session, the tasks whose agents must hear of a commit.
func (h *Hub) route(batch engine.Batch) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	var marked []*session
	for i := range batch.Changes {
		change := &batch.Changes[i]
		task := &change.Task
		switch {
		case change.Kind == state.NodeChanged:
			if s := h.sessions[change.Node]; s != nil {
				if node := batch.View.Node(s.node); node != nil && node.Epoch == s.epoch && node.Status != state.NodeUp {
					go s.leave(errRemoved)
				}
			}
		case change.Kind == state.VolumeChanged:
			if s := h.sessions[change.Node]; s != nil {
				s.update(func(p *pending) { p.volumes = true })
			}
		case task.Node == 0:
		case change.Kind == state.TaskReconfigured,
			change.Kind == state.TaskChanged && (task.State == job.Assigned || mustStop(*task) || task.State.Ended()):
			if s := h.sessions[task.Node]; s != nil && s.mark(task.ID) {
				marked = append(marked, s)
			}
		}
	}
	// Only now, so that a node's share of a commit goes in one message.
	for _, s := range marked {
		s.raise()
	}
}

// mark notes that a task has changed, and reports whether it is the first.
func (s *session) mark(id state.TaskID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.tasks = append(s.pending.tasks, id)
	return len(s.pending.tasks) == 1
}

// completeSet returns the tasks that may run on the node, and marks all of the
// node's: its agent may have missed a launch, an edit or a stop.
func (s *session) completeSet(view *state.State) (keep []uint64) {
	for task := range view.NodeTasks(s.node) {
		if !mustStop(task) || s.feeds.holds(view, task) {
			keep = append(keep, uint64(task.ID))
		}
		s.mark(task.ID)
	}
	return keep
}

// next returns all that the agent has yet to hear, or nil.
func (s *session) next(welcome *stintv1.AgentWelcome) *stintv1.SessionResponse {
	s.mu.Lock()
	p, closed := s.pending, s.cause != nil
	s.pending = pending{}
	if p.endpoints, s.pending.endpoints = splitEndpoints(p.endpoints); s.pending.endpoints != nil {
		s.raise()
	}
	s.mu.Unlock()
	if closed {
		return nil
	}
	message := &stintv1.SessionResponse{
		Term: s.term.Number(), Epoch: s.epoch, Welcome: welcome,
		ReportsCommitted: p.committed, Heartbeat: p.heartbeat, Calls: p.calls, Pins: p.pins, Endpoints: p.endpoints,
	}
	// The view is read after what is pending, so it includes any reports that
	// are acknowledged here: a task that the agent forgets is never sent again.
	if rest := s.describe(s.hub.replica.View(), p.tasks, message); len(rest) > 0 {
		s.update(func(p *pending) { p.tasks = append(p.tasks, rest...) })
	}
	if p.volumes || welcome != nil {
		message.DeleteVolumes = deletedVolumes(s.hub.replica.View(), s.node)
	}
	if p.servers || welcome != nil {
		message.Servers = s.hub.replica.Status().Addresses()
	}
	if welcome == nil && !p.servers && message.DeleteVolumes == nil && !p.committed && p.heartbeat == nil && len(p.calls)+len(p.pins)+len(p.endpoints)+len(message.Launches)+len(message.Edits)+len(message.Stop)+len(message.Drop) == 0 {
		return nil
	}
	return message
}

// describe adds what the view wants of the tasks to a message, and returns
// those for which there was no room.
func (s *session) describe(view *state.State, tasks []state.TaskID, message *stintv1.SessionResponse) (rest []state.TaskID) {
	type shared struct {
		job    state.JobID
		config state.ConfigID
	}
	var templates map[shared]uint32
	size := 0
	slices.Sort(tasks)
	tasks = slices.Compact(tasks)
	for i, id := range tasks {
		if i == maxMessageTasks || size >= maxMessageBytes {
			return tasks[i:]
		}
		switch task, known := view.Task(id); {
		case s.feeds.holds(view, task):
		case mustStop(task):
			if message.Stop = append(message.Stop, uint64(id)); task.Evicted() && view.Config(task.Config).Checkpoint != nil {
				message.Warn = append(message.Warn, uint64(id))
			}
		case !known || task.State.Ended():
			message.Drop = append(message.Drop, uint64(id))
		case task.State == job.Assigned:
			index, ok := templates[shared{task.Job, task.Config}]
			if !ok {
				if templates == nil {
					templates = map[shared]uint32{}
				}
				template := s.hub.template(view, task)
				index = uint32(len(message.Templates))
				templates[shared{task.Job, task.Config}] = index
				message.Templates = append(message.Templates, template)
				size += templateSize(template)
			}
			message.Launches = append(message.Launches, &stintv1.AgentLaunch{
				Task: uint64(id), Instance: task.Instance, Template: index, Ports: ports(view, id), Gpus: task.GPUs, Restarts: uint32(view.Instance(task.Key()).Restarts), Token: s.hub.tokenOf(view, task),
				Volumes: volumesOf(view, task), MemberRank: memberRank(view, task),
				Rank: uint32(groupOf(view, task).Within(job.FirstInstances(int(task.Instance))).Len()),
			})
		default:
			message.Edits = append(message.Edits, &stintv1.AgentEdit{Task: uint64(id), TimeLimitNanos: int64(view.Config(task.Config).TimeLimit)})
		}
	}
	return nil
}

func ports(view *state.State, id state.TaskID) (numbers []uint32) {
	for _, port := range view.Detail(id).Ports {
		numbers = append(numbers, uint32(port))
	}
	return numbers
}
