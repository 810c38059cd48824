package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/agent"
)

// addAgentFlags adds the flags that describe a node, but for its name and its
// data directory.
func addAgentFlags(cmd *cobra.Command, c *agent.Config) {
	flags := cmd.Flags()
	flags.StringVar(&c.Resources, "resources", "", `what the node offers, such as "cpus:8;mem:16GiB"; names left out are detected`)
	flags.Var((*pairsFlag)(&c.Attributes), "attribute", "an attribute for constraints to name, with commas between its values (repeatable)")
	flags.StringVar(&c.Pool, "pool", "", "the pool that the node belongs to")
	flags.StringVar(&c.Address, "node-address", "", "the host name or IP address at which the node's tasks are reached (default: detected)")
	flags.StringSliceVar(&c.GPUs, "gpu", nil, "the `device` files of the node's GPUs, in the order of their numbers (default: detected)")
	flags.BoolVar(&c.RevocableMem, "revocable-mem", false, "offer unused memory to revocable tasks, as well as unused cpus")
	c.Isolation = agent.IsolationAuto
	flags.Var((*isolationFlag)(&c.Isolation), "isolation", "auto uses cgroups where the agent may; none enforces no limits")
	completeFlag(cmd, "isolation", agent.IsolationAuto, agent.IsolationNone)
	flags.StringVar(&c.Role, "role", "", "the only role that the node serves; an agent that is not root needs one")
	flags.StringSliceVar(&c.AllowRoot, "allow-root", nil, "a `role` whose account may be root (repeatable)")
	flags.StringVar(&c.Runtime, "runtime", "runc", "the program that runs containers")
	flags.StringArrayVar(&c.Mounts, "allow-mount", nil, "a `path` that containers may mount; add :rw to let them write (repeatable)")
	c.ImageCacheBytes = 20 << 30
	flags.Var((*sizeFlag)(&c.ImageCacheBytes), "image-cache", "how much of unpacked images to keep")
	c.SandboxAge = agent.DefaultSandboxAge
	flags.Var((*durationFlag)(&c.SandboxAge), "sandbox-age", "how long to keep an ended task's sandbox and logs")
	flags.IntVar(&c.Sandboxes, "sandboxes", agent.DefaultSandboxes, "how many ended tasks' sandboxes and logs to keep")
}

type isolationFlag string

func (f *isolationFlag) Type() string   { return "string" }
func (f *isolationFlag) String() string { return string(*f) }

func (f *isolationFlag) Set(text string) error {
	if text != agent.IsolationAuto && text != agent.IsolationNone {
		return errors.New("use auto or none")
	}
	*f = isolationFlag(text)
	return nil
}

// sizeFlag is a number of bytes, written as an amount of disk is.
type sizeFlag int64

func (f *sizeFlag) Type() string { return "size" }

func (f *sizeFlag) String() string {
	return resource.Format(resource.Disk, resource.Amount(*f>>20)*resource.One)
}

func (f *sizeFlag) Set(text string) error {
	amount, err := resource.ParseAmount(resource.Disk, text)
	if err == nil && (amount < resource.One || amount > resource.MaxPerHolder) {
		err = errors.New("give a size from 1MiB to 900TiB")
	}
	*f = sizeFlag(amount/resource.One) << 20
	return err
}
