//go:build linux

package agent

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// portRig has a task of role shop, number 1, that has a port with a health check
// and does not listen on it until it is told to.
func portRig(t *testing.T) (r *rig, s *script, port int) {
	needRoot(t)
	if _, err := exec.LookPath("busybox"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs busybox")
	}
	r = newRig(t, func(c *Config) { c.Role = "" })
	s = r.connect()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port = free.Addr().(*net.TCPAddr).Port
	must(t, free.Close())
	config := shell(untilTold + "exec busybox httpd -f -p 127.0.0.1:$STINT_PORT_HTTP")
	config.Ports, config.Health = []string{"http"}, job.NewHealth()
	config.Health.Port, config.Health.Grace = "http", time.Hour
	message := launchOf(t, 1, config)
	message.Launches[0].Ports, message.Templates[0].Account = []uint32{uint32(port)}, "nobody"
	s.send(message)
	s.await(1, job.Starting, job.NoReason)
	return r, s, port
}

func (s *script) wasRunning(id uint64) bool {
	for _, report := range s.reported {
		if report.GetTask() == id && job.State(report.GetState()) == job.Running {
			return true
		}
	}
	return false
}

func TestAnotherRolesTaskOnAPortPassesNoCheckAndIsLeftAlone(t *testing.T) {
	r, s, port := portRig(t)
	message := launchOf(t, 2, shell(fmt.Sprint("exec busybox httpd -f -p 127.0.0.1:", port)))
	message.Templates[0].Job, message.Templates[0].Account = "ml/prod/other", "daemon"
	s.send(message)
	contains(t, s.await(1, job.Lost, job.ReasonStartFailed).GetMessage(), fmt.Sprintf("port %d is in use", port))
	equal(t, "the owner has passed its check", s.wasRunning(1), false)
	equal(t, "the other task runs on", r.undisturbed(2), true)
}

func TestATaskThatServesItsPortIsNotDisturbedByAStrangerOnAnotherAddress(t *testing.T) {
	r, s, port := portRig(t)
	must(t, os.WriteFile(r.sandboxFile(1, "go"), nil, 0o644))
	s.await(1, job.Running, job.NoReason)
	stranger, err := net.Listen("tcp", fmt.Sprint("127.0.0.2:", port))
	must(t, err)
	defer stranger.Close()
	equal(t, "tasks with strangers", len(r.agent.lookAtPorts(time.Now())), 0)
}

func TestAStrangerAtTheAdvertisedAddressIsFoundThoughTheOwnerListensElsewhere(t *testing.T) {
	r, s, port := portRig(t)
	must(t, os.WriteFile(r.sandboxFile(1, "go"), nil, 0o644))
	s.await(1, job.Running, job.NoReason)
	stranger, err := net.Listen("tcp", fmt.Sprint("127.0.0.2:", port))
	must(t, err)
	defer stranger.Close()
	moved := *r.agent.node.Load()
	moved.address = "127.0.0.2"
	r.agent.node.Store(&moved)
	equal(t, "tasks with strangers", len(r.agent.lookAtPorts(time.Now())), 1)
}

func TestATaskWhosePortIsTakenFromOutsideIsLostAndPassesNoCheck(t *testing.T) {
	_, s, port := portRig(t)
	outsider, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	must(t, err)
	defer outsider.Close()
	go func() { _ = http.Serve(outsider, nil) }()
	contains(t, s.await(1, job.Lost, job.ReasonStartFailed).GetMessage(), "in use by another process")
	equal(t, "it has passed its check", s.wasRunning(1), false)
}
