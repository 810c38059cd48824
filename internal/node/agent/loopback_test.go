//go:build linux

package agent

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func TestATaskThatListensOnlyOnLoopbackFailsUnlessItAlreadyRan(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	// The test listens in the task's place, once that has its port.
	launch := func(id uint64) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		must(t, listener.Close())
		config := shell(": >up; exec sleep 600")
		config.Ports, config.Stop.Delay = []string{"http"}, new(time.Duration(0))
		config.Health = &job.Health{Port: "http", Grace: time.Second, Interval: 20 * time.Millisecond, Timeout: patience, Failures: 50, Successes: 1}
		message := launchOf(t, id, config)
		message.Launches[0].Ports = []uint32{uint32(listener.Addr().(*net.TCPAddr).Port)}
		s.send(message)
		eventually(t, "the task to start", func() bool {
			_, err := os.Stat(r.sandboxFile(id, "up"))
			return err == nil
		})
		listener, err = net.Listen("tcp", listener.Addr().String())
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
	}
	launch(1)
	s.await(1, job.Running, job.NoReason)

	r.halt()
	r.config.Address = "127.0.0.2"
	r.start()
	s = r.connect(1)
	launch(2)
	contains(t, s.await(2, job.Failed, job.ReasonUnhealthy).GetMessage(), "only on loopback, so nobody can reach it at 127.0.0.2:")
	r.agent.mu.Lock()
	defer r.agent.mu.Unlock()
	flagged := r.agent.tasks[1].status
	equal(t, "the old task", flagged.state, job.Running)
	contains(t, flagged.message, "listen on $STINT_ADDRESS")
}
