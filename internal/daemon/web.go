package daemon

import (
	"net/http"

	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/web"
)

// serveWeb adds the web page. Its files need no leader, so that it can say when there is none.
func (s *Server) serveWeb(mux *http.ServeMux, api *apiserver.Server) {
	web.Mount(mux, apiserver.Guard)
	mux.Handle(web.SignInRoute, apiserver.Guard(s.cluster.OnLeader(api.SignIn())))
}
