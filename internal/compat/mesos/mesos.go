// Package mesos serves Mesos's v1 scheduler and operator APIs, as a translation
// onto Stint's API. A framework is a driver, a task is a batch job of one
// instance, and an offer is what FindRoom showed a moment ago.
//
//	a subscription   subscribe.go begins it, session.go runs it, calls.go takes its calls, commit.go writes
//	offers           offers.go; resources.go is their arithmetic, reserve.go labels them, inverse.go asks nodes back
//	launches         accept.go; jobspec.go and container.go turn a task into a job
//	status updates   updates.go; status.go turns a job into a status; checks.go has health checks and checks
//	operators        operator.go, state.go and feed.go; legacy.go has the routes from before v1
//
// Package inside has what runs within tasks, the executor API among it.
//
// A subscription lives on the server that the framework called, which need not
// lead. So it outlasts a change of leader, and its offers stay good.
package mesos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// Version is the release of Mesos whose API this is. Clients decide by it what they may send.
const Version = "1.11.0"

const (
	driverKind = "mesos"
	// Bounds on the bodies of requests.
	maxRequestBytes  = 8 << 20
	maxInFlightBytes = 16 << 20
	// Bodies up to smallBytes have as much again to themselves, so that no large one holds up an acknowledgement.
	smallBytes = 16 << 10
	heartbeat  = 15 * time.Second
	// patience is how long a call is tried again while the cluster has no leader.
	patience = 30 * time.Second
)

// Server is what the gateway needs of the server that it is part of.
type Server interface {
	Name() string
	// Leader returns the leader's host and port, if there is one.
	Leader() (address string, known bool)
	// Relay passes a request to another server, and reports whether there is one of that name.
	Relay(w http.ResponseWriter, r *http.Request, server string) bool
	// Done is closed before the server closes its connections.
	Done() <-chan struct{}
}

type handler struct {
	api                 *gateway.API
	server              Server
	intake, smallIntake *gateway.Intake

	mu       sync.Mutex
	sessions map[schema.ID]*session
}

// Routes lists the paths to mount the handler on.
func Routes() []string {
	routes := []string{"/api/v1", "/api/v1/scheduler", "/version", "/metrics/snapshot"}
	for _, path := range []string{"/redirect", "/health", "/state", "/state.json", "/state-summary"} {
		routes = append(routes, path, "/master"+path)
	}
	return append(routes, "/master/api/v1", "/master/api/v1/scheduler")
}

// New returns the handler of all Routes. Its api must reach the leader, wherever that is.
func New(api *gateway.API, server Server) http.Handler {
	return &handler{
		api: api, server: server, sessions: map[schema.ID]*session{},
		intake: gateway.NewIntake(maxRequestBytes, maxInFlightBytes), smallIntake: gateway.NewIntake(smallBytes, maxInFlightBytes),
	}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Some clients take only a host, into which a password cannot be written, but a user can.
	if user, password, basic := r.BasicAuth(); basic && password == "" {
		r.SetBasicAuth("", user)
	}
	ctx := gateway.Begin(w, r)
	var err error
	switch path := strings.TrimPrefix(r.URL.Path, "/master"); path {
	case "/api/v1/scheduler":
		err = h.serveScheduler(ctx, w, r)
	case "/api/v1":
		err = h.serveOperator(ctx, w, r)
	default:
		err = h.serveLegacy(ctx, w, r, path)
	}
	if err != nil {
		exchange.Refuse(w, refusalOf(err))
	}
}

// readCall reads the call of someone who has been authenticated. Call release once it is dealt with.
func (h *handler) readCall(w http.ResponseWriter, r *http.Request, call any) (size int, release func(), err error) {
	encoding, err := exchange.EncodingOf(r)
	if err != nil {
		return 0, nil, err
	}
	intake := h.intake
	if 0 <= r.ContentLength && r.ContentLength <= smallBytes {
		intake = h.smallIntake
	}
	body, release, err := intake.Read(w, r)
	if err != nil {
		return 0, nil, err
	}
	if err := encoding.Decode(body, call); err != nil {
		release()
		return 0, nil, exchange.BadRequest("Failed to parse the call: %v", err)
	}
	return len(body), sync.OnceFunc(release), nil
}

func (h *handler) authenticate(ctx context.Context) error {
	_, err := persist(ctx, 5*time.Second, func() (any, error) { return h.api.Authenticate(ctx) })
	return err
}

func refusalOf(err error) *exchange.Refusal {
	if refused, ok := errors.AsType[*exchange.Refusal](err); ok {
		return refused
	}
	status := http.StatusServiceUnavailable
	switch code := connect.CodeOf(err); {
	case errors.Is(err, gateway.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, gateway.ErrTooSlow):
		status = http.StatusRequestTimeout
	case code == connect.CodeUnauthenticated:
		return &exchange.Refusal{Status: http.StatusUnauthorized, Message: messageOf(err) + ". A token may also be the password of Basic authentication"}
	case code == connect.CodePermissionDenied:
		status = http.StatusForbidden
	case code == connect.CodeInvalidArgument || code == connect.CodeNotFound:
		status = http.StatusBadRequest
	case code == connect.CodeFailedPrecondition || code == connect.CodeResourceExhausted:
		status = http.StatusConflict
	}
	return &exchange.Refusal{Status: status, Message: messageOf(err)}
}

func messageOf(err error) string {
	if failure, ok := errors.AsType[*connect.Error](err); ok {
		return cmp.Or(failure.Message(), err.Error())
	}
	return err.Error()
}

// isRefusal tells the cluster's own answer from a failure to reach its leader.
func isRefusal(err error) bool {
	switch connect.CodeOf(err) {
	case connect.CodeInvalidArgument, connect.CodeNotFound, connect.CodePermissionDenied, connect.CodeFailedPrecondition, connect.CodeUnauthenticated, connect.CodeResourceExhausted:
		return true
	}
	return false
}

// persist repeats a call until the leader answers. The call must be safe to repeat.
func persist[Response any](ctx context.Context, limit time.Duration, call func() (Response, error)) (Response, error) {
	for began, pause := time.Now(), 20*time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		response, err := call()
		if err == nil || isRefusal(err) || time.Since(began) > limit {
			return response, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return response, fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// ask is persist for a method of the API.
func ask[Request, Response any](ctx context.Context, method func(context.Context, Request) (Response, error), request Request) (Response, error) {
	return persist(ctx, patience, func() (Response, error) { return method(ctx, request) })
}

// eachPage calls list with the token of one page after another.
func eachPage(list func(token string) (next string, err error)) error {
	for token := ""; ; {
		next, err := list(token)
		if token = next; err != nil || next == "" {
			return err
		}
	}
}

// pageSize is the most that the API gives at once.
const pageSize = 5000
