package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// stallTimeout ends a request that receives nothing for so long.
const stallTimeout = 30 * time.Second

var errStalled = errors.New("the registry has stopped answering")

var received atomic.Int64

// Received returns the bytes that all registries have sent to this process.
func Received() int64 { return received.Load() }

// guardedTransport gives up on a registry that stalls, and allows plain HTTP on
// loopback only. Left alone, the client would wait for ever, and send
// credentials in the clear to any private address.
type guardedTransport struct{ patience time.Duration }

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkEncrypted(request.URL); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &watchedBody{patience: t.patience, cancel: cancel}
	body.stalled = time.AfterFunc(t.patience, func() { cancel(fmt.Errorf("%w for %v", errStalled, t.patience)) })
	defer body.stalled.Stop()
	response, err := remote.DefaultTransport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	patience time.Duration
	stalled  *time.Timer
	cancel   context.CancelCauseFunc
}

// Read counts only the time that it waits, since unpacking may be slow too.
func (b *watchedBody) Read(data []byte) (int, error) {
	b.stalled.Reset(b.patience)
	defer b.stalled.Stop()
	n, err := b.ReadCloser.Read(data)
	if received.Add(int64(n)); errors.Is(err, io.ErrUnexpectedEOF) {
		err = errStalled // and not an archive that is cut short in itself
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

var errUnencrypted = errors.New("a registry off loopback must use HTTPS")

func checkEncrypted(address *url.URL) error {
	if address.Scheme != "https" && !isLoopback(address.Hostname()) {
		return errUnencrypted
	}
	return nil
}
