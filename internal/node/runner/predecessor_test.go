//go:build linux

package runner

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/cgroup"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// standInPredecessor plays a keeper of version 1 with the tasks "a" and "b",
// which have a time limit of an hour. It answers every command with code 42.
func standInPredecessor(path string) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := makeDirs(path)
	check(err)
	old := protocol.DirV1(dir)
	check(os.Mkdir(old.Records(), private))
	lock, err := lockFile(old.Lock())
	check(err)
	defer lock.Close()
	check(os.Chdir(dir.Keeper()))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "socket"})
	check(err)
	boot, err := proc.BootID()
	check(err)
	note := func(id string, part map[int]any) {
		file, err := os.OpenFile(old.Record(id), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		check(err)
		check(cbor.NewEncoder(file).Encode(part))
		check(file.Close())
	}

	var mu sync.Mutex
	var agent *protocol.Conn
	var tasks sync.WaitGroup
	statuses := map[string]protocol.Status{}
	for _, id := range []string{"a", "b"} {
		check(os.MkdirAll(dir.Sandbox(id), private))
		check((&Runner{dir: dir}).makePipes(id, protocol.Streams[:], nil))
		cmd := exec.Command("/bin/sh", "-c", untilGo+"; echo last; exit 7")
		cmd.Dir, cmd.SysProcAttr = dir.Sandbox(id), &syscall.SysProcAttr{Setsid: true}
		cmd.Stdout, err = os.OpenFile(dir.Pipe(id, "stdout"), os.O_RDWR, 0)
		check(err)
		check(cmd.Start())
		process, _ := proc.Read(cmd.Process.Pid)
		status := protocol.Status{ID: id, Start: &protocol.Start{Main: process.ID, Uptime: proc.Uptime()}}
		launch := map[int]any{1: id, 4: cgroup.Limits{MemoryBytes: 300 << 20}, 6: job.Logs{Files: 1, FileBytes: 100}, 7: time.Minute, 8: time.Hour, 10: []byte(`{"job": "shop/prod/old"}`)}
		note(id, map[int]any{1: 1, 2: launch, 3: boot, 6: status.Start})
		mu.Lock()
		statuses[id] = status
		mu.Unlock()
		tasks.Go(func() {
			_ = cmd.Wait()
			mu.Lock()
			defer mu.Unlock()
			status.Exit = &protocol.Exit{Reason: job.ReasonExited, Code: cmd.ProcessState.ExitCode()}
			note(id, map[int]any{9: status.Exit})
			if statuses[id] = status; agent != nil {
				_ = agent.Send(status)
			}
		})
	}
	serve := func(conn *protocol.Conn) {
		defer conn.Close()
		if hello, files, _ := conn.Greeting(); hello.Command != nil {
			for _, file := range files {
				_ = file.Close()
			}
			_ = conn.Send(protocol.Result{Code: 42})
			return
		}
		mu.Lock()
		agent = conn
		_ = conn.Send(protocol.Welcome{Version: 1, PID: os.Getpid(), Tasks: []protocol.Status{statuses["a"], statuses["b"]}})
		mu.Unlock()
		for request := (protocol.Request{}); conn.Receive(&request) == nil; request = (protocol.Request{}) {
			if mu.Lock(); request.Stop != nil {
				statuses[request.Stop.ID].Start.Main.Signal(syscall.SIGKILL)
			}
			mu.Unlock()
		}
	}
	go func() {
		for conn, err := listener.AcceptUnix(); err == nil; conn, err = listener.AcceptUnix() {
			go serve(&protocol.Conn{UnixConn: conn})
		}
	}()
	fmt.Println("ready")
	tasks.Wait()
}

// newUpgradedNode returns a node whose directory has a predecessor.
func newUpgradedNode(t *testing.T) (n *node, predecessor proc.ID) {
	t.Parallel()
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0], "keeper-v1", dir)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	_, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return newNode(t, Options{Dir: dir, NoCgroups: true}), identify(t, cmd.Process.Pid)
}

func TestAnOldKeeperServesItsTasksBesideTheNewOneUntilItIsEmpty(t *testing.T) {
	n, old := newUpgradedNode(t)
	wantEqual(t, n.status("a").Job, "shop/prod/old")
	wantEqual(t, n.output(shell("new", "echo $PPID")), fmt.Sprintln(n.keeper().PID))
	n.exec("a", "true", 42)

	must(t, n.Close())
	n.release("a")
	eventually(t, "the task ends unwatched", func() bool {
		record, _ := protocol.DirV1(n.dir).ReadRecord("a")
		return record.Exit != nil
	})
	n.open()
	n.wantExit("a", job.ReasonExited, 7)
	n.Forget("a")
	n.Stop("b", 0, job.ReasonKilled, "")
	n.exit("b")
	old.Wait()

	n.restart()
	wantEqual(t, len(n.Tasks()), 2)
	wantEqual(t, n.status("b").Job, "shop/prod/old")
	wantEqual(t, exists(protocol.DirV1(n.dir).Records()), false)
}

func TestTasksThatStateNoMemLeaveWhatAnOldKeepersTasksHaveReserved(t *testing.T) {
	n, _ := newUpgradedNode(t)
	n.options.NoCgroups, n.options.MemoryBytes = false, 1000<<20
	n.restart()
	if notes := n.Unenforced(); len(notes) > 0 {
		unavailable(t, notes[0])
	}
	n.start(shell("new", untilGo))
	shares := func(mebibytes int) func() bool {
		return func() bool {
			dir := n.cgroups.Pool().Dirs["memory"]
			v1, _ := os.ReadFile(filepath.Join(dir, "memory.limit_in_bytes"))
			v2, _ := os.ReadFile(filepath.Join(dir, "memory.max"))
			return string(v1)+string(v2) == fmt.Sprintln(mebibytes<<20)
		}
	}
	eventually(t, "they share what two old tasks leave", shares(400))
	n.release("a")
	eventually(t, "they share what one leaves", shares(700))
}

func TestAnEditedTimeLimitTakesTasksFromAnOldKeeperWithTheirCodes(t *testing.T) {
	n, old := newUpgradedNode(t)
	pid := n.status("a").PID
	n.SetTimeLimit("a", time.Hour)
	n.exec("a", "true", 42)

	n.SetTimeLimit("a", 0)
	eventually(t, "the new keeper stores the edit", func() bool {
		record, err := n.dir.ReadRecord("a")
		return err == nil && record.Launch.Config.TimeLimit == 0
	})
	process, err := proc.Read(old.PID)
	must(t, err)
	wantEqual(t, process.Stopped, true)

	n.restart()
	wantEqual(t, n.status("a").PID, pid)
	wantEqual(t, n.exec("a", "echo here", 0), "here\n")
	n.SetTimeLimit("b", time.Millisecond)
	n.wantExit("b", job.ReasonTimeLimit, 143)
	wantEqual(t, old.Alive(), true)
	n.release("a")
	n.wantExit("a", job.ReasonExited, 7)
	wantEqual(t, n.log("a", Stdout), "last\n")
	old.Wait()
	wantEqual(t, exists(n.frozenFile()), false)
}

func TestTheTasksOfAnOldKeeperThatDiesGoOn(t *testing.T) {
	n, old := newUpgradedNode(t)
	main := identify(t, n.status("a").PID)
	n.killKeeper(old)
	eventually(t, "the new keeper has the task", func() bool {
		code, err := n.Exec(t.Context(), "b", Command{Argv: sh("true")})
		return err == nil && code == 0
	})
	n.release("b")
	n.awaitOutput("b", "last")
	wantEqual(t, main.Alive(), true)
	n.Stop("a", 0, job.ReasonKilled, "")
	wantEqual(t, n.exit("a").Reason, job.ReasonKilled)
	wantEqual(t, main.Alive(), false)
	wantEqual(t, exists(filepath.Join(n.dir.Records(), "a")), true)
}
