//go:build linux

package agent

import (
	"fmt"
	"net"
	"testing"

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
