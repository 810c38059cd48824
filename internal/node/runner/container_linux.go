package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/bundle"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/image"
	"github.com/stint-scheduler/stint/internal/node/runner/keeper"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const defaultCacheBytes = 20 << 30

// images is the cache, opened when the first task needs it.
type images struct {
	mu    sync.Mutex
	cache *image.Cache
}

func (r *Runner) imageCache() (cache *image.Cache, err error) {
	r.images.mu.Lock()
	defer r.images.mu.Unlock()
	if r.images.cache == nil {
		r.images.cache, err = image.OpenCache(r.dir.Images(), cmp.Or(r.options.Containers.CacheBytes, defaultCacheBytes), r.usesImage)
	}
	return r.images.cache, err
}

// PulledBytes grows for as long as any image is being pulled.
func (*Runner) PulledBytes() int64 { return image.Received() }

func (r *Runner) usesImage(root string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.tasks {
		if e.status.Image == root {
			return true
		}
	}
	return false
}

// stageContainer pulls the task's image and writes its bundle.
func (r *Runner) stageContainer(ctx context.Context, task Launch, user *protocol.User) (*protocol.Container, error) {
	r.mu.Lock()
	cgroups := r.cgroups
	r.mu.Unlock()
	runtime, err := r.options.Containers.findRuntime()
	if err != nil {
		return nil, err
	} else if os.Geteuid() != 0 || cgroups.Root.IsZero() {
		return nil, errors.New("cannot run an image on this node: containers need an agent that is root and has cgroups")
	}
	launch := &protocol.Container{Runtime: runtime}
	container := bundle.Container{
		Program: protocol.Program{User: cmp.Or(user, &protocol.User{})}, WorkingDir: bundle.Sandbox, CgroupsPath: cgroups.RuntimePath(task.ID, cgroup.LimitsOf(&task.Config)),
		Binds: []bundle.Bind{{Source: r.dir.Sandbox(task.ID), Target: bundle.Sandbox, Writable: true}},
	}
	// A binary that has been removed must not keep containers from starting.
	if _, err := os.Stat(r.options.Binary); err == nil {
		container.Binds = append(container.Binds, bundle.Bind{Source: r.options.Binary, Target: ContainerBinary})
	}
	for i, mount := range task.Config.Mounts {
		source, err := r.options.Containers.allow(mount)
		if err != nil {
			return nil, fmt.Errorf("cannot mount %s: %w", mount.Source, err)
		}
		launch.Pins = append(launch.Pins, source)
		container.Binds = append(container.Binds, bundle.Bind{
			Source: filepath.Join(r.dir.Bundle(task.ID), protocol.BundlePin(i)), Target: mount.Target, Writable: mount.Writable,
		})
	}
	pulled, err := r.pull(ctx, task)
	if err != nil {
		return nil, err
	}
	launch.Image = pulled.Root
	container.Program.Env = protocol.MergeEnv([]string{"PATH=" + defaultPath}, pulled.Env, task.Account.identityEnv(bundle.Sandbox), renumberGPUs(task))
	if container.Program.Argv = task.Plan.Processes[0].Command.Argv(); !task.Plan.IsPlain() {
		container.Program.Argv = []string{ContainerBinary, keeper.AnchorCommand}
	} else if len(container.Program.Argv) == 0 {
		container.Program.Argv = slices.Concat(pulled.Entrypoint, pulled.Cmd)
		container.WorkingDir = cmp.Or(pulled.WorkingDir, bundle.Sandbox)
	}
	if len(container.Program.Argv) == 0 {
		return nil, fmt.Errorf("image %s has no command of its own; give the job one", task.Config.Image)
	}
	if err := r.writeBundle(task, container); err != nil {
		return nil, nodeFault(err)
	}
	return launch, nil
}

func (r *Runner) pull(ctx context.Context, task Launch) (image.Image, error) {
	cache, err := r.imageCache()
	if err != nil {
		return image.Image{}, nodeFault(err)
	}
	pulled, release, err := cache.Pull(ctx, task.Config.Image, task.Credentials)
	if errors.Is(err, image.ErrFull) || errors.Is(err, syscall.ENOSPC) {
		return pulled, nodeFault(err)
	} else if err != nil {
		return pulled, err
	}
	defer release()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks[task.ID].status.Image = pulled.Root // from here on, usesImage protects it
	return pulled, nil
}

func (r *Runner) writeBundle(task Launch, container bundle.Container) error {
	spec, dirs := container.Spec(), r.options.Containers.CDIDirs
	if dirs == nil {
		dirs = []string{"/etc/cdi", "/var/run/cdi"}
	}
	if err := bundle.AddGPUs(spec, task.GPUs, dirs); err != nil {
		return err
	}
	config, err := json.Marshal(spec)
	if err == nil {
		err = os.Mkdir(r.dir.Bundle(task.ID), private)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.dir.Bundle(task.ID), protocol.BundleConfig), config, 0o600)
}

func (o ContainerOptions) findRuntime() (string, error) {
	name := cmp.Or(o.Runtime, "runc")
	path, err := exec.LookPath(name)
	if err != nil && !strings.Contains(name, "/") {
		path, err = exec.LookPath("/usr/sbin/" + name) // where Debian has it, off many a PATH
	}
	if err != nil {
		return "", fmt.Errorf("cannot run an image on this node: the container runtime %q was not found; install runc", name)
	}
	return filepath.Abs(path)
}

// allow returns the real path of a mount's source, if a rule covers it.
func (o ContainerOptions) allow(mount job.Mount) (string, error) {
	if !filepath.IsAbs(mount.Source) || !filepath.IsAbs(mount.Target) || filepath.Clean(mount.Target) == "/" {
		return "", errors.New("source and target must be absolute paths, and the target not /")
	}
	source, sourceErr := filepath.EvalSymlinks(mount.Source)
	refusal := errors.New("it is not beneath a path that this node's operator allows for mounts")
	for _, rule := range o.Mounts {
		allowed, err := filepath.EvalSymlinks(rule.Path)
		switch {
		case sourceErr != nil && within(rule.Path, mount.Source):
			refusal = errors.New("it does not exist on this node")
		case sourceErr != nil || err != nil || !within(allowed, source):
		case mount.Writable && !rule.Writable:
			refusal = errors.New("this node's operator allows it to be mounted only for reading")
		default:
			return source, nil
		}
	}
	return "", refusal
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// renumberGPUs returns the task's environment with its GPUs numbered from 0, as
// CUDA numbers those that it can open. Names other than numbers hold anywhere.
func renumberGPUs(task Launch) []string {
	const variable = "CUDA_VISIBLE_DEVICES="
	env, own := slices.Clone(task.Env), slices.Sorted(slices.Values(task.GPUs))
	for i, pair := range env {
		if list, ok := strings.CutPrefix(pair, variable); ok {
			names := strings.Split(list, ",")
			for j, name := range names {
				if number, err := strconv.Atoi(name); err == nil && slices.Contains(own, number) {
					names[j] = strconv.Itoa(slices.Index(own, number))
				}
			}
			env[i] = variable + strings.Join(names, ",")
		}
	}
	return env
}
