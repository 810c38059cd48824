package machine

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// GPU is one device. Its place in a node's list is its number.
type GPU struct {
	// Device is its file, such as /dev/nvidia0.
	Device string
	// Model is its name as an attribute, such as A100.
	Model string
	// UUID names it to CUDA, whichever other devices a task can see.
	UUID string
	// Split is set while MIG divides it.
	Split bool
}

// NVIDIA lists the devices that NVIDIA's driver shows beneath root, which is
// the machine's root directory, in the order of their places on the PCI bus.
func NVIDIA(root fs.FS) ([]GPU, error) {
	files, err := fs.Glob(root, "proc/driver/nvidia/gpus/*/information")
	if err != nil {
		return nil, err
	}
	var gpus []GPU
	for _, file := range files {
		content, err := fs.ReadFile(root, file)
		if err != nil {
			return nil, err
		}
		facts := map[string]string{}
		for line := range strings.Lines(string(content)) {
			name, value, _ := strings.Cut(line, ":")
			facts[name] = strings.TrimSpace(value)
		}
		minor, err := strconv.Atoi(facts["Device Minor"])
		if err != nil {
			return nil, fmt.Errorf("/%s gives no device number; name the devices with --gpu", file)
		}
		gpu := GPU{Device: "/dev/nvidia" + strconv.Itoa(minor), Model: shortModel(facts["Model"])}
		// A container's /proc lists the host's devices, not only its own.
		if _, err := fs.Stat(root, gpu.Device[1:]); err != nil || facts["GPU Excluded"] == "Yes" {
			continue
		}
		// The driver shows question marks until a device has been initialised.
		if uuid := facts["GPU UUID"]; !strings.Contains(uuid, "?") {
			gpu.UUID = uuid
		}
		instances, _ := fs.Glob(root, fmt.Sprintf("proc/driver/nvidia/capabilities/gpu%d/mig/gi*", minor))
		gpu.Split = len(instances) > 0
		gpus = append(gpus, gpu)
	}
	return gpus, nil
}

// Undriven counts NVIDIA's GPUs on the PCI bus that its driver does not show.
// Those that are set aside for virtual machines do not count.
func Undriven(root fs.FS) (count int) {
	devices, _ := fs.ReadDir(root, "sys/bus/pci/devices")
	for _, device := range devices {
		read := func(name string) string {
			text, _ := fs.ReadFile(root, "sys/bus/pci/devices/"+device.Name()+"/"+name)
			return string(text)
		}
		if !strings.HasPrefix(read("vendor"), "0x10de") || !strings.HasPrefix(read("class"), "0x03") || strings.Contains(read("uevent"), "DRIVER=vfio") {
			continue
		}
		if _, err := fs.Stat(root, "proc/driver/nvidia/gpus/"+device.Name()); err != nil {
			count++
		}
	}
	return count
}

// shortModel turns "NVIDIA A100-SXM4-80GB" into "A100", and "NVIDIA GeForce RTX
// 4090" into "RTX4090": the name without its brand, form and memory.
func shortModel(name string) string {
	var short string
	for _, word := range strings.FieldsFunc(name, func(r rune) bool { return r == ' ' || r == '-' }) {
		if slices.Contains([]string{"NVIDIA", "Tesla", "GeForce", "Quadro", "Unknown"}, word) {
			continue
		}
		if short += word; strings.ContainsAny(word, "0123456789") {
			break
		}
	}
	return short
}
