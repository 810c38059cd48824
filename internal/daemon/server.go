// Package daemon puts the parts together into the running programs: a server,
// an agent, and both at once for development. One process at a time has a data
// directory.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/pki"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/backup"
	"github.com/stint-scheduler/stint/internal/server/cluster"
	"github.com/stint-scheduler/stint/internal/server/discovery"
	"github.com/stint-scheduler/stint/internal/server/hub"
	"github.com/stint-scheduler/stint/internal/server/mail"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

// ServerConfig is what the operator decides about a server.
type ServerConfig struct {
	cluster.Joining
	Listen string
	// DNS is where services' names are answered; empty is nowhere.
	DNS string
	// Advertise is where others reach the server; empty works it out.
	Advertise       string
	Backups         backup.Schedule
	OIDC            *auth.OIDC
	Mail            mail.Config
	ElectionTimeout time.Duration
	Engine          engine.Options
	Release         string
}

// Server is a running server.
type Server struct {
	config  ServerConfig
	address string
	cluster *cluster.Server
	hub     *hub.Hub
	dns     *discovery.DNS
	unlock  func() error
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// StartServer starts a server, which may not yet have a leader. ctx bounds only
// the start.
func StartServer(ctx context.Context, config ServerConfig) (*Server, error) {
	lock, err := durable.Lock(config.Dir)
	if err != nil {
		return nil, err
	}
	s, err := startServer(ctx, config)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.unlock = lock.Close
	return s, nil
}

func startServer(ctx context.Context, config ServerConfig) (_ *Server, err error) {
	if config.Servers, err = serverAddresses(config.Servers); err != nil {
		return nil, err
	}
	if config.Backups.Dir == "" {
		config.Backups.Dir = filepath.Join(config.Dir, "backups")
	}
	s := &Server{config: config, unlock: func() error { return nil }}
	listener, err := listen(config.Dir, config.Listen)
	if err != nil {
		return nil, err
	}
	if s.address, err = advertised(config.Advertise, listener); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.cluster, err = cluster.Open(ctx, cluster.ServerConfig{
		Joining: config.Joining, Listener: listener, Advertise: s.address, Release: config.Release, GrantAdmin: grantAdmin,
		Replica: replica.Config{Engine: config.Engine, ElectionTimeout: config.ElectionTimeout},
	})
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.serve(running)
	if err := s.serveDNS(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.workers.Go(func() {
		select {
		case <-s.cluster.Ready():
			config.Backups.Run(running, func() (backup.Label, *state.State) {
				view := s.cluster.Replica().View()
				return s.label(view), view
			}, config.Logger)
		case <-running.Done():
		}
	})
	return s, nil
}

func (s *Server) serve(ctx context.Context) {
	r, logger := s.cluster.Replica(), s.config.Logger
	s.hub = hub.New(r, hub.Options{
		Cluster: func() (id, restore string, err error) {
			origin, ok := cluster.OriginOf(r.View())
			if !ok {
				return "", "", replica.ErrNotLeader
			}
			return origin.ID, origin.Restore, nil
		},
		Authorize: func(ctx context.Context, node string) error {
			if ctx.Value(inProcess{}) != nil {
				return nil
			}
			return wire.FromError(s.cluster.AuthorizeNode(ctx, node))
		},
		Key: func() ([]byte, error) { return s.cluster.Authority().ClusterKey(), nil },
		Servers: func() ([]string, string) {
			// This one first, since it leads.
			others := slices.DeleteFunc(r.Status().Addresses(), func(address string) bool { return address == s.address })
			return append([]string{s.address}, others...), string(s.cluster.Authority().CertificatePEM())
		},
		Log: logger,
	})
	s.workers.Go(func() { _ = s.hub.Run(ctx) })
	mail.Start(r, s.config.Mail, logger)
	api := apiserver.New(apiserver.Config{
		Replica: r, Hub: s.hub, Logger: logger, Version: s.config.Release, OIDC: s.config.OIDC, Mail: s.config.Mail,
		NodeRemoved: s.cluster.RevokeNode,
		Register: func(services *connect.Server) {
			stintv1connect.RegisterClusterServiceHandler(services, clusterService{s})
		},
	})
	mux := http.NewServeMux()
	agents := s.agentService(onlyNodes)
	connecthttp.Mount(mux, agents, connecthttp.WithReadMaxBytes(cluster.MaxMessage))
	s.monitor(mux, api)
	s.serveWeb(mux, api)
	s.serveAurora(mux, api)
	s.serveYARN(mux, api)
	s.serveMesos(mux, api)
	mux.Handle("/", apiserver.Guard(s.cluster.OnLeader(api)))
	s.cluster.Serve(mux)
	s.cluster.ServeSessions(agents)
}

func (s *Server) agentService(guard connect.ServerInterceptor) *connect.Server {
	service := connect.NewServer(guard)
	stintv1connect.RegisterAgentServiceHandler(service, s.hub)
	return service
}

// onlyNodes refuses a stranger before the hub reads anything from it.
func onlyNodes(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		if peer, _ := pki.PeerFrom(ctx); peer.Kind != pki.Node {
			return connect.NewError(connect.CodePermissionDenied, "this service is only for agents that have joined")
		}
		return next(ctx, spec, stream)
	}
}

// inProcess marks the calls of the agent that shares the server's process.
type inProcess struct{}

func trustInProcess(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		return next(context.WithValue(ctx, inProcess{}, true), spec, stream)
	}
}

func (s *Server) label(view *state.State) backup.Label {
	origin, _ := cluster.OriginOf(view)
	return backup.Label{
		Created: time.Now().UTC(), Cluster: origin.ID, Authority: origin.Pin,
		Server: s.Name(), Release: s.config.Release, Term: s.cluster.Replica().Status().Term,
	}
}

// Name returns the server's name.
func (s *Server) Name() string { return s.cluster.Name() }

// Address returns the host and port at which others reach the server.
func (s *Server) Address() string { return s.address }

// AwaitReady reports whether the server came to have a leader and a vote before
// it failed or ctx ended.
func (s *Server) AwaitReady(ctx context.Context) bool {
	select {
	case <-s.cluster.Ready():
		return true
	case <-s.cluster.Done():
	case <-ctx.Done():
	}
	return false
}

// Done is closed when the server cannot go on; Close then says why.
func (s *Server) Done() <-chan struct{} { return s.cluster.Done() }

// Close stops the server, and returns the error that stopped it first, if any.
func (s *Server) Close() error {
	err := errors.Join(s.closeDNS(), s.cluster.Close())
	s.stop()
	s.workers.Wait()
	return errors.Join(err, s.unlock())
}

// Welcome is what the operator of a new cluster needs.
type Welcome struct {
	// ClientConfig is the path of an administrator's client.yaml.
	ClientConfig string    `json:"clientConfig"`
	ServerToken  string    `json:"serverToken,omitempty"`
	AgentToken   string    `json:"agentToken,omitempty"`
	Expires      time.Time `json:"expires,omitzero"`
}

// Welcome gives a lone server that has no client.yaml one, and if asked makes
// the first join tokens. It returns nil for any other server.
func (s *Server) Welcome(ctx context.Context, joinTokens bool) (*Welcome, error) {
	r := s.cluster.Replica()
	w := &Welcome{ClientConfig: filepath.Join(s.config.Dir, client.ConfigFile)}
	if _, err := os.Stat(w.ClientConfig); err == nil || len(r.Status().Servers) > 1 {
		return nil, nil
	}
	secret := auth.NewSecret()
	err := r.Do(ctx, func(e *engine.Engine) (err error) {
		if err := grantAdmin(e, firstAdmin, secret); err != nil || !joinTokens {
			return err
		}
		if w.ServerToken, _, err = s.cluster.NewJoinToken(e, pki.Server, cluster.DefaultTokenLifetime); err != nil {
			return err
		}
		w.AgentToken, w.Expires, err = s.cluster.NewJoinToken(e, pki.Node, cluster.DefaultTokenLifetime)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make the first tokens: %w", err)
	}
	return w, secureConfig([]string{s.address}, secret, s.cluster.Authority()).Save(w.ClientConfig)
}
