package thermos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stint-scheduler/stint/internal/node/agent/health"
)

const (
	// snoozeFile, while it is in the sandbox, makes every health check pass.
	snoozeFile       = ".healthchecksnooze"
	lifecycleTimeout = time.Second
	maxAnswerBytes   = 256 << 10
)

func inSandbox(name string) string { return filepath.Join(os.Getenv("STINT_SANDBOX"), name) }

// load reads the payload of the task that this process belongs to.
func load() (*payload, error) {
	text, err := os.ReadFile(inSandbox(payloadFile))
	if err != nil {
		return nil, fmt.Errorf("cannot read the task's Thermos payload: %w", err)
	}
	p, err := parse(string(text))
	if err == nil {
		p.getenv = os.Getenv
	}
	return p, err
}

// AskToStop posts to each of the lifecycle's endpoints of the task that this
// process belongs to, and gives the task time to act on those that it answers.
// The keeper ends it early when the task has done so.
func AskToStop(ctx context.Context) error {
	p, err := load()
	if err != nil {
		return err
	}
	for _, step := range p.lifecycle.steps {
		asking, cancel := context.WithTimeout(ctx, lifecycleTimeout)
		_, _, err := call(asking, http.MethodPost, p.port(p.lifecycle.port), p.fill(step.endpoint))
		if cancel(); err == nil {
			time.Sleep(step.wait)
		}
	}
	return nil
}

// Check probes the task that this process belongs to once, and returns why it
// is not healthy.
func Check(ctx context.Context) error {
	if _, err := os.Stat(inSandbox(snoozeFile)); err == nil {
		return nil
	}
	p, err := load()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, p.health.timeout)
	defer cancel()
	if p.health.shell != "" {
		err = checkShell(ctx, p.fill(p.health.shell))
	} else {
		err = p.checkHTTP(ctx)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", p.health.timeout)
	}
	return err
}

func checkShell(ctx context.Context, line string) error {
	argv := shell(line)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = inSandbox(""), os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	defer kill()
	defer context.AfterFunc(ctx, kill)()
	return cmd.Wait()
}

func (p *payload) checkHTTP(ctx context.Context) error {
	endpoint, expected := p.fill(p.health.endpoint), p.fill(p.health.expectedBody)
	code, body, err := call(ctx, http.MethodGet, p.port(healthPort), endpoint)
	switch wanted := p.health.expectedCode; {
	case err != nil:
		return err
	case wanted != 0 && code != wanted:
		return fmt.Errorf("GET %s answered %d, not %d", endpoint, code, wanted)
	case expected == "":
		return nil
	case wanted == 0 && code >= http.StatusBadRequest:
		return fmt.Errorf("GET %s answered %d", endpoint, code)
	case !strings.EqualFold(strings.TrimSpace(body), expected):
		return fmt.Errorf("GET %s answered %.40q, not %.40q", endpoint, body, expected)
	}
	return nil
}

// call makes a request of one of the task's ports.
func call(ctx context.Context, method, port, path string) (code int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost:"+port+path, nil)
	if err != nil {
		return 0, "", err
	}
	number, _ := strconv.Atoi(port)
	response, err := health.Port{Number: number, Address: os.Getenv("STINT_ADDRESS"), OrLoopback: true}.Transport().RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return response.StatusCode, string(answer), err
}
