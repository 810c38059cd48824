//go:build linux

package runner

import (
	"cmp"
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
	"golang.org/x/sys/unix"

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

func (n *node) owner(id, file string) string {
	info, err := os.Stat(filepath.Join(n.SandboxDir(id), file))
	must(n.t, err)
	return fmt.Sprint(statOf(info).Uid, ":", statOf(info).Gid)
}

func TestContainersOwnUserIsTheAccountAndItsOthersAreNobodys(t *testing.T) {
	shared := searchableDir(t)
	must(t, errors.Join(os.WriteFile(shared+"/group", []byte("group's\n"), 0o040), os.Chown(shared+"/group", 0, 61003), os.WriteFile(shared+"/root", nil, 0o600)))
	n := newContainerNode(t, Options{Containers: ContainerOptions{Mounts: []MountRule{{Path: shared}}}})
	const give = "touch given && chown 999:999 given && echo given; "
	task := n.shell("root", "touch /app/new && cat /shared/group && ! cat /shared/root && "+give+untilGo)
	task.Config.Mounts = []job.Mount{{Source: shared, Target: "/shared"}}
	n.start(task)
	n.awaitOutput("root", "group's\ngiven")
	other := n.shell("other", give+untilGo)
	other.Account = neighbour
	n.start(other)
	n.awaitOutput("other", "given")
	if mine, theirs := n.owner("root", "given"), n.owner("other", "given"); mine == theirs || strings.HasPrefix(mine, "999") {
		t.Errorf("the two accounts' user 999 are %s and %s on the node", mine, theirs)
	}

	task = n.shell("stated", "id -u; whoami; grep CapEff /proc/self/status; touch mine /data/mine && ! touch /app/new")
	task.Config.Image = n.registry.Push("user:1", v1.Config{User: "1000", Volumes: map[string]struct{}{"/data": {}}}, n.layer)
	wantEqual(t, n.output(task), "1000\nuser\nCapEff:\t0000000000000000\n")
	wantEqual(t, n.owner("stated", "mine"), "61001:61002")
}

func TestImageArgsGoToTheEntryPoint(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("args", "")
	task.Config.Command, task.Config.ImageArgs = job.Command{}, []string{"echo $0 $(cat greeting)", "well"}
	task.Plan = task.Config.Plan()
	wantEqual(t, n.output(task), "well hello\n")
}

func TestWhatAnEntryPointGivesToTheImagesUserIsTheRolesAfterwards(t *testing.T) {
	data := searchableDir(t)
	n := newContainerNode(t, Options{Containers: ContainerOptions{Mounts: []MountRule{{Path: data, Writable: true}}}})
	must(t, errors.Join(os.Chown(data, int(tenant.UID), 0), os.Chmod(data, private)))
	image := n.registry.Push("drops:1", v1.Config{}, n.layer, imagetest.Archive(t,
		imagetest.File("etc/passwd", "root:x:0:0::/:/bin/sh\napp:x:999:999::/:/bin/sh\n"), imagetest.File("etc/group", "root:x:0:\napp:x:999:\n")))
	dropping := func(id, script string) Launch {
		task := n.shell(id, "chown app:app /data && exec su -p app -c 'umask 077; cd /sandbox && "+script+"'")
		task.Job, task.Config.Image, task.Config.Mounts = "shop/prod/db", image, []job.Mount{{Source: data, Target: "/data", Writable: true}}
		return task
	}
	first := dropping("first", "mkdir /data/base && cat key >/data/base/row && touch own && ln -s / /data/link")
	first.Config.Secrets = []job.Secret{{Name: "key", Path: "key"}}
	sandbox, err := n.Prepare("first", tenant)
	must(t, err)
	must(t, sandbox.WriteSecrets(map[string][]byte{"key": []byte("s3")}))
	n.output(first)
	plain := func(id string) Launch {
		task := shell(id, "cat "+data+"/base/row")
		task.Account = tenant
		return task
	}
	wantEqual(t, n.output(plain("plain")), "s3")

	// The job finds its files as it left them, and keeps them while any of its tasks runs.
	n.start(dropping("stays", "echo up; "+untilGo+"; cat /data/base/row"))
	n.awaitOutput("stays", "up")
	wantEqual(t, n.output(dropping("second", "cat /data/base/row")), "s3")
	n.release("stays")
	n.wantExit("stays", job.ReasonExited, 0)
	wantEqual(t, n.output(plain("last")), "s3")
}

func TestAMountIsNotHiddenByOneAboveIt(t *testing.T) {
	outer, inner := searchableDir(t), searchableDir(t)
	must(t, errors.Join(os.Chmod(inner, 0o777), os.Mkdir(outer+"/out", 0o755)))
	n := newContainerNode(t, Options{Containers: ContainerOptions{Mounts: []MountRule{{Path: outer}, {Path: inner, Writable: true}}}})
	task := n.shell("a", "touch /data/out/result")
	task.Config.Mounts = []job.Mount{{Source: inner, Target: "/data/out", Writable: true}, {Source: outer, Target: "/data"}}
	n.output(task)
	wantEqual(t, exists(inner+"/result"), true)
}

func TestContainerIsStoppedByItsImagesSignal(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("a", "trap 'exit 3' USR1; echo ready; while :; do sleep 0.02; done")
	task.Config.Image = n.registry.Push("quits:1", v1.Config{StopSignal: "SIGUSR1"}, n.layer)
	n.start(task)
	n.awaitOutput("a", "ready")
	n.Stop("a", time.Hour, job.ReasonKilled, "")
	n.wantExit("a", job.ReasonKilled, 3)
}

func TestContainerRunsTheDigestThatItIsToldOfWhereverItsTagHasMoved(t *testing.T) {
	n := newContainerNode(t, Options{})
	var pinned string
	run := func(id, digest string) string {
		task := n.shell(id, "echo $FROM_IMAGE")
		task.Digest, task.Pin = digest, func(_ context.Context, found string) (string, error) {
			pinned = cmp.Or(pinned, found)
			return pinned, nil
		}
		return n.output(task)
	}
	wantEqual(t, run("first", ""), "image\n")
	n.registry.Push("app:1", v1.Config{Env: []string{"FROM_IMAGE=moved"}}, n.layer)
	wantEqual(t, run("asks", "")+run("told", pinned), "image\nimage\n")
	pinned = ""
	wantEqual(t, run("next-version", ""), "moved\n")
}

func TestContainerSeesWhatIsMountedBeneathAMount(t *testing.T) {
	needRoot(t)
	dir := searchableDir(t)
	must(t, errors.Join(os.Mkdir(dir+"/beneath", 0o755), unix.Mount("tmpfs", dir+"/beneath", "tmpfs", unix.MS_NOEXEC, "mode=777,size=1m")))
	t.Cleanup(func() { must(t, unix.Unmount(dir+"/beneath", unix.MNT_DETACH)) })
	n := newContainerNode(t, Options{Containers: ContainerOptions{Mounts: []MountRule{{Path: dir, Writable: true}}}})
	task := n.shell("a", "echo kept >/out/beneath/result && cat /in/beneath/result && ! touch /in/beneath/new")
	task.Config.Mounts = []job.Mount{{Source: dir, Target: "/out", Writable: true}, {Source: dir, Target: "/in"}}
	wantEqual(t, n.output(task), "kept\n")
	wantEqual(t, exists(dir+"/beneath/result"), true)
}

func TestContainerMayLockMemory(t *testing.T) {
	if err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 1 << 20, Max: unix.RLIM_INFINITY}); err != nil {
		t.Skip("needs CAP_SYS_RESOURCE, which the guest has")
	}
	n := newContainerNode(t, Options{})
	wantEqual(t, n.output(n.shell("a", "ulimit -l")), "unlimited\n")
}

func TestContainerRunsItsImageAsTheAccount(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("own", "")
	task.Config.Command.Args, task.Env = nil, []string{"BOTH=job"}
	wantEqual(t, n.output(task), "hello\nimage job\n")

	network, err := os.Readlink("/proc/self/ns/net")
	must(t, err)
	got := n.output(n.shell("given", `pwd; whoami; grep -E 'NoNewPrivs|Seccomp:' /proc/self/status; ! unshare -U true; ! grep task- /proc/self/cgroup; readlink /proc/self/ns/net
		echo made >file; dd if=/dev/zero of=/tmp/scratch bs=1024 count=1024; test ! -e `+string(n.dir)))
	wantEqual(t, got, "/sandbox\nroot\nNoNewPrivs:\t1\nSeccomp:\t2\n"+network+"\n")
	wantEqual(t, n.owner("given", "file"), "61001:61002")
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
	wantEqual(t, n.exec("a", "id -u; cat /app/greeting; echo $SECRET; exit 2", 2), "0\nhello\ns3\n")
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
	cdi := searchableDir(t)
	must(t, os.Chmod(cdi, 0o777))
	n := newContainerNode(t, Options{Containers: ContainerOptions{CDIDirs: []string{cdi}}})
	task := n.shell("a", "ls /dev/gpu*; head -c 1 /dev/gpu1 | wc -c; cat /lib/driver; echo $VENDOR")
	task.GPUs, task.Devices = []int{0}, []string{"/dev/zero", "/dev/full"}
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
	wantEqual(t, n.output(task), "/dev/gpu1\n1\ndriver\nyes\n")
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

func TestImagesInUseKeepNoOtherAccountFromRunningOne(t *testing.T) {
	n := newContainerNode(t, Options{})
	size := len(n.layer)
	n.options.Containers.CacheBytes = int64(size) * 5
	n.restart()
	large := n.shell("large", untilGo)
	large.Config.Image = n.registry.Push("large:1", v1.Config{}, n.layer, imagetest.Archive(t, imagetest.File("padding", strings.Repeat("x", size*7/2))))
	n.start(large)
	wantError(t, n.Start(t.Context(), n.shell("own", "true")), "taken by images in use")
	other := n.shell("other", "true")
	other.Account = neighbour
	n.output(other)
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
