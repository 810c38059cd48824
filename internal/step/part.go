package step

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/protocol/steplink"
)

const (
	leastPause, mostPause = 10 * time.Millisecond, 2 * time.Second
	// startPatience is how long a task that runs, and can be reached, may fail to take a step.
	startPatience = 30 * time.Second
	// partingTime is how long a holder has to hear that its last message is done.
	partingTime = 5 * time.Second
)

// ErrTaskEnded is in the chain of the error of a rank whose task has ended under it.
var ErrTaskEnded = errors.New("has ended")

// part is those of a step's ranks that are in one task.
type part struct {
	step  *run
	task  *stintv1.Task
	start *stintv1.StepStart
	link  *steplink.Link
	// ctx ends when the part has, or is given up.
	ctx context.Context
	end context.CancelCauseFunc
	// heard is when the holder was last known to be there, and zero until it first was.
	heard time.Time
}

func newPart(life context.Context, r *run, task *stintv1.Task) *part {
	p := &part{step: r, task: task, link: steplink.New(), start: &stintv1.StepStart{
		Command: words(r.Command), Env: words(r.Env), Dir: r.Dir, Umask: r.Umask, Pmi: r.PMI, PatienceSeconds: uint32(r.Patience / time.Second),
	}}
	p.ctx, p.end = context.WithCancelCause(life)
	return p
}

// send drops a message for a part that has ended.
func (p *part) send(message *stintv1.StepMessage) { _ = p.link.Send(p.ctx, message) }

func (p *part) signal(signal syscall.Signal) {
	p.send(&stintv1.StepMessage{Body: &stintv1.StepMessage_Signal{Signal: uint32(onLinux(signal))}})
}

// run returns when each of the part's ranks has an exit.
func (p *part) run() {
	defer p.end(nil)
	running := map[uint32]bool{}
	for _, rank := range p.start.GetRanks() {
		running[rank.GetRank()] = true
	}
	act := func(message *stintv1.StepMessage) {
		if rank := message.GetRank(); running[rank] {
			if p.step.act(int(rank), message); message.GetExit() != nil {
				delete(running, rank)
			}
		}
	}
	attached, detach := context.WithCancelCause(p.ctx)
	defer detach(nil)
	finished := make(chan struct{})
	go func() { detach(p.stayAttached(attached, finished)) }()
	for len(running) > 0 && p.link.Receive(attached, act) == nil {
	}
	for _, rank := range p.start.GetRanks() {
		if running[rank.GetRank()] {
			p.step.end(int(rank.GetRank()), Exit{Err: context.Cause(attached)})
		}
	}
	// The holder exits, and so ends the stream, once it hears that all is done.
	close(finished)
	parting := partingTime
	if p.step.Name == steplink.Main {
		parting = p.step.Patience // its task ends only then, and would fail if it never heard
	}
	select {
	case <-attached.Done():
	case <-time.After(parting):
	}
}

// stayAttached returns why the holder is out of reach for good.
func (p *part) stayAttached(ctx context.Context, finished <-chan struct{}) error {
	waiting, failing := time.Now(), time.Now()
	for pause := leastPause; ; pause = min(2*pause, mostPause) {
		before := p.heard
		err := p.attach(ctx)
		if p.heard != before {
			waiting, pause = p.heard, leastPause
		}
		select {
		case <-finished:
			if errors.Is(err, io.EOF) {
				return err
			}
		default:
		}
		// A plain call also finds a server that answers, which a stream does not.
		found, lookErr := p.step.client.GetTask(ctx, &stintv1.GetTaskRequest{Id: p.task.GetId()})
		task, code := found.GetTask(), connect.CodeOf(err)
		state, _ := job.ParseState(task.GetState())
		if code == connect.CodeUnavailable || state != job.Running {
			failing = time.Now()
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case state.Ended():
			return fmt.Errorf("task %s %w as %s (%s)", task.GetId(), ErrTaskEnded, state, task.GetReason())
		case connect.CodeOf(lookErr) == connect.CodeNotFound:
			return fmt.Errorf("task %s %w", p.task.GetId(), ErrTaskEnded)
		case errors.Is(err, steplink.ErrOutOfStep),
			slices.Contains([]connect.Code{connect.CodePermissionDenied, connect.CodeUnauthenticated, connect.CodeInvalidArgument, connect.CodeUnimplemented}, code),
			code == connect.CodeNotFound && !p.heard.IsZero(),
			p.heard.IsZero() && time.Since(failing) > startPatience:
			return wire.ToError(err)
		case time.Since(waiting) > p.step.Patience:
			return fmt.Errorf("task %s has been out of reach for %s: %w", p.task.GetId(), p.step.Patience, wire.ToError(err))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// attach carries the link over one stream, until that ends.
func (p *part) attach(ctx context.Context) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := p.step.client.AttachStep(ctx)
	if err != nil {
		return err
	}
	// A failure to send shows as the end of the stream, and Receive has its cause.
	_ = stream.Send(&stintv1.AttachStepRequest{Task: p.task.GetId(), Step: p.step.Name, Create: p.heard.IsZero()})
	context.AfterFunc(ctx, func() { stream.Close() }) // the end of ctx alone does not wake Receive
	response, err := stream.Receive()
	if err != nil {
		return err
	}
	// Only now: a holder that has been heard is never made again, so no rank starts twice.
	defer func() { p.heard = time.Now() }()
	sending.Go(func() {
		_ = p.link.Transmit(ctx, func(message *stintv1.StepMessage) error {
			return stream.Send(&stintv1.AttachStepRequest{Message: message})
		})
	})
	for ; err == nil; response, err = stream.Receive() {
		if err := p.link.Arrived(response.GetMessage()); err != nil {
			return err
		}
	}
	return err
}
