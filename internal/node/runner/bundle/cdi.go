package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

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

// AddGPUs gives a container the GPUs of those numbers, with the driver files
// and hooks that their specification lists. A later directory takes precedence.
func AddGPUs(spec *specs.Spec, gpus []int, dirs []string) error {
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
			} else if edits, ok := file.editsFor(gpus); ok {
				return applyAll(spec, edits, path)
			}
		}
	}
	return errors.Join(fmt.Errorf("no CDI specification in %s describes GPUs %v; write one with `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`",
		strings.Join(dirs, " or "), gpus), unreadable)
}

func (f cdiFile) editsFor(gpus []int) ([]cdiEdits, bool) {
	edits := []cdiEdits{f.Edits}
	for _, gpu := range gpus {
		for _, device := range f.Devices {
			if device.Name == strconv.Itoa(gpu) {
				edits = append(edits, device.Edits)
				break
			}
		}
	}
	return edits, strings.HasSuffix(f.Kind, "/gpu") && len(edits) == 1+len(gpus)
}

func applyAll(spec *specs.Spec, all []cdiEdits, path string) error {
	for _, edits := range all {
		spec.Process.Env = protocol.MergeEnv(spec.Process.Env, edits.Env)
		spec.Process.User.AdditionalGids = append(spec.Process.User.AdditionalGids, edits.Groups...)
		for _, m := range edits.Mounts {
			spec.Mounts = append(spec.Mounts, specs.Mount{Source: m.HostPath, Destination: m.ContainerPath, Type: m.Type, Options: m.Options})
		}
		if err := errors.Join(edits.addNodes(spec), edits.addHooks(spec)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func (e cdiEdits) addNodes(spec *specs.Spec) error {
	for _, node := range e.Nodes {
		host := cmp.Or(node.HostPath, node.Path)
		var stat unix.Stat_t
		if err := unix.Stat(host, &stat); err != nil {
			return fmt.Errorf("device %s: %w", host, err)
		} else if stat.Mode&unix.S_IFMT != unix.S_IFCHR {
			return fmt.Errorf("%s is not a character device", host)
		}
		number := uint64(stat.Rdev) //nolint:unconvert // its type differs between systems
		major, minor := int64(unix.Major(number)), int64(unix.Minor(number))
		user := spec.Process.User
		spec.Linux.Devices = append(spec.Linux.Devices, specs.LinuxDevice{
			Path: node.Path, Type: "c", Major: major, Minor: minor, FileMode: new(os.FileMode(0o666)), UID: &user.UID, GID: &user.GID,
		})
		spec.Linux.Resources.Devices = append(spec.Linux.Resources.Devices, specs.LinuxDeviceCgroup{
			Allow: true, Type: "c", Major: &major, Minor: &minor, Access: cmp.Or(node.Permissions, "rwm"),
		})
	}
	return nil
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
