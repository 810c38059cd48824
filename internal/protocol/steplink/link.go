// Package steplink carries messages between a step and its client, each exactly
// once and in order, over streams that break whenever a server or an agent does.
//
// Both ends are alike. Each keeps what it has sent until the other says that it
// has acted on it, and begins every stream by sending all that again. Since no
// more than Window messages are kept, a reader that is slow holds up the writer
// at the far end, and nothing between them has to buffer.
package steplink

import (
	"context"
	"errors"
	"sync"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

const (
	// Window bounds the messages that an end has sent and the other has not done.
	Window = 64
	// InputWindow bounds the pieces of one rank's input that it has not taken.
	// Input has a bound of its own, so that a rank which does not read holds up no signal.
	InputWindow = 8
	// MaxData bounds the data in one message.
	MaxData = 32 << 10
	// Patience is how long either end waits for the other to come back.
	Patience = 15 * time.Minute
)

// Link is one end. Its methods may be called concurrently.
type Link struct {
	mu sync.Mutex
	// changed is closed, and replaced, at each change.
	changed chan struct{}
	// kept are our messages that are not done, of which the last has the number sent.
	kept []*stintv1.StepMessage
	sent uint64
	// inbox holds the other end's messages after done.
	inbox []*stintv1.StepMessage
	done  uint64
}

// New returns an end that has no stream yet.
func New() *Link { return &Link{changed: make(chan struct{})} }

// when waits until try, which it calls with the lock held, returns true.
func (l *Link) when(ctx context.Context, try func() bool) error {
	for {
		l.mu.Lock()
		succeeded, changed := try(), l.changed
		l.mu.Unlock()
		if succeeded {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *Link) announce() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// Send takes over a message, once the window has room for it.
func (l *Link) Send(ctx context.Context, message *stintv1.StepMessage) error {
	return l.when(ctx, func() bool {
		if len(l.kept) == Window {
			return false
		}
		l.sent++
		message.Number, l.kept = l.sent, append(l.kept, message)
		l.announce()
		return true
	})
}

// Flush returns once the other end has acted on all that was sent.
func (l *Link) Flush(ctx context.Context) error {
	return l.when(ctx, func() bool { return len(l.kept) == 0 })
}

// Receive calls act with the next message, which is done when that returns. Only
// one goroutine may call it. What has arrived is handed over even after ctx has ended.
func (l *Link) Receive(ctx context.Context, act func(*stintv1.StepMessage)) error {
	var next *stintv1.StepMessage
	if err := l.when(ctx, func() bool {
		if len(l.inbox) > 0 {
			next = l.inbox[0]
		}
		return next != nil
	}); err != nil {
		return err
	}
	act(next)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inbox[0] = nil
	l.inbox, l.done = l.inbox[1:], l.done+1
	l.announce()
	return nil
}

// ErrOutOfStep means that the other end is not the one that this link began with, or is faulty.
var ErrOutOfStep = errors.New("the step's messages are out of order; only the client that started a step can attach to it")

// Arrived takes in what has been read from a stream. It never waits.
func (l *Link) Arrived(message *stintv1.StepMessage) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.done + uint64(len(l.inbox)) + 1
	if message.GetDone() > l.sent || message.GetNumber() > next || message.GetNumber() > l.done+Window {
		return ErrOutOfStep
	}
	for len(l.kept) > 0 && l.kept[0].GetNumber() <= message.GetDone() {
		l.kept[0], l.kept = nil, l.kept[1:]
	}
	if message.GetNumber() == next {
		l.inbox = append(l.inbox, message)
	}
	l.announce()
	return nil
}

// Transmit writes to one stream until that fails or ctx ends. Its first message goes at once.
func (l *Link) Transmit(ctx context.Context, write func(*stintv1.StepMessage) error) error {
	var written, told uint64
	for first := true; ; first = false {
		message := &stintv1.StepMessage{}
		if err := l.when(ctx, func() bool {
			if unwritten := min(l.sent-written, uint64(len(l.kept))); unwritten > 0 {
				next := l.kept[uint64(len(l.kept))-unwritten]
				message.Number, message.Rank, message.Body = next.Number, next.Rank, next.Body
			}
			message.Done = l.done
			return first || message.Number != 0 || message.Done != told
		}); err != nil {
			return err
		}
		written, told = max(written, message.Number), message.Done
		if err := write(message); err != nil {
			return err
		}
	}
}
