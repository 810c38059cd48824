//go:build linux

package runner

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// server is a program that notes its signals, and a worker's. On TERM or QUIT it
// winds down until it is released.
const server = `
(trap 'echo worker TERM; exit' TERM; echo worker up; while :; do sleep 0.02; done) &
trap 'echo server HUP' HUP
trap 'echo server TERM; asked=1' TERM
trap 'echo server QUIT; asked=1' QUIT
echo server up
while [ -z "$asked" ] || [ ! -e go ]; do sleep 0.02; done
echo server done
`

// serve starts a task whose command finds the server in $SERVER.
func (n *node) serve(task Launch) {
	task.Env = append(task.Env, "SERVER="+server)
	n.start(task)
	n.awaitOutput(task.ID, "server up")
	n.awaitOutput(task.ID, "worker up")
}

func service(id, line string) Launch {
	task := shell(id, line)
	task.Service = true
	return task
}

func (n *node) processLog(id, process string) string {
	var log bytes.Buffer
	must(n.t, n.Logs(n.t.Context(), id, LogQuery{Stream: Stdout, Process: process}, func(_ int64, data []byte) error {
		log.Write(data)
		return nil
	}))
	return log.String()
}

// afterStart returns what a task that serve started has printed since.
func (n *node) afterStart(id string) string {
	return strings.NewReplacer("server up\n", "", "worker up\n", "").Replace(n.log(id, Stdout))
}

func TestAServiceIsStoppedThroughItsMainProcessWhateverShellStartedIt(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		for id, line := range map[string]string{
			"exec":       `exec sh -c "$SERVER"`,
			"list":       `cd . && sh -c "$SERVER"; echo went on`,
			"nested":     `sh -c 'sh -c "$SERVER"; echo went on'; echo went on`,
			"background": `(trap 'echo helper TERM >helper; exit' TERM; while :; do sleep 0.02; done) & sh -c "$SERVER"; echo went on`,
			"pipeline":   `sh -c "$SERVER" | cat`,
		} {
			n.serve(service(id, line))
			must(t, n.Signal(id, "HUP", job.ToMain))
			n.awaitOutput(id, "server HUP")
			n.Stop(id, patience, job.ReasonKilled, "")
			n.awaitOutput(id, "server TERM")
			wantEqual(t, exists(filepath.Join(n.SandboxDir(id), "helper")), false)
			n.release(id)
			wantEqual(t, n.exit(id).Reason, job.ReasonKilled)
			want := "server HUP\nserver TERM\nserver done\nworker TERM\n"
			if id == "pipeline" {
				// cat is signalled along with the worker, and may miss its line.
				want = strings.TrimSuffix(want, "worker TERM\n")
			}
			if got := n.afterStart(id); !strings.HasPrefix(got, want) || strings.Contains(got, "went on") {
				t.Errorf("%s printed %q, want %q", id, got, want)
			}
			wantEqual(t, errors.Is(n.Signal(id, "HUP", job.ToMain), ErrNotRunning), true)
		}
	})
}

func TestWorkersThatOutliveTheMainProcessFinishTheirConnections(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		stopWrapper := func(id string, grace time.Duration) net.Conn {
			n.start(service(id, fmt.Sprintf(`trap 'echo wrapper; exit' TERM; sleep 600 &
				bash -c 'trap "echo cut; exit" TERM; exec 3<>/dev/tcp/127.0.0.1/%d; echo up; head -n 1 <&3 & wait' &
				wait`, listener.Addr().(*net.TCPAddr).Port)))
			n.awaitOutput(id, "up")
			conn, err := listener.Accept()
			must(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			n.Stop(id, grace, job.ReasonKilled, "")
			n.awaitOutput(id, "wrapper")
			return conn
		}
		conn := stopWrapper("finishes", time.Hour)

		stopWrapper("hangs", 1500*time.Millisecond)
		n.exit("hangs")
		wantEqual(t, n.log("hangs", Stdout), "up\nwrapper\ncut\n")

		_, err = conn.Write([]byte("served\n"))
		must(t, err)
		n.exit("finishes") // without waiting for the sleep
		wantEqual(t, n.log("finishes", Stdout), "up\nwrapper\nserved\n")
	})
}

func TestBatchWorkIsSignalledWholeUnlessItSaysOtherwise(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	n.serve(shell("all", `exec sh -c "$SERVER"`))
	n.Stop("all", patience, job.ReasonKilled, "")
	n.awaitOutput("all", "worker TERM")

	task := shell("main", `exec sh -c "$SERVER"`)
	task.Config.Stop = job.StopPolicy{Signal: "QUIT", To: job.ToMain}
	n.serve(task)
	n.Stop("main", patience, job.ReasonKilled, "")
	n.awaitOutput("main", "server QUIT")
	eventually(t, "the signal is recorded, and so will not be repeated", func() bool {
		record, err := n.dir.ReadRecord("main")
		return err == nil && record.Ending != nil && record.Ending.Asked
	})
	n.killKeeper(n.keeper())
	n.release("main")
	n.wantExit("main", job.ReasonKilled, 0)
	wantEqual(t, n.afterStart("main"), "server QUIT\nserver done\nworker TERM\n")
}

func TestTheDelayComesBeforeTheSignalAndTheGrace(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	const delay, grace = 400 * time.Millisecond, 200 * time.Millisecond
	task := service("a", "trap '' TERM; echo up; exec sleep 600")
	task.Ports, task.Config.Ports = []uint32{20000}, []string{"http"}
	task.Config.Stop.Delay, task.Config.KillGrace, task.Config.TimeLimit = new(delay), grace, time.Second
	started := n.start(task).Started
	for status := range n.Changes() {
		if status.Exit != nil {
			t.Fatal("the task ended without a word that it was leaving")
		} else if status.Leaving != nil {
			wantEqual(t, status.Leaving.Reason, job.ReasonTimeLimit)
			break
		}
	}
	if ran := n.wantExit("a", job.ReasonTimeLimit, 137).At.Sub(started); ran < time.Second+delay+grace-5*time.Millisecond {
		t.Errorf("it was killed after %v", ran)
	}
}

func withHelpers(task Launch) Launch {
	named := func(name, line string) job.NamedCommand {
		return job.NamedCommand{Name: name, Command: job.Command{Shell: line}}
	}
	task.Config.Init = []job.NamedCommand{named("one", "echo one | tee -a order; "+untilGo+"; rm go"), named("two", "echo two | tee -a order")}
	task.Config.Sidecars = []job.NamedCommand{named("side", `
		[ -e died ] || { : >died; echo dying; exit 1; }
		trap 'echo side >>order; echo flushed; exit' TERM; echo up; while :; do sleep 0.02; done`)}
	return task
}

func (n *node) runWithHelpers(task Launch) {
	id, t := task.ID, n.t
	wantEqual(t, n.start(withHelpers(task)).MainStarted.IsZero(), true)
	wantEqual(t, errors.Is(n.Signal(id, "HUP", job.ToMain), ErrNotRunning), true)
	eventually(t, "the first step runs", func() bool { return n.processLog(id, "one") != "" })
	n.killKeeper(n.keeper())
	n.release(id)
	eventually(t, "the sidecar runs again", func() bool { return n.processLog(id, "side") == "dying\nup\n" })
	n.awaitOutput(id, "up")
	n.restart()
	wantEqual(t, n.status(id).MainStarted.IsZero(), false)
	n.Stop(id, patience, job.ReasonKilled, "")
	n.wantExit(id, job.ReasonKilled, 3)
	order, err := os.ReadFile(filepath.Join(n.SandboxDir(id), "order"))
	must(t, err)
	wantEqual(t, string(order), "one\ntwo\nmain\nside\n")
	wantEqual(t, n.log(id, Stdout)+n.processLog(id, "two")+n.processLog(id, "side"), "up\ntwo\ndying\nup\nflushed\n")
}

const slowToStop = "trap 'sleep 0.2; echo main >>order; exit 3' TERM; echo up; sleep 600 & wait"

func TestInitStepsComeFirstAndSidecarsStopLast(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.runWithHelpers(shell("batch", slowToStop))

		task := withHelpers(shell("fails", "echo ran"))
		task.Config.Init[0].Command.Shell = "exit 4"
		n.start(task)
		if exit := n.wantExit("fails", job.ReasonExited, 4); !strings.HasPrefix(exit.Message, "init step one exited with code 4") {
			t.Error(exit.Message)
		}
		wantEqual(t, n.log("fails", Stdout)+n.processLog("fails", "two")+n.processLog("fails", "side"), "")
	})
}

func TestAContainerHasInitStepsSidecarsAndAMainProcess(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	binary := filepath.Join(searchableDir(t), "stint")
	must(t, exec.Command("cp", self, binary).Run())
	n := newContainerNode(t, Options{Binary: binary})
	needStatic(t, binary)
	n.runWithHelpers(n.shell("helpers", slowToStop))

	task := n.shell("entrypoint", "")
	task.Config.Command, task.Config.Init = job.Command{}, []job.NamedCommand{{Name: "greet", Command: job.Command{Shell: "echo hi >/app/greeting"}}}
	wantEqual(t, n.output(task), "hi\nimage image\n")

	n.serve(n.shell("line", `sh -c "$SERVER"; while :; do sleep 1; done`))
	n.Stop("line", time.Hour, job.ReasonKilled, "")
	n.awaitOutput("line", "server TERM")
	n.release("line")
	n.exit("line")
	wantEqual(t, n.afterStart("line"), "server TERM\nserver done\n")
}

func TestReplacingAFileFollowsNoLinkOutOfTheSandbox(t *testing.T) {
	t.Parallel()
	n, outside := newNode(t, Options{NoCgroups: true}), t.TempDir()
	n.output(shell("a", "ln -s "+outside+" dir; ln -s "+outside+"/file link"))
	wantError(t, n.ReplaceFile("a", "dir/file", []byte("x"), false), "escapes")
	must(t, n.ReplaceFile("a", "link", []byte("x"), false))
	wantEqual(t, exists(outside+"/file"), false)
}

func TestASignalToStepsSparesTheCommand(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	// `sh step-hold` looks like the holder of a step.
	n.start(shell("a", `trap 'echo command' USR1
		echo "setsid sh -c 'trap \"echo rank; exit\" USR1; echo up; while :; do sleep 0.02; done'; echo held" >step-hold
		sh step-hold`))
	n.awaitOutput("a", "up")
	must(t, n.Signal("a", "USR1", job.ToSteps))
	n.wantExit("a", job.ReasonExited, 0)
	wantEqual(t, n.log("a", Stdout), "up\nrank\nheld\n")
}
