package thermos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// supervisor takes a task through Thermos's stages: its ordinary processes run,
// those that remain are stopped, and the final ones run.
type supervisor struct {
	*payload
	children *children
	stops    chan os.Signal
	// stopped is the signal that asked the task to stop, if one has.
	stopped unix.Signal
	// stopCode is the first code other than 0 with which a needed process answered that.
	stopCode int
}

// Run is the main process of a task that Install made. It returns the task's
// exit code: 0, or that of the process whose failure ended it.
func Run() (int, error) {
	s := &supervisor{stops: make(chan os.Signal, 1)}
	signal.Notify(s.stops, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	var err error
	if s.payload, err = load(); err != nil {
		return 0, err
	}
	if s.children, err = adoptChildren(); err != nil {
		return 0, err
	}
	ordinary := newPlan(s.payload, false)
	s.follow(ordinary, s.stops, nil)
	if s.stopped != 0 {
		s.askToStop(ordinary)
	}
	code, over := ordinary.outcome()

	ctx, cancel := context.WithTimeout(context.Background(), s.finalizationWait)
	defer cancel()
	s.terminate(ctx, ordinary)
	if !over {
		if code, over = ordinary.outcome(); !over {
			code = cmp.Or(s.stopCode, 128+int(s.stopped))
		}
	}
	final := newPlan(s.payload, true)
	if ctx.Err() == nil {
		s.follow(final, nil, ctx.Done())
	}
	if _, done := final.outcome(); !done || len(s.children.groups) > 0 && ctx.Err() != nil {
		notef("finalization_wait of %s is over; killing what still runs", s.finalizationWait)
	}
	s.children.signal(unix.SIGKILL)
	return code, nil
}

func notef(format string, args ...any) { fmt.Fprintf(os.Stderr, "thermos: "+format+"\n", args...) }

// follow runs a plan until it is over, a signal comes or time is up.
func (s *supervisor) follow(plan *plan, stops <-chan os.Signal, timeUp <-chan struct{}) {
	for {
		if _, over := plan.outcome(); over {
			return
		}
		var wake <-chan time.Time
		switch next, due := plan.next(time.Now()); {
		case next != nil:
			if err := s.children.start(next, s.fill(next.line)); err != nil {
				notef("process %q cannot start: %v", next.name, err)
				s.record(plan, exit{next, codeCannotRun})
			}
			wake = time.After(0)
		case !due.IsZero():
			wake = time.After(time.Until(due))
		}
		select {
		case <-wake:
		case <-s.children.changed:
			for _, ended := range s.children.reap(true) {
				s.record(plan, ended)
			}
		case received := <-stops:
			s.stopped = received.(unix.Signal)
			return
		case <-timeUp:
			return
		}
	}
}

func (s *supervisor) record(plan *plan, ended exit) {
	switch again := plan.ended(ended.process, ended.code, time.Now()); {
	case ended.code == 0:
	case again:
		notef("process %q exited with code %d, and runs again in %s", ended.process.name, ended.code, ended.process.pause)
	default:
		notef("process %q exited with code %d, and has failed", ended.process.name, ended.code)
	}
}

// askToStop posts to each of the lifecycle's endpoints, and gives the task time
// to act on those that it answers.
func (s *supervisor) askToStop(plan *plan) {
	port := s.port(s.lifecycle.port)
	for _, step := range s.lifecycle.steps {
		if port == "" || !s.children.anyNeeded() {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), lifecycleTimeout)
		_, _, err := call(ctx, http.MethodPost, port, s.fill(step.endpoint))
		cancel()
		if err == nil {
			ctx, cancel = context.WithTimeout(context.Background(), step.wait)
			s.await(ctx, plan, s.children.anyNeeded)
			cancel()
		}
	}
}

// terminate sends SIGTERM to the processes that still run, with all that they
// have started, and waits for them to go.
func (s *supervisor) terminate(ctx context.Context, plan *plan) {
	s.children.signal(unix.SIGTERM)
	s.children.signal(unix.SIGCONT) // a stopped process would not see it
	s.await(ctx, plan, func() bool { return len(s.children.groups) > 0 })
}

// await records the ends of runs, and starts none, for as long as busy holds.
func (s *supervisor) await(ctx context.Context, plan *plan, busy func() bool) {
	for busy() {
		select {
		case <-s.children.changed:
		case <-ctx.Done():
			return
		}
		for _, ended := range s.children.reap(false) {
			plan.ended(ended.process, ended.code, time.Now())
			if !ended.process.ephemeral {
				s.stopCode = cmp.Or(s.stopCode, ended.code)
			}
		}
	}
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
	cmd := shell(line)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	kill := func() { _ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	defer kill()
	defer context.AfterFunc(ctx, kill)()
	return cmd.Wait()
}
