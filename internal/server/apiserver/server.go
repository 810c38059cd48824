// Package apiserver is the API: its handlers, and the one gate that every call
// passes, which authenticates, limits, checks the route's rule and audits.
//
// Reads are served from committed views and never wait for the engine. Changes
// go through Change, which commits each together with its audit line and its
// reply. A route that has no rule is refused.
package apiserver

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpcreflect/v2"

	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/driver"
	"github.com/stint-scheduler/stint/internal/server/hub"
	"github.com/stint-scheduler/stint/internal/server/mail"
	"github.com/stint-scheduler/stint/internal/server/replica"
	"github.com/stint-scheduler/stint/internal/server/usage"
	"github.com/stint-scheduler/stint/internal/server/webhook"
)

// Config is what a Server is made of. Only Replica and Hub are required.
type Config struct {
	Replica *replica.Replica
	Hub     *hub.Hub
	Logger  *slog.Logger
	// Version is the release that the status reports.
	Version string
	// OIDC, if set, accepts that issuer's tokens beside the cluster's own.
	OIDC *auth.OIDC
	// Limits default to DefaultLimits.
	Limits Limits
	// WebhookTiming defaults to webhook.DefaultTiming.
	WebhookTiming webhook.Timing
	// Mail says which notices can be mailed.
	Mail mail.Config
	// Register adds services behind the gate. Each of their routes needs a rule.
	Register func(*connect.Server)
	// NodeRemoved runs in the same change as the removal of a node.
	NodeRemoved func(e *engine.Engine, name string) error
}

// Server serves the API in Connect, gRPC and gRPC-Web, as protobuf or JSON.
type Server struct {
	config     Config
	services   *connect.Server
	handler    http.Handler
	throttle   throttle
	tokens     auth.Cache
	streams    streams
	webhooks   *webhook.Dispatcher
	accountant *usage.Accountant
	recent     *usage.Recent
	// planning holds a slot for each Plan at work, so that plans cannot take every core.
	planning   chan struct{}
	foreteller foreteller
	// timelines have a ration of their own, since they look less far than explanations.
	timelines foreteller
	drivers   *driver.Tracker
}

// New returns a server. It answers while its replica leads.
func New(config Config) *Server {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Limits = cmp.Or(config.Limits, DefaultLimits())
	s := &Server{
		config:     config,
		throttle:   throttle{limits: config.Limits, users: map[string]*allowance{}},
		webhooks:   startWebhooks(config),
		accountant: usage.Start(config.Replica, config.Logger),
		recent:     usage.Watch(config.Replica),
		drivers:    driver.Track(config.Replica, config.Logger),
		planning:   make(chan struct{}, 2),
	}
	config.Replica.Lead(s.streams.endWithTerm)
	s.services = connect.NewServer(s.gate)
	s.register()
	mux := http.NewServeMux()
	connecthttp.Mount(routeMux{mux, s}, s.services,
		connecthttp.WithCodecs(codecs()...),
		connecthttp.WithCompressMinBytes(compressFrom),
		connecthttp.WithConditionalOptions(func(spec connect.Spec) []connecthttp.Option {
			return []connecthttp.Option{connecthttp.WithReadMaxBytes(maxBytesOf(spec.Procedure))}
		}),
	)
	mux.Handle(TargetsRoute, s.Plain(TargetsRoute, s.serveTargets))
	s.handler = Guard(mux)
	return s
}

// compressFrom is the size below which a response is not worth the processor's time.
const compressFrom = 1 << 20

func (s *Server) register() {
	stintv1connect.RegisterActionServiceHandler(s.services, s)
	stintv1connect.RegisterAuditServiceHandler(s.services, s)
	stintv1connect.RegisterCronServiceHandler(s.services, s)
	stintv1connect.RegisterDiscoveryServiceHandler(s.services, s)
	stintv1connect.RegisterDocumentServiceHandler(s.services, s)
	stintv1connect.RegisterDriverServiceHandler(s.services, s)
	stintv1connect.RegisterEventServiceHandler(s.services, s)
	stintv1connect.RegisterInspectServiceHandler(s.services, s)
	stintv1connect.RegisterJobServiceHandler(s.services, s)
	stintv1connect.RegisterNodeServiceHandler(s.services, s)
	stintv1connect.RegisterQueueServiceHandler(s.services, s)
	stintv1connect.RegisterReservationServiceHandler(s.services, s)
	stintv1connect.RegisterRoleServiceHandler(s.services, s)
	stintv1connect.RegisterSecretServiceHandler(s.services, s)
	stintv1connect.RegisterVolumeServiceHandler(s.services, s)
	stintv1connect.RegisterStatusServiceHandler(s.services, s)
	stintv1connect.RegisterTaskServiceHandler(s.services, s)
	stintv1connect.RegisterTokenServiceHandler(s.services, s)
	stintv1connect.RegisterUpdateServiceHandler(s.services, s)
	stintv1connect.RegisterUsageServiceHandler(s.services, s)
	stintv1connect.RegisterWebhookServiceHandler(s.services, s)
	if s.config.Register != nil {
		s.config.Register(s.services)
	}
	grpcreflect.Register(s.services)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Services returns every route behind the gate, for callers in this process.
// They need a token like any other.
func (s *Server) Services() *connect.Server { return s.services }

// routeMux bounds the time that a request may take to arrive, and hands the
// gate the means to set later deadlines.
type routeMux struct {
	mux    *http.ServeMux
	server *Server
}

type deadlinesKey struct{}

func (m routeMux) Handle(pattern string, handler http.Handler) {
	m.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		deadlines := http.NewResponseController(w)
		if r.ContentLength != 0 {
			_ = deadlines.SetReadDeadline(time.Now().Add(m.server.config.Limits.ReadTime))
		}
		w.Header().Set("Cache-Control", "no-store")
		handler.ServeHTTP(w, m.server.withIntake(context.WithValue(r.Context(), deadlinesKey{}, deadlines), r))
	})
}
