package agent

import (
	"bytes"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// maxVariable is the most that Linux lets one NAME=value pair hold.
const maxVariable = 128<<10 - 1

// environment returns a task's variables. Stint's own come last, and so win.
func (a *Agent) environment(l launch) ([]string, error) {
	config := &l.config
	env := jobEnvironment(l)
	set := func(name, value string) { env = append(env, name+"="+value) }
	for _, secret := range config.Secrets {
		if secret.Env == "" {
			continue
		}
		value := l.GetSecrets()[secret.Name]
		if bytes.IndexByte(value, 0) >= 0 {
			return nil, fmt.Errorf("secret %s holds a zero byte, which no variable can; give it a path instead of env", secret.Name)
		}
		set(secret.Env, string(value))
	}
	set("STINT_JOB", l.GetJob())
	set("STINT_INSTANCE", strconv.Itoa(l.instance))
	set("STINT_TASK", l.id.String())
	set("STINT_NODE", a.config.Name)
	set("STINT_ADDRESS", a.node.address)
	if config.Image == "" {
		set("STINT_BIN", a.binary)
	} else {
		set("STINT_BIN", runner.ContainerBinary)
	}
	for i, port := range l.ports[:min(len(l.ports), len(config.Ports))] {
		set("STINT_PORT_"+variableName(config.Ports[i]), fmt.Sprint(port))
	}
	if len(a.node.gpus) > 0 || a.node.resources.Quantities()[resource.GPUs] > 0 {
		set("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
		set("CUDA_VISIBLE_DEVICES", a.node.visibleDevices(l.gpus))
	}
	return append(env, peerVariables(l)...), nil
}

func jobEnvironment(l launch) []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(l.config.Env)) {
		env = append(env, name+"="+l.config.Env[name])
	}
	return env
}

// peerVariables tells a gang's member where all members are, in the order of
// their instances. A list too long for a variable is left to the peers' file.
func peerVariables(l launch) []string {
	peers := l.GetPeers()
	if len(peers) == 0 {
		return nil
	}
	env := []string{"STINT_GANG_SIZE=" + strconv.Itoa(len(peers))}
	list := make([]string, len(peers))
	add := func(name string) {
		if variable := name + "=" + strings.Join(list, ","); len(variable) <= maxVariable {
			env = append(env, variable)
		}
	}
	for i, peer := range peers {
		list[i] = peer.GetAddress()
	}
	add("STINT_PEERS")
	for port, name := range l.config.Ports {
		for i, peer := range peers {
			if list[i] = ""; port < len(peer.GetPorts()) {
				list[i] = net.JoinHostPort(peer.GetAddress(), fmt.Sprint(peer.GetPorts()[port]))
			}
		}
		add("STINT_PEERS_" + variableName(name))
	}
	return env
}

// peersFile has a line for each member of a gang: instance, address and ports.
func peersFile(l launch) []byte {
	var file []byte
	for _, peer := range l.GetPeers() {
		file = fmt.Appendf(file, "%d %s", peer.GetInstance(), peer.GetAddress())
		for _, port := range peer.GetPorts() {
			file = fmt.Appendf(file, " %d", port)
		}
		file = append(file, '\n')
	}
	return file
}

func variableName(port string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '.' {
			return '_'
		}
		return r
	}, strings.ToUpper(port))
}
