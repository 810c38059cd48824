package agent

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/agent/machine"
)

// modelAttribute names the model of a node's GPUs.
const modelAttribute = "model"

// node is what the agent tells the cluster about its machine.
type node struct {
	address    string
	resources  resource.Resources
	attributes map[string]string
	gpus       []machine.GPU
}

// describeNode lays the operator's settings over what is detected beneath root.
func describeNode(config Config, root fs.FS) (node, error) {
	n := node{address: config.Address, attributes: machine.Attributes()}
	if err := job.CheckName("", "node name", config.Name); err != nil {
		return n, err
	}
	if n.address == "" && config.Dev {
		n.address = "127.0.0.1"
	} else if n.address == "" {
		n.address = machine.Address()
	}
	detected, err := machine.Resources(config.DataDir)
	if err != nil {
		return n, err
	}
	if n.gpus, err = findGPUs(config.GPUs, root); err != nil {
		return n, err
	}
	if len(n.gpus) > 0 {
		detected = append(detected, resource.Resource{Name: resource.GPUs, Scalar: resource.Amount(len(n.gpus)) * resource.One})
		model := n.gpus[0].Model
		if model != "" && !slices.ContainsFunc(n.gpus, func(gpu machine.GPU) bool { return gpu.Model != model }) {
			n.attributes[modelAttribute] = model
		}
	}
	maps.Copy(n.attributes, config.Attributes)

	// Reserving everything for the node's one role keeps others' tasks away.
	for i := range detected {
		detected[i].Role = config.Role
	}
	given, err := resource.ParseResources(config.Resources, config.Role)
	if err == nil {
		n.resources = detected.Override(given)
		err = n.resources.Validate()
	}
	if err != nil {
		return n, fmt.Errorf("--resources: %w", err)
	}
	if offered := n.resources.Quantities()[resource.GPUs]; len(n.gpus) > 0 && offered > resource.Amount(len(n.gpus))*resource.One {
		return n, fmt.Errorf("--resources gives %v gpus, but the node has %d devices; lower it, or name the devices with --gpu", offered, len(n.gpus))
	}
	return n, nil
}

// findGPUs returns the devices named, or else all that the driver shows.
func findGPUs(devices []string, root fs.FS) ([]machine.GPU, error) {
	detected, err := machine.NVIDIA(root)
	if len(devices) == 0 {
		return detected, err
	}
	gpus := make([]machine.GPU, len(devices))
	for number, device := range devices {
		device = path.Clean(device)
		if _, err := fs.Stat(root, strings.TrimPrefix(device, "/")); err != nil || !path.IsAbs(device) {
			return nil, fmt.Errorf("--gpu %q does not exist; give the full path of a device file, such as /dev/nvidia0", device)
		}
		same := func(gpu machine.GPU) bool { return gpu.Device == device }
		if slices.ContainsFunc(gpus, same) {
			return nil, fmt.Errorf("--gpu %q is given twice; name each device once", device)
		}
		gpus[number].Device = device
		if i := slices.IndexFunc(detected, same); i >= 0 {
			gpus[number] = detected[i]
		}
	}
	return gpus, nil
}

// visibleDevices returns CUDA_VISIBLE_DEVICES for a task with the given devices.
// CUDA numbers only the devices that a process may open, so a UUID is better
// where there is one.
func (n node) visibleDevices(numbers []int) string {
	names := make([]string, len(numbers))
	for i, number := range numbers {
		if number < len(n.gpus) {
			names[i] = n.gpus[number].UUID
		}
		names[i] = cmp.Or(names[i], fmt.Sprint(number))
	}
	return strings.Join(names, ",")
}
