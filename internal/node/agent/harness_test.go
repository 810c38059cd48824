//go:build linux

package agent

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectinprocess"
	"github.com/fxamacker/cbor/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/agent/fetch"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == fetch.Command {
		if err := fetch.Main(context.Background(), os.Stdin); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	_ = flag.Set("test.parallel", "8") // these tests mostly wait
	os.Exit(m.Run())
}

// rig is a real agent, with real tasks, whose server the test plays.
type rig struct {
	stintv1connect.UnimplementedAgentServiceHandler
	t        *testing.T
	config   Config
	sessions chan *script
	agent    *Agent
	halt     func()
}

func newRig(t *testing.T, configure ...func(*Config)) *rig {
	t.Parallel()
	r := &rig{t: t, sessions: make(chan *script)}
	server := connect.NewServer()
	stintv1connect.RegisterAgentServiceHandler(server, r)
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Dir(dir)} {
		must(t, os.Chmod(path, 0o711))
	}
	r.config = Config{
		Name: "n1", DataDir: dir, Address: "127.0.0.1", Isolation: IsolationNone, Role: "shop", AllowRoot: []string{"shop"},
		Dial: func(context.Context) (connect.Transport, error) { return connectinprocess.New(server), nil },
	}
	for _, change := range configure {
		change(&r.config)
	}
	r.start()
	t.Cleanup(func() {
		r.halt()
		endTasks(t, dir)
	})
	return r
}

func endTasks(t *testing.T, dir string) {
	tasks, err := runner.Open(runner.Options{Dir: dir, NoCgroups: true})
	must(t, err)
	eventually(t, "all tasks to end", func() bool {
		done := true
		for _, status := range tasks.Tasks() {
			tasks.Stop(status.ID, 0, job.ReasonKilled, "")
			done = done && status.Exit != nil
		}
		return done
	})
	must(t, tasks.Close())
}

func (r *rig) start() {
	agent, err := New(r.config)
	must(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- agent.Run(ctx) }()
	r.agent, r.halt = agent, sync.OnceFunc(func() {
		cancel()
		must(r.t, <-done)
	})
}

// script is the server's end of one session.
type script struct {
	t        *testing.T
	hello    *stintv1.AgentHello
	term     uint64
	up       chan *stintv1.SessionRequest
	down     chan *stintv1.SessionResponse
	cut      chan struct{}
	ended    <-chan struct{}
	reported []*stintv1.AgentReport
}

func (r *rig) Session(ctx context.Context, stream stintv1connect.AgentServiceSessionServerStream) error {
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	s := &script{
		t: r.t, hello: first.GetHello(), term: 5, ended: ctx.Done(),
		up: make(chan *stintv1.SessionRequest, 1000), down: make(chan *stintv1.SessionResponse, 1000), cut: make(chan struct{}),
	}
	go func() {
		for message, err := stream.Receive(); err == nil; message, err = stream.Receive() {
			s.up <- message
		}
	}()
	for sessions := r.sessions; ; {
		select {
		case sessions <- s:
			sessions = nil
		case message := <-s.down:
			if err := stream.Send(message); err != nil {
				return err
			}
		case <-s.cut:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// accept returns the agent's next session, not yet welcomed.
func (r *rig) accept() *script {
	r.t.Helper()
	for {
		s := receive(r.t, r.sessions, "a session")
		select {
		case <-s.ended:
		default:
			return s
		}
	}
}

func (r *rig) connect(keep ...uint64) *script {
	r.t.Helper()
	s := r.accept()
	s.send(&stintv1.SessionResponse{Welcome: &stintv1.AgentWelcome{ClusterId: "ours", Keep: keep}})
	return s
}

func (s *script) send(message *stintv1.SessionResponse) {
	message.Term, message.Epoch = s.term, 1
	s.down <- message
}

func shell(line string) job.Config {
	return job.Config{Template: job.Template{Command: job.Command{Shell: line}, KillGrace: time.Second}}
}

func launchOf(t *testing.T, id uint64, config job.Config) *stintv1.SessionResponse {
	encoded, err := cbor.Marshal(config)
	must(t, err)
	return &stintv1.SessionResponse{
		Launches:  []*stintv1.AgentLaunch{{Task: id}},
		Templates: []*stintv1.AgentTemplate{{Job: "shop/prod/web", Config: encoded, Account: "root"}},
	}
}

// run launches a task and waits until it is RUNNING.
func (s *script) run(id uint64, config job.Config) {
	s.t.Helper()
	s.send(launchOf(s.t, id, config))
	s.await(id, job.Running, job.NoReason)
}

// step plays a faithful server for one message.
func (s *script) step(what string) *stintv1.SessionRequest {
	s.t.Helper()
	message := receive(s.t, s.up, what)
	s.reported = append(s.reported, message.GetReports()...)
	s.send(&stintv1.SessionResponse{ReportsCommitted: len(message.GetReports()) > 0, Heartbeat: message.GetHeartbeat()})
	return message
}

// await plays a faithful server until a task is reported in a state.
func (s *script) await(id uint64, want job.State, reason job.Reason) *stintv1.AgentReport {
	s.t.Helper()
	for began := time.Now(); ; {
		for _, report := range s.reported {
			got := job.State(report.GetState())
			switch {
			case report.GetTask() != id:
			case got == want && job.Reason(report.GetReason()) == reason:
				return report
			case got.Ended():
				s.t.Fatalf("task %d is %v (%v: %s), want %v (%v)", id, got, job.Reason(report.GetReason()), report.GetMessage(), want, reason)
			}
		}
		// Heartbeats keep coming, so no one step runs out of patience.
		if time.Since(began) > patience {
			s.t.Fatalf("gave up waiting for task %d to be %v", id, want)
		}
		s.step(fmt.Sprintf("task %d to be %v", id, want))
	}
}

// listed returns what the hello says of a task, such as "FAILED exited 3".
func (s *script) listed(id uint64) string {
	for _, report := range s.hello.GetTasks() {
		if got := job.State(report.GetState()); report.GetTask() == id && got.Ended() {
			return fmt.Sprint(got, job.Reason(report.GetReason()), report.GetExitCode())
		} else if report.GetTask() == id {
			return got.String()
		}
	}
	return "absent"
}

func (r *rig) sandboxFile(id uint64, name string) string {
	return filepath.Join(r.agent.runner.SandboxDir(state.TaskID(id).String()), name)
}

func (r *rig) read(id uint64, name string) string {
	r.t.Helper()
	content, err := os.ReadFile(r.sandboxFile(id, name))
	must(r.t, err)
	return strings.TrimSpace(string(content))
}

// undisturbed reports whether a task runs and has not been told to stop.
func (r *rig) undisturbed(id uint64) bool {
	r.agent.mu.Lock()
	defer r.agent.mu.Unlock()
	t := r.agent.tasks[state.TaskID(id)]
	return t != nil && t.phase == started && !t.stopping
}

func receive[T any](t *testing.T, from <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}
