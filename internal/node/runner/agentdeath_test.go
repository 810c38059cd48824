//go:build linux

package runner

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// standInAgent is a process that starts each task on its input, and answers
// with the keeper's pid and what is not enforced.
func standInAgent(dir string) {
	r, err := Open(Options{Dir: dir})
	if err != nil {
		log.Fatal(err)
	}
	for input := json.NewDecoder(os.Stdin); ; {
		var task Launch
		if input.Decode(sendable(&task)) != nil {
			_ = r.Close()
			os.Exit(0)
		}
		r.RenewLeases(time.Now())
		if err := r.Start(context.Background(), task); err != nil {
			log.Fatal(err)
		}
		_ = json.NewEncoder(os.Stdout).Encode(agentAnswer{r.keeperPID, r.Unenforced()})
	}
}

func sendable(task *Launch) *[]any { return &[]any{&task.Assignment, &task.Env, &task.Account} }

type agentAnswer struct {
	Keeper     int
	Unenforced []string
}

// agentProcess runs a standInAgent from a copy of the binary, in a process group
// of its own, with a descriptor, a variable and an ignored signal to pass on.
type agentProcess struct {
	*exec.Cmd
	t      *testing.T
	dir    string
	binary string
	input  io.WriteCloser
	output *bufio.Reader
	last   agentAnswer
}

func newAgentProcess(t *testing.T) *agentProcess {
	a := &agentProcess{t: t, dir: searchableDir(t), binary: filepath.Join(searchableDir(t), "stint")}
	// By another process: a file that this one writes may be open in a fork of it, and so busy.
	must(t, exec.Command("cp", "/proc/"+strconv.Itoa(os.Getpid())+"/exe", a.binary).Run())
	a.Cmd = exec.Command("/bin/sh", "-c", `trap '' HUP; exec "$0" agent "$1" 2>&1 9>&1`, a.binary, a.dir)
	a.Env = []string{"AGENT_SECRET=1"}
	a.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return a
}

func (a *agentProcess) run(task Launch) {
	a.t.Helper()
	if a.Process == nil {
		input, inputErr := a.StdinPipe()
		output, outputErr := a.StdoutPipe()
		must(a.t, errors.Join(inputErr, outputErr, a.Start()))
		a.input, a.output = input, bufio.NewReader(output)
		a.t.Cleanup(func() { _ = a.Process.Kill() })
	}
	must(a.t, json.NewEncoder(a.input).Encode(sendable(&task)))
	line, _ := a.output.ReadBytes('\n')
	if json.Unmarshal(line, &a.last) != nil {
		a.t.Fatalf("the agent says: %s", line)
	}
}

// kill signals the agent's whole group. It returns at the end of the agent's
// output, and so only if neither keeper nor task holds that open.
func (a *agentProcess) kill(signal syscall.Signal) (keeper proc.ID) {
	keeper = identify(a.t, a.last.Keeper)
	must(a.t, syscall.Kill(-a.Process.Pid, signal))
	_, _ = io.Copy(io.Discard, a.output)
	_ = a.Wait()
	return keeper
}

func TestTasksOutliveTheirAgentAndItsBinary(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			a := newAgentProcess(t)
			a.run(shell("stays", "echo $$ >pid; "+untilGo))
			must(t, os.Remove(a.binary))
			a.run(shell("ends", "echo $$ >pid; "+untilGo+"; echo unwatched; exit 6"))
			old := a.kill(signal)
			sandbox := filepath.Join(a.dir, "tasks", "ends", "sandbox")
			must(t, os.WriteFile(filepath.Join(sandbox, "go"), nil, 0o644))
			eventually(t, "the task ends unwatched", func() bool { return exists(filepath.Join(sandbox, "..", "stdout.0")) })

			n := newNode(t, Options{Dir: a.dir})
			n.wantExit("ends", job.ReasonExited, 6)
			wantEqual(t, n.log("ends", Stdout), "unwatched\n")
			wantEqual(t, n.status("stays").PID, n.process("stays", "pid").PID)

			// The keeper is of another build: it serves until it is empty, then makes way.
			wantEqual(t, n.output(shell("meanwhile", "echo $PPID")), strconv.Itoa(old.PID)+"\n")
			n.release("stays")
			n.wantExit("stays", job.ReasonExited, 0)
			old.Wait()
			n.output(shell("after", "true"))
		})
	}
}

func TestTaskInheritsNothingOfTheAgents(t *testing.T) {
	t.Parallel()
	a := newAgentProcess(t)
	task := program("a", "sleep", "600")
	task.Env = []string{"A=1", "HOME=/elsewhere", "A=2"}
	a.run(task)
	a.kill(syscall.SIGKILL)
	n := newNode(t, Options{Dir: a.dir})
	process := "/proc/" + strconv.Itoa(n.status("a").PID)
	environ, envErr := os.ReadFile(process + "/environ")
	status, statusErr := os.ReadFile(process + "/status")
	must(t, errors.Join(envErr, statusErr))
	wantEqual(t, strings.ReplaceAll(string(environ), "\x00", " "),
		"HOME=/elsewhere USER="+ownName()+" LOGNAME="+ownName()+" STINT_SANDBOX="+n.SandboxDir("a")+" PATH="+defaultPath+" A=2 ")
	eventually(t, "the task has three descriptors, once it has loaded", func() bool {
		descriptors, _ := os.ReadDir(process + "/fd")
		return len(descriptors) == 3
	})
	if !strings.Contains(string(status), "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n") {
		t.Errorf("the task blocks or ignores signals:\n%s", status)
	}
}

func TestLeaseRunsOutWithTheAgentDead(t *testing.T) {
	t.Parallel()
	a := newAgentProcess(t)
	a.run(shell("free", "exec sleep 600"))
	leased := shell("leased", daemonize+"sleep 600")
	leased.Config.AtMostOnce, leased.Config.LostAfter, leased.Config.KillGrace = true, 2*time.Second, 100*time.Millisecond
	a.run(leased)
	a.kill(syscall.SIGKILL)
	eventually(t, "the keeper ends the task by itself", func() bool {
		record, _ := protocol.Dir(a.dir).ReadRecord("leased")
		return record.Exit != nil
	})
	n := newNode(t, Options{Dir: a.dir})
	wantEqual(t, n.exit("leased").Reason, job.ReasonLeaseExpired)
	wantEqual(t, n.status("free").Exit, nil)
}

func TestAgentWithoutRightsStillRunsTasksAndSaysWhatItCannotEnforce(t *testing.T) {
	t.Parallel()
	needRoot(t)
	a := newAgentProcess(t)
	must(t, errors.Join(os.Chown(a.dir, int(tenant.UID), int(tenant.GID)), os.Chmod(a.binary, 0o755)))
	a.SysProcAttr.Credential = &syscall.Credential{Uid: tenant.UID, Gid: tenant.GID}
	task := shell("a", "id -u")
	task.Account, task.Config.Resources = tenant, resource.Quantities{resource.Mem: 1}
	a.run(task)
	if notes := strings.Join(a.last.Unenforced, "\n"); !strings.Contains(notes, "not enforced: cannot create cgroups in") {
		t.Errorf("the notes are %q", notes)
	}
	a.kill(syscall.SIGKILL).Wait()
	n := newNode(t, Options{Dir: a.dir})
	n.wantExit("a", job.ReasonExited, 0)
	wantEqual(t, n.log("a", Stdout), "61001\n")
}
