package daemon

import (
	"net/http"

	"github.com/stint-scheduler/stint/internal/compat/aurora"
	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
)

func (s *Server) serveAurora(mux *http.ServeMux, api *apiserver.Server) {
	mux.Handle(aurora.Route, apiserver.Guard(s.cluster.OnLeaderOr(aurora.New(gateway.NewAPI(api.Services())), aurora.InDoubt)))
}
