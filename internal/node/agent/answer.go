package agent

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/node/runner"
	"github.com/stint-scheduler/stint/internal/protocol"
)

// usageWindow is the time over which a call for usage measures cpus.
const usageWindow = 500 * time.Millisecond

// reply is the agent's end of one Answer stream.
type reply struct {
	mu     sync.Mutex // for sending
	stream stintv1connect.AgentServiceAnswerClientStream
	// input brings what the caller sends.
	input chan *stintv1.AnswerResponse
	// untaken has an element for each message of output not yet used.
	untaken chan struct{}
}

func (r *reply) send(message *stintv1.AnswerRequest) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stream.Send(message)
}

// sendOutput sends data, in at least one message, as fast as the caller takes it.
func (r *reply) sendOutput(ctx context.Context, stderr bool, offset int64, data []byte) error {
	for {
		select {
		case r.untaken <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		size := min(len(data), protocol.MaxChunk)
		if err := r.send(&stintv1.AnswerRequest{Stderr: stderr, Offset: offset, Data: bytes.Clone(data[:size])}); err != nil {
			return err
		}
		if data, offset = data[size:], offset+int64(size); len(data) == 0 {
			return nil
		}
	}
}

// drain reads until the stream ends, or the caller oversteps the window.
func (r *reply) drain() {
	for message, err := r.stream.Receive(); err == nil; message, err = r.stream.Receive() {
		if message.GetTaken() {
			select {
			case <-r.untaken:
			default:
			}
			continue
		}
		select {
		case r.input <- message:
		default:
			return
		}
	}
}

// answer serves one call. It gives up as soon as the caller does.
func (s *session) answer(ctx context.Context, call *stintv1.AgentCall) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.client.Answer(ctx)
	if err != nil {
		return
	}
	r := &reply{stream: stream, input: make(chan *stintv1.AnswerResponse, protocol.Window), untaken: make(chan struct{}, protocol.Window)}
	_ = r.send(&stintv1.AnswerRequest{Call: call.GetId()}) // if it fails, so does drain
	closeWith(ctx, stream)
	go func() {
		defer cancel()
		r.drain()
	}()

	last := &stintv1.AnswerRequest{Outcome: &stintv1.AgentOutcome{}}
	switch call := call.GetCall().(type) {
	case *stintv1.AgentCall_Logs:
		err = s.sendLogs(ctx, call.Logs, r)
	case *stintv1.AgentCall_Exec:
		var code int
		code, err = s.exec(ctx, call.Exec, r)
		last.Outcome.ExitCode = int32(code)
	case *stintv1.AgentCall_Signal:
		last.Outcome.ExitCode, err = s.signal(call.Signal)
	case *stintv1.AgentCall_Files:
		archive := bufio.NewWriterSize(output{ctx, r, false}, protocol.MaxChunk)
		if err = s.runner.Archive(state.TaskID(call.Files.GetTask()).String(), call.Files.GetPath(), archive); err == nil {
			err = archive.Flush()
		}
	case *stintv1.AgentCall_Usage:
		last.Usage = s.usage(ctx)
	case *stintv1.AgentCall_Strays:
		last.Strays = s.strays(call.Strays)
	default:
		err = errors.New("this node's agent does not know the request; upgrade it")
	}
	if err != nil {
		last.Outcome.Error = plainText(err.Error())
		last.Outcome.NotFound = call.GetLogs() != nil && errors.Is(err, fs.ErrNotExist) || errors.Is(err, runner.ErrNotRunning) || errors.Is(err, runner.ErrNoSandbox)
	}
	// The server ends the stream once it has read everything.
	if ctx.Err() == nil && r.send(last) == nil {
		<-ctx.Done()
	}
}

func (a *Agent) usage(ctx context.Context) []*stintv1.AgentUsage {
	before := a.sample()
	if len(before.use) == 0 || !sleep(ctx, usageWindow) {
		return nil
	}
	after := a.sample()
	var usage []*stintv1.AgentUsage
	for name, use := range after.use {
		if id, ok := state.ParseTaskID(name); ok {
			cpus, _ := after.cpusSince(before, name)
			usage = append(usage, &stintv1.AgentUsage{Task: uint64(id), MilliCpus: int64(cpus), MemoryBytes: use.MemoryBytes, Processes: int64(use.Processes)})
		}
	}
	return usage
}
