package agent

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"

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
	gpus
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
	if len(n.offered) > 0 {
		detected = append(detected, resource.Resource{Name: resource.GPUs, Scalar: resource.Amount(len(n.offered)) * resource.One})
		model := n.offered[0].Model
		if model != "" && !slices.ContainsFunc(n.offered, func(gpu machine.GPU) bool { return gpu.Model != model }) {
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
	if stated := n.resources.Quantities()[resource.GPUs]; len(n.offered) > 0 && stated > resource.Amount(len(n.offered))*resource.One {
		return n, fmt.Errorf("--resources gives %v gpus, but the node has %d devices; lower it, or name the devices with --gpu", stated, len(n.offered))
	}
	return n, nil
}
