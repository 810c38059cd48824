package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// cdiFile is a specification of the Container Device Interface, as vendors'
// tools write it in YAML or JSON.
type cdiFile struct {
	Kind    string
	Devices []struct {
		Name  string
		Edits cdiEdits `yaml:"containerEdits"`
	}
	Edits cdiEdits `yaml:"containerEdits"`
}

type cdiEdits struct {
	Env   []string
	Nodes []struct {
		Path        string
		HostPath    string `yaml:"hostPath"`
		Permissions string
	} `yaml:"deviceNodes"`
	Mounts []struct {
		HostPath      string `yaml:"hostPath"`
		ContainerPath string `yaml:"containerPath"`
		Type          string
		Options       []string
	}
	Hooks []struct {
		Name      string `yaml:"hookName"`
		Path      string
		Args, Env []string
		Timeout   *int
	}
	Groups []uint32 `yaml:"additionalGids"`
}

// AddGPUs gives a container the GPUs of those device files, and none of the
// others, with the driver files and hooks that their specification lists. A
// later directory takes precedence.
func AddGPUs(spec *specs.Spec, gpus, others, dirs []string) error {
	if len(gpus) == 0 {
		return nil
	}
	var unreadable error
	for _, dir := range slices.Backward(dirs) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if extension := filepath.Ext(path); extension != ".yaml" && extension != ".json" {
				continue
			}
			var file cdiFile
			data, err := os.ReadFile(path)
			if err == nil {
				err = yaml.Unmarshal(data, &file)
			}
			if err != nil {
				unreadable = errors.Join(unreadable, fmt.Errorf("%s: %w", path, err))
			} else if edits, ok := file.editsFor(gpus, others); ok {
				return applyAll(spec, edits, path)
			}
		}
	}
	return errors.Join(fmt.Errorf("no CDI specification in %s describes GPUs %v; write one with `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`",
		strings.Join(dirs, " or "), gpus), unreadable)
}

// editsFor goes by device files. The names in a specification are places in the
// list of whoever wrote it, which need not be the node's.
func (f cdiFile) editsFor(gpus, others []string) ([]cdiEdits, bool) {
	edits := []cdiEdits{f.Edits}
	for _, gpu := range gpus {
		// The fewest files, so neither all GPUs nor a part of one.
		var found *cdiEdits
		for _, device := range f.Devices {
			e := &device.Edits
			if e.has(gpu) && !slices.ContainsFunc(others, e.has) && (found == nil || len(e.Nodes) < len(found.Nodes)) {
				found = e
			}
		}
		if found == nil {
			return nil, false
		}
		edits = append(edits, *found)
	}
	return edits, strings.HasSuffix(f.Kind, "/gpu") && !slices.ContainsFunc(others, f.Edits.has)
}

func (e cdiEdits) has(device string) bool {
	for _, node := range e.Nodes {
		if cmp.Or(node.HostPath, node.Path) == device {
			return true
		}
	}
	return false
}

func applyAll(spec *specs.Spec, all []cdiEdits, path string) error {
	for _, edits := range all {
		spec.Process.Env = protocol.MergeEnv(spec.Process.Env, edits.Env)
		for _, group := range edits.Groups {
			addNodeGroup(spec, group)
		}
		for _, m := range edits.Mounts {
			spec.Mounts = append(spec.Mounts, specs.Mount{Source: m.HostPath, Destination: m.ContainerPath, Type: m.Type, Options: m.Options})
		}
		if err := errors.Join(edits.addNodes(spec), edits.addHooks(spec)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// addNodeGroup makes the container's user a member of one of the node's groups.
func addNodeGroup(spec *specs.Spec, group uint32) {
	if mappings := spec.Linux.GIDMappings; len(mappings) > 0 {
		spec.Linux.GIDMappings, group = idmap.AddGroup(mappings, group)
	}
	spec.Process.User.AdditionalGids = append(spec.Process.User.AdditionalGids, group)
}

func (e cdiEdits) addNodes(spec *specs.Spec) error {
	for _, node := range e.Nodes {
		if err := AddDevice(spec, cmp.Or(node.HostPath, node.Path), node.Path, cmp.Or(node.Permissions, "rwm")); err != nil {
			return err
		}
	}
	return nil
}

// AddDevice shows one of the node's character devices, with its owner and mode.
func AddDevice(spec *specs.Spec, source, target, access string) error {
	var stat unix.Stat_t
	if err := unix.Stat(source, &stat); err != nil {
		return fmt.Errorf("device %s: %w", source, err)
	} else if stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return fmt.Errorf("%s is not a character device", source)
	}
	number := uint64(stat.Rdev) //nolint:unconvert // its type differs between systems
	major, minor := int64(unix.Major(number)), int64(unix.Minor(number))
	spec.Mounts = append(spec.Mounts, specs.Mount{Type: "bind", Source: source, Destination: target, Options: []string{"bind"}})
	spec.Linux.Resources.Devices = append(spec.Linux.Resources.Devices, specs.LinuxDeviceCgroup{Allow: true, Type: "c", Major: &major, Minor: &minor, Access: access})
	return nil
}

// AddRDMA shows the devices beneath dir through which programs use InfiniBand.
// Those that manage the fabric are left out.
func AddRDMA(spec *specs.Spec, dir string) (err error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); name == "rdma_cm" || strings.HasPrefix(name, "uverbs") {
			err = errors.Join(err, AddDevice(spec, filepath.Join(dir, name), "/dev/infiniband/"+name, "rw"))
		}
	}
	return err
}

func (e cdiEdits) addHooks(spec *specs.Spec) error {
	for _, hook := range e.Hooks {
		spec.Hooks = cmp.Or(spec.Hooks, &specs.Hooks{})
		list := map[string]*[]specs.Hook{
			"createRuntime": &spec.Hooks.CreateRuntime, "prestart": &spec.Hooks.CreateRuntime,
			"createContainer": &spec.Hooks.CreateContainer, "startContainer": &spec.Hooks.StartContainer,
			"poststart": &spec.Hooks.Poststart,
		}[hook.Name]
		if list == nil {
			return fmt.Errorf("hooks of kind %q are not supported", hook.Name)
		}
		*list = append(*list, specs.Hook{Path: hook.Path, Args: hook.Args, Env: hook.Env, Timeout: hook.Timeout})
	}
	return nil
}
