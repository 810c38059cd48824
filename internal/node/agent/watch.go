package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/agent/health"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// watch holds a started task to its health check and its disk limit. A task
// with neither costs no goroutine. The caller holds the lock.
func (a *Agent) watch(ctx context.Context, t *task) {
	if t.Config.Health == nil && t.disk() == 0 && len(t.Volumes) == 0 && t.initialised == nil || t.stopping || ctx.Err() != nil {
		return
	}
	ctx, t.cancel = context.WithCancel(ctx)
	if t.Config.Health != nil || t.initialised != nil {
		a.workers.Go(func() {
			if a.awaitMain(ctx, t) && t.Config.Health != nil {
				a.watchHealth(ctx, t)
			}
		})
	}
	if len(t.Volumes) > 0 {
		a.workers.Go(func() { a.watchVolumeSizes(ctx, t) })
	}
	if t.disk() > 0 {
		a.workers.Go(func() { a.watchDisk(ctx, t) })
	}
}

// awaitMain reports whether a task's main process has started before ctx ended.
// Init steps may take as long as they need, so the leader is kept waiting.
func (a *Agent) awaitMain(ctx context.Context, t *task) bool {
	for t.initialised != nil {
		select {
		case <-t.initialised:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(cmp.Or(a.config.progressInterval, defaultProgressInterval)):
		}
		a.mu.Lock()
		if t.phase == started && t.started.IsZero() {
			a.progressed(t)
		}
		a.mu.Unlock()
	}
	return true
}

func (a *Agent) watchHealth(ctx context.Context, t *task) {
	a.mu.Lock()
	// One that passed under an earlier agent may have done so on loopback, and is not killed for that.
	passed, port := t.status.state == job.Running || t.sick(), a.checkedPort(t)
	if passed && t.Config.Health.Command.IsZero() {
		a.workers.Go(func() { a.flagLoopback(ctx, t, a.checkedPort(t)) })
		port.OrLoopback = true
	}
	monitor := health.Monitor{
		Check: *t.Config.Health, Probe: a.guarded(t, a.probe(t, port)), Started: t.started,
		Passed: passed, Sick: t.sick(),
		OnPass: func() { a.noteHealth(t, "") }, OnFail: func(err error) { a.noteHealth(t, err.Error()) },
	}
	a.mu.Unlock()
	if err := monitor.Run(ctx); err != nil {
		a.runner.Stop(t.ID, t.Config.KillGrace, job.ReasonUnhealthy, err.Error())
	}
}

// guarded makes a probe fail if it may have been a stranger that answered.
func (a *Agent) guarded(t *task, probe health.Probe) health.Probe {
	return func(ctx context.Context) error {
		began := time.Now()
		if err := probe(ctx); err != nil {
			return err
		}
		a.mu.Lock()
		if t.status.state == job.Running {
			began = began.Add(-2 * intruderInterval) // it has had its ports, so the regular look will do
		}
		a.mu.Unlock()
		return a.checkPorts(t, began)
	}
}

// flagLoopback tells a task's users if nobody can reach it.
func (a *Agent) flagLoopback(ctx context.Context, t *task, port health.Port) {
	if err := health.TCP(port)(ctx); errors.Is(err, health.ErrLoopbackOnly) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.remark(t, func(r *remarks) { r.address = err.Error() + ", or its next task will fail its health check" })
	}
}

func (a *Agent) checkedPort(t *task) health.Port {
	port := health.Port{Address: a.node.Load().address}
	if i := slices.Index(t.Config.Ports, t.Config.Health.Port); i >= 0 && i < len(t.Ports) {
		port.Number = int(t.Ports[i])
	}
	return port
}

func (a *Agent) probe(t *task, port health.Port) health.Probe {
	switch check := t.Config.Health; {
	case check.HTTP != "":
		return health.HTTP(port, check.HTTP)
	case check.Command.IsZero():
		return health.TCP(port)
	}
	return health.Command(func(ctx context.Context, output io.Writer) (int, error) {
		return a.runner.Exec(ctx, t.ID, runner.Command{Argv: t.Config.Health.Command.Argv(), Stdout: output, Stderr: output})
	})
}

// healthReport is for a task that has passed its check. With a complaint it now
// fails it, and the leader replaces it when its job can spare it.
func healthReport(complaint string) report {
	if complaint == "" {
		return report{state: job.Running, exitCode: noExitCode}
	}
	return report{state: job.Starting, reason: job.ReasonUnhealthy, message: complaint, exitCode: noExitCode}
}

func (t *task) sick() bool {
	return t.status.state == job.Starting && t.status.reason == job.ReasonUnhealthy
}

func (a *Agent) noteHealth(t *task, complaint string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t.phase != started || t.stopping {
		return
	}
	if err := os.WriteFile(a.path(healthyDir, t.ID), []byte(complaint), 0o600); err != nil {
		a.log.Warn("cannot record a task's health", "task", t.id, "error", err)
	}
	a.report(t, healthReport(complaint))
}
