//go:build linux

package agent

import (
	"fmt"
	"net"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
)

func TestATaskWhosePortIsInUseIsLostAndNotFailed(t *testing.T) {
	s := newRig(t).connect()
	stream, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer stream.Close()
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer datagrams.Close()

	ports := map[uint64]int{1: stream.Addr().(*net.TCPAddr).Port, 2: datagrams.LocalAddr().(*net.UDPAddr).Port}
	config := shell("true")
	config.Ports = []string{"http"}
	for id, port := range ports {
		message := launchOf(t, id, config)
		message.Launches[0].Ports = []uint32{uint32(port)}
		s.send(message)
	}
	for id, port := range ports {
		contains(t, s.await(id, job.Lost, job.ReasonStartFailed).GetMessage(), fmt.Sprintf("port %d is in use", port))
	}
}

func TestTwoJobsNeverMeetAtOnePortThoughNeitherListens(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	launchFirst := func(id uint64, plain bool) {
		config := shell("exec sleep 600")
		config.PlainEnv = plain
		message := launchOf(t, id, config)
		template := message.Templates[0]
		template.First, template.Meeting, template.Members = &stintv1.AgentPeer{Address: "127.0.0.1"}, id, 2
		s.send(message)
	}
	const id = 2345
	launchFirst(id, false)
	s.await(id, job.Running, job.NoReason)
	r.halt()
	r.start()
	s = r.connect(id)
	launchFirst(id+meetingPortPairs, false)
	contains(t, s.await(id+meetingPortPairs, job.Lost, job.ReasonStartFailed).GetMessage(), "is in use")
	launchFirst(id+2*meetingPortPairs, true)
	s.await(id+2*meetingPortPairs, job.Running, job.NoReason)
}
