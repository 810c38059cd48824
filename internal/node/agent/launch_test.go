//go:build linux

package agent

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

func TestWhatATaskSees(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Resources = "gpus:4" })
	s := r.connect()
	config := shell(`env > env; test -x "$STINT_BIN" && ./bin/tool`)
	config.Ports, config.Env = []string{"http", "admin-ui"}, map[string]string{"MODE": "live", "CUDA_VISIBLE_DEVICES": "0"}
	config.Files = []job.File{{Path: "bin/tool", Content: "#!/bin/sh\ncat keys/db > seen", Executable: true}}
	config.Secrets = []job.Secret{{Name: "db", Env: "PASSWORD", Path: "keys/db"}}
	message := launchOf(t, 1, config)
	message.Launches[0] = &stintv1.AgentLaunch{Task: 1, Instance: 1, Ports: []uint32{1002, 1003}, Gpus: 0b1010}
	message.Templates[0].Secrets = map[string][]byte{"db": []byte("s3cret")}
	message.Templates[0].Peers = []*stintv1.AgentPeer{
		{Instance: 0, Address: "fd00::1", Ports: []uint32{1000, 1001}}, {Instance: 1, Address: "10.0.0.2", Ports: []uint32{1002, 1003}},
	}
	s.send(message)
	s.await(1, job.Finished, job.ReasonExited)

	env := "\n" + r.read(1, "env") + "\n"
	for _, want := range []string{
		"STINT_JOB=shop/prod/web", "STINT_INSTANCE=1", "STINT_TASK=" + state.TaskID(1).String(), "STINT_NODE=n1",
		"STINT_PORT_HTTP=1002", "STINT_PORT_ADMIN_UI=1003", "MODE=live", "PASSWORD=s3cret", "CUDA_VISIBLE_DEVICES=1,3",
		"STINT_GANG_SIZE=2", "STINT_PEERS=fd00::1,10.0.0.2", "STINT_PEERS_HTTP=[fd00::1]:1000,10.0.0.2:1002",
	} {
		contains(t, env, "\n"+want+"\n")
	}
	equal(t, "the secret's file", r.read(1, "seen"), "s3cret")
	_, err := os.Stat(r.sandboxFile(1, "keys/db"))
	equal(t, "the secret's file is gone", os.IsNotExist(err), true)
	equal(t, "peers", r.read(1, peersFileName), "0 fd00::1 1000 1001\n1 10.0.0.2 1002 1003")
}

func TestATaskThatCannotStartFailsWithItsCause(t *testing.T) {
	s := newRig(t).connect()
	var id uint64
	for want, change := range map[string]func(*job.Config, *stintv1.AgentTemplate){
		"no-such-program": func(c *job.Config, _ *stintv1.AgentTemplate) {
			c.Command = job.Command{Args: []string{"no-such-program"}}
		},
		"serves only role shop": func(_ *job.Config, t *stintv1.AgentTemplate) { t.Job = "ml/prod/train" },
		"has no secret db":      func(_ *job.Config, t *stintv1.AgentTemplate) { t.Failure = "role shop has no secret db" },
		"zero byte": func(c *job.Config, t *stintv1.AgentTemplate) {
			c.Secrets, t.Secrets = []job.Secret{{Name: "key", Env: "KEY"}}, map[string][]byte{"key": {1, 0}}
		},
	} {
		id++
		config, message := shell("true"), launchOf(t, id, job.Config{})
		change(&config, message.Templates[0])
		message.Templates[0].Config = launchOf(t, id, config).Templates[0].Config
		s.send(message)
		contains(t, s.await(id, job.Failed, job.ReasonStartFailed).GetMessage(), want)
	}
}

func TestAConfigurationFromANewerServerIsNotHalfObeyed(t *testing.T) {
	s := newRig(t).connect()
	message := launchOf(t, 1, job.Config{})
	var err error
	message.Templates[0].Config, err = cbor.Marshal(map[int]any{8: job.Command{Shell: "true"}, 999: "a new limit"})
	must(t, err)
	s.send(message)
	contains(t, s.await(1, job.Lost, job.ReasonNodeFault).GetMessage(), "upgrade")
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run tasks as other accounts")
	}
}

func TestARootAgentRunsTasksAsTheirRolesAccounts(t *testing.T) {
	needRoot(t)
	r := newRig(t, func(c *Config) { c.Role, c.AllowRoot = "", []string{"ops"} })
	s := r.connect()
	launch := func(id uint64, role, account string) {
		message := launchOf(t, id, shell("id -un > user"))
		message.Templates[0].Job, message.Templates[0].Account = role+"/prod/x", account
		s.send(message)
	}
	launch(1, "shop", "nobody")
	launch(2, "ops", "root")
	launch(3, "shop", "root")
	launch(4, "shop", "no-such-account")
	s.await(1, job.Finished, job.ReasonExited)
	s.await(2, job.Finished, job.ReasonExited)
	equal(t, "users", r.read(1, "user")+" "+r.read(2, "user"), "nobody root")
	contains(t, s.await(3, job.Failed, job.ReasonStartFailed).GetMessage(), "--allow-root shop")
	contains(t, s.await(4, job.Failed, job.ReasonStartFailed).GetMessage(), "no-such-account")
}

func TestDownloadsAreCheckedAndBelongToTheTask(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/stalls" {
			<-request.Context().Done()
		}
		_, _ = io.WriteString(w, "weights")
	}))
	defer files.Close()
	launch := func(id uint64, path, sum string) {
		config := shell("test -O data/model")
		config.Secrets = []job.Secret{{Name: "db", Path: "db"}}
		config.Downloads = []job.Download{{URL: files.URL + path, Path: "data/model", SHA256: sum}}
		message := launchOf(t, id, config)
		message.Templates[0].Account, message.Templates[0].Secrets = "nobody", map[string][]byte{"db": []byte("s3cret")}
		s.send(message)
	}
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("weights")))
	launch(1, "/model", sum)
	launch(2, "/model", strings.Repeat("0", 64))
	launch(3, "/stalls", sum)
	s.await(1, job.Finished, job.ReasonExited)
	equal(t, "content", r.read(1, "data/model"), "weights")
	contains(t, s.await(2, job.Failed, job.ReasonStartFailed).GetMessage(), "download data/model: its sha256 is "+sum)
	_, err := os.Stat(r.sandboxFile(2, "db"))
	equal(t, "the secret of the task that never started is gone", os.IsNotExist(err), true)
	s.await(3, job.Starting, job.NoReason)
	s.send(&stintv1.SessionResponse{Stop: []uint64{3}})
	s.await(3, job.Killed, job.ReasonKilled)
}

func TestASlowDownloadIsReportedAsProgress(t *testing.T) {
	s := newRig(t, func(c *Config) { c.progressInterval = 20 * time.Millisecond }).connect()
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		for sleep(request.Context(), 10*time.Millisecond) {
			_, _ = w.Write(make([]byte, 8192))
		}
	}))
	defer files.Close()
	config := shell("true")
	config.Downloads = []job.Download{{URL: files.URL, Path: "model"}}
	s.send(launchOf(t, 1, config))
	for seen := 0; seen < 3; {
		for _, report := range s.step("progress").GetReports() {
			if report.GetProgress() && job.State(report.GetState()) == job.Starting {
				seen++
			}
		}
	}
	s.send(&stintv1.SessionResponse{Stop: []uint64{1}})
	s.await(1, job.Killed, job.ReasonKilled)
}

func TestATaskThatTurnsUnhealthyRunsOnAndRecovers(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	config := shell("exec sleep 100")
	config.Health = &job.Health{Command: job.Command{Shell: "! test -e sick"}, Interval: 20 * time.Millisecond, Timeout: patience, Failures: 2, Successes: 1}
	s.run(1, config)
	must(t, os.WriteFile(r.sandboxFile(1, "sick"), nil, 0o644))
	contains(t, s.await(1, job.Starting, job.ReasonUnhealthy).GetMessage(), "2 times in a row")

	r.halt()
	r.start()
	s = r.connect(1)
	equal(t, "after a restart", job.Reason(s.hello.GetTasks()[0].GetReason()), job.ReasonUnhealthy)
	must(t, os.Remove(r.sandboxFile(1, "sick")))
	s.await(1, job.Running, job.NoReason)
}

func TestASandboxOverItsDiskEndsItsTask(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	for id, size := range map[uint64]string{1: "3000000", 2: "1000"} {
		config := shell("head -c " + size + " /dev/urandom > file; exec sleep 100")
		config.Resources = resource.Quantities{resource.Disk: resource.One}
		s.run(id, config)
	}
	contains(t, s.await(1, job.Failed, job.ReasonDiskLimit).GetMessage(), "over its disk of 1MiB")
	equal(t, "the task within its disk runs on", r.undisturbed(2), true)
}

func TestAHealthyTaskStaysRunningAcrossARestartUntilItFails(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	config := shell("exec sleep 100")
	config.Health = &job.Health{
		Command: job.Command{Shell: "cat ok"}, Grace: time.Minute, Interval: 20 * time.Millisecond, Timeout: patience, Failures: 2, Successes: 1,
	}
	s.send(launchOf(t, 1, config))
	s.send(launchOf(t, 2, config))
	s.await(1, job.Starting, job.NoReason)
	s.await(2, job.Starting, job.NoReason)
	must(t, os.WriteFile(r.sandboxFile(1, "ok"), nil, 0o644))
	s.await(1, job.Running, job.NoReason)

	r.halt()
	r.start()
	s = r.connect(1, 2)
	equal(t, "after a restart", s.listed(1)+" "+s.listed(2), "RUNNING STARTING")

	config.Health.Grace = 0
	s.send(launchOf(t, 3, config))
	contains(t, s.await(3, job.Failed, job.ReasonUnhealthy).GetMessage(), "2 times in a row: the command exited with 1: \"cat: ok")
}

func TestAnHTTPCheckGoesToTheNamedPort(t *testing.T) {
	s := newRig(t).connect()
	// The service's port is kept, but listens only once the task has it.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	file := os.NewFile(uintptr(socket), "service")
	defer file.Close()
	must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	listener, err := net.FileListener(file)
	must(t, err)
	defer listener.Close()
	config := shell("exec sleep 100")
	config.Ports, config.Health = []string{"other", "http"}, job.NewHealth()
	config.Health.HTTP, config.Health.Port = "/healthz", "http"
	message := launchOf(t, 1, config)
	message.Launches[0].Ports = []uint32{1, uint32(listener.Addr().(*net.TCPAddr).Port)}
	s.send(message)
	s.await(1, job.Starting, job.NoReason)
	must(t, syscall.Listen(socket, 1))
	go func() { _ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) }()
	s.await(1, job.Running, job.NoReason)
}

func TestAnIdleTasksCPUsAreOfferedUntilItEnds(t *testing.T) {
	s := newRig(t).connect()
	config := shell("exec sleep 100")
	config.Resources = resource.Quantities{resource.CPUs: 2 * resource.One}
	s.run(1, config)
	for s.step("an offer").GetSlack().GetAmounts()[resource.CPUs] < 1900 {
	}
	s.send(&stintv1.SessionResponse{Stop: []uint64{1}})
	for {
		if slack := s.step("the offer's end").GetSlack(); slack != nil {
			equal(t, "cpus", slack.GetAmounts()[resource.CPUs], 0)
			return
		}
	}
}

func TestEndedSandboxesAreCollected(t *testing.T) {
	r := newRig(t, func(c *Config) { c.SandboxAge = time.Millisecond })
	s := r.connect()
	s.run(1, shell("exec sleep 100"))
	s.run(2, shell("true"))
	s.await(2, job.Finished, job.ReasonExited)
	eventually(t, "the sandbox to go", func() bool { _, err := os.Stat(r.sandboxFile(2, ".")); return os.IsNotExist(err) })
	_, err := os.Stat(r.sandboxFile(1, "."))
	must(t, err)
}
