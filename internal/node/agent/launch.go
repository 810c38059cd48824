package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/fxamacker/cbor/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/thermos"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// template is what some tasks of one job share.
type template struct {
	*stintv1.AgentTemplate
	key    job.Key
	config job.Config
	// err, if set, is why they cannot start.
	err error
}

func readTemplate(message *stintv1.AgentTemplate) *template {
	t := &template{AgentTemplate: message}
	// A field from a newer server may be a limit: it must not be skipped.
	strict, err := cbor.DecOptions{ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode()
	if err == nil {
		err = strict.Unmarshal(message.GetConfig(), &t.config)
	}
	if err == nil {
		t.key, err = job.ParseKey(message.GetJob())
	}
	if message.GetFailure() != "" {
		t.err = errors.New(message.GetFailure())
	} else if err != nil {
		t.err = fmt.Errorf("%w: this agent cannot read the task's configuration, and may need an upgrade: %w", runner.ErrNodeFault, err)
	}
	return t
}

// launch is one task that is to be started.
type launch struct {
	*template
	id       state.TaskID
	instance int
	ports    []uint32
	gpus     []int
}

func newLaunch(message *stintv1.AgentLaunch, shared *template) launch {
	l := launch{template: shared, id: state.TaskID(message.GetTask()), instance: int(message.GetInstance()), ports: message.GetPorts()}
	for gpus := message.GetGpus(); gpus != 0; gpus &= gpus - 1 {
		l.gpus = append(l.gpus, bits.TrailingZeros64(gpus))
	}
	return l
}

func (l launch) meta() meta {
	config := &l.config
	demand := config.Demand()
	m := meta{
		Version: metaVersion, Task: l.id, Job: l.GetJob(), Instance: l.instance,
		KillGrace: config.KillGrace, Health: config.Health, Revocable: config.Tier == job.Revocable,
		CPUs: demand[resource.CPUs], Mem: demand[resource.Mem], Disk: config.Resources[resource.Disk],
	}
	if config.AtMostOnce {
		m.Lease = config.LostAfter
	}
	if config.Health != nil && len(l.ports) > 0 {
		m.HealthPort = int(l.ports[min(max(slices.Index(config.Ports, config.Health.Port), 0), len(l.ports)-1)])
	}
	return m
}

// launch starts a task in the background. The caller holds the lock.
func (a *Agent) launch(ctx context.Context, l launch) {
	if known := a.tasks[l.id]; known != nil {
		a.claimStray(known)
		return
	}
	t := newTask(l.meta())
	a.tasks[t.id] = t
	preparation, cancel := context.WithCancel(ctx)
	t.cancel = cancel
	if len(l.config.Downloads) > 0 || l.config.Image != "" {
		a.report(t, t.status)
	}
	a.workers.Go(func() {
		defer cancel()
		err := a.start(preparation, t, l)
		if err == nil || ctx.Err() != nil {
			return // the keeper tells of it; or the next agent is sent it again
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if t.phase == preparing {
			a.end(t, startFailure(err, t.stopping))
		}
	})
}

func startFailure(err error, stopping bool) report {
	outcome := report{state: job.Failed, reason: job.ReasonStartFailed, exitCode: noExitCode, message: err.Error()}
	switch {
	case stopping:
		outcome.state, outcome.reason, outcome.message = job.Killed, job.ReasonKilled, ""
	case errors.Is(err, runner.ErrStarted):
		outcome.state, outcome.reason = job.Lost, job.ReasonMissing
	case errors.Is(err, errPortInUse):
		outcome.state = job.Lost // its replacement gets other ports, so the node is not at fault
	case errors.Is(err, runner.ErrNodeFault):
		outcome.state, outcome.reason = job.Lost, job.ReasonNodeFault
	}
	return outcome
}

func (a *Agent) start(ctx context.Context, t *task, l launch) error {
	if l.err != nil {
		return l.err
	}
	config := &l.config
	account, err := a.policy.account(l.key.Role, l.GetAccount())
	if err != nil {
		return err
	}
	env, err := a.environment(l)
	if err != nil {
		return err
	}
	if err := awaitPorts(ctx, l.ports); err != nil {
		return err
	}
	if err := a.placeInputs(ctx, l, account); err != nil {
		return err
	}
	spec := runner.Task{
		ID: t.id.String(), Argv: config.Command.Argv(), Env: env, Account: account, GPUs: l.gpus,
		Logs: config.Logs, KillGrace: config.KillGrace, TimeLimit: config.TimeLimit, Lease: t.meta.Lease,
		Limits: runner.Limits{
			MilliCPUs: int64(t.meta.CPUs), CPUCap: config.CPUCap, Revocable: t.meta.Revocable,
			MemoryBytes: toBytes(config.Resources[resource.Mem]), Processes: config.MaxProcesses,
		},
	}
	if config.Image != "" {
		credentials := bytes.TrimSpace(l.GetSecrets()[config.ImageSecret])
		spec.Image = &runner.Image{Reference: config.Image, Credentials: string(credentials), Mounts: config.Mounts, Binary: a.binary}
	}
	if spec.Supervised = thermos.Supervises(config.Command); spec.Supervised && spec.Limits.MemoryBytes > 0 {
		spec.Limits.MemoryBytes += thermos.MemoryBytes
	}
	if spec.Meta, err = json.Marshal(t.meta); err != nil {
		return err
	}
	if err := a.awaitLease(ctx, t.meta.Lease); err != nil {
		return err
	}
	return a.runner.Start(ctx, spec)
}

const mebibyte = 1 << 20

// toBytes converts an amount of mem or disk.
func toBytes(size resource.Amount) int64 { return int64(size) * mebibyte / int64(resource.One) }

func fromBytes(size int64) resource.Amount { return resource.Amount(size/1024) * resource.One / 1024 }
