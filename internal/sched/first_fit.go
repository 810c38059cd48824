// Package sched chooses where and when tasks run.
package sched

import (
	"math/bits"

	"github.com/stint-scheduler/stint/internal/job"
	"github.com/stint-scheduler/stint/internal/state"
)

// Options tune the scheduler.
type Options struct{}

// Scheduler places tasks oldest first, each on the first node with room.
type Scheduler struct {
	writer    *state.Writer
	journal   *state.Follower
	reachable map[state.NodeID]bool
	due       bool
}

// New follows a writer's state.
func New(writer *state.Writer, _ Options) *Scheduler {
	return &Scheduler{writer: writer, journal: writer.Follow(), reachable: map[state.NodeID]bool{}}
}

// SetReachable says whether a node is connected to this leader.
func (s *Scheduler) SetReachable(node state.NodeID, reachable bool) {
	s.reachable[node], s.due = reachable, true
}

// Sync takes in the journal.
func (s *Scheduler) Sync() { s.due = len(s.journal.Next()) > 0 || s.due }

// NextPass returns when a pass is next needed.
func (s *Scheduler) NextPass() (state.Time, bool) { return s.writer.Now(), s.due }

// Pass places what fits.
func (s *Scheduler) Pass() error {
	s.Sync()
	s.due = false
	view := s.writer.State().Freeze()
	for task := range view.Tasks(0) {
		if task.State == job.Pending {
			if err := s.place(task, view.Config(task.Config)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Scheduler) place(task state.Task, config *state.Config) error {
	if _, hit := s.writer.State().Ceiling(config, 1); hit {
		return nil
	}
	for n := range s.writer.State().Nodes() {
		if !s.reachable[n.ID] || !n.Open() || n.Pool != config.Pool || n.Short(config) >= 0 {
			continue
		}
		devices, each := config.Devices()
		gpus := n.DevicesWith(each)
		for bits.OnesCount64(gpus) > devices {
			gpus &= gpus - 1
		}
		placement := state.Placement{Task: task.ID, Node: n.ID, Epoch: n.Epoch, GPUs: gpus, Ports: n.PickPorts(config, uint64(task.ID))}
		return s.writer.Do(state.Place{Placements: []state.Placement{placement}})
	}
	return nil
}
