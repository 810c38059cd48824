package runner

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const (
	// wellKnown is the end of the ports that images expect to have to themselves.
	wellKnown = 1024
	// mostAliases bounds the ports of an image that are looked at.
	mostAliases = 64
)

// firstUnprivileged returns the lowest port that any account may bind.
func firstUnprivileged() uint32 {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	if first, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 16); err == nil {
		return uint32(first)
	}
	return wellKnown
}

// plainBinds lets a task bind its own ports, also those that would take root.
func plainBinds(task Launch, user *protocol.User) (binds cgroup.Binds) {
	for _, number := range task.Ports {
		if number < wellKnown && user != nil && user.UID != 0 && number < firstUnprivileged() {
			binds.Granted = append(binds.Granted, number)
		}
	}
	return binds
}

// containerBinds also lets an image listen where it expects to. Each well-known
// port that it exposes, or else 80, stands for one of the task's: 80 for "http"
// and 443 for "https", and the rest in order. Any other that it may not bind
// becomes a port that nobody is told of, like one that Docker does not publish.
func containerBinds(task Launch, user *protocol.User, exposed []uint32) cgroup.Binds {
	binds := plainBinds(task, user)
	if user != nil && user.UID != 0 {
		binds.AnyBelow = firstUnprivileged()
	}
	wanted := slices.DeleteFunc(slices.Clone(exposed), func(number uint32) bool { return number >= wellKnown })
	stated := len(wanted) > 0
	if !stated {
		wanted = []uint32{80}
	}
	wanted = slices.DeleteFunc(wanted[:min(len(wanted), mostAliases)], func(number uint32) bool { return slices.Contains(task.Ports, number) })
	free := slices.DeleteFunc(slices.Clone(task.Ports), func(number uint32) bool { return number < wellKnown || slices.Contains(exposed, number) })
	pair := func(from, to uint32) {
		if i, j := slices.Index(wanted, from), slices.Index(free, to); i >= 0 && j >= 0 {
			binds.Aliases = append(binds.Aliases, cgroup.Alias{From: from, To: to})
			wanted, free = slices.Delete(wanted, i, i+1), slices.Delete(free, j, j+1)
		}
	}
	for i, name := range task.Config.Ports[:min(len(task.Config.Ports), len(task.Ports))] {
		pair(map[string]uint32{"http": 80, "https": 443}[name], task.Ports[i])
	}
	for len(wanted) > 0 && len(free) > 0 {
		pair(wanted[0], free[0])
	}
	// An image that does not say that it listens there may mean the node's port.
	binds.Loopback = stated && len(binds.Aliases) > 0
	return binds
}
