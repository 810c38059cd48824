package daemon

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/web"
)

// serveWeb adds the web page. Its files need no leader, so that it can say when there is none.
func (s *Server) serveWeb(mux *http.ServeMux, api *apiserver.Server) {
	web.Mount(mux, apiserver.Guard)
	mux.Handle(web.SignInRoute, apiserver.Guard(s.cluster.OnLeader(api.SignIn())))
}

// relayPage serves a dev cluster's page at an address of its own, so that it
// carries on when a server is killed. Stopping it ends its sessions.
func relayPage(access client.Config, host string, log *slog.Logger) (address string, stop func(), err error) {
	relay, err := web.NewRelay(access)
	if err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return "", nil, err
	}
	serving, cancel := context.WithCancel(context.Background())
	go func() {
		if err := relay.Serve(serving, listener); err != nil {
			log.Warn("cannot serve the web page; try `stint ui --port 0`", "error", err)
		}
	}()
	return "http://" + listener.Addr().String(), func() {
		defer cancel()
		ending, giveUp := context.WithTimeout(serving, 2*time.Second)
		defer giveUp()
		if err := withClient(access, func(api *client.Client) error { return relay.EndSessions(ending, api) }); err != nil {
			log.Warn("the web page's sessions last until they expire", "error", err)
		}
	}, nil
}
