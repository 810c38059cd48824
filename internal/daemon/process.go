package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stint-scheduler/stint/internal/durable"
)

// TokenVariable passes a join token out of sight of the process list.
const TokenVariable = "STINT_JOIN_TOKEN"

const processStopGrace = 10 * time.Second

// Report is what a daemon prints with -o json once it is ready.
type Report struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	DNS     string `json:"dns,omitempty"`
	// Notes say what a node does not enforce.
	Notes []string `json:"notes,omitempty"`
	*Welcome
}

// process is one daemon of a dev cluster.
type process struct {
	name             string
	logPath, pidPath string
	command          *exec.Cmd
	report           Report
	ready, exited    chan struct{}
	stopping         atomic.Bool
}

func (s *supervisor) spawn(kind string, number int, token string, flags []string) (*process, error) {
	name := processName(kind, number)
	p := &process{name: name, logPath: s.path(name + ".log"), pidPath: s.path(name + ".pid"), ready: make(chan struct{}), exited: make(chan struct{})}
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.command = exec.Command(s.Processes.Binary, slices.Concat([]string{kind, "--dev", "--output=json", "--name=" + name, "--data-dir=" + s.path(name)}, flags)...)
	p.command.Env = append(os.Environ(), TokenVariable+"="+token)
	p.command.Stderr, p.command.SysProcAttr = log, tiedToParent()
	stdout, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	started := make(chan error)
	go func() {
		// The tie is to the thread that starts the process, so that must last.
		runtime.LockOSThread()
		err := p.command.Start()
		if started <- err; err != nil {
			return
		}
		if json.NewDecoder(stdout).Decode(&p.report) == nil {
			close(p.ready)
		}
		_ = p.command.Wait() // ProcessState says how it ended
		if p.isReady() && !p.stopping.Load() {
			s.Logger.Warn("a process ended, and is not restarted", "process", name, "how", p.command.ProcessState.String(), "log", p.logPath)
		}
		close(p.exited)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	if err := durable.WriteFile(p.pidPath, fmt.Appendln(nil, p.command.Process.Pid)); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (p *process) isReady() bool {
	select {
	case <-p.ready:
		return true
	default:
		return false
	}
}

func (p *process) awaitReady(ctx context.Context) error {
	select {
	case <-p.ready:
		return nil
	case <-p.exited:
		text, _ := os.ReadFile(p.logPath) // the message names it in any case
		return fmt.Errorf("%s did not start: %s (see %s)", p.name, lastWords(string(text)), p.logPath)
	case <-ctx.Done():
		return fmt.Errorf("%s is not ready: %w (see %s)", p.name, ctx.Err(), p.logPath)
	}
}

// lastWords returns why a daemon ended, from its log. With --output=json the
// cause is followed by a line that gives only the kind of error.
func lastWords(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	last := len(lines) - 1
	if last > 0 && strings.HasPrefix(lines[last], `{"error":`) {
		last--
	}
	return strings.TrimPrefix(lines[last], "stint: ")
}

// stop ends the process, even one that has been frozen. A signal fails only if
// the process has gone already.
func (p *process) stop() {
	p.stopping.Store(true)
	_ = p.command.Process.Signal(syscall.SIGTERM)
	_ = p.command.Process.Signal(syscall.SIGCONT)
	select {
	case <-p.exited:
	case <-time.After(processStopGrace):
		_ = p.command.Process.Kill()
		<-p.exited
	}
	os.Remove(p.pidPath)
}
