package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/node/agent/machine"
)

// defaultGPUInterval is the time between looks for GPUs whose driver came late.
const defaultGPUInterval = 10 * time.Second

var errRedescribed = errors.New("the node's GPUs have changed")

// gpus is what a machine has of them.
type gpus struct {
	// offered are the node's, in the order of their numbers.
	offered []machine.GPU
	// shown are those that the driver shows, in the order in which CUDA counts.
	// all adds any others that the operator has named.
	shown, all []machine.GPU
	// notes tells the operator of any that they may miss.
	notes []string
}

// findGPUs offers the devices named, or else all that the driver shows whole.
func findGPUs(devices []string, root fs.FS) (found gpus, err error) {
	found.shown, err = machine.NVIDIA(root)
	if found.all = slices.Clone(found.shown); len(devices) == 0 {
		for _, gpu := range found.all {
			if gpu.Split {
				found.notes = append(found.notes, splitError(gpu).Error())
			} else {
				found.offered = append(found.offered, gpu)
			}
		}
		if count := machine.Undriven(root); count > 0 {
			found.notes = append(found.notes, fmt.Sprintf("%d of NVIDIA's GPUs are not offered, as its driver does not show them; they will be once it does", count))
		}
		return found, err
	}
	for _, device := range devices {
		device = path.Clean(device)
		if _, err := fs.Stat(root, strings.TrimPrefix(device, "/")); err != nil || !path.IsAbs(device) {
			return found, fmt.Errorf("--gpu %q does not exist; give the full path of a device file, such as /dev/nvidia0", device)
		}
		same := func(gpu machine.GPU) bool { return gpu.Device == device }
		if slices.ContainsFunc(found.offered, same) {
			return found, fmt.Errorf("--gpu %q is given twice; name each device once", device)
		}
		if !slices.ContainsFunc(found.all, same) {
			found.all = append(found.all, machine.GPU{Device: device})
		}
		gpu := found.all[slices.IndexFunc(found.all, same)]
		if gpu.Split {
			return found, fmt.Errorf("--gpu: %w", splitError(gpu))
		}
		found.offered = append(found.offered, gpu)
	}
	return found, nil
}

func splitError(gpu machine.GPU) error {
	return fmt.Errorf("%s is divided by MIG, whose parts Stint cannot offer; switch that off with `nvidia-smi -mig 0`, and let tasks share it with `gpus: 0.25`", gpu.Device)
}

func (g gpus) devices() (files []string) {
	for _, gpu := range g.offered {
		files = append(files, gpu.Device)
	}
	return files
}

// sight is which GPUs a task can open beside its own.
type sight uint8

const (
	seesAll        sight = iota
	seesUnoffered        // the device controller refuses the node's others
	seesOnlyItsOwn       // in a container
)

// visibleDevices returns CUDA_VISIBLE_DEVICES for a task with the given GPUs. One
// without a UUID is named by its place among those that the task can open, which
// are all that CUDA counts.
func (g gpus) visibleDevices(numbers []int, sees sight) string {
	opens := slices.DeleteFunc(slices.Clone(g.all), func(gpu machine.GPU) bool {
		number := slices.Index(g.offered, gpu)
		return !slices.Contains(numbers, number) && (sees == seesOnlyItsOwn || sees == seesUnoffered && number >= 0)
	})
	names := make([]string, len(numbers))
	for i, number := range numbers {
		if names[i] = strconv.Itoa(number); number < len(g.offered) {
			names[i] = cmp.Or(g.offered[number].UUID, strconv.Itoa(slices.Index(opens, g.offered[number])))
		}
	}
	return strings.Join(names, ",")
}

// watchGPUs describes the node anew when its GPUs change, as when their driver
// is loaded after the agent has started.
func (a *Agent) watchGPUs(ctx context.Context) {
	for sleep(ctx, cmp.Or(a.config.gpuInterval, defaultGPUInterval)) {
		before := a.node.Load()
		// The PCI bus is long, and matters only when the driver's list has changed.
		if shown, _ := machine.NVIDIA(a.config.root); slices.Equal(shown, before.shown) {
			continue
		}
		now, err := describeNode(a.config, a.config.root)
		if err != nil {
			continue
		}
		a.mu.Lock()
		if !a.wouldRenumber(before.gpus, now.gpus) {
			a.node.Store(&now)
			a.endSession(errRedescribed)
		}
		a.mu.Unlock()
	}
}

// wouldRenumber reports whether a number that a task has would name another
// device. The caller holds the lock.
func (a *Agent) wouldRenumber(before, now gpus) bool {
	was, is := before.devices(), now.devices()
	for _, t := range a.tasks {
		for _, number := range t.GPUs {
			if t.phase != ended && number < len(was) && (number >= len(is) || is[number] != was[number]) {
				return true
			}
		}
	}
	return false
}
