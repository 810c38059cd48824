//go:build linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// awaitPID returns the pid that a task printed as its first line.
func awaitPID(dev *Dev, task Task) (pid int) {
	Eventually(dev.t, func() (err error) {
		pid, err = strconv.Atoi(strings.TrimSpace(dev.Run("logs", "--task", task.ID, "--stream", "stdout")))
		return err
	})
	return pid
}

func awaitExit(dev *Dev, pid int) {
	Eventually(dev.t, func() error {
		if slices.Contains(dev.Processes(), pid) {
			return fmt.Errorf("process %d is still there", pid)
		}
		return nil
	})
}

const sleepers = `
{kind: quota, role: shop, quota: {cpus: 2, mem: 1GiB}}
---
{kind: service, job: shop/prod/web, tier: production, instances: 2, command: "echo $$; exec sleep 600"}
`

func TestTasksOutliveAKilledClusterAndAreAdopted(t *testing.T) {
	t.Parallel()
	dev, gate := NewDev(t), filepath.Join(t.TempDir(), "gate")
	dev.Start(dev.File(sleepers))
	running := dev.AwaitTasks("shop/prod/web", "RUNNING", 2)
	// A job that has ended still takes storage, and nothing else.
	readUsage := func() string {
		quota := regexp.MustCompile(`"storageBytes": \d+`).ReplaceAllString(dev.Run("quota", "get", "shop", "-o", "json"), "")
		return quota + dev.Run("queue", "tree", "-o", "json")
	}
	usage := readUsage()

	dev.Run("apply", "--detach", dev.File(fmt.Sprintf(
		`{kind: batch, job: shop/dev/ends, instances: 2, command: "echo $$; until [ -e %s ]; do sleep 0.1; done; echo bye >&2; exit $((STINT_INSTANCE * 7))"}`, gate)))
	ending := dev.AwaitTasks("shop/dev/ends", "RUNNING", 2)
	pids := []int{awaitPID(dev, running[0]), awaitPID(dev, running[1]), awaitPID(dev, ending[0]), awaitPID(dev, ending[1])}

	dev.Stop(syscall.SIGKILL)
	if err := os.WriteFile(gate, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	awaitExit(dev, pids[2])
	awaitExit(dev, pids[3])
	// A start that is refused for its files leaves the tasks alone too.
	refused := dev.Try("dev", "--data-dir", dev.Dir, "--listen", "127.0.0.1:0", dev.File("{kind: batch, job: a/b/c, command: x, queue: absent}"))
	wantText(t, refused.Stderr, "documents.yaml:1:", "no queue")
	dev.Start()

	finished, failed := dev.AwaitTasks("shop/dev/ends", "FINISHED", 1)[0], dev.AwaitTasks("shop/dev/ends", "FAILED", 1)[0]
	if finished.ID != ending[0].ID || *finished.ExitCode != 0 || failed.ID != ending[1].ID || *failed.ExitCode != 7 {
		t.Errorf("the exits were recorded as:\n%s", dev.Run("task", "list"))
	}
	wantText(t, dev.Run("logs", "shop/dev/ends/1"), "bye")
	for i, task := range dev.AwaitTasks("shop/prod/web", "RUNNING", 2) {
		if task.ID != running[i].ID || !slices.Contains(dev.Processes(), pids[i]) {
			t.Errorf("task %s with pid %d was not adopted: %+v", running[i].ID, pids[i], task)
		}
	}
	if now := readUsage(); now != usage {
		t.Errorf("usage was\n%s\nand is\n%s", usage, now)
	}
	dev.Run("job", "kill", "--wait", "shop/prod/web")
	if left := dev.Processes(); slices.Contains(left, pids[0]) || slices.Contains(left, pids[1]) {
		t.Errorf("adopted tasks %v outlived their kill", pids[:2])
	}
}

func TestAStoppedClusterStopsItsTasksAndRunsThemAgain(t *testing.T) {
	t.Parallel()
	dev := NewDev(t)
	files := dev.File(sleepers + "---\n{kind: batch, job: shop/dev/long, command: exec sleep 600}\n---\n{kind: batch, job: shop/dev/done, command: 'true'}")
	dev.Start(files)
	first := dev.AwaitTasks("shop/prod/web", "RUNNING", 2)[0]
	dev.AwaitTasks("shop/dev/long", "RUNNING", 1)
	dev.Run("job", "wait", "shop/dev/done")
	pid := awaitPID(dev, first)

	if code := dev.Stop(syscall.SIGTERM); code != 0 || slices.Contains(dev.Processes(), pid) {
		t.Fatalf("exit code %d, and processes %v are left", code, dev.Processes())
	}
	dev.Start(files)
	if again := dev.AwaitTasks("shop/prod/web", "RUNNING", 2)[0]; again.ID == first.ID {
		t.Errorf("task %s was stopped, but is shown as running", first.ID)
	}
	dev.AwaitTasks("shop/dev/long", "RUNNING", 1)
	if tasks := dev.Tasks("shop/dev/done"); len(tasks) != 1 {
		t.Errorf("a job that had ended ran again: %+v", tasks)
	}
}

func TestTheTimeThatAClusterWasStoppedIsNobodysUsage(t *testing.T) {
	t.Parallel()
	dev := NewDev(t)
	dev.Start(dev.File(`{kind: batch, job: ann/dev/long, resources: {cpus: 1}, command: exec sleep 600}`))
	dev.AwaitTasks("ann/dev/long", "RUNNING", 1)
	used := func() time.Duration {
		var report struct {
			Total struct{ Used struct{ CPUHours float64 } }
		}
		dev.JSON(&report, "usage")
		return time.Duration(report.Total.Used.CPUHours * float64(time.Hour))
	}
	const stopped = 2 * time.Second
	began, before := time.Now(), used()
	dev.Stop(syscall.SIGTERM)
	time.Sleep(stopped)
	// New guarantees ask for a booking before the agent has spoken.
	dev.Start(dev.File(`{kind: queues, queues: [{name: default, capacity: 60%}, {name: other, capacity: 40%}]}`))
	if more := used() - before; more <= 0 || more > time.Since(began)-stopped+stopped/10 {
		t.Errorf("one cpu was charged for %s of %s, though it was stopped for %s", more, time.Since(began), stopped)
	}
}

func TestASecondProcessIsRefusedTheDataDirectory(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	result := dev.Try("dev", "--data-dir", dev.Dir, "--listen", "127.0.0.1:0")
	if result.Code != 1 {
		t.Error(result)
	}
	wantText(t, result.Stderr, dev.Dir)
	dev.Run("run", "--", "true")
}

func TestInterruptingRunKillsItsJob(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	cmd := dev.Command("run", "--job", "ann/dev/x", "--", "sh", "-c", `trap 'echo tidied; exit 0' TERM; echo started; sleep 600 & wait`)
	pipe, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for output := bufio.NewScanner(pipe); output.Scan(); {
		if lines = append(lines, output.Text()); len(lines) == 1 {
			if err := cmd.Process.Signal(os.Interrupt); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || !slices.Equal(lines, []string{"started", "tidied"}) {
		t.Errorf("ended with %v after %q", err, lines)
	}
	if tasks := dev.Tasks("ann/dev/x"); len(tasks) != 1 || tasks[0].State != "KILLED" {
		t.Errorf("the job has %+v", tasks)
	}
}
