package mesos

import (
	"crypto/rand"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// leastGrace lets a node hear that a task is to stop before it hears of the signal.
const leastGrace = 250 * time.Millisecond

func (s *session) kill(t *task) {
	if !t.killed && !t.ended() {
		t.killed, s.batch.kill = true, append(s.batch.kill, t.entry)
	}
}

// shortenGrace takes in the kill policy of a KILL call. The node keeps to the grace
// that the task was launched with, so a shorter one is a signal that the session sends.
// An executor's task is left to its executor, which the signal would take down too.
func (s *session) shortenGrace(t *task, grace *schema.Nanoseconds) {
	if grace == nil || t.Host != "" || t.ended() {
		return
	}
	at := time.Now().Add(max(time.Duration(grace.Nanoseconds), leastGrace))
	if earlier, set := s.forceAt[t]; !set || at.Before(earlier) {
		s.forceAt[t] = at
	}
}

// forceKills signals the tasks whose grace is over, and now and then again until they have ended.
func (s *session) forceKills(now time.Time) {
	for t, at := range s.forceAt {
		if t.ended() {
			delete(s.forceAt, t)
		} else if now.After(at) && isStopping(t.job.GetTask().GetState()) {
			s.forceAt[t] = now.Add(patience)
			ctx, request := s.ctx, &stintv1.SignalJobRequest{RequestId: rand.Text(), Job: s.jobOf(t), Signal: "KILL", To: string(job.ToAll)}
			// A silent node must not hold the session up.
			go func() { _, _ = s.api.Jobs.SignalJob(ctx, request) }()
		}
	}
}
