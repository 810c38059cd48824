package keeper

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// containerName is every container's name, since each has a runtime root of its own.
const containerName = "task"

// Within the bundle, runtimeState is that root, and pidFile names the process
// that the runtime started last.
const runtimeState, pidFile = "state", "pid"

// runtimeProgram returns a call of the runtime. All that the runtime keeps is in
// the bundle, and all its mounts are in the container's namespace, so there is
// nothing for it to clean up afterwards.
func (k *keeper) runtimeProgram(launch *protocol.Launch, args ...string) protocol.Program {
	return protocol.Program{
		Argv: append([]string{launch.Container.Runtime, "--root", filepath.Join(k.dir.Bundle(launch.ID), runtimeState)}, args...),
		Env:  []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"},
	}
}

// runContainer starts the runtime, which starts the container and exits. The
// container's first process then falls to the keeper, as any orphan does.
func (k *keeper) runContainer(launch *protocol.Launch, stdio [3]*os.File) (process proc.ID, err error) {
	bundle := k.dir.Bundle(launch.ID)
	program := k.runtimeProgram(launch, "--log", filepath.Join(bundle, "runtime.log"), "--log-format", "json",
		"run", "--detach", "--pid-file", pidFile, containerName)
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good: the thread and its mounts end with the goroutine
		if err = k.mountAll(bundle, launch.Container); err == nil {
			process, err = spawn{program: program, dir: bundle, stdio: stdio, oomScore: oomScore(launch)}.fork()
		}
	}()
	<-done
	return process, err
}

// mountAll lays a writable layer over the image and binds the pins, in a mount
// namespace that only this thread and its children see.
func (k *keeper) mountAll(bundle string, container *protocol.Container) error {
	if err := unshareMounts(); err != nil {
		return err
	}
	// Relative names keep commas and colons in the paths out of the options.
	if err := unix.Chdir(bundle); err != nil {
		return err
	}
	if err := errors.Join(unix.Mount("tmpfs", k.dir.Stage(), "tmpfs", 0, "mode=711"), os.Mkdir(k.dir.Root(), 0o755)); err != nil {
		return fmt.Errorf("mount %s: %w", k.dir.Stage(), err)
	}
	if err := errors.Join(os.Symlink(container.Image, "image"), os.Mkdir("work", 0o700),
		os.Mkdir(protocol.BundleLayer, 0o755), os.Chown(protocol.BundleLayer, int(container.Root.UID), int(container.Root.GID))); err != nil {
		return err
	}
	if err := unix.Mount("overlay", k.dir.Root(), "overlay", 0, "lowerdir=image,workdir=work,upperdir="+protocol.BundleLayer); err != nil {
		return fmt.Errorf("mount an overlay in %s (%w); containers need the data directory on a local file system such as ext4 or XFS", bundle, err)
	}
	for i, p := range container.Pins {
		if err := pin(p.Source, k.dir.Pin(i)); err != nil {
			return jobFault{fmt.Errorf("cannot mount %s: %w", p.Source, err)}
		}
	}
	return k.restrictPins(container.Pins)
}

// restrictPins takes devices and setuid from every mount of the pins, and
// writing from those that are not writable. A flag holds for one mount only.
func (k *keeper) restrictPins(pins []protocol.Pin) error {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(k.dir.Stage()))
	for _, mount := range mounts {
		for i, p := range pins {
			if !strings.HasPrefix(mount.Mountpoint+"/", k.dir.Pin(i)+"/") {
				continue
			}
			options, flags := strings.Split(mount.Options, ","), uintptr(unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NOSUID|unix.MS_NODEV)
			if !p.Writable || slices.Contains(options, "ro") {
				flags |= unix.MS_RDONLY
			}
			if slices.Contains(options, "noexec") {
				flags |= unix.MS_NOEXEC
			}
			if err := unix.Mount("", mount.Mountpoint, "", flags, ""); err != nil {
				return jobFault{fmt.Errorf("cannot mount %s: restrict %s: %w", p.Source, mount.Mountpoint, err)}
			}
		}
	}
	return err
}

// pin binds a file or directory, provided that no link led to it. What the node
// mounts beneath it later is not shown, since that would not be restricted.
func pin(source, target string) error {
	file, err := os.OpenFile(source, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if opened, err := os.Readlink(handle(file)); err != nil || opened != source {
		return errors.New("it was replaced after it had been checked")
	}
	if err := makeMountPoint(file, target); err != nil {
		return err
	}
	return errors.Join(unix.Mount(handle(file), target, "", unix.MS_BIND|unix.MS_REC, ""), unix.Mount("", target, "", unix.MS_PRIVATE|unix.MS_REC, ""))
}

// awaitRuntime waits for a runtime that starts a process in a container and
// exits, and then calls started with that process, or with why there is none.
func (k *keeper) awaitRuntime(t *task, runtimePID int, expected expectation, started func(proc.ID, error)) {
	bundle := k.dir.Bundle(t.Launch.ID)
	expected.watch(runtimePID, func(code int) {
		pid, err := readPID(bundle)
		if code != 0 || err != nil {
			started(proc.ID{}, jobFault{runtimeFailure(bundle, code)})
			return
		}
		process, _ := proc.Read(pid) // fails only if it is gone already
		started(proc.ID{PID: pid, Start: process.Start}, nil)
	})
}

func readPID(bundle string) (int, error) {
	text, _ := os.ReadFile(filepath.Join(bundle, pidFile))
	return strconv.Atoi(string(bytes.TrimSpace(text)))
}

// runtimePatience bounds the wait for a runtime that an earlier keeper may have started.
const runtimePatience = 10 * time.Second

// findStarted waits for such a runtime, and calls found with the process that it
// has started, or with none.
func (k *keeper) findStarted(t *task, found func(proc.ID)) {
	bundle, group := k.dir.Bundle(t.Launch.ID), t.Group
	go func() {
		pid, err := readPID(bundle)
		for deadline := time.Now().Add(runtimePatience); err != nil && time.Now().Before(deadline); pid, err = readPID(bundle) {
			time.Sleep(20 * time.Millisecond)
		}
		process, _ := proc.Read(pid)
		if members, _ := group.PIDs(); !slices.Contains(members, pid) {
			process.ID = proc.ID{}
		}
		k.post(func() {
			t.warned, k.due[t] = false, struct{}{}
			found(process.ID)
		})
	}()
}

// anchor is the first process of a container whose processes come and go. The
// kernel hands it their orphans, and ends them all when it exits.
func anchor([]string) error {
	signal.Ignore(unix.SIGCHLD) // so that the dead need no waiting for
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM)
	<-stop
	return nil
}

// runtimeFailure returns the last error in the runtime's log.
func runtimeFailure(bundle string, code int) error {
	cause := "its runtime " + describeCode(code)
	log, _ := os.ReadFile(filepath.Join(bundle, "runtime.log"))
	for line := range bytes.Lines(log) {
		var entry struct{ Level, Msg string }
		if json.Unmarshal(line, &entry) == nil && entry.Level == "error" {
			cause = entry.Msg
		}
	}
	return errors.New("cannot start the container: " + cause)
}

func (k *keeper) containerCommand(launch *protocol.Launch, s spawn, options []string) protocol.Program {
	args := append([]string{"exec"}, options...)
	if s.terminal {
		args = append(args, "--tty")
	}
	for _, pair := range s.program.Env {
		args = append(args, "--env", pair)
	}
	return k.runtimeProgram(launch, append(append(args, containerName), s.program.Argv...)...)
}

// scrubBundle deletes the files that hold an ended container's environment.
func (k *keeper) scrubBundle(id string) {
	_ = os.Remove(filepath.Join(k.dir.Bundle(id), protocol.BundleConfig))
	_ = os.RemoveAll(filepath.Join(k.dir.Bundle(id), runtimeState))
}
