package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// receive acts on one message from the leader. Launches last as long as life,
// and answers to calls as long as ctx. An error ends the session.
func (s *session) receive(life, ctx context.Context, message *stintv1.SessionResponse) error {
	templates := make([]*template, len(message.GetTemplates()))
	for i, shared := range message.GetTemplates() {
		templates[i] = readTemplate(shared)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.unsent.raise()
	if !s.welcomed {
		if err := s.welcome(message); err != nil {
			return err
		}
	} else if message.GetTerm() != s.leaderTerm || message.GetEpoch() != s.epoch {
		return fmt.Errorf("a message of term %d and epoch %d came in a session of term %d and epoch %d",
			message.GetTerm(), message.GetEpoch(), s.leaderTerm, s.epoch)
	}

	for _, change := range message.GetEndpoints() {
		s.directory.apply(change)
	}
	for _, l := range message.GetLaunches() {
		if int(l.GetTemplate()) >= len(templates) {
			return fmt.Errorf("task %v came without its configuration", state.TaskID(l.GetTask()))
		}
		s.launch(life, newLaunch(l, templates[l.GetTemplate()]))
	}
	for _, edit := range message.GetEdits() {
		if t := s.tasks[state.TaskID(edit.GetTask())]; t != nil {
			s.setTimeLimit(t, time.Duration(edit.GetTimeLimitNanos()))
		}
	}
	for _, id := range message.GetStop() {
		if t := s.tasks[state.TaskID(id)]; t != nil {
			s.stopAsTold(t, message)
			continue
		}
		t := newTask(state.TaskID(id), runner.Assignment{})
		s.tasks[t.id] = t
		s.end(t, report{state: job.Killed, reason: job.ReasonKilled, exitCode: noExitCode})
	}
	for _, id := range message.GetDrop() {
		if t := s.tasks[state.TaskID(id)]; t != nil {
			s.stop(t)
		}
	}
	for _, id := range message.GetDeleteVolumes() {
		s.deleteVolume(life, id)
	}
	for _, answer := range message.GetPins() {
		s.pinning = false
		s.takePin(state.TaskID(answer.GetTask()), answer.GetDigest())
	}
	if message.GetReportsCommitted() {
		s.forget(s.uncommitted)
		s.uncommitted = nil
	}
	if beat := message.GetHeartbeat(); beat != nil && beat.GetNumber() == s.heartbeat.number {
		s.heartbeat.awaited = false
		if beat.GetLease() {
			s.renewLease(s.heartbeat.sent)
		}
	}
	for _, call := range message.GetCalls() {
		s.workers.Go(func() { s.answer(ctx, call) })
	}
	return nil
}

// welcome checks who is speaking, and only then applies the complete set.
func (s *session) welcome(message *stintv1.SessionResponse) error {
	welcome := message.GetWelcome()
	restored := s.identity.Cluster != "" && welcome.GetRestore() != s.identity.Restore
	switch {
	case welcome == nil && message.GetHeartbeat().GetLease() && message.GetTerm() >= s.term:
		s.renewLease(s.heartbeat.sent)
		return errors.New("the leader turns agents away after a fault, and only renews their leases; see `stint status`")
	case welcome.GetClusterId() == "":
		return errors.New("the server sent changes before a complete set of tasks")
	case s.identity.Cluster != "" && welcome.GetClusterId() != s.identity.Cluster:
		return fmt.Errorf("the server is of cluster %s, and this node of cluster %s", welcome.GetClusterId(), s.identity.Cluster)
	case message.GetTerm() < s.term && !restored:
		return fmt.Errorf("the server leads in term %d, and this node has seen term %d", message.GetTerm(), s.term)
	}
	keep := make(map[state.TaskID]bool, len(welcome.GetKeep()))
	for _, id := range welcome.GetKeep() {
		keep[state.TaskID(id)] = true
	}
	if restored || s.identity.Cluster == "" {
		if err := s.join(welcome, keep); err != nil {
			return err
		} else if s.offered != s.offer().String() {
			s.term = message.GetTerm()
			return errStraysChanged // before the leader places any more in their room
		}
	}
	s.welcomed, s.term, s.leaderTerm, s.epoch = true, message.GetTerm(), message.GetTerm(), message.GetEpoch()

	for _, t := range s.tasks {
		if keep[t.id] {
			s.claimStray(t)
		} else if !s.isStray(t) {
			s.stopAsTold(t, message)
		}
	}
	s.forget(s.uncommitted)
	s.uncommitted = nil
	// Only a leader could commit the hello, so its answer renews the lease.
	s.renewLease(s.heartbeat.sent)
	s.log.Info("connected to the leader", "term", s.leaderTerm, "tasks", len(s.tasks))
	s.readyOnce.Do(func() { close(s.ready) })
	return nil
}
