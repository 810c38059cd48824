package daemon

import (
	"net/http"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/compat/yarn"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
)

// serveYARN adds the REST API of YARN's ResourceManager.
func (s *Server) serveYARN(mux *http.ServeMux, api *apiserver.Server) {
	handler := yarn.Reword(apiserver.Guard(s.cluster.OnLeader(yarn.New(gateway.NewAPI(api.Services())))))
	mux.Handle(yarn.FrontPage, handler)
	mux.Handle(yarn.Root, handler)
	mux.Handle(yarn.Root+"/", handler)
}
