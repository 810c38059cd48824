//go:build linux

package runner

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/progress"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/node/runner/reaper"
)

// awaitHeld waits until a keeper's reaper has opened a task's FIFOs.
func (n *node) awaitHeld(keeper proc.ID, id string) {
	process, _ := proc.Read(keeper.PID)
	eventually(n.t, "the reaper holds the output of "+id, func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.Parent))
		return slices.ContainsFunc(descriptors, func(descriptor string) bool {
			name, _ := os.Readlink(descriptor)
			return name == n.dir.Pipe(id, "stdout")
		})
	})
}

func TestAKilledKeeperLosesNoExitCodeNorOutput(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("unseen", untilGo+"; echo unread; exit 5"))
		n.start(shell("later", untilGo+"; echo done"))
		keeper, unseen := n.keeper(), identify(t, n.status("unseen").PID)
		must(t, n.Close())
		n.awaitHeld(keeper, "unseen")
		n.awaitHeld(keeper, "later")
		keeper.Freeze()
		n.release("unseen")
		unseen.Wait()
		n.killKeeper(keeper)

		n.open()
		n.wantExit("unseen", job.ReasonExited, 5)
		wantEqual(t, n.log("unseen", Stdout), "unread\n")
		n.killKeeper(n.keeper())
		n.release("later")
		n.wantExit("later", job.ReasonExited, 0)
		wantEqual(t, n.log("later", Stdout), "done\n")
	})
}

func TestTasksAreFoundAgainAfterKeeperAndReaperDie(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		// More than a pipe holds, so that the task has to wait for the next keeper.
		n.start(shell("talks", "echo before; "+untilGo+"; touch begun; head -c 200000 /dev/zero; echo after"))
		n.start(shell("stays", daemonize+"sleep 600"))
		orphan, main := n.process("stays", "orphan"), n.status("stays").PID
		n.awaitOutput("talks", "before")
		keeper := n.keeper()
		must(t, n.Close())
		n.killBoth(keeper)
		n.release("talks")
		eventually(t, "the task writes with no keeper", func() bool { return exists(filepath.Join(n.SandboxDir("talks"), "begun")) })

		n.open()
		// Its code can be read only until init has waited for it.
		if exit := n.exit("talks"); exit.Code != 0 {
			n.wantExit("talks", job.ReasonMissing, -1)
		}
		wantEqual(t, len(n.log("talks", Stdout)), len("before\n")+200000+len("after\n"))
		wantEqual(t, n.status("stays").PID, main)

		n.killBoth(n.keeper()) // this time with the agent watching
		n.Stop("stays", 50*time.Millisecond, job.ReasonKilled, "")
		wantEqual(t, n.exit("stays").Reason, job.ReasonKilled)
		wantEqual(t, orphan.Alive(), false)
	})
}

func leased(id, script string, lease time.Duration) Launch {
	task := shell(id, script)
	task.Config.AtMostOnce, task.Config.LostAfter = true, lease
	return task
}

// awaitFuse waits until a keeper and its reaper hold a task's fuse.
func (n *node) awaitFuse(keeper proc.ID) {
	process, _ := proc.Read(keeper.PID)
	holds := func(pid int) bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		return slices.ContainsFunc(descriptors, func(descriptor string) bool {
			name, _ := os.Readlink(descriptor)
			info, _ := os.ReadFile(strings.Replace(descriptor, "/fd/", "/fdinfo/", 1))
			return filepath.Dir(name) == n.dir.Leases() && strings.Contains(string(info), "24001\n") // O_ASYNC, O_NONBLOCK and O_WRONLY
		})
	}
	eventually(n.t, "both hold a fuse", func() bool { return holds(process.Parent) && holds(keeper.PID) })
}

func TestLeasedTaskOutlivesItsKeeperButNotTheReaperToo(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	n.RenewLeases(time.Now())
	n.start(leased("done", untilGo, time.Hour))
	keeper := n.keeper()
	must(t, n.Close())
	n.awaitFuse(keeper)
	n.killKeeper(keeper)
	n.open()
	n.release("done")
	n.wantExit("done", job.ReasonExited, 0)

	n = newNode(t, Options{NoCgroups: true})
	n.RenewLeases(time.Now())
	main := identify(t, n.start(leased("a", daemonize+"exec sleep 600", time.Hour)).PID)
	orphan, keeper := n.process("a", "orphan"), n.keeper()
	must(t, n.Close())
	n.awaitFuse(keeper)
	n.killBoth(keeper)
	eventually(t, "the main process dies too", func() bool { return !main.Alive() })
	n.open()
	wantEqual(t, n.exit("a").Reason, job.ReasonLeaseExpired)
	wantEqual(t, orphan.Alive(), false)
}

func TestTheReaperEndsOnlyTheTasksWhoseLeaseAStalledKeeperLetsPass(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	n.RenewLeases(time.Now())
	short := identify(t, n.start(leased("short", "exec sleep 600", time.Hour)).PID)
	n.start(leased("long", untilGo, time.Hour))
	keeper := n.keeper()
	keeper.Freeze()
	// As the keeper would have for a lease that is now over, with its grace.
	must(t, reaper.NewLeases(n.dir.Leases()).Add(short, time.Nanosecond))
	eventually(t, "the reaper kills the task", func() bool { return !short.Alive() })
	keeper.Signal(syscall.SIGCONT)
	n.release("long")
	n.wantExit("long", job.ReasonExited, 0)
}

func TestKeeperDyingAmidStartsRunsNoTaskTwiceAndLosesNoneThatRan(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		const count = 40
		var starting sync.WaitGroup
		for i := range count {
			starting.Go(func() {
				if err := n.Start(t.Context(), shell(fmt.Sprint(i), "echo ran >>runs")); err != nil {
					t.Error(err)
				}
			})
		}
		<-n.Changes()
		n.killKeeper(n.keeper())
		starting.Wait()
		for i := range count {
			exit := n.exit(fmt.Sprint(i))
			runs, _ := os.ReadFile(filepath.Join(n.SandboxDir(fmt.Sprint(i)), "runs"))
			if (string(runs) != "ran\n" || exit.Code != 0) && (len(runs) > 0 || exit.Reason != job.ReasonMissing) {
				t.Errorf("task %d wrote %q and ended with %+v", i, runs, exit)
			}
		}
	})
}

func TestReusedPidGetsNoSignal(t *testing.T) {
	t.Parallel()
	stranger := exec.Command("sleep", "600")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // as a task's main process is
	must(t, stranger.Start())
	defer func() { _, _ = stranger.Process.Kill(), stranger.Wait() }()
	living := identify(t, stranger.Process.Pid)
	boot, err := proc.BootID()
	must(t, err)

	dir, err := makeDirs(t.TempDir())
	must(t, err)
	for id, record := range map[string]protocol.Record{
		"same-boot":    {Boot: boot, Start: &protocol.Start{Main: proc.ID{PID: living.PID, Start: living.Start - 1}}},
		"earlier-boot": {Boot: "earlier", Start: &protocol.Start{Main: living}},
		"never-forked": {Boot: boot},
	} {
		record.Launch.ID, record.Launch.Plan, record.Mark = id, new(job.Template).Plan(), proc.NewMark()
		if record.Start != nil {
			record.Runs = []progress.Run{{State: progress.Running, Leader: record.Start.Main}}
		}
		must(t, dir.CreateRecord(record))
	}
	must(t, os.WriteFile(dir.Record("damaged"), make([]byte, 100), 0o600))
	n := newNode(t, Options{Dir: string(dir), NoCgroups: true})
	for _, id := range []string{"same-boot", "earlier-boot", "never-forked", "damaged"} {
		n.Stop(id, 0, job.ReasonKilled, "")
		n.wantExit(id, job.ReasonMissing, -1)
	}
	wantEqual(t, living.Alive(), true)
}

func TestNewerFormatsAreRefused(t *testing.T) {
	t.Parallel()
	t.Run("record", func(t *testing.T) {
		dir, err := makeDirs(t.TempDir())
		must(t, err)
		must(t, os.WriteFile(dir.Record("a"), nil, 0o600))
		must(t, dir.AppendRecord("a", protocol.Record{Version: protocol.RecordVersion + 1}))
		_, err = Open(Options{Dir: string(dir), NoCgroups: true})
		wantError(t, err, "has format version 3, and this release reads up to 2")
	})
	t.Run("keeper", func(t *testing.T) {
		dir, err := makeDirs(t.TempDir())
		must(t, err)
		lock, err := lockFile(dir.Lock())
		must(t, err)
		defer lock.Close()
		socket, err := dir.Listen()
		must(t, err)
		defer socket.Close()
		listener, err := net.FileListener(socket)
		must(t, err)
		defer listener.Close()
		go func() {
			if accepted, err := listener.Accept(); err == nil {
				defer accepted.Close()
				conn := &protocol.Conn{UnixConn: accepted.(*net.UnixConn)}
				_, _, _ = conn.Greeting()
				_ = conn.Send(protocol.Welcome{Version: protocol.Version + 1})
			}
		}()
		_, err = Open(Options{Dir: string(dir), NoCgroups: true})
		wantError(t, err, "speaks protocol version 3, and this release only 2")
	})
}
