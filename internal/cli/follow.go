package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/job"
)

const (
	// patience is how long tasks wait, with nothing changing, before we ask why.
	patience = time.Second
	// steadyFor is how long a service's tasks must all stay RUNNING to be called
	// up. Without a health check, a task that exits at once is RUNNING too, briefly.
	steadyFor = time.Second
	// lastLogLines is how much of a failed task's output is shown.
	lastLogLines = 10
)

// follower shows jobs and updates as they go on, and tells how they came out.
type follower struct {
	app *app
	c   *client.Client
	// replaced are the ids of tasks that must have ended before their service counts as up.
	replaced map[string]bool
}

// failure is the error of work that came out badly, unlike one in following it.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func failuref(format string, args ...any) error { return failure{fmt.Errorf(format, args...)} }

var errGoesOn = errors.New("the work goes on in the cluster")

// follow runs do until it returns, the timeout passes or the user interrupts it.
func (a *app) follow(ctx context.Context, c *client.Client, timeout durationFlag, do func(context.Context, *follower) error) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	// A deadline would travel to the server, whose error could then come before our own.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	timedOut := fmt.Errorf("gave up waiting after %s; %w", &timeout, errGoesOn)
	if timeout > 0 {
		defer time.AfterFunc(time.Duration(timeout), func() { giveUp(timedOut) }).Stop()
	}
	switch err := do(ctx, &follower{app: a, c: c}); {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(context.Cause(ctx), timedOut):
		return timedOut
	}
	return fmt.Errorf("interrupted; %w", errGoesOn)
}

type received[T any] struct {
	value T
	err   error
}

// receive turns a stream into a channel, so that a select can wait on it and on
// others. The stream runs until ctx ends.
func receive[T any](ctx context.Context, stream iter.Seq2[T, error]) <-chan received[T] {
	messages := make(chan received[T])
	go func() {
		for value, err := range stream {
			select {
			case messages <- received[T]{value, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return messages
}

// showFailedTask prints why a task ended and the last that it wrote.
func (f *follower) showFailedTask(ctx context.Context, task *stintv1.Task) {
	f.app.notef("task %s of %s is %s", task.Id, instanceName(task), joinText(": ", task.State, taskCause(task)))
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	const mostBytes = 16 << 10
	var output []byte
	request := &stintv1.StreamLogsRequest{Task: task.Id, Tail: new(int32(lastLogLines))}
	if rest, early := strings.CutPrefix(task.Message, job.FailedInitStep); early {
		request.Process, _, _ = strings.Cut(rest, " ")
	}
	for chunk, err := range f.c.Logs(ctx, request) {
		if err != nil {
			break // the failure is the news; `stint logs` tells what is wrong with the logs
		}
		output = append(output, chunk.Data...)
		output = output[max(0, len(output)-mostBytes):]
	}
	for line := range bytes.Lines(output) {
		f.app.notef("  | %s", strings.ReplaceAll(strings.TrimRight(string(line), "\r\n"), "\t", "    "))
	}
}
