package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/protocol"
)

// answerTimeout is how long an agent has to open the stream for a call.
const answerTimeout = 10 * time.Second

// call is a request that travels down a session, and whose answer comes back on
// a stream that the agent opens for it.
type call struct {
	node string
	// output ends with the stream. It has room for a window and an outcome.
	output chan *stintv1.AnswerRequest
	// input is sent by the stream's handler, which alone may write to it.
	input chan *stintv1.AnswerResponse
	// untaken has an element for each message of input not yet used.
	untaken  chan struct{}
	answered chan struct{}
	// over is closed when the caller has left.
	over chan struct{}
}

// calls are those that wait for their streams.
type calls struct {
	mu      sync.Mutex
	waiting map[string]*call
}

func (c *calls) add(waiting *call) (id string) {
	id = rand.Text()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[id] = waiting
	return id
}

func (c *calls) take(id string) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting := c.waiting[id]
	delete(c.waiting, id)
	return waiting
}

func newCall(node string) *call {
	return &call{
		node: node, output: make(chan *stintv1.AnswerRequest, protocol.Window+1),
		input: make(chan *stintv1.AnswerResponse, 2*protocol.Window), untaken: make(chan struct{}, protocol.Window),
		answered: make(chan struct{}), over: make(chan struct{}),
	}
}

// errCutShort is in the chain of a call's failure that another session may mend.
var errCutShort = errors.New("the answer was cut short")

func cutShort(node string) error {
	return connect.Errorf(connect.CodeUnavailable, "node %s stopped answering; see `stint node status %s`, and try again", node, node).WithCause(errCutShort)
}

// ask makes a call, hands each piece of output to use, and returns the answer's
// last message.
func (h *Hub) ask(ctx context.Context, s *session, c *call, request *stintv1.AgentCall, use func(*stintv1.AnswerRequest) error) (*stintv1.AnswerRequest, error) {
	request.Id = h.calls.add(c)
	defer h.calls.take(request.Id)
	defer close(c.over)
	s.update(func(p *pending) { p.calls = append(p.calls, request) })

	answered, unanswered := c.answered, time.After(answerTimeout)
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.closed:
			return nil, cutShort(s.name)
		case <-unanswered:
			return nil, cutShort(s.name)
		case <-answered:
			answered, unanswered = nil, nil
		case message, open := <-c.output:
			if !open {
				return nil, cutShort(s.name)
			}
			if message.GetOutcome() != nil {
				return message, nil
			}
			if err := use(message); err != nil {
				return nil, err
			}
			select {
			case c.input <- &stintv1.AnswerResponse{Taken: true}:
			default: // full only if the stream's handler has gone
			}
		}
	}
}

// send passes input to the agent once there is room for it, and reports whether
// the call is still going.
func (c *call) send(input *stintv1.AnswerResponse) bool {
	select {
	case c.untaken <- struct{}{}:
	case <-c.over:
		return false
	}
	select {
	case c.input <- input:
		return true
	case <-c.over:
		return false
	}
}

// Answer serves the stream that an agent opens for a call.
func (h *Hub) Answer(ctx context.Context, stream stintv1connect.AgentServiceAnswerServerStream) error {
	first, err := receiveFirst(ctx, stream.Receive)
	if err != nil {
		return err
	}
	c := h.calls.take(first.GetCall())
	if c == nil {
		return connect.NewError(connect.CodeNotFound, "nobody waits for that answer any more")
	}
	if err := h.authorize(ctx, c.node); err != nil {
		return err
	}
	close(c.answered)
	go c.drain(stream)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.over:
			return nil
		case input := <-c.input:
			if err := stream.Send(input); err != nil {
				return err
			}
		}
	}
}

// drain reads until the stream ends, or the agent oversteps the window.
func (c *call) drain(stream stintv1connect.AgentServiceAnswerServerStream) {
	defer close(c.output)
	for message, err := stream.Receive(); err == nil; message, err = stream.Receive() {
		if message.GetTaken() {
			select {
			case <-c.untaken:
			default:
			}
			continue
		}
		select {
		case c.output <- message:
		default:
			return
		}
	}
}

// receiveFirst waits, but not for ever, for the message that opens a stream.
func receiveFirst[T any](ctx context.Context, receive func() (*T, error)) (*T, error) {
	type result struct {
		message *T
		err     error
	}
	first := make(chan result, 1)
	go func() {
		message, err := receive()
		first <- result{message, err}
	}()
	select {
	case r := <-first:
		return r.message, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(protocol.SilenceLimit):
		return nil, connect.Errorf(connect.CodeDeadlineExceeded, "the stream's first message did not come within %v", protocol.SilenceLimit)
	}
}
