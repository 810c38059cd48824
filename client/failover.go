package client

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	firstPause, longestPause = 20 * time.Millisecond, 250 * time.Millisecond
	// absentAfter ends a call early when no server even accepts a connection.
	absentAfter = time.Second
)

// failover is a transport that tries a cluster's servers in turn, and stays
// with the one that answers.
type failover struct {
	servers  []*server
	current  atomic.Int64
	retryFor time.Duration
}

func newFailover(config Config) (*failover, error) {
	servers, err := config.servers()
	return &failover{servers: servers, retryFor: 10 * time.Second}, err
}

func (f *failover) NewClientStream(ctx context.Context, spec connect.Spec) (connect.ClientStream, error) {
	if spec.StreamType&connect.StreamTypeClient != 0 {
		// What such a stream has sent is not kept, so it cannot be repeated.
		return f.servers[f.current.Load()].NewClientStream(ctx, spec)
	}
	return &call{failover: f, ctx: ctx, spec: spec, repeatable: spec.IdempotencyLevel != connect.IdempotencyUnknown}, nil
}

// resuming marks the context of a stream that reopens a broken one.
type resuming struct{}

// call holds back its one request, and sends it until a first response comes.
type call struct {
	*failover
	ctx        context.Context
	spec       connect.Spec
	request    any
	repeatable bool
	answered   connect.ClientStream
}

func (c *call) SendHeaders() error { return nil }
func (c *call) CloseSend() error   { return nil }

func (c *call) Send(request any) error {
	c.request = request
	if message, ok := request.(proto.Message); ok {
		if id := message.ProtoReflect().Descriptor().Fields().ByName("request_id"); id != nil {
			c.request, c.repeatable = withRequestID(message.ProtoReflect(), id), true
		}
	}
	return nil
}

// withRequestID leaves the original alone: its owner may send it again as a new request.
func withRequestID(request protoreflect.Message, id protoreflect.FieldDescriptor) proto.Message {
	if request.Has(id) {
		return request.Interface()
	}
	shallow := request.New()
	for field, value := range request.Range {
		shallow.Set(field, value)
	}
	shallow.Set(id, protoreflect.ValueOfString(cryptorand.Text()))
	return shallow.Interface()
}

func (c *call) Receive(response any) error {
	if c.answered != nil {
		return c.answered.Receive(response)
	}
	start, pause := time.Now(), firstPause
	patience, reached := c.retryFor, false
	if c.ctx.Value(resuming{}) != nil {
		patience, reached = 4*patience, true
	}
	var telling error // a server's own word says more than a broken connection
	for attempt := 1; ; attempt++ {
		at := c.current.Load()
		tooFrequent, err := c.attempt(c.servers[at], response)
		sent := !errors.Is(err, errNotSent)
		if !tooFrequent && (connect.CodeOf(err) != connect.CodeUnavailable || sent && !c.repeatable) {
			return err
		}
		if reached = reached || sent; fromServer(err) || !fromServer(telling) {
			telling = err
		}
		if !tooFrequent {
			c.current.CompareAndSwap(at, (at+1)%int64(len(c.servers)))
			if attempt%len(c.servers) != 0 {
				continue
			}
		}
		if spent := time.Since(start); spent >= patience || !reached && spent >= absentAfter {
			return c.giveUp(telling, reached)
		}
		if err := sleep(c.ctx, pause/2+rand.N(pause/2)); err != nil {
			return errors.Join(err, telling)
		}
		pause = min(2*pause, longestPause)
	}
}

// giveUp does not let the last attempt's error pass for the fate of a change:
// an earlier attempt may be in a log that is yet to commit.
func (c *call) giveUp(err error, reached bool) error {
	failure, _ := errors.AsType[*connect.Error](err)
	if !reached || c.spec.IdempotencyLevel == connect.IdempotencyNoSideEffects || failure.Code() != connect.CodeUnavailable {
		return err
	}
	return connect.Errorf(connect.CodeUnavailable, "%s; the change may yet take effect, so check before making it again", failure.Message()).WithCause(err)
}

func fromServer(err error) bool {
	failure, _ := errors.AsType[*connect.Error](err)
	return failure.IsRemote()
}

// attempt makes the call on one server, and keeps the stream if that answers.
func (c *call) attempt(server *server, response any) (tooFrequent bool, err error) {
	info, _ := connect.CallInfoForClientContext(c.ctx)
	info.ResponseHeader().Delete("Retry-After")
	stream, err := server.NewClientStream(c.ctx, c.spec)
	if err != nil {
		return false, err
	}
	// A failure to send shows as EOF, and Receive has its cause.
	if err = stream.Send(c.request); err == nil || errors.Is(err, io.EOF) {
		_ = stream.CloseSend()
		err = stream.Receive(response)
	}
	if err != nil {
		_ = stream.Close()
		return info.ResponseHeader().Has("Retry-After"), err
	}
	c.answered = stream
	return false, nil
}

func (c *call) Close() error {
	if c.answered == nil {
		return nil
	}
	return c.answered.Close()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		code := connect.CodeCanceled
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			code = connect.CodeDeadlineExceeded
		}
		return connect.NewError(code, ctx.Err().Error()).WithCause(ctx.Err())
	}
}
