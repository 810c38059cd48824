package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/bundle"
	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
	"github.com/stint-scheduler/stint/internal/node/runner/image"
	"github.com/stint-scheduler/stint/internal/node/runner/keeper"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

const (
	containerSandbox  = bundle.Sandbox
	defaultCacheBytes = 20 << 30
	// registryPatience is how long a task waits for a registry that is down.
	registryPatience = 3 * time.Minute
)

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
	limits := (&protocol.Launch{Assignment: task.Assignment}).Limits()
	container := bundle.Container{Root: r.dir.Root(), CgroupsPath: cgroups.RuntimePath(task.ID, limits)}
	if err := r.addBinds(task, launch, &container); err != nil {
		return nil, err
	}
	var owner idmap.Owner
	if user != nil && user.UID != 0 {
		owner, container.NodeGroups = idmap.Owner{UID: user.UID, GID: user.GID}, user.Groups
		if owner.Block, err = idmap.Claim(r.dir.Blocks(), user.UID); err != nil {
			return nil, nodeFault(err)
		}
	}
	pulled, err := r.pullPinned(ctx, task, owner)
	if err != nil {
		return nil, err
	}
	container.IDs, container.Groups = idmap.Map{Owner: owner, User: pulled.User.UID, Group: pulled.User.GID}, pulled.User.Groups
	uid, gid := container.IDs.OnNode(0, 0)
	launch.Image, launch.Root = pulled.Root, protocol.User{UID: uint32(uid), GID: uint32(gid)}
	if task.Plan.Main() >= 0 {
		launch.StopSignal = signalNumber(pulled.StopSignal)
	}
	launch.Owner, launch.Binds = owner, containerBinds(task, user, pulled.Exposed)
	if err := setProgram(&container, launch, task, pulled); err != nil {
		return nil, err
	}
	if err := r.openUp(task, container.IDs); err != nil {
		return nil, nodeFault(err)
	}
	if err := r.writeBundle(task, container); err != nil {
		return nil, nodeFault(err)
	}
	return launch, nil
}

func (r *Runner) addBinds(task Launch, launch *protocol.Container, container *bundle.Container) error {
	bind := func(source, target string, writable bool) {
		container.Binds = append(container.Binds, bundle.Bind{Source: r.dir.Pin(len(launch.Pins)), Target: target})
		launch.Pins = append(launch.Pins, protocol.Pin{Source: source, Writable: writable})
	}
	bind(r.dir.Sandbox(task.ID), bundle.Sandbox, true)
	for _, file := range [][2]string{{"/etc/resolv.conf", "/etc/resolv.conf"}, {"/etc/hosts", "/etc/hosts"}, {r.options.Binary, ContainerBinary}} {
		// One that is missing, such as a binary that has been removed, keeps no container from starting.
		if source, err := filepath.EvalSymlinks(file[0]); err == nil && file[0] != "" {
			bind(source, file[1], false)
		}
	}
	for i, v := range task.Volumes {
		bind(r.VolumeData(v.ID), task.Config.Volumes[i].ContainerPath(), true)
	}
	for _, mount := range task.Config.Mounts {
		source, err := r.options.Containers.allow(mount)
		if err != nil {
			return fmt.Errorf("cannot mount %s: %w", mount.Source, err)
		}
		bind(source, mount.Target, mount.Writable)
	}
	return nil
}

func setProgram(container *bundle.Container, launch *protocol.Container, task Launch, pulled image.Image) error {
	user := &Account{Name: pulled.User.Name}
	container.Env = protocol.MergeEnv(task.withStint(protocol.MergeEnv([]string{"PATH=" + defaultPath}, pulled.Env), ContainerBinary), user.identityEnv(bundle.Sandbox), task.Env)
	container.Argv, container.WorkingDir = task.Plan.Processes[0].Command.Argv(), bundle.Sandbox
	if len(task.Config.ImageArgs) > 0 {
		pulled.Cmd = task.Config.ImageArgs
	}
	if main := task.Plan.Main(); main > 0 && task.Plan.Processes[main].Command.IsZero() {
		own := task.entered(slices.Concat(pulled.Entrypoint, pulled.Cmd))
		if container.Argv = own; len(own) > 0 {
			task.Plan.Processes[main].Command.Args, launch.MainDir = own, pulled.WorkingDir // the keeper's plan is this one
			container.Argv = []string{ContainerBinary, keeper.AnchorCommand}
		}
	} else if !task.Plan.IsPlain() {
		container.Argv = []string{ContainerBinary, keeper.AnchorCommand}
	} else if len(container.Argv) == 0 {
		container.Argv, container.WorkingDir = task.entered(slices.Concat(pulled.Entrypoint, pulled.Cmd)), cmp.Or(pulled.WorkingDir, bundle.Sandbox)
	}
	if len(container.Argv) == 0 {
		return fmt.Errorf("image %s has no command of its own; give the job one", task.Config.Image)
	}
	return nil
}

// signalNumber reads a STOPSIGNAL, such as SIGQUIT, QUIT, 3 or SIGRTMIN+3. It returns 0 for none.
func signalNumber(name string) int {
	if number, err := strconv.Atoi(name); err == nil && number > 0 && number <= 64 {
		return number
	}
	name = strings.TrimPrefix(strings.ToUpper(name), "SIG")
	if offset, ok := strings.CutPrefix(name, "RTMIN+"); ok {
		const firstRealTime = 34 // as the C library counts
		if number, err := strconv.Atoi(offset); err == nil && number >= 0 && number <= 64-firstRealTime {
			return firstRealTime + number
		}
	}
	return int(unix.SignalNum("SIG" + name))
}

// openUp closes a container's directory to all on the node. It then lets each of
// the container's users read the sandbox and write to the task's output. An image
// that starts as root may go on as any of them, so there they all get its secrets
// and may write to the sandbox too.
func (r *Runner) openUp(task Launch, ids idmap.Map) error {
	err := os.Chmod(r.dir.Task(task.ID), private)
	for _, stream := range task.Logs() {
		err = cmp.Or(err, os.Chmod(r.dir.Pipe(task.ID, stream), 0o666))
	}
	if err != nil {
		return err
	}
	sandbox, err := r.dir.OpenSandbox(task.ID)
	if err != nil {
		return err
	}
	defer sandbox.Close()
	uid, gid := ids.OnNode(ids.User, ids.Group)
	for _, v := range task.Volumes {
		if err := r.giveIfEmpty(v.ID, uid, gid); err != nil {
			return err
		}
	}
	return fs.WalkDir(sandbox.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return err
		}
		info, err := entry.Info()
		if err := cmp.Or(err, sandbox.Lchown(path, uid, gid)); err != nil {
			return err
		} else if slices.ContainsFunc(task.Config.Secrets, func(s job.Secret) bool { return s.Path != "" && filepath.Clean(s.Path) == path }) ||
			slices.ContainsFunc(task.Config.Files, func(f job.File) bool { return filepath.Clean(f.Path) == path && len(f.TemplateSecrets()) > 0 }) {
			if ids.User != 0 {
				return nil
			}
			// It is not root's, since ssh refuses a key of its own that others can read.
			nobody, group := ids.OnNode(idmap.Nobody, idmap.Nobody)
			return errors.Join(sandbox.Lchown(path, nobody, group), sandbox.Chmod(path, 0o444))
		} else if path == "." && ids.User == 0 {
			return sandbox.Chmod(path, 0o777)
		}
		own := info.Mode().Perm() & 0o500
		return sandbox.Chmod(path, info.Mode().Perm()|own>>3|own>>6)
	})
}

// pullPinned pulls the image that all tasks of the job's version run.
func (r *Runner) pullPinned(ctx context.Context, task Launch, owner idmap.Owner) (image.Image, error) {
	request := image.Request{Reference: task.Config.Image, Digest: task.Digest, Credentials: task.Credentials, Owner: owner, Patience: registryPatience}
	pulled, err := r.pull(ctx, task.ID, request)
	if err != nil || task.Digest != "" || task.Pin == nil {
		return pulled, err
	}
	if request.Digest, err = task.Pin(ctx, pulled.Digest); err != nil || request.Digest == pulled.Digest {
		return pulled, err
	}
	return r.pull(ctx, task.ID, request)
}

func (r *Runner) pull(ctx context.Context, id string, request image.Request) (image.Image, error) {
	cache, err := r.imageCache()
	if err != nil {
		return image.Image{}, nodeFault(err)
	}
	pulled, release, err := cache.Pull(ctx, request)
	if errors.Is(err, image.ErrFull) || errors.Is(err, syscall.ENOSPC) {
		return pulled, nodeFault(err)
	} else if err != nil {
		return pulled, err
	}
	defer release()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks[id].status.Image = pulled.Root // from here on, usesImage protects it
	return pulled, nil
}

func (r *Runner) writeBundle(task Launch, container bundle.Container) error {
	spec, err := container.Spec()
	if err != nil {
		return err
	}
	dirs := r.options.Containers.CDIDirs
	if dirs == nil {
		dirs = []string{"/etc/cdi", "/var/run/cdi"}
	}
	own, others := task.gpus()
	if len(own) < len(task.GPUs) {
		return errors.New("the node offers GPUs whose devices it does not know; name them with the agent's --gpu")
	}
	if err := errors.Join(bundle.AddGPUs(spec, own, others, dirs), bundle.AddRDMA(spec, "/dev/infiniband")); err != nil {
		return err
	}
	config, err := json.Marshal(spec)
	if err == nil {
		err = errors.Join(os.Mkdir(r.dir.Bundle(task.ID), private), os.MkdirAll(r.dir.Root(), searchable))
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
