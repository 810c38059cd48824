//go:build linux

package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

func TestTaskReportsItsStartThenItsCodeWithCompleteLogs(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		task := shell("a", "pwd; echo oops >/dev/stderr; exit 3")
		task.Job = "shop/prod/web"
		n.start(task)
		if started := <-n.Changes(); started.PID == 0 || started.Exit != nil || started.Job != task.Job {
			t.Fatalf("first change: %+v", started)
		}
		ended := <-n.Changes()
		wantEqual(t, n.log("a", Stdout), n.SandboxDir("a")+"\n")
		wantEqual(t, n.log("a", Stderr), "oops\n")
		wantEqual(t, *ended.Exit, n.wantExit("a", job.ReasonExited, 3))
	})
}

func TestExitBySignalIs128PlusItsNumber(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	n.start(shell("a", "kill -USR1 $$"))
	wantEqual(t, n.wantExit("a", job.ReasonExited, 138).Message, "exited with code 138 (SIGUSR1)")
}

func TestManyShortTasksEachGetTheirOwnCode(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		const count = 60
		var starting sync.WaitGroup
		for i := range count {
			starting.Go(func() {
				if err := n.Start(t.Context(), shell(fmt.Sprint(i), fmt.Sprintf("echo %d; exit %[1]d", i))); err != nil {
					t.Error(err)
				}
			})
		}
		starting.Wait()
		for i := range count {
			n.wantExit(fmt.Sprint(i), job.ReasonExited, i)
			wantEqual(t, n.log(fmt.Sprint(i), Stdout), fmt.Sprintln(i))
		}
	})
}

func TestFailureToStartNamesItsCauseAndLeavesNothingToForget(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		for cause, argv := range map[string][]string{
			`command "no-such-tool" not found in PATH`: {"no-such-tool"},
			`command "/no/such/tool" not found`:        {"/no/such/tool"},
			"its interpreter was not found":            {"./crlf"},
			"nor a script with a #! line":              {"./bare"},
			"permission denied":                        {"./data"},
			"NUL byte":                                 {"true", "a\x00b"},
			"argument list too long":                   {"true", strings.Repeat("x", 1<<20)},
			"no command":                               nil,
		} {
			sandbox, err := n.Prepare("a", nil)
			must(t, err)
			must(t, sandbox.WriteFile("crlf", strings.NewReader("#!/bin/sh\r\n"), true))
			must(t, sandbox.WriteFile("bare", strings.NewReader("echo\n"), true))
			must(t, sandbox.WriteFile("data", strings.NewReader("#!/bin/sh\n"), false))
			err = n.Start(t.Context(), program("a", argv...))
			wantError(t, err, cause)
			wantEqual(t, errors.Is(err, ErrNodeFault), false)
		}
		n.restart()
		wantEqual(t, len(n.Tasks()), 0)
	})
}

func TestBrokenDataDirectoryIsTheNodesFault(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	must(t, os.Remove(n.dir.Tasks()))
	err := n.Start(t.Context(), shell("a", "true"))
	wantEqual(t, errors.Is(err, ErrNodeFault), true)
	wantEqual(t, err.Error(), "mkdir "+n.dir.Task("a")+": no such file or directory")
}

func TestTaskNeverStartsTwice(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	task := shell("a", "echo ran; "+untilGo)
	again := func() {
		t.Helper()
		wantEqual(t, n.Start(t.Context(), task), ErrStarted)
		n.restart()
		wantEqual(t, n.Start(t.Context(), task), ErrStarted)
	}
	n.start(task)
	again()
	n.release("a")
	n.exit("a")
	again()
	n.Forget("a")
	again()
	wantEqual(t, n.log("a", Stdout), "ran\n")
}

func TestIDsThatAreNotPlainNamesAreRefused(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	for _, id := range []string{"", ".", "..", "../x", "a/b", "-a", "é", strings.Repeat("a", 129)} {
		wantError(t, n.Start(t.Context(), shell(id, "true")), "not a task's id")
		wantError(t, n.Remove(id), "not a task's id")
	}
}

func TestStopGivesTheGraceAndKeepsTheFirstReason(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("a", "trap 'echo term' TERM; echo ready; while :; do sleep 0.02; done"))
		n.awaitOutput("a", "ready")
		n.Stop("a", time.Hour, job.ReasonUnhealthy, "first")
		n.awaitOutput("a", "term")
		n.restart()
		wantEqual(t, n.status("a").Exit, nil)
		n.Stop("a", 10*time.Millisecond, job.ReasonKilled, "second")
		wantEqual(t, n.wantExit("a", job.ReasonUnhealthy, 137).Message, "first")
	})
}

// daemonize leaves a process that has shed its parent, session, environment,
// directory and descriptors, and that ignores SIGTERM. Its pid is in the file orphan.
const daemonize = `(env -i "$(command -v setsid)" /bin/sh -c 'trap "" TERM; echo $$ >orphan; cd /; exec /bin/sleep 600' >/dev/null 2>&1 &); `

func TestKillReachesDaemonsAfterTheAgentRestarts(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("a", daemonize+"sleep 600"))
		n.start(shell("bystander", daemonize+"sleep 600"))
		orphan, bystander := n.process("a", "orphan"), n.process("bystander", "orphan")
		n.restart()
		n.Stop("a", 300*time.Millisecond, job.ReasonKilled, "")
		ended := <-n.Changes()
		wantEqual(t, orphan.Alive(), false)
		wantEqual(t, ended.Exit.Reason, job.ReasonKilled)
		wantEqual(t, bystander.Alive(), true)
	})
}

func TestWhatTheMainProcessLeavesIsEndedBeforeTheReport(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("a", `setsid sh -c 'trap "echo term" TERM; echo $$ >orphan; `+untilGo+`; echo last words' &
			while [ ! -s orphan ]; do sleep 0.02; done; exit 4`))
		orphan := n.process("a", "orphan")
		n.awaitOutput("a", "term")
		wantEqual(t, n.status("a").Exit, nil)
		n.release("a")
		n.wantExit("a", job.ReasonExited, 4)
		wantEqual(t, orphan.Alive(), false)
		wantEqual(t, n.log("a", Stdout), "term\nlast words\n")
	})
}

func TestProcessForkedAfterSIGTERMGetsItsOwnWhenTheMainOneExits(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		n.start(shell("a", `late() { sh -c ': >forked; exec sleep 600' & until [ -e forked ]; do :; done; exit 0; }
			trap late TERM; echo ready; while :; do sleep 0.02; done`))
		n.awaitOutput("a", "ready")
		n.Stop("a", time.Hour, job.ReasonKilled, "")
		n.wantExit("a", job.ReasonKilled, 0)
	})
}

func TestProcessThatKeepsForkingAwayIsCaught(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		task := shell("a", `echo 'trap "" TERM; [ -e hop ] && echo hop && { sh hop & }' >hop; sh hop; sleep 600`)
		n.start(task)
		n.awaitOutput("a", "hop\nhop\nhop")
		n.mu.Lock()
		status := n.tasks["a"].status
		n.mu.Unlock()
		n.Stop("a", 0, job.ReasonKilled, "")
		n.exit("a")
		wantGone(t, status.Group) // only an empty group can be removed
		table, err := proc.Scan(n.keeper().PID)
		must(t, err)
		for _, process := range table.Family(status.Mark) {
			t.Errorf("%+v outlived its task", process)
		}
	})
}

func TestTimeLimitHoldsWithoutAnAgent(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	task := shell("a", "exec sleep 600")
	task.Config.TimeLimit = 300 * time.Millisecond
	started, keeper := n.start(task), n.keeper()
	must(t, n.Close())
	keeper.Wait()
	n.open()
	if ran := n.wantExit("a", job.ReasonTimeLimit, 143).At.Sub(started.Started); ran < task.Config.TimeLimit-time.Millisecond {
		t.Errorf("ended after only %v", ran)
	}
}

func TestAnEditedTimeLimitOutlastsAgentAndKeeper(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	const short, long = 2 * time.Second, time.Hour
	edits := map[string][2]time.Duration{"longer": {short, long}, "removed": {short, 0}, "shorter": {long, short + time.Second}, "added": {0, short + time.Second}}
	for id, limits := range edits {
		task := shell(id, "exec sleep 600")
		task.Config.TimeLimit = limits[0]
		n.start(task)
		n.SetTimeLimit(id, limits[1])
	}
	keeper := n.keeper()
	must(t, n.Close())
	n.killKeeper(keeper)
	eventually(t, "the new limits end two tasks", func() bool {
		shorter, _ := n.dir.ReadRecord("shorter")
		added, _ := n.dir.ReadRecord("added")
		return shorter.Exit != nil && added.Exit != nil
	})
	n.open()
	wantEqual(t, n.wantExit("shorter", job.ReasonTimeLimit, 143).Message, "ran longer than its time limit of 3s")
	n.wantExit("added", job.ReasonTimeLimit, 143)
	for _, id := range []string{"longer", "removed"} {
		wantEqual(t, n.status(id).Exit, nil)
		wantEqual(t, n.status(id).Config.TimeLimit, edits[id][1])
	}
}

func TestRenewalExtendsALeaseButRevivesNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	leased := func(id string) Launch {
		task := shell(id, "exec sleep 600")
		task.Config.AtMostOnce, task.Config.LostAfter = true, 2*time.Second
		return task
	}
	n.start(leased("before"))
	n.wantExit("before", job.ReasonLeaseExpired, -1)
	wantEqual(t, n.status("before").PID, 0)

	n.RenewLeases(time.Now())
	n.start(leased("a"))
	// A renewal dated ahead stands for a steady stream of them.
	renewed := time.Now().Add(500 * time.Millisecond)
	n.RenewLeases(renewed)
	n.RenewLeases(renewed.Add(-time.Hour))
	if exit := n.wantExit("a", job.ReasonLeaseExpired, 143); exit.At.Sub(renewed) < 1990*time.Millisecond {
		t.Errorf("ended %v after the renewal", exit.At.Sub(renewed))
	}
}

func TestDataDirectoryMayBeLongerThanASocketAddress(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("long, with: spaces ", 10), strings.Repeat("x", 200))
	n := newNode(t, Options{Dir: dir, NoCgroups: true})
	wantEqual(t, n.output(shell("a", "echo hi")), "hi\n")
}

func TestSecondAgentIsRefused(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	_, err := Open(n.options)
	wantError(t, err, "another agent is using")
}
