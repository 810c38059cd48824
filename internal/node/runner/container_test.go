//go:build linux

package runner

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/image/imagetest"
)

func staticBusybox(t testing.TB) string {
	path, err := exec.LookPath("busybox")
	if err != nil {
		unavailable(t, "needs busybox-static")
	}
	needStatic(t, path)
	return path
}

func needStatic(t testing.TB, path string) {
	binary, err := elf.Open(path)
	must(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		unavailable(t, "needs a static build of "+path)
	}
}

// containerNode is a node with a registry that has an image of busybox.
type containerNode struct {
	*node
	registry *imagetest.Registry
	layer    []byte
	image    string
}

func newContainerNode(t *testing.T, options Options) *containerNode {
	t.Parallel()
	needRoot(t)
	if _, err := options.Containers.findRuntime(); err != nil {
		unavailable(t, err.Error())
	}
	busybox, err := os.ReadFile(staticBusybox(t))
	must(t, err)
	n := &containerNode{node: newCgroupNode(t, options), registry: imagetest.NewRegistry(t)}
	n.layer = imagetest.Archive(t, imagetest.File("bin/busybox", string(busybox)), imagetest.Symlink("bin/sh", "busybox"),
		imagetest.Dir("tmp", 0o1777), imagetest.File("app/greeting", "hello\n"))
	n.image = n.registry.Push("app:1", v1.Config{
		Entrypoint: []string{"sh", "-c"}, Cmd: []string{"cat greeting; echo $FROM_IMAGE $BOTH"},
		WorkingDir: "/app", Env: []string{"FROM_IMAGE=image", "BOTH=image"}, User: "root",
	}, n.layer)
	return n
}

func (n *containerNode) shell(id, script string) Launch {
	task := shell(id, script)
	task.Config.Image, task.Account = n.image, tenant
	return task
}

func TestContainerRunsItsImageAsTheAccount(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("own", "")
	task.Config.Command.Args, task.Env = nil, []string{"BOTH=job"}
	wantEqual(t, n.output(task), "hello\nimage job\n")

	network, err := os.Readlink("/proc/self/ns/net")
	must(t, err)
	got := n.output(n.shell("given", `pwd; id -u; id -G; grep -E 'CapEff|NoNewPrivs' /proc/self/status; readlink /proc/self/ns/net
		echo made >file; dd if=/dev/zero of=/tmp/scratch bs=1024 count=1024; test ! -e `+string(n.dir)))
	wantEqual(t, got, "/sandbox\n61001\n61002 61003\nCapEff:\t0000000000000000\nNoNewPrivs:\t1\n"+network+"\n")
	wantEqual(t, exists(filepath.Join(n.SandboxDir("given"), "file")), true)
	if used, err := n.DiskUse("given"); err != nil || used < 1<<20 {
		t.Errorf("disk use is %d (%v), without what it wrote over the image", used, err)
	}
	n.output(n.shell("next", "test ! -e /tmp/scratch"))
}

func TestContainerSurvivesARestartAndLeavesNothingBehind(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("a", "echo before; "+untilGo+"; echo after; exit 7")
	task.Env = []string{"SECRET=s3"}
	started := n.start(task)
	group := n.group("a")
	n.restart()
	wantEqual(t, n.status("a").PID, started.PID)
	wantEqual(t, n.exec("a", "id -u; cat /app/greeting; echo $SECRET; exit 2", 2), "61001\nhello\ns3\n")
	wantTerminal(t, n.node, "a")
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = n.Exec(ctx, "a", Command{Argv: sh("echo $$ >hung; sleep 600")}) }()
	eventually(t, "the command runs", func() bool { return n.exec("a", "test -s hung; echo $?", 0) == "0\n" })
	cancel()
	eventually(t, "the cancelled command is dead", func() bool {
		return n.exec("a", "grep -s '^State:.[RS]' /proc/$(cat hung)/status; true", 0) == ""
	})
	if usage := n.Usage()["a"]; usage.Processes == 0 || usage.MemoryBytes == 0 {
		t.Errorf("usage is %+v", usage)
	}
	n.release("a")
	n.wantExit("a", job.ReasonExited, 7)
	wantEqual(t, n.log("a", Stdout), "before\nafter\n")
	wantGone(t, group)
	wantEqual(t, exists(filepath.Join(n.dir.Bundle("a"), "config.json")), false)
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(t, err)
	wantEqual(t, strings.Contains(string(mounts), string(n.dir)), false)
	n.Forget("a")
	must(t, n.Remove("a"))
}

func TestContainerIsStoppedEvenAfterItsKeeperDies(t *testing.T) {
	n := newContainerNode(t, Options{})
	main := identify(t, n.start(n.shell("a", untilGo+"; echo on; sleep 600")).PID)
	n.killKeeper(n.keeper())
	n.release("a")
	n.awaitOutput("a", "on")
	n.Stop("a", 10*time.Millisecond, job.ReasonKilled, "")
	wantEqual(t, n.exit("a").Reason, job.ReasonKilled)
	wantEqual(t, main.Alive(), false)
}

func TestContainerIsHeldToItsMemory(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("a", hog)
	task.Config.Resources, task.Config.MaxProcesses = resource.Quantities{resource.Mem: 32 * resource.One, resource.CPUs: 500}, 100
	n.start(task)
	wantEqual(t, n.exit("a").Reason, job.ReasonOutOfMemory)
}

func TestContainerMountsOnlyWhatTheOperatorAllows(t *testing.T) {
	dir := searchableDir(t)
	at := func(name string) string { return filepath.Join(dir, name) }
	n := newContainerNode(t, Options{Containers: ContainerOptions{Mounts: []MountRule{{Path: at("data")}, {Path: at("scratch"), Writable: true}}}})
	for _, name := range []string{"data", "scratch", "data-not"} {
		must(t, errors.Join(os.Mkdir(at(name), 0), os.Chmod(at(name), 0o777), os.WriteFile(at(name+"/file"), []byte(name), 0o644)))
	}
	must(t, os.Symlink(at("data-not"), at("scratch/link")))

	task := n.shell("a", "cat /data/file /one; touch /scratch/new && ! touch /data/new")
	task.Config.Mounts = []job.Mount{
		{Source: at("data"), Target: "/data"}, {Source: at("scratch/file"), Target: "/one"}, {Source: at("scratch"), Target: "/scratch", Writable: true},
	}
	wantEqual(t, n.output(task), "datascratch")
	wantEqual(t, exists(at("scratch/new")), true)

	for mount, cause := range map[job.Mount]string{
		{Source: at("data-not"), Target: "/x"}:              "not beneath a path",
		{Source: at("data") + "/../data-not", Target: "/x"}: "not beneath a path",
		{Source: at("scratch/link"), Target: "/x"}:          "not beneath a path",
		{Source: at("absent"), Target: "/x"}:                "not beneath a path",
		{Source: at("data/absent"), Target: "/x"}:           "does not exist",
		{Source: at("data"), Target: "/x", Writable: true}:  "only for reading",
		{Source: at("data"), Target: "/"}:                   "the target not /",
	} {
		task := n.shell("b", "true")
		task.Config.Mounts = []job.Mount{mount}
		wantError(t, n.Start(t.Context(), task), cause)
	}
}

func TestContainerGetsOnlyItsOwnGPUsThroughCDI(t *testing.T) {
	cdi := t.TempDir()
	n := newContainerNode(t, Options{Containers: ContainerOptions{CDIDirs: []string{cdi}}})
	task := n.shell("a", "ls /dev/gpu*; head -c 1 /dev/gpu1 | wc -c; cat /lib/driver; echo $CUDA_VISIBLE_DEVICES $VENDOR")
	task.GPUs, task.Env = []int{1}, []string{"CUDA_VISIBLE_DEVICES=1"}
	err := n.Start(t.Context(), task)
	wantError(t, err, "no CDI specification")
	wantEqual(t, errors.Is(err, ErrNodeFault), true)

	must(t, os.WriteFile(filepath.Join(cdi, "driver"), []byte("driver\n"), 0o644))
	must(t, os.WriteFile(filepath.Join(cdi, "gpu.yaml"), fmt.Appendf(nil, `
cdiVersion: 0.5.0
kind: vendor.example/gpu
devices:
  - {name: "0", containerEdits: {deviceNodes: [{path: /dev/gpu0, hostPath: /dev/full}]}}
  - {name: "1", containerEdits: {deviceNodes: [{path: /dev/gpu1, hostPath: /dev/zero}]}}
containerEdits:
  env: [VENDOR=yes]
  mounts: [{hostPath: %[1]s/driver, containerPath: /lib/driver, options: [ro, bind]}]
  hooks: [{hookName: createContainer, path: /bin/sh, args: [sh, -c, ": >%[1]s/hooked"]}]
`, cdi), 0o644))
	wantEqual(t, n.output(task), "/dev/gpu1\n1\ndriver\n0 yes\n")
	wantEqual(t, exists(filepath.Join(cdi, "hooked")), true)
}

func TestContainerThatCannotStartSaysWhy(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("a", "")
	task.Config.Command.Args = []string{"no-such-tool"}
	wantError(t, n.Start(t.Context(), task), `"no-such-tool": executable file not found`)
	task.Config.Command.Args, task.Config.Image = nil, n.registry.Push("bare:1", v1.Config{})
	wantError(t, n.Start(t.Context(), task), "has no command of its own")
	task.Config.Image = n.registry.Reference("app:2")
	wantError(t, n.Start(t.Context(), task), "app:2: not found in its registry")
	n.options.Containers.Runtime = "no-such-runtime"
	n.restart()
	wantError(t, n.Start(t.Context(), task), `runtime "no-such-runtime" was not found`)
	wantEqual(t, len(n.Tasks()), 0)
}

func TestImageOfARunningContainerIsNotEvicted(t *testing.T) {
	n := newContainerNode(t, Options{})
	n.options.Containers.CacheBytes = int64(len(n.layer)) * 3 / 2
	n.restart()
	n.start(n.shell("a", untilGo+"; cat /app/greeting"))
	n.restart()
	other := n.shell("b", "true")
	other.Config.Image = n.registry.Push("other:1", v1.Config{}, n.layer)
	wantError(t, n.Start(t.Context(), other), "taken by images in use")
	n.release("a")
	n.wantExit("a", job.ReasonExited, 0)
	n.output(other)
}
