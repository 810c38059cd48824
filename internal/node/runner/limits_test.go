//go:build linux

package runner

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
)

// hog fills a buffer of 200 MiB.
const hog = "dd if=/dev/zero of=/dev/null bs=209715200 count=1"

func (n *node) group(id string) cgroup.Group {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tasks[id].status.Group
}

func wantGone(t *testing.T, group cgroup.Group) {
	t.Helper()
	for _, dir := range append(slices.Collect(maps.Values(group.Dirs)), group.Others...) {
		if exists(dir) {
			t.Errorf("cgroup %s is left", dir)
		}
	}
}

func TestOutOfMemoryIsReportedWithLimitAndPeakEvenIfOnlyAChildDies(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	task := shell("a", hog+"; exit 0")
	task.Config.Resources = resource.Quantities{resource.Mem: 16 * resource.One}
	n.start(task)
	exit := n.exit("a")
	// The kernel lets a dying process go a little over.
	if exit.Reason != job.ReasonOutOfMemory || !regexp.MustCompile(`limit 16 MiB, peak 1[5-9] MiB`).MatchString(exit.Message) {
		t.Fatalf("ended with %+v", exit)
	}
	n.output(shell("unlimited", "dd if=/dev/zero of=/dev/null bs=33554432 count=1"))
}

// holding returns a task that keeps so many MiB until it is released.
func holding(id string, mebibytes int) Launch {
	return shell(id, fmt.Sprintf("dd if=/dev/zero bs=%d count=1 | (head -c 1 >/dev/null; echo holding; %s)", mebibytes<<20, untilGo))
}

func withMem(task Launch, mebibytes resource.Amount) Launch {
	task.Config.Resources = resource.Quantities{resource.Mem: mebibytes * resource.One}
	return task
}

func TestTasksThatStateNoMemShareOnlyWhatIsNotReserved(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{MemoryBytes: 1 << 30})
	n.start(holding("small", 10))
	n.start(holding("large", 150))
	n.awaitOutput("small", "holding")
	n.awaitOutput("large", "holding")

	n.start(withMem(shell("owner", untilGo), 1024-128))
	if exit := n.exit("large"); exit.Reason != job.ReasonOutOfMemory || !strings.Contains(exit.Message, "states no mem") {
		t.Fatalf("ended with %+v", exit)
	}
	n.start(shell("greedy", hog))
	wantEqual(t, n.exit("greedy").Reason, job.ReasonOutOfMemory)
	wantEqual(t, n.status("small").Exit, nil)

	n.release("owner")
	n.wantExit("owner", job.ReasonExited, 0)
	n.output(shell("afterwards", hog))
}

func TestMemoryThatAnEndedTaskLeftCostsNoOtherItsLife(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{MemoryBytes: 1 << 30})
	left, err := os.CreateTemp("/dev/shm", "stint-test")
	must(t, err)
	defer func() { must(t, errors.Join(left.Close(), os.Remove(left.Name()))) }()
	n.output(shell("leaves", "dd if=/dev/zero bs=1048576 count=150 of="+left.Name()))
	n.start(shell("bystander", untilGo))
	n.start(withMem(shell("owner", untilGo), 1024-128))
	n.output(shell("next", "dd if=/dev/zero of=/dev/null bs=33554432 count=1"))
	n.release("bystander")
	n.wantExit("bystander", job.ReasonExited, 0)
}

func TestTasksThatStateNoMemDieFirstAndTheKeeperLast(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	const score = "cat /proc/self/oom_score_adj"
	wantEqual(t, n.output(shell("unstated", score)), "1000\n")
	wantEqual(t, n.output(withMem(shell("stated", score), 64)), "0\n")
	n.start(shell("waits", untilGo))
	wantEqual(t, n.exec("waits", score, 0), "1000\n")

	want := lastToDie
	if os.WriteFile("/proc/self/oom_score_adj", []byte(lastToDie), 0) != nil {
		want = "0" // without CAP_SYS_RESOURCE, which the guest has
	}
	keepers, err := os.ReadFile(fmt.Sprintf("/proc/%d/oom_score_adj", n.keeper().PID))
	must(t, err)
	wantEqual(t, string(keepers), want+"\n")
}

func TestEveryTaskHasALimitOnProcesses(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	greedy := shell("greedy", untilGo)
	greedy.Config.MaxProcesses = 1 << 22
	n.start(shell("a", untilGo))
	n.start(greedy)
	var limits []int
	for _, path := range []string{
		n.group("a").Dirs["pids"] + "/pids.max", n.group("greedy").Dirs["pids"] + "/pids.max", n.cgroups.Root.Dirs["pids"] + "/pids.max", "/proc/sys/kernel/pid_max",
	} {
		text, _ := os.ReadFile(path)
		limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
		must(t, err)
		limits = append(limits, limit)
	}
	if limits[0] < 100 || !slices.IsSorted(limits) || len(slices.Compact(slices.Clone(limits))) != len(limits) {
		t.Errorf("the limits of a task, a greedy one, all tasks and the kernel are %d", limits)
	}
}

func TestARoleCannotUseUpTheNodesProcesses(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	of := func(role string, task Launch) Launch {
		task.Job, task.Config.MaxProcesses = role+"/dev/x", 1<<22
		return task
	}
	number := func(dir, file string) int {
		text, _ := os.ReadFile(filepath.Join(dir, file))
		value, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		return value
	}
	branch := func(id string) string { return filepath.Dir(n.group(id).Dirs["pids"]) }
	revocable := withMem(program("c", "sleep", "600"), 64)
	revocable.Config.Tier = job.Revocable
	for _, task := range []Launch{program("a", "sleep", "600"), withMem(program("b", "sleep", "600"), 64), revocable, program("d", "sleep", "600")} {
		n.start(of("ann", task))
	}
	wantEqual(t, branch("a"), branch("d"))
	all, anns := number(n.cgroups.Root.Dirs["pids"], "pids.max"), 0
	for _, id := range []string{"a", "b", "c"} {
		anns += number(branch(id), "pids.max")
	}
	if anns < all/2 || anns > all*2/3 {
		t.Errorf("one role may have %d of %d processes", anns, all)
	}
	weight := func(dir string) int { return number(dir, "cpu.shares") + number(dir, "cpu.weight") }
	eventually(t, "a role weighs as much as its tasks", func() bool {
		return runtime.NumCPU() > 100 || weight(filepath.Dir(n.group("a").Dirs["cpu"])) == 2*weight(n.group("a").Dirs["cpu"])
	})

	// A role that has reached its limit fails by its own fault, and alone.
	n = newCgroupNode(t, Options{})
	n.start(of("ann", program("a", "sleep", "600")))
	must(t, os.WriteFile(branch("a")+"/pids.max", []byte("1"), 0))
	err := n.Start(t.Context(), of("ann", program("over", "true")))
	wantError(t, err, "its role has all the processes")
	wantEqual(t, errors.Is(err, ErrNodeFault), false)
	n.output(of("bob", program("other", "true")))
}

func TestProcessLimitStopsForks(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	task := shell("a", untilGo+"; for i in 1 2 3 4 5 6 7 8; do sleep 600 & echo $i; done")
	task.Config.MaxProcesses = 4
	n.start(task)
	n.release("a")
	n.exit("a")
	wantEqual(t, n.log("a", Stdout), "1\n2\n3\n")

	task = program("alone", "true")
	task.Config.MaxProcesses = 1
	n.output(task)
}

func TestCPUWeightFollowsTheRequestAndIsLowestForRevocableTasks(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	for id, c := range map[string]struct {
		limits cgroup.Limits
		v1, v2 map[string]string
	}{
		"half": {cgroup.Limits{MilliCPUs: 500}, map[string]string{"cpu.shares": "512", "cpu.cfs_quota_us": "-1"}, map[string]string{"cpu.weight": "50", "cpu.max": "max 100000"}},
		"tiny": {cgroup.Limits{MilliCPUs: 1}, map[string]string{"cpu.shares": "2"}, map[string]string{"cpu.weight": "1"}},
		"huge": {cgroup.Limits{MilliCPUs: 512_000, Processes: 1 << 30}, map[string]string{"cpu.shares": "262144"}, map[string]string{"cpu.weight": "10000"}},
		"cap":  {cgroup.Limits{MilliCPUs: 1500, CPUCap: true}, map[string]string{"cpu.cfs_quota_us": "150000"}, map[string]string{"cpu.max": "150000 100000"}},
		// Where the kernel has cpu.idle, the weight then reads as its own least.
		"revocable": {cgroup.Limits{MilliCPUs: 4000, Revocable: true}, map[string]string{"cpu.shares": "[23]"}, map[string]string{"cpu.weight": "[01]"}},
	} {
		task := program(id, "sleep", "600")
		task.Config.Resources = resource.Quantities{resource.CPUs: resource.Amount(c.limits.MilliCPUs)}
		if task.Config.CPUCap, task.Config.MaxProcesses = c.limits.CPUCap, c.limits.Processes; c.limits.Revocable {
			task.Config.Tier = job.Revocable
		}
		n.start(task)
		group, want := n.group(id), c.v1
		if group.Unified != "" {
			want = c.v2
		}
		for file, pattern := range want {
			value, err := os.ReadFile(filepath.Join(group.Dirs["cpu"], file))
			if err != nil || !regexp.MustCompile("^"+pattern+"\n$").Match(value) {
				t.Errorf("%s: %s is %q (%v), want %s", id, file, value, err, pattern)
			}
		}
	}
}

func TestGroupsLieBeneathTheAgentsOwnAndAreRemoved(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	own, err := os.ReadFile("/proc/self/cgroup")
	must(t, err)
	// With no shell before it, cat sees where the task's first instructions ran.
	got := strings.Split(n.output(program("a", "cat", "/proc/self/cgroup")), "\n")
	moved := 0
	for i, line := range strings.Split(string(own), "\n") {
		if got[i] == line {
			continue
		}
		moved++
		parent := strings.TrimSuffix(strings.TrimSuffix(line, "/"), "/stint-daemons")
		if !regexp.MustCompile("^" + regexp.QuoteMeta(parent) + "/stint-[0-9a-f]+/unreserved/task-a$").MatchString(got[i]) {
			t.Errorf("the task is in %s, and the agent in %s", got[i], line)
		}
	}
	if moved == 0 {
		t.Error("the task is in the agent's own groups")
	}
	wantGone(t, n.cgroups.Group("a", cgroup.Limits{}, false))
	must(t, n.Close())
	wantGone(t, n.cgroups.Root)
}

func TestTaskCanOpenOnlyItsOwnGPUs(t *testing.T) {
	t.Parallel()
	needRoot(t)
	n := newCgroupNode(t, Options{})
	const probe = "for d in zero full urandom; do head -c 1 /dev/$d >/dev/null && echo $d; done"
	task := shell("one", probe)
	task.GPUs, task.Devices = []int{1}, []string{"/dev/zero", "/dev/full"}
	wantEqual(t, n.output(task), "full\nurandom\n")
	task.ID, task.GPUs = "none", nil
	wantEqual(t, n.output(task), "urandom\n")
}

func TestWithoutCgroupsTasksRunAndTheNodeSaysWhatIsNotEnforced(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	task := shell("a", "head -c 1 /dev/zero | wc -c")
	task.Devices = []string{"/dev/zero"}
	task.Config.Resources, task.Config.MaxProcesses = resource.Quantities{resource.Mem: 1}, 1
	wantEqual(t, n.output(task), "1\n")
	notes := strings.Join(n.Unenforced(), "\n")
	if !strings.Contains(notes, "memory and process limits are not enforced") || n.ControlsDevices() {
		t.Errorf("the notes are %q", notes)
	}
}

func TestUsageCountsAllOfATasksProcesses(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("busy", `(setsid sh -c 'x=$(yes | head -c 1000000); while :; do :; done' &); exec sleep 600`))
		n.start(program("idle", "sleep", "600"))
		var all map[string]Usage
		eventually(t, "the orphan's use shows", func() bool {
			all = n.Usage()
			return all["busy"].CPU > all["idle"].CPU+50*time.Millisecond && all["busy"].Processes == 2 &&
				all["busy"].MemoryBytes > all["idle"].MemoryBytes+900_000
		})
		wantEqual(t, all["idle"].Processes, 1)
	})
}
