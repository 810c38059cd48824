package keeper_test

import (
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/node/runner/runnertest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // these tests mostly wait
	os.Exit(m.Run())
}

const (
	idle = "while :; do sleep 0.02; done"
	// count sets n to the number of this run.
	count = "echo >>runs; n=$(wc -l <runs); "
)

func await(file string) string { return "until [ -e " + file + " ]; do sleep 0.02; done; " }

// once is a process that is not run again.
func once(name, script string, after ...int) job.Process {
	return job.Process{Name: name, Command: job.Command{Shell: script}, After: after, MaxFailures: 1}
}

func in(phase job.Phase, process job.Process) job.Process {
	process.Phase = phase
	return process
}

func sidecar(name, script string) job.Process {
	return job.Process{Name: name, Command: job.Command{Shell: script}, Sidecar: true, Repeats: true}
}

func launchOf(processes ...job.Process) runner.Launch {
	return runner.Launch{Plan: job.Plan{Processes: processes, MaxFailures: 1, Grace: time.Minute}}
}

func start(t *testing.T, processes ...job.Process) *runnertest.Task {
	t.Parallel()
	return runnertest.Start(t, launchOf(processes...))
}

// process returns the one whose pid a task has written to a file.
func process(t *testing.T, task *runnertest.Task, file string) proc.ID {
	pid, _ := strconv.Atoi(task.Read(file))
	found, err := proc.Read(pid)
	if err != nil {
		t.Fatal(err)
	}
	return found.ID
}

func TestAFailedStepKeepsWhatComesAfterItFromStarting(t *testing.T) {
	start(t, once("migrate", "echo migrating; exit 4"), once("serve", "echo serving", 0), in(job.Final, once("report", "echo reported"))).
		Ends(4, "migrating reported")
}

func TestASidecarIsRestartedAndThenStoppedAfterTheWork(t *testing.T) {
	task := start(t,
		sidecar("proxy", count+"[ $n = 3 ] || exit 1; trap 'echo proxy stopped; exit 9' TERM; touch up; "+idle),
		once("main", await("up")+"echo main done"))
	task.Ends(0, "main done proxy stopped")
	if got := strings.Count(task.Log(runner.Stderr), `stint: process "proxy" exited with code 1, and runs again`); got != 2 {
		t.Errorf("standard error is %q", task.Log(runner.Stderr))
	}
}

func TestTheStopPhaseComesBeforeAnySignalAndEndsWithTheWork(t *testing.T) {
	start(t, once("main", "trap 'echo signalled' TERM; echo yes >ready; "+await("asked")+"echo obeyed"),
		in(job.Stop, once("ask", "touch asked; exec sleep 600"))).Stop().Ends(0, "obeyed")
}

func TestTheStopPhaseIsSkippedWhenTheWorkEndsByItself(t *testing.T) {
	start(t, once("main", "echo done"), in(job.Stop, once("ask", "echo asked"))).Ends(0, "done")
}

func TestADaemonThatARunStartedIsThereForTheFinalProcesses(t *testing.T) {
	start(t, once("start", `setsid sh -c 'trap "echo daemon stopped; exit" TERM; echo $$ >pid; `+idle+`' & `+await("pid")),
		in(job.Final, once("dump", "kill -0 $(cat pid) && echo dumped"))).Ends(0, "dumped daemon stopped")
}

func TestAProcessThatCannotStartCountsAsFailed(t *testing.T) {
	missing := once("second", "", 0)
	missing.Command = job.Command{Args: []string{"no-such-tool"}}
	task := start(t, once("first", "true"), missing)
	task.Ends(126, "")
	if log := task.Log(runner.Stderr); !strings.Contains(log, `process "second" cannot start: command "no-such-tool" not found`) {
		t.Errorf("standard error is %q", log)
	}
}

func TestATimeLimitEndsAPlanInItsOrder(t *testing.T) {
	task := start(t, once("main", "echo yes >ready; "+idle), in(job.Final, once("save", "echo saved")))
	task.Read("ready")
	task.SetTimeLimit(runnertest.ID, time.Millisecond)
	if task.Ends(143, "saved"); task.Exit().Reason != job.ReasonTimeLimit {
		t.Errorf("it ended with %+v", task.Exit())
	}
}

func TestTheNextKeeperCarriesOnWithAPlanAndRepeatsNoRun(t *testing.T) {
	waits := func(name string) string {
		return "echo " + name + "; sleep 0.2; echo $PPID >" + name + "; " + await(name+".go")
	}
	task := start(t, once("first", waits("first")), once("second", waits("second")+"exit 6", 0), in(job.Final, once("last", waits("last"))))
	for _, name := range []string{"first", "second", "last"} {
		keeper := process(t, task, name)
		keeper.Signal(unix.SIGKILL)
		keeper.Wait()
		task.Touch(name + ".go")
	}
	task.Ends(6, "first second last")
}

func TestARecordStaysSmallHoweverOftenAProcessRuns(t *testing.T) {
	task := start(t, sidecar("flaps", "echo >>runs"), once("main", "until [ $(wc -l <runs) -gt 100 ]; do sleep 0.1; done"))
	task.Ends(0, "")
	if info, err := os.Stat(protocol.Dir(task.Dir).Record(runnertest.ID)); err != nil || info.Size() > 5000 {
		t.Errorf("the record is %+v (%v)", info, err)
	}
}
