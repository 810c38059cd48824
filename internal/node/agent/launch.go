package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync"

	"github.com/fxamacker/cbor/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/node/runner/port"
)

// mostStarting is enough to keep the keeper busy.
const mostStarting = 64

// template is what some tasks of one job share.
type template struct {
	*stintv1.AgentTemplate
	key    job.Key
	config job.Config
	// peerVariables are the same for all of them, and long in a large gang.
	peerVariables func() []string
	// turns has a place for each of them that is being started.
	turns chan struct{}
	// err, if set, is why they cannot start.
	err error
}

func readTemplate(message *stintv1.AgentTemplate) *template {
	t := &template{AgentTemplate: message, turns: make(chan struct{}, mostStarting)}
	t.peerVariables = sync.OnceValue(t.listPeers)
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

// takeTurn holds a launch back while its stack is still small, since a large job's would
// all wait for the keeper at once. One that may wait for something else needs no turn.
func (t *template) takeTurn(ctx context.Context) (done func()) {
	if c := &t.config; len(t.GetPeers()) > 0 || len(c.Downloads) > 0 || c.Image != "" || c.HasTemplates() {
		return func() {}
	}
	select {
	case t.turns <- struct{}{}:
		return func() { <-t.turns }
	case <-ctx.Done():
		return func() {}
	}
}

// launch is one task that is to be started.
type launch struct {
	*template
	runner.Assignment
	id state.TaskID
	// rank is its place in its group.
	rank int
	// place is nil unless its job's tasks meet.
	place *place
	// restarts counts its instance's earlier tasks.
	restarts int
	// volumeExists says of each of its volumes that it must not be made anew.
	volumeExists []bool
	// token is its own, for the API.
	token string
	// templates is nil unless it has some.
	templates *templates
}

func newLaunch(message *stintv1.AgentLaunch, shared *template) launch {
	id := state.TaskID(message.GetTask())
	l := launch{template: shared, id: id, rank: int(message.GetRank()), restarts: int(message.GetRestarts()), token: message.GetToken(), Assignment: runner.Assignment{
		ID: id.String(), Job: shared.GetJob(), Instance: int(message.GetInstance()), Config: shared.config, Ports: message.GetPorts(),
		Service: shared.GetService(),
	}}
	l.place = shared.placeOf(message)
	for _, v := range message.GetVolumes() {
		l.Volumes = append(l.Volumes, runner.Volume{ID: v.GetId(), Name: v.GetName(), Size: resource.Amount(v.GetSize())})
		l.volumeExists = append(l.volumeExists, v.GetExists())
	}
	for gpus := message.GetGpus(); gpus != 0; gpus &= gpus - 1 {
		l.GPUs = append(l.GPUs, bits.TrailingZeros64(gpus))
	}
	return l
}

// launch starts a task in the background. The caller holds the lock.
func (a *Agent) launch(ctx context.Context, l launch) {
	if known := a.tasks[l.id]; known != nil {
		a.claimStray(known)
		if l.err == nil {
			a.setTimeLimit(known, l.Config.TimeLimit)
		}
		return
	}
	clash := a.takePlace(&l)
	t := newTask(l.id, l.Assignment)
	a.tasks[t.id] = t
	preparation, cancel := context.WithCancel(ctx)
	t.cancel = cancel
	if len(l.Config.Downloads) > 0 || l.Config.Image != "" {
		a.report(t, t.status)
		a.workers.Go(func() { a.reportProgress(preparation, t) })
	}
	a.workers.Go(func() {
		defer cancel()
		defer l.takeTurn(preparation)()
		if l.Config.HasTemplates() {
			l.templates = &templates{Agent: a, task: t}
		}
		err := clash
		if err == nil {
			err = a.start(preparation, l)
		}
		l.templates.launched(ctx, err)
		if err != nil && !errors.Is(err, runner.ErrClosed) {
			a.deleteSecrets(l.ID)
		}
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

func (a *Agent) deleteSecrets(task string) {
	if err := a.runner.DeleteSecrets(task); err != nil {
		a.log.Warn("cannot delete a task's secret files", "task", task, "error", err)
	}
}

func startFailure(err error, stopping bool) report {
	outcome := report{state: job.Failed, reason: job.ReasonStartFailed, exitCode: noExitCode, message: err.Error()}
	switch {
	case stopping:
		outcome.state, outcome.reason, outcome.message = job.Killed, job.ReasonKilled, ""
	case errors.Is(err, runner.ErrStarted):
		outcome.state, outcome.reason = job.Lost, job.ReasonMissing
	case errors.Is(err, port.ErrInUse), errors.Is(err, errStraysHaveIt):
		outcome.state = job.Lost // its replacement gets other room, so the node is not at fault
	case errors.Is(err, runner.ErrNodeFault):
		outcome.state, outcome.reason = job.Lost, job.ReasonNodeFault
	}
	return outcome
}

func (a *Agent) start(ctx context.Context, l launch) error {
	switch {
	case l.err != nil:
		return l.err
	case a.straysHaveRoomOf(l):
		return errStraysHaveIt
	case l.Config.API != "" && l.token == "":
		return errors.New("the server sent no token for the task")
	}
	account, err := a.policy.account(l.key.Role, l.GetAccount())
	if err != nil {
		return err
	}
	if err := a.rewrite(&l, account); err != nil {
		return err
	}
	node := a.node.Load()
	env, err := a.environment(l, node)
	if err != nil {
		return err
	}
	start := runner.Launch{
		Assignment: l.Assignment, Env: env, Account: account, Devices: node.devices(), Gang: len(l.GetPeers()) > 0,
		Credentials: string(bytes.TrimSpace(l.GetSecrets()[l.Config.ImageSecret])), Digest: l.GetImageDigest(),
		Pin: func(ctx context.Context, digest string) (string, error) { return a.askPin(ctx, l.id, digest) },
	}
	release, err := a.rendezvous(l, &start)
	if err != nil {
		return err
	}
	defer release()
	if a.config.Plan != nil {
		if start.Plan, err = a.config.Plan(&l.Config.Template, start.Getenv); err != nil {
			return err
		}
	}
	if err := a.openVolumes(ctx, l, account); err != nil {
		return err
	}
	if err := awaitPorts(ctx, l.AllPorts(), l.Config.Fixes); err != nil {
		return err
	}
	if err := l.templates.prepare(l, start); err != nil {
		return err
	}
	if err := a.placeInputs(ctx, l, account); err != nil {
		return err
	}
	if err := a.awaitLease(ctx, l.Lease()); err != nil {
		return err
	}
	return a.runner.Start(ctx, start)
}
