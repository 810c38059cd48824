//go:build faults && linux

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

var networks atomic.Int32

// network is a bridge with the tests at its first address, and hosts at the others.
type network struct {
	t     *testing.T
	id    int32
	hosts int
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, id: networks.Add(1)}
	n.shell("ip link add %[1]s type bridge && ip addr add %[2]s/24 dev %[1]s && ip link set %[1]s up", n.bridge(), n.address(1))
	return n
}

func (n *network) bridge() string          { return fmt.Sprint("br", n.id) }
func (n *network) address(host int) string { return fmt.Sprintf("10.77.%d.%d", n.id, host) }

func (n *network) shell(format string, args ...any) {
	n.t.Helper()
	line := fmt.Sprintf(format, args...)
	if output, err := exec.Command("sh", "-c", line).CombinedOutput(); err != nil {
		n.t.Fatalf("%s: %v: %s", line, err, output)
	}
}

// host is a network namespace with a disk, on which one daemon runs.
type host struct {
	*network
	name, namespace, ip string
	dir, logPath        string
	args                []string
	process             *exec.Cmd
	exited              chan struct{}
}

func (n *network) addHost(name string) *host {
	n.hosts++
	h := &host{network: n, name: name, namespace: fmt.Sprintf("n%dh%d", n.id, n.hosts), ip: n.address(n.hosts + 1)}
	// The directory goes with the namespaces' own: a keeper may outlive the test.
	base, err := os.MkdirTemp("", name)
	check(n.t, err)
	h.dir, h.logPath = filepath.Join(base, "data"), filepath.Join(base, "log")
	n.shell(`ip netns add %[1]s && ip link add %[1]s type veth peer name eth0 netns %[1]s && ip link set %[1]s master %[2]s up &&
		ip -n %[1]s addr add %[3]s/24 dev eth0 && ip -n %[1]s link set eth0 up && ip -n %[1]s link set lo up &&
		mkdir %[4]s && mount -t tmpfs -o size=96m,mode=755 tmpfs %[4]s`, h.namespace, n.bridge(), h.ip, h.dir)
	n.t.Cleanup(func() {
		h.stop(syscall.SIGKILL)
		if lines := strings.Split(h.log(), "\n"); n.t.Failed() {
			n.t.Logf("%s last printed:\n%s", name, strings.Join(lines[max(len(lines)-25, 0):], "\n"))
		}
	})
	return h
}

func (h *host) start(args ...string) {
	log, err := os.OpenFile(h.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(h.t, err)
	defer log.Close()
	process := exec.Command("ip", slices.Concat([]string{"netns", "exec", h.namespace, binary}, h.args, args)...)
	process.Stdout, process.Stderr = log, log
	check(h.t, process.Start())
	exited := make(chan struct{})
	h.process, h.exited = process, exited
	go func() {
		_ = process.Wait() // tests read its log
		close(exited)
	}()
}

func (h *host) signal(signal syscall.Signal) {
	_ = h.process.Process.Signal(signal) // it may have ended
}

func (h *host) stop(signal syscall.Signal) {
	if h.process != nil {
		h.signal(signal)
		<-h.exited
	}
}

func (h *host) log() string {
	text, _ := os.ReadFile(h.logPath)
	return string(text)
}

// cutOff drops the host's packets to and from all but the tests, which go on
// sending it requests.
func (h *host) cutOff() {
	h.shell(`ip netns exec %s nft 'table ip cut {
		chain in { type filter hook input priority 0; iifname "eth0" ip saddr != %[2]s drop; }
		chain out { type filter hook output priority 0; oifname "eth0" ip daddr != %[2]s drop; }
	}'`, h.namespace, h.address(1))
}

func (h *host) heal() { h.shell("ip netns exec %s nft delete table ip cut", h.namespace) }

// fillDisk leaves no room, and returns what makes room again.
func (h *host) fillDisk() (free func()) {
	filler := filepath.Join(h.dir, "filler")
	h.shell("! cat /dev/zero > %s", filler)
	return func() { check(h.t, os.Remove(filler)) }
}
