//go:build linux

package agent

import (
	"os"
	"syscall"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

const untilTold = "until [ -e go ]; do sleep 0.02; done; "

func TestAnEndIsRepeatedUntilItIsCommitted(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.run(1, shell(untilTold+"exit 3"))
	must(t, os.WriteFile(r.sandboxFile(1, "go"), nil, 0o600))
	for len(receive(t, s.up, "the exit").GetReports()) == 0 {
	}
	close(s.cut)
	equal(t, "after a lost acknowledgement", r.accept().listed(1), "FAILED exited 3")

	r.halt()
	r.start()
	s = r.connect()
	equal(t, "after a restart", s.listed(1), "FAILED exited 3")
	s.step("the welcome to be taken")
	r.halt()
	r.start()
	equal(t, "once committed", r.accept().listed(1), "absent")
}

func TestOnlyACompleteCurrentSetFromItsOwnClusterStopsTasks(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.run(1, shell("exec sleep 100"))
	s.run(2, shell("exec sleep 100"))

	s.down <- &stintv1.SessionResponse{Term: s.term, Epoch: 2, Stop: []uint64{1}}
	receive(t, s.ended, "the agent to hang up on another epoch")
	for what, message := range map[string]*stintv1.SessionResponse{
		"another cluster":    {Term: 9, Welcome: &stintv1.AgentWelcome{ClusterId: "theirs"}, Stop: []uint64{1}},
		"an older term":      {Term: 4, Welcome: &stintv1.AgentWelcome{ClusterId: "ours"}},
		"a change by itself": {Term: 5, Stop: []uint64{1}},
	} {
		s = r.accept()
		s.down <- message
		receive(t, s.ended, "the agent to hang up on "+what)
	}
	equal(t, "tasks run on", r.undisturbed(1) && r.undisturbed(2), true)

	r.connect(2).await(1, job.Killed, job.ReasonKilled)
	equal(t, "the task in the set runs on", r.undisturbed(2), true)
}

func TestALaunchIsNeverRunTwice(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	config := shell("echo ran >> runs; " + untilTold)
	s.run(1, config)
	s.send(launchOf(t, 1, config))
	s.run(2, shell("true"))
	must(t, os.WriteFile(r.sandboxFile(1, "go"), nil, 0o600))
	s.await(1, job.Finished, job.ReasonExited)

	s.reported = nil
	s.send(launchOf(t, 1, config))
	s.await(1, job.Lost, job.ReasonMissing)
	equal(t, "runs", r.read(1, "runs"), "ran")
}

func TestATaskToldToStopThatNeverStartedIsKilled(t *testing.T) {
	s := newRig(t).connect()
	s.send(&stintv1.SessionResponse{Stop: []uint64{7}, Drop: []uint64{8}})
	equal(t, "exit code", s.await(7, job.Killed, job.ReasonKilled).GetExitCode(), noExitCode)
	equal(t, "reports", len(s.reported), 1)
}

func TestTasksOutliveTheAgent(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.run(1, shell("exec sleep 100"))
	s.run(2, shell(untilTold+"exit 42"))
	r.halt()
	pid := r.agent.tasks[1].pid
	must(t, os.WriteFile(r.sandboxFile(2, "go"), nil, 0o600))

	r.start()
	s = r.connect(1, 2)
	equal(t, "the running task", s.listed(1), "RUNNING")
	s.reported = s.hello.GetTasks()
	equal(t, "exit code", s.await(2, job.Failed, job.ReasonExited).GetExitCode(), 42)
	r.halt()
	equal(t, "pid", r.agent.tasks[1].pid, pid)
}

func TestADevAgentsTasksStopWithItAndHaveNotFinished(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Dev = true })
	r.connect().run(1, shell("trap 'exit 0' TERM; touch ready; sleep 100 & wait"))
	eventually(t, "the trap", func() bool { _, err := os.Stat(r.sandboxFile(1, "ready")); return err == nil })
	r.halt()
	r.start()
	equal(t, "at the next start", r.accept().listed(1), "KILLED agent-stopped 0")
}

func leased(length time.Duration) job.Config {
	config := shell("exec sleep 100")
	config.AtMostOnce, config.LostAfter = true, length
	return config
}

func TestOnlyAVerifiedLeaderRenewsALease(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.run(1, leased(2*time.Second))
	for until := time.Now().Add(2500 * time.Millisecond); time.Now().Before(until); {
		s.step("a heartbeat")
	}
	equal(t, "a renewed task outlives its lease", r.undisturbed(1), true)

	for {
		message := receive(t, s.up, "the lease to run out")
		if s.reported = message.GetReports(); s.reported != nil {
			break
		}
		s.send(&stintv1.SessionResponse{Heartbeat: &stintv1.AgentHeartbeat{Number: message.GetHeartbeat().GetNumber()}})
	}
	s.await(1, job.Killed, job.ReasonLeaseExpired)
}

func TestALeaseRunsOutWithoutTheAgent(t *testing.T) {
	r := newRig(t)
	r.connect().run(1, leased(2*time.Second))
	r.halt()
	process, err := os.FindProcess(r.agent.tasks[1].pid)
	must(t, err)
	eventually(t, "the task to be stopped", func() bool { return process.Signal(syscall.Signal(0)) != nil })

	r.start()
	s := r.connect(1)
	s.reported = s.hello.GetTasks()
	s.await(1, job.Killed, job.ReasonLeaseExpired)
}

func TestAShortCutRestartsNothing(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.run(1, leased(time.Minute))
	close(s.cut)
	s = r.connect(1)
	equal(t, "it asks for renewals again", s.step("a heartbeat").GetHeartbeat().GetLease(), true)
	equal(t, "it runs on", r.undisturbed(1), true)
}

func TestTasksNewerThanARestoredBackupWaitForTheOperator(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.run(1, shell("exec sleep 100"))
	whole, newer := r.agent.node.Load().resources.Quantities()[resource.Mem], shell("exec sleep 100")
	newer.Resources = resource.Quantities{resource.Mem: 100 * resource.One}
	s.run(2, newer)
	restart := func() {
		r.halt()
		r.start()
	}
	restored := func(offered resource.Amount, keep ...uint64) *script {
		s := r.accept()
		resources, err := resource.ParseResources(s.hello.GetResources(), "")
		must(t, err)
		equal(t, "the memory offered", resources.Quantities()[resource.Mem], offered)
		s.term = 1
		s.send(&stintv1.SessionResponse{Welcome: &stintv1.AgentWelcome{ClusterId: "ours", Restore: "second", Keep: keep}})
		return s
	}
	restart()
	restored(whole, 1)
	restored(whole-100*resource.One, 1).step("the welcome to be taken")
	restart()
	s = restored(whole - 100*resource.One)
	s.step("the welcome to be taken")
	newer.Resources = resource.Quantities{resource.Mem: whole}
	s.send(launchOf(t, 3, newer))
	contains(t, s.await(3, job.Lost, job.ReasonStartFailed).GetMessage(), "stint node strays")
	s.await(1, job.Killed, job.ReasonKilled)
	equal(t, "the stray runs on", r.undisturbed(2), true)

	equal(t, "strays of another job", len(r.agent.strays(&stintv1.AgentStraysCall{Job: "shop/prod/other", Stop: true})), 0)
	strays := r.agent.strays(&stintv1.AgentStraysCall{Stop: true})
	if len(strays) != 1 || strays[0].GetTask() != 2 || strays[0].GetJob() != "shop/prod/web" {
		t.Errorf("got %v", strays)
	}
	s.await(2, job.Killed, job.ReasonKilled)
}
