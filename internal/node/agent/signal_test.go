//go:build linux

package agent

import (
	"os"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func checkpointing(before time.Duration) job.Config {
	config := shell(`trap 'echo warned >> heard' USR1; trap 'echo stopped >> heard; exit' TERM; : > heard; while :; do sleep 0.02; done`)
	config.Checkpoint = &job.Checkpoint{Signal: "USR1", Before: before, To: job.ToMain}
	return config
}

func (r *rig) awaitHeard(want string) {
	r.t.Helper()
	eventually(r.t, "the task to have heard "+want, func() bool {
		heard, err := os.ReadFile(r.sandboxFile(1, "heard"))
		return err == nil && string(heard) == want
	})
}

func TestAnEvictedTaskIsWarnedOnceAndAKillEndsTheWait(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.run(1, checkpointing(time.Hour))
	r.awaitHeard("")
	s.send(&stintv1.SessionResponse{Stop: []uint64{1}, Warn: []uint64{1}})
	r.awaitHeard("warned\n")

	// The next agent is told the same, and must neither warn again nor stop the task.
	r.halt()
	r.start()
	s = r.accept()
	s.send(&stintv1.SessionResponse{Welcome: &stintv1.AgentWelcome{ClusterId: "ours"}, Stop: []uint64{1}, Warn: []uint64{1}})
	s.run(2, shell("sleep 60"))
	time.Sleep(200 * time.Millisecond) // long enough for a signal to show
	equal(t, "heard", r.read(1, "heard"), "warned")

	s.send(&stintv1.SessionResponse{Stop: []uint64{1}})
	s.await(1, job.Killed, job.ReasonKilled)
	equal(t, "heard", r.read(1, "heard"), "warned\nstopped")
}

func TestATaskIsWarnedOfEachTimeLimitThatItHas(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	config := checkpointing(time.Hour)
	config.TimeLimit = 2 * time.Hour
	s.run(1, config)
	r.awaitHeard("")
	for i, want := range []string{"warned\n", "warned\nwarned\n"} {
		s.send(&stintv1.SessionResponse{Edits: []*stintv1.AgentEdit{{Task: 1, TimeLimitNanos: int64(time.Hour) + int64(i+1)}}})
		r.awaitHeard(want)
	}
}
