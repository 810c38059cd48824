package agent

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// environment returns a task's variables. Stint's own come last, and so win.
func (a *Agent) environment(l launch, node *node) ([]string, error) {
	config := &l.Config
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
	set("STINT_INSTANCE", strconv.Itoa(l.Instance))
	if config.Group != "" {
		set("STINT_GROUP", config.Group)
		set("STINT_GROUP_RANK", strconv.Itoa(l.rank))
		set("STINT_GROUP_SIZE", fmt.Sprint(l.GetGroupSize()))
	}
	if config.API != "" {
		env = append(env, a.clientVariable(l))
	}
	set("STINT_RESTARTS", strconv.Itoa(l.restarts))
	set("STINT_TASK", l.ID)
	set("STINT_NODE", a.config.Name)
	set("STINT_ADDRESS", node.address)
	if config.Image == "" {
		set("STINT_BIN", a.binary)
	} else {
		set("STINT_BIN", runner.ContainerBinary)
	}
	for i, port := range l.Ports[:min(len(l.Ports), len(config.Ports))] {
		set(job.PortVariable(config.Ports[i]), fmt.Sprint(port))
	}
	env = append(env, a.volumeVariables(l)...)
	if len(node.all) > 0 || node.resources.Quantities()[resource.GPUs] > 0 {
		sees := seesAll
		if config.Image != "" {
			sees = seesOnlyItsOwn
		} else if a.runner.ControlsDevices() {
			sees = seesUnoffered
		}
		set("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
		set("CUDA_VISIBLE_DEVICES", node.visibleDevices(l.GPUs, sees))
	}
	return append(env, l.peerVariables()...), nil
}

func jobEnvironment(l launch) []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(l.Config.Env)) {
		env = append(env, name+"="+l.Config.Env[name])
	}
	return env
}
