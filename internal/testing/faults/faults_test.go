//go:build faults && linux

package faults

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

func TestModelRejectsLostAndRepeatedWrites(t *testing.T) {
	for secondVersion, want := range map[uint32]bool{1: false, 2: true, 3: false} {
		history := []porcupine.Operation{
			{Input: access{value: "a"}, Output: content{1, "a"}, Call: 0, Return: 1},
			{Input: access{value: "b"}, Output: content{secondVersion, "b"}, Call: 2, Return: 3},
		}
		if porcupine.CheckOperations(registerModel, history) != want {
			t.Errorf("a second write with version %d is accepted: %t", secondVersion, !want)
		}
	}
}

func TestLeadersAreKilled(t *testing.T) {
	l := newCluster(t).startLoad()
	var gaps []time.Duration
	for range cmp.Or(*kills, rounds(5, 100)) {
		leader := l.awaitLeader()
		leader.stop(syscall.SIGKILL)
		gaps = append(gaps, l.awaitWrites(10))
		leader.start()
	}
	l.finish()
	slices.Sort(gaps)
	t.Logf("after %d kills, writes resumed in %s at the median and %s at most", len(gaps), gaps[len(gaps)/2], gaps[len(gaps)-1])
}

func TestLeadersFreezeAndAreCutOff(t *testing.T) {
	l := newCluster(t).startLoad()
	for range rounds(1, 10) {
		leader := l.awaitLeader()
		leader.signal(syscall.SIGSTOP)
		t.Logf("writes resumed %s after a freeze", l.awaitWrites(10))
		leader.signal(syscall.SIGCONT)

		leader = l.awaitLeader()
		leader.cutOff()
		t.Logf("writes resumed %s after a partition", l.awaitWrites(10))
		leader.heal()
	}
	l.finish()
}

func TestDaemonsRestartOneAtATime(t *testing.T) {
	l := newCluster(t).startLoad()
	for range rounds(1, 5) {
		for _, h := range slices.Concat(l.servers, l.agents) {
			h.stop(syscall.SIGTERM)
			h.start()
			l.awaitLeader()
		}
		l.agents[0].stop(syscall.SIGKILL)
		l.agents[1].signal(syscall.SIGSTOP)
		l.awaitWrites(100)
		l.agents[0].start()
		l.agents[1].signal(syscall.SIGCONT)
	}
	l.finish()
}

func TestWithoutAQuorumWritesFailAndTasksRun(t *testing.T) {
	c := newCluster(t)
	lost := c.followers(c.awaitLeader())
	for _, h := range lost {
		h.cutOff()
	}
	if result := c.try("", "quota", "set", "shop", "cpus:1"); result.Code != 1 || !strings.Contains(result.Stderr, "quorum") {
		t.Errorf("a write without a quorum gave %s", result)
	}
	for _, h := range lost {
		h.heal()
	}
	c.awaitLeader()
	c.expectUndisturbed()
}

func TestLeadersDiskFills(t *testing.T) {
	l := newCluster(t).startLoad()
	leader := l.awaitLeader()
	free := leader.fillDisk()
	e2e.Eventually(t, func() error {
		if !strings.Contains(leader.log(), "no space left") {
			return fmt.Errorf("%s has not noticed its full disk", leader.name)
		}
		return nil
	})
	l.awaitWrites(50)
	free()
	l.finish()
}

func TestFollowerCatchesUpFromASnapshotUnderLoad(t *testing.T) {
	l := newCluster(t).startLoad()
	follower := l.followers(l.awaitLeader())[0]
	follower.stop(syscall.SIGKILL)
	// The log is kept back to the snapshot before the newest.
	for range 3 {
		l.awaitWrites(20)
		l.snapshot()
	}
	follower.start()
	l.awaitWrites(50)
	l.finish()
	if !strings.Contains(follower.log(), "loaded a snapshot") {
		t.Error("the follower was sent no snapshot")
	}
}

func TestServerWithATruncatedSnapshotRefusesAndIsReplaced(t *testing.T) {
	l := newCluster(t).startLoad()
	l.awaitWrites(20)
	l.snapshot()
	var damaged *host
	var files []string
	for _, damaged = range l.servers {
		if files, _ = filepath.Glob(filepath.Join(damaged.dir, "raft/snapshots/*/state.bin")); len(files) > 0 {
			break
		}
	}
	damaged.stop(syscall.SIGKILL)
	check(t, os.Truncate(files[0], 200))
	damaged.start()
	if <-damaged.exited; damaged.process.ProcessState.ExitCode() != 1 || !strings.Contains(damaged.log(), filepath.Dir(files[0])) {
		t.Fatalf("with a truncated snapshot it ended with %s", damaged.process.ProcessState)
	}
	l.run("", "server", "remove", damaged.name)
	damaged.shell("rm -r %s/*", damaged.dir)
	l.join(damaged)
	l.finish()
}

func TestAtMostOnceTaskOnACutOffNodeNeverOverlapsItsReplacement(t *testing.T) {
	t.Parallel()
	for _, agentDies := range []bool{false, true} {
		t.Run(fmt.Sprint("agent dies ", agentDies), func(t *testing.T) {
			c, beats := newCluster(t), t.TempDir()
			c.run("", "job", "kill", "shop/prod/steady")
			c.apply(fmt.Sprintf(`
kind: service
job: shop/prod/single
atMostOnce: true
lostAfter: 15s
command: trap '' TERM; while :; do date +%%s%%N >> %s/$STINT_TASK; sleep 0.2; done`, beats))
			tasks, err := c.tasks("shop/prod/single")
			check(t, err)
			node := named(c.agents, tasks[0].Node)
			if node.cutOff(); agentDies {
				node.stop(syscall.SIGKILL)
			}
			var next []int64
			for deadline := time.Now().Add(3 * e2e.Patience); len(next) < 5 && time.Now().Before(deadline); time.Sleep(time.Second) {
				if tasks, _ := c.tasks("shop/prod/single"); len(tasks) > 1 {
					next = readBeats(filepath.Join(beats, tasks[1].Id))
				}
			}
			if first := readBeats(filepath.Join(beats, tasks[0].Id)); len(next) == 0 || slices.Max(first) >= next[0] {
				t.Fatalf("the first task ran until %d, and the next at %v", slices.Max(first), next)
			}
			c.run("", "job", "kill", "shop/prod/single")
		})
	}
}

func readBeats(path string) (times []int64) {
	text, _ := os.ReadFile(path)
	for field := range strings.FieldsSeq(string(text)) {
		nanoseconds, _ := strconv.ParseInt(field, 10, 64)
		times = append(times, nanoseconds)
	}
	return times
}
