package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sys/unix"

	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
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
type guardedTransport struct {
	patience time.Duration
	// local is set for a registry that the job names by a loopback address. No other may lead there.
	local bool
	// account is whom the image is for.
	account idmap.Owner
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkEncrypted(request.URL); err != nil {
		return nil, err
	}
	next := remote.DefaultTransport
	if isLoopback(request.URL.Hostname()) {
		if !t.local {
			return nil, errLeadsToLoopback
		}
		next = &http.Transport{DialContext: t.dialAsAccount, DisableKeepAlives: true}
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &watchedBody{patience: t.patience, cancel: cancel}
	body.stalled = time.AfterFunc(t.patience, func() { cancel(fmt.Errorf("%w for %v", errStalled, t.patience)) })
	defer body.stalled.Stop()
	response, err := next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

// dialAsAccount makes a socket that belongs to the account, as a task's own would. What
// listens on loopback often trusts root, or is closed to others by the node's firewall,
// and a job may name any port there as its registry.
func (t guardedTransport) dialAsAccount(ctx context.Context, network, address string) (net.Conn, error) {
	if t.account.UID != 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		uid, _ := unix.SetfsuidRetUid(int(t.account.UID))
		gid, _ := unix.SetfsgidRetGid(int(t.account.GID))
		defer func() { _, _ = unix.Setfsuid(uid), unix.Setfsgid(gid) }()
	}
	// Without a fallback, which would dial on other threads.
	return (&net.Dialer{FallbackDelay: -1}).DialContext(ctx, network, address)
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

var (
	errUnencrypted     = errors.New("a registry off loopback must use HTTPS")
	errLeadsToLoopback = errors.New("a registry off loopback may not send the node to its own loopback address")
)

func checkEncrypted(address *url.URL) error {
	if address.Scheme != "https" && !isLoopback(address.Hostname()) {
		return errUnencrypted
	}
	return nil
}
