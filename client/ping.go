package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

var errFrozen = errors.New("it has stopped answering")

// call makes up for the pings that HTTP/1.1 lacks: while a call goes on, the
// server must keep answering others.
func (s *server) call(request *http.Request) (*http.Response, error) {
	ctx, end := context.WithCancelCause(request.Context())
	pinger := time.AfterFunc(pingAfter, func() {
		for s.ping(ctx) {
			if sleep(ctx, pingAfter) != nil {
				return
			}
		}
		end(errFrozen)
	})
	finish := func() {
		pinger.Stop()
		end(nil)
	}
	response, err := s.calls.RoundTrip(request.WithContext(ctx))
	if err != nil {
		finish()
		return nil, err
	}
	response.Body = &finishingBody{response.Body, finish}
	return response, nil
}

func (s *server) ping(ctx context.Context) (answered bool) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodOptions, s.address, nil) // the address was checked
	request.URL.Opaque = "*"
	response, err := s.calls.RoundTrip(request)
	if err == nil {
		response.Body.Close()
	}
	// A server that is stopping refuses connections, and may still finish the call.
	return err == nil || ctx.Err() == nil
}

type finishingBody struct {
	io.ReadCloser
	finish func()
}

func (b *finishingBody) Close() error {
	defer b.finish()
	return b.ReadCloser.Close()
}
